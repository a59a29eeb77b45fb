include "mlir/IR/BuiltinAttributeInterfaces.td"
include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Gemm_Dialect : Dialect {
  let name = "gemm";
  let cppNamespace = "::tilegemm::gemm";
  let summary = "What to compute: a scaled, grouped matrix product";
  let description = [{
    This is the surface that other compilers emit. Each argument of a kernel has a `gemm.argument`
    attribute that names the value which a launcher must pass.
  }];
  let dependentDialects = ["::tilegemm::tile::TileDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasRegionArgAttrVerify = 1;
}

def Gemm_LayoutAttr : KeywordAttr<Gemm_Dialect, "Layout", "layout", "::tilegemm::Layout"> {
  let summary = "`nt`, `nn` or `tn`";
}

def Gemm_ScaleAttr : AttrDef<Gemm_Dialect, "Scale"> {
  let mnemonic = "scale";
  let summary = "the block of elements that one scale covers";
  let description = [{
    `rows` is 1 or 128 and `k` is 32 or 128. Left out, either is the whole axis. `word_aligned`
    promises that MX scales are contiguous along K, with rows that start on multiples of 4 bytes.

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

def Gemm_MatmulOp : Op<Gemm_Dialect, "matmul", [AttrSizedOperandSegments]> {
  let summary = "Computes `out = (a * a_scale) @ (b * b_scale)^T + bias`";
  let description = [{
    The sum is taken in f32 and rounded once. The kind of `groups` fixes the ranks:

    | Kind | Index tensor | `a` | `b` | `out` |
    | --- | --- | --- | --- | --- |
    | `dense` | none | `MxK` | `NxK` | `MxN` |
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
  }];
  let arguments = (ins
    Arg<AnyMemRef, "", [MemRead]>:$a, Arg<AnyMemRef, "", [MemRead]>:$b,
    Arg<AnyMemRef, "", [MemRead, MemWrite]>:$out,
    OptionalAttr<Tile_GroupKindAttr>:$kind, Arg<Optional<AnyMemRef>, "", [MemRead]>:$groups,
    OptionalAttr<Gemm_ScaleAttr>:$a_block, Arg<Optional<AnyMemRef>, "", [MemRead]>:$a_scale,
    OptionalAttr<Gemm_ScaleAttr>:$b_block, Arg<Optional<AnyMemRef>, "", [MemRead]>:$b_scale,
    Arg<Optional<AnyMemRef>, "", [MemRead]>:$bias,
    DefaultValuedAttr<Gemm_LayoutAttr, "::tilegemm::Layout::NT">:$layout, UnitAttr:$accumulate,
    OptionalAttr<IntAttr<1, 16>>:$out_alignment, OptionalAttr<IntAttr<1>>:$expected_m,
    OptionalAttr<Tile_ConfigAttr>:$config, OptionalAttr<SymbolRefAttr>:$kernel);
  let assemblyFormat = [{
    $a `,` $b `into` $out
    (`groups` $kind ` ` `(` $groups^ `:` type($groups) `)`)?
    (`a_scale` $a_block ` ` `(` $a_scale^ `:` type($a_scale) `)`)?
    (`b_scale` $b_block ` ` `(` $b_scale^ `:` type($b_scale) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    attr-dict `:` type($a) `,` type($b) `,` type($out)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Every fact that changes the generated code. The op must have passed its verifier.
    ::tilegemm::Problem getProblem();
    /// The sizes to choose a config for. Dynamic ones are taken to be large.
    ::tilegemm::Sizes getTypicalSizes();
  }];
}
