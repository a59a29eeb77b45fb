// Part of Gemm.td.

def Gemm_ScaleRoundingAttr
    : KeywordAttr<Gemm_Dialect, "ScaleRounding", "rounding", "::tilegemm::ScaleRounding"> {
  let summary = "`nearest`, `floor`, `up`, `ceil` or `even`";
}

def Gemm_QuantizeOp : Op<Gemm_Dialect, "quantize",
    [AttrSizedOperandSegments] # Gemm_TensorTraits # Gemm_NamesKernel> {
  let summary = "Rounds a matrix to FP8 or FP4, with a scale for each block";
  let description = [{
    `x` is a matrix, or a stack of them, in bf16, f16 or f32. Each output has the shape of `x` and
    is not transposed. Its product with its scales is close to `x`. All sizes and strides are launch
    arguments, and each row is contiguous.

    | `scaling` | One scale `by_rows` covers | and `by_columns` |
    | --- | --- | --- |
    | `tensor` | the matrix | the matrix |
    | `row` | a row | a column |
    | `1x128` | 128 elements of a row | 128 elements of a column |
    | `128x128` | 128 rows by 128 columns | the same |
    | `mx` | 32 elements of a row | 32 elements of a column |
    | The name of a block format | the format's block in a row | |

    Both outputs come from one read of `x`, except that `row` takes an op for each. FP4 is only
    `by_rows`. A last block may be partial.

    With `amax` a block's largest magnitude and `max` the format's, an f32 scale is `amax / max`,
    and at least 2^-126. An E8M0 scale is the power of two that `rounding` gives, by default `up`:
    the least under which nothing saturates. Elements round to nearest even, and saturate. A block
    that holds a NaN or an infinity gets a NaN scale and zeros.

    ```mlir
    gemm.quantize "mx" %x : memref<?x7168xbf16>
        by_rows(%out, %scale : memref<?x7168xf8E4M3FN>, memref<?x224xf8E8M0FNU>)
        {rounding = #gemm.rounding<floor>}
    ```

    Under `tensor`, one workgroup takes a whole matrix. To share a big one out, use two ops with an
    `amax` of P values for each matrix. The op that has no output cuts the matrix into P parts, and
    writes the largest magnitude of each. The op that has an output takes the largest of those.

    ```mlir
    gemm.quantize "tensor" %x : memref<?x?xf16> amax(%parts : memref<512xf32>)
    gemm.quantize "tensor" %x : memref<?x?xf16>
        by_rows(%out, %scale : memref<?x?xf8E5M2>, memref<1x1xf32>) amax(%parts : memref<512xf32>)
    ```

    A block format fixes the types of its output and scales. If those are E4M3, `global_scale`
    multiplies them: one f32 for each matrix. The op reads it or, if it has an `amax`, writes it as
    the largest of those, divided by the largest element times the largest scale.

    A `transposed` output by columns has the shape `[columns, padded rows]`, and ends in zeros. Its
    scale is not transposed, and covers the padded rows, which are a multiple of 16. With `groups`,
    each group of rows starts at a multiple of 128 there, and the second tensor receives those
    places: it is the `k_offsets` of a weight gradient. That takes up to 127 more for each group.

    ```mlir
    gemm.quantize "1x128" %x : memref<?x512xbf16>
        by_columns(%out, %scale : memref<512x?xf8E4M3FN>, memref<?x512xf32>) transposed
        groups(%offsets, %k_offsets : memref<9xi32>, memref<9xi32>)
    ```

    With `transposed`, the scale by rows may have any strides. `group_sums` (`GxK`) takes the sum of
    each group's rows before they are quantised, which is the gradient of a bias.

    Under `1x128` and `mx`, with an alignment of 16, these steps may come first, in this order. Their
    result is rounded to the type of `x`, and then quantised in its place.

    | With | Row m is |
    | --- | --- |
    | `x_rows` (i32) | row `x_rows[m]` of `x`, or zeros if there is none. `x` spans at most 2047 MiB. |
    | `activation` | its activation. A gated one has its gates in the first half, and halves the columns. |
    | `row_weights` (f32) | multiplied by `row_weights[m]`. |

    With `gradient`, that of those steps' result, the op instead quantises the gradient of the row
    that went into the activation. That of `row_weights[m]` is the sum of row m of `weight_gradient`,
    which has an f32 for each 128 columns of `x`.

    ```mlir
    gemm.quantize "1x128" %gate_up : memref<?x1536xbf16>
        row_weights(%weights : memref<?xf32>) gradient(%dh : memref<?x768xbf16>)
        by_rows(%out, %scale : memref<?x1536xf8E4M3FN>, memref<?x12xf32>)
        weight_gradient(%parts : memref<?x12xf32>) {activation = #gemm.activation<"silu">}
    ```

    `alignment` is a power of two that divides the columns, and the offset and strides of each
    tensor that has that many columns. By default it follows from the types. `tiling` fixes how the
    threads share the work. `convert-quantize-to-tile` sets `kernel`.
  }];
  let arguments = (ins StrAttr:$scaling, Gemm_Tensor:$x, Optional<Gemm_Tensor>:$group_offsets,
    Optional<Gemm_Tensor>:$x_rows, Optional<Gemm_Tensor>:$row_weights,
    Optional<Gemm_Tensor>:$gradient, Optional<Gemm_Tensor>:$out, Optional<Gemm_Tensor>:$out_scale,
    Optional<Gemm_Tensor>:$column_out, Optional<Gemm_Tensor>:$column_scale,
    Optional<Gemm_Tensor>:$k_offsets, Optional<Gemm_Tensor>:$weight_gradient,
    Optional<Gemm_Tensor>:$group_sums, Optional<Gemm_Tensor>:$global_scale,
    Optional<Gemm_Tensor>:$amax, UnitAttr:$transposed,
    OptionalAttr<Gemm_ActivationAttr>:$activation,
    OptionalAttr<Gemm_ScaleRoundingAttr>:$rounding, OptionalAttr<IntAttr<1, 16>>:$alignment,
    OptionalAttr<StrAttr>:$tiling, OptionalAttr<SymbolRefAttr>:$kernel);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $scaling $x `:` type($x)
    (`x_rows` `(` $x_rows^ `:` type($x_rows) `)`)?
    (`row_weights` `(` $row_weights^ `:` type($row_weights) `)`)?
    (`gradient` `(` $gradient^ `:` type($gradient) `)`)?
    (`by_rows` `(` $out^ `,` $out_scale `:` type($out) `,` type($out_scale) `)`)?
    (`by_columns` `(` $column_out^ `,` $column_scale `:` type($column_out) `,` type($column_scale)
     `)`)?
    (`transposed` $transposed^)?
    (`groups` `(` $group_offsets^ `,` $k_offsets `:` type($group_offsets) `,` type($k_offsets) `)`)?
    (`weight_gradient` `(` $weight_gradient^ `:` type($weight_gradient) `)`)?
    (`group_sums` `(` $group_sums^ `:` type($group_sums) `)`)?
    (`global_scale` `(` $global_scale^ `:` type($global_scale) `)`)?
    (`amax` `(` $amax^ `:` type($amax) `)`)? attr-dict (`->` type($results)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = Gemm_NamedTensorMethods # [{
    /// Every fact that changes the generated code. The op must have passed its verifier.
    ::tilegemm::QuantizeKernel describe();
    ::mlir::MutableOperandRange getDpsInitsMutable();
  }];
}
