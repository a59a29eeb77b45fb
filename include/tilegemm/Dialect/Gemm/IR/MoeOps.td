// Part of Gemm.td.

def Gemm_MoeStageAttr : KeywordAttr<Gemm_Dialect, "MoeStage", "stage", "::tilegemm::MoeStage"> {
  let summary = "`route`, `combine`, `decode_gate_up` or `decode_down`";
}

class Gemm_MoeOp<string mnemonic, Type tensor, list<Trait> traits, code methods = "">
    : Op<Gemm_Dialect, mnemonic, traits> {
  dag common = (ins Variadic<tensor>:$named, OptionalAttr<StrArrayAttr>:$names,
    OptionalAttr<Gemm_ActivationAttr>:$activation,
    OptionalAttr<Gemm_GateUpOrderAttr>:$gate_up_order,
    OptionalAttr<TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN, BF16]>>>:$a_type);
  let hasVerifier = 1;
  let extraClassDeclaration = Gemm_NamedTensorMethods # methods # [{
    /// Every fact that changes the generated code. The op must have passed its verifier.
    ::tilegemm::MoeProblem getProblem();
  }];
}

def Gemm_FusedMoeOp : Gemm_MoeOp<"fused_moe", Gemm_Tensor, Gemm_TensorTraits,
    "::mlir::MutableOperandRange getDpsInitsMutable();\n"> {
  let summary = "Computes a whole Mixture-of-Experts layer";
  let description = [{
    With `e = topk_ids[t, j]`, `out[t]` is the sum over the slots `j` of
    `topk_weights[t, j] * (down[e] @ activation(gate_up[e] @ x[t]))`. A slot whose id is outside
    `[0, E)` is skipped.

    | Tensor | Shape | Notes |
    | --- | --- | --- |
    | `x`, `out` | `TxH` | bf16, f16 or f32. `x` may instead be FP8 or FP4, with an `x_scale`. |
    | `gate_up`, `down` | `Ex2IxH`, `ExHxI` | FP8 or FP4. Without a gate, `gate_up` is `ExIxH`. |
    | `gate_up_scale`, `down_scale` | Their weights', in blocks | Optional. The shape gives the blocks. |
    | `gate_up_global_scale`, `down_global_scale` | `E`, or one value | Optional f32 factors of the weights. The first may be `Ex2`, for gate and for up. |
    | `gate_up_bias`, `down_bias` | `Ex2I`, `ExH` | Optional |
    | `topk_ids`, `topk_weights` | `Txk` | i32 or i64; f32, bf16 or f16 |
    | `expert_map` | All experts | Optional: for each id, this device's expert or -1 |

    H, I and k must be static. The `activation` is `silu` by default. `a_type` is what the inputs of
    both products are quantised to, by default f8E4M3FN or the type of a quantised `x`. With bf16,
    the default beside weights in a block format, they are not quantised. `gemm-expand-moe` turns
    the op into its kernels, once it is on memrefs.

    ```mlir
    gemm.fused_moe with(x = %x : memref<?x2048xbf16>, out = %out : memref<?x2048xbf16>,
        gate_up = %w1 : memref<128x1536x2048xf8E4M3FN>, gate_up_scale = %s1 : memref<128x12x16xf32>,
        down = %w2 : memref<128x2048x768xf8E4M3FN>, down_scale = %s2 : memref<128x16x6xf32>,
        topk_ids = %ids : memref<?x8xi32>, topk_weights = %weights : memref<?x8xf32>)
    ```
  }];
  let arguments = common;
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    `` custom<NamedTensors>($named, type($named), $names) attr-dict (`->` type($results)^)?
  }];
}

def Gemm_MoeStageOp : Gemm_MoeOp<"moe_stage", AnyMemRef,
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>] # Gemm_NamesKernel> {
  let summary = "One of an expert layer's kernels that is no matmul";
  let description = [{
    Its tensors and attributes are those of `gemm.fused_moe` that it needs, and these. A route is
    one slot of one token, and R is `T * k`.

    | Stage | Writes | Meaning |
    | --- | --- | --- |
    | `route` | `offsets` (`E+1`), `route_tokens` (`R`), `route_places` (`Txk`) | Sorts the routes by expert, stably. Each place gets its token, and each slot its place or -1. |
    | | `x_quantised`, `x_quantised_scale` | If it has `x`: as `gemm.quantize`, with f32 scales for 128 elements or E8M0 ones for 32. |
    | `combine` | `out` | The weighted sum of each token's rows of `route_results` (`RxH`, bf16). Without `topk_weights`, their plain sum. |
    | `decode_gate_up` | `slot_inner` (`TxkxI`, f32) | The activation of each valid slot, with no sort. |
    | `decode_down` | `out` | The down products of `slot_inner`, and their weighted sum. |

    `combine` and `decode_down` start to read their other tensors while the kernel before them on
    the stream still runs, so that kernel may write only `route_results` or `slot_inner`.
    `id_alignment` promises that so many bytes
    divide the address of each row of `topk_ids`. `convert-moe-to-tile` sets `kernel`.

    ```mlir
    gemm.moe_stage <combine> with(route_results = %y : memref<?x2048xbf16>,
        route_places = %places : memref<?x8xi32>, topk_weights = %weights : memref<?x8xf32>,
        out = %out : memref<?x2048xbf16>)
    ```
  }];
  let arguments = !con((ins Gemm_MoeStageAttr:$stage), common,
    (ins OptionalAttr<IntAttr<4, 16>>:$id_alignment, OptionalAttr<SymbolRefAttr>:$kernel));
  let assemblyFormat = "$stage `` custom<NamedTensors>($named, type($named), $names) attr-dict";
}
