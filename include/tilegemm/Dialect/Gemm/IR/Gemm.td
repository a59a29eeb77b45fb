include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Gemm_Dialect : Dialect {
  let name = "gemm";
  let cppNamespace = "::tilegemm::gemm";
  let summary = "What to compute: scaled, grouped matrix products, and their operands";
  let description = [{
    This is the surface that other compilers emit. Each argument of a kernel has a `gemm.argument`
    attribute that names the value which a launcher must pass. A hand-written kernel that no op
    names states its tensors and its grid in a `gemm.signature`.

    `gemm.matmul`, `gemm.quantize` and `gemm.fused_moe` take memrefs, or tensors in destination
    style: each tensor that the op writes is then also a result. Memrefs that are only read may stand
    beside tensors. A memref of f4E2M1FN is packed, with two elements to a byte and the first in the
    low bits. Its offset and strides count elements.
  }];
  let dependentDialects = ["::tilegemm::tile::TileDialect", "::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

def Gemm_Tensor
    : AnyTypeOf<[AnyMemRef, AnyRankedTensor], "memref or ranked tensor", "::mlir::ShapedType">;
def Gemm_Operand : AnyTypeOf<[AnyMemRef, AnyRankedTensor], "memref or ranked tensor",
                             "::tilegemm::gemm::OperandType">;

// What the ops that take tensors share.
defvar Gemm_TensorTraits = [DestinationStyleOpInterface,
  DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
  DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>];
defvar Gemm_NamesKernel = [DeclareOpInterfaceMethods<SymbolUserOpInterface>];
defvar Gemm_NamedTensorMethods = [{
    /// Every operand, in order, with the name that it has in the op's signature.
    ::tilegemm::gemm::NamedTensors getTensors();
    /// The operand of that name, or null.
    ::mlir::TypedValue<::mlir::ShapedType> getTensor(::llvm::StringRef name) {
      return ::tilegemm::gemm::findTensor(getTensors(), name);
    }
}];

def Gemm_LayoutAttr : KeywordAttr<Gemm_Dialect, "Layout", "layout", "::tilegemm::Layout"> {
  let summary = "`nt`, `nn` or `tn`";
}

def Gemm_ScaleAttr : AttrDef<Gemm_Dialect, "Scale"> {
  let mnemonic = "scale";
  let summary = "the block of elements that one scale covers";
  let description = [{
    `rows` is 1, 32, 64 or 128, and `k` is 32, 64 or 128, or a block format's. Left out, either
    is the whole axis. `word_aligned` promises that the scales of MX or of a block format are
    contiguous along K, with rows that start on multiples of 4 bytes.

    ```mlir
    #gemm.scale<>                    // one for the whole operand
    #gemm.scale<rows = 1>            // one for each token or channel
    #gemm.scale<rows = 128, k = 128>
    ```
  }];
  let parameters = (ins DefaultValuedParameter<"int", "0">:$rows,
    DefaultValuedParameter<"int", "0">:$k, DefaultValuedParameter<"bool", "false">:$word_aligned);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Gemm_ShuffledAttr : AttrDef<Gemm_Dialect, "Shuffled", [DeclareAttrInterfaceMethods<
    MemRefLayoutAttrInterface, ["isIdentity", "verifyLayout", "getStridesAndOffset"]>]> {
  let mnemonic = "shuffled";
  let summary = "the layout of a memref of pre-shuffled weights or scales";
  let description = [{
    `tiled16` is for weights, and `n32k8` and `n32k4` are for MX scales. The shape stays that of
    the unshuffled tensor. As part of the type, the order cannot be lost or applied twice.

    ```mlir
    memref<8x4096x7168xf8E4M3FN, #gemm.shuffled<tiled16, rank = 3>>
    ```
  }];
  let parameters = (ins NamedEnum<"::tilegemm::Storage">:$order,
    DefaultValuedParameter<"int", "2">:$rank);
  let assemblyFormat = "`<` $order (`,` struct($rank)^)? `>`";
  let genVerifyDecl = 1;
}

def Gemm_GateUpOrderAttr
    : KeywordAttr<Gemm_Dialect, "GateUpOrder", "gate_up_order", "::tilegemm::GateUpOrder"> {
  let summary = "`halves` or `interleaved`";
}

def Gemm_ActivationAttr : AttrDef<Gemm_Dialect, "Activation"> {
  let mnemonic = "activation";
  let summary = "a region from the library of activations, by its name";
  let description = [{
    Parameters that are left out take the activation's defaults.

    ```mlir
    #gemm.activation<"silu">
    #gemm.activation<"swiglu_oai", alpha = 1.702, limit = 7.0>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$function,
    OptionalParameter<"::mlir::FloatAttr">:$alpha, OptionalParameter<"::mlir::FloatAttr">:$beta,
    OptionalParameter<"::mlir::FloatAttr">:$limit);
  let assemblyFormat = "`<` $function (`,` struct($alpha, $beta, $limit)^)? `>`";
  let builders = [AttrBuilder<(ins "const ::tilegemm::Activation &":$activation)>];
  let extraClassDeclaration = "::tilegemm::Activation getValue() const;";
  let genVerifyDecl = 1;
}

def Gemm_YieldOp : Op<Gemm_Dialect, "yield",
    [Pure, ReturnLike, Terminator, HasParent<"MatmulOp">]> {
  let summary = "Gives one element of the result";
  let description = "It ends the epilogue of a `gemm.matmul`.";
  let arguments = (ins F32:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Gemm_MatmulOp : Op<Gemm_Dialect, "matmul",
    [AttrSizedOperandSegments, IsolatedFromAbove] # Gemm_TensorTraits # Gemm_NamesKernel> {
  let summary = "Computes `out = (a * a_scale) @ (b * b_scale)^T + bias`";
  let description = [{
    The sum is taken in f32 and rounded once. The kind of `groups` fixes the ranks:

    | Kind | Index tensor | `a` | `b` | `out` |
    | --- | --- | --- | --- | --- |
    | `dense` | none | `MxK` | `NxK` | `MxN` |
    | `batch` | none | `GxMxK` | `GxNxK` | `GxMxN` |
    | `group_offsets` | `G+1` | `MxK` | `GxNxK` | `MxN` |
    | `m_indices` | `M` | `MxK` | `GxNxK` | `MxN` |
    | `masked_m` | `G` | `GxMxK` | `GxNxK` | `GxMxN` |
    | `k_offsets` | `G+1` | `MxK` | `NxK` | `GxMxN` |
    | `group_table` | `Gx8xi64` | `GxMxK` | `GxNxK` | `GxMxN` |

    A row of a `group_table` replaces the group strides. It holds the byte offsets of the group's
    `a`, `b`, `out`, `a_scale`, `b_scale` and `bias` from those of the op, then its M and its K.

    `layout = #gemm.layout<nn>` swaps the last two axes of `b` and of its scale, and `tn` those of
    both operands. N must be static, and so must K except under the last two kinds. M, G and all
    strides are launch arguments; static values steer only the choice of config, as `expected_m`
    does. A scale has its operand's rank, or rank 0 if one value covers the operand.

    `accumulate` adds what `out` holds. `out_alignment` is a power of two that divides the address
    and strides of `out` in bytes; by default it follows from the type. `config` fixes the kernel's
    config. `kernel` names the kernel that computes the product: `gemm-outline-kernels` sets it,
    unless it names a hand-written one already.

    ```mlir
    gemm.matmul %a, %b into %out
        groups <group_offsets> (%offsets : memref<?xi32>)
        a_scale <rows = 1> (%sa : memref<?x1xf32>)
        b_scale <> (%sb : memref<f32>)
        : memref<?x7168xf8E4M3FN>, memref<?x4096x7168xf8E4M3FN>, memref<?x4096xbf16>
    ```

    On tensors, the op returns what it writes:

    ```mlir
    %c = gemm.matmul %a, %b into %empty groups <batch>
        : tensor<8x64x128xf8E4M3FN>, tensor<8x32x128xf8E4M3FN>, tensor<8x64x32xbf16>
        -> tensor<8x64x32xbf16>
    ```

    **Further tensors** follow `with`, each by its name.

    | Name | Shape | Meaning |
    | --- | --- | --- |
    | `a_rows` | `M` | Row `m` of the product reads row `a_rows[m]` of `a` and of its scale, or zeros if there is no such row. |
    | `out_scale` | As `out`, in blocks | Takes a scale for each `out_block` columns of a row. `out` is then FP8 or FP4. f32 scales are `amax / max`, and E8M0 ones that rounded up. |
    | `global_scale`, `a_global_scale`, `b_global_scale` | `G`, or one value | f32. Each multiplies the sums of a group, before the bias. |
    | `gate_up_global_scale` | `Gx2`, or `2` | Likewise: the first value for the gates, and the second for the up values. |
    | Any other | Broadcasts against `out` | An input of the epilogue, in f32, bf16 or f16. |

    `out_scale` may instead follow `out` behind `into`. On tensors it must, as a second destination:

    ```mlir
    %h, %h_scale = gemm.matmul %a, %b into %empty, %empty_scale {out_block = 128 : i32}
        : tensor<64x512xf8E4M3FN>, tensor<256x512xf8E4M3FN>,
          tensor<64x256xf8E4M3FN>, tensor<64x2xf32> -> tensor<64x256xf8E4M3FN>, tensor<64x2xf32>
    ```

    **The epilogue** turns each sum, with its bias, into an element of `out`. It first applies the
    `activation`, if there is one, and then the region. The region is scalar `arith` and `math`. It
    takes the value and then an element of each input, all as f32. With a region, `out` may be FP8
    even without an `out_scale`. Values beyond its range then saturate.

    With `gate_up_order`, two columns of the product make one of `out`. The gates are the first half
    of the rows of `b` (`halves`), or the even ones (`interleaved`). A gated activation takes both
    values, and by default has them in halves. Without an activation, the region takes both.

    The work split `stream-k-atomic` adds up partial sums behind the epilogue, so it takes only a
    region that multiplies the value by, and adds to it, what does not depend on it.

    `source` is the text that the region was parsed from. The manifest holds it, so that a launcher
    can tell that a call asks for the same region.

    ```mlir
    gemm.matmul %a, %b into %out with(residual = %r : memref<?x2048xbf16>)
        {gate_up_order = #gemm.gate_up_order<halves>}
        : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x2048xbf16> epilogue {
    ^bb0(%gate: f32, %up: f32, %residual: f32):
      %squashed = math.tanh %gate : f32
      %value = math.fma %squashed, %up, %residual : f32
      gemm.yield %value : f32
    }
    ```
  }];
  let arguments = (ins
    Gemm_Operand:$a, Gemm_Operand:$b, Gemm_Operand:$out,
    Optional<Gemm_Operand>:$scale_destination,
    OptionalAttr<Tile_GroupKindAttr>:$kind, Optional<Gemm_Operand>:$groups,
    OptionalAttr<Gemm_ScaleAttr>:$a_block, Optional<Gemm_Operand>:$a_scale,
    OptionalAttr<Gemm_ScaleAttr>:$b_block, Optional<Gemm_Operand>:$b_scale,
    Optional<Gemm_Operand>:$bias,
    DefaultValuedAttr<Gemm_LayoutAttr, "::tilegemm::Layout::NT">:$layout, UnitAttr:$accumulate,
    OptionalAttr<IntAttr<1, 16>>:$out_alignment, OptionalAttr<IntAttr<1>>:$expected_m,
    OptionalAttr<Tile_ConfigAttr>:$config, OptionalAttr<SymbolRefAttr>:$kernel,
    Variadic<Gemm_Tensor>:$named, OptionalAttr<StrArrayAttr>:$names,
    OptionalAttr<Gemm_ActivationAttr>:$activation,
    OptionalAttr<Gemm_GateUpOrderAttr>:$gate_up_order, OptionalAttr<IntAttr<1>>:$out_block,
    OptionalAttr<StrAttr>:$source);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$epilogue);
  // These build a plain product.
  defvar tensors = (ins "::mlir::Value":$a, "::mlir::Value":$b, "::mlir::Value":$out,
    "::tilegemm::tile::GroupKindAttr":$kind, "::mlir::Value":$groups,
    "::tilegemm::gemm::ScaleAttr":$a_block, "::mlir::Value":$a_scale,
    "::tilegemm::gemm::ScaleAttr":$b_block, "::mlir::Value":$b_scale, "::mlir::Value":$bias);
  defvar hints = (ins "::mlir::IntegerAttr":$out_alignment, "::mlir::IntegerAttr":$expected_m,
    "::tilegemm::tile::ConfigAttr":$config, "::mlir::SymbolRefAttr":$kernel);
  defvar noResults = (ins "::mlir::TypeRange":$resultTypes);
  defvar asAttributes = (ins "::tilegemm::gemm::LayoutAttr":$layout, "::mlir::UnitAttr":$accumulate);
  defvar asValues = (ins "::tilegemm::Layout":$layout, "bool":$accumulate);
  let builders = !foreach(parameters, [!con(tensors, asAttributes, hints),
      !con(tensors, asValues, hints), !con(noResults, tensors, asAttributes, hints),
      !con(noResults, tensors, asValues, hints)], OpBuilder<parameters, [{
    build($_builder, $_state, tensorTypesOf(out), a, b, out, nullptr, kind, groups, a_block,
          a_scale, b_block, b_scale, bias, layout, accumulate, out_alignment, expected_m, config,
          kernel, {}, {}, {}, {}, {}, {}, 0);
  }]>);
  let assemblyFormat = [{
    $a `,` $b `into` $out (`,` $scale_destination^)?
    (`groups` $kind^)? (` ` `(` $groups^ `:` type($groups) `)`)?
    (`a_scale` $a_block ` ` `(` $a_scale^ `:` type($a_scale) `)`)?
    (`b_scale` $b_block ` ` `(` $b_scale^ `:` type($b_scale) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    `` custom<NamedTensors>($named, type($named), $names)
    attr-dict `:` type($a) `,` type($b) `,` type($out) (`,` type($scale_destination)^)?
    (`->` type($results)^)?
    `` custom<Epilogue>($epilogue)
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = Gemm_NamedTensorMethods # [{
    /// `out`, and `out_scale` if that is behind `into`.
    ::mlir::OperandRange getOuts() { return getDpsInitsMutable(); }
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return {*this, getOutMutable().getOperandNumber(), getScaleDestination() ? 2U : 1U};
    }
    /// The generated code reads `operandSegmentSizes` through this name. See Segments.h.
    static ::mlir::LogicalResult
    convertFromAttribute(::llvm::MutableArrayRef<int32_t> sizes, ::mlir::Attribute attribute,
                         ::llvm::function_ref<::mlir::InFlightDiagnostic()> emitError);
    /// Every fact that changes the generated code. The op must have passed its verifier.
    ::tilegemm::Problem getProblem();
    /// Whether the result depends on what the destinations hold at first.
    bool readsDestination();
    /// The sizes to choose a config for. Dynamic ones are taken to be large.
    ::tilegemm::Sizes getTypicalSizes();
  }];
}

include "tilegemm/Dialect/Gemm/IR/LaunchOps.td"
include "tilegemm/Dialect/Gemm/IR/MoeOps.td"
include "tilegemm/Dialect/Gemm/IR/QuantizeOp.td"
include "tilegemm/Dialect/Gemm/IR/SignatureAttr.td"
