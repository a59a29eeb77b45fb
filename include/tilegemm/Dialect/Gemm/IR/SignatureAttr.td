// Part of Gemm.td.

def Gemm_SignatureAttr : AttrDef<Gemm_Dialect, "Signature"> {
  let mnemonic = "signature";
  let summary = "the tensors and the grid of a hand-written kernel";
  let description = [{
    As the `gemm.signature` of a `gpu.func`, it gives the kernel a manifest, from which a launcher
    checks its tensors and passes its arguments.

    ```mlir
    #gemm.signature<
        read x : bf16[rows, columns] align 16,
        write sums : f32[rows, columns / 128],
        grid [rows / 4]>
    ```

    A tensor is `read`, `write` or `add`, the last if the kernel only adds to it. Its type is one of
    `e4m3`, `e5m2`, `e2m1`, `e8m0`, `bf16`, `f16`, `f32`, `i32` and `i64`, and it has up to three
    axes. `align` is a power of two of up to 16 bytes that divides its address, its strides and the
    length of a row.

    An axis is a number, or `size`, `size / block` or `size + extra`, where division rounds up. Any
    name is a size. The first axis that holds it undivided gives its value, and the rest must agree.

    The `grid` has as many workgroups, all along x, as the product of its axes. With `per_unit N`
    it has at most N for each compute unit, and the kernel loops over the rest of its work.

    The function's arguments take any of these, in any order:

    | `gemm.argument` | Type | Value |
    | --- | --- | --- |
    | A tensor `t` | `!llvm.ptr<1>` | Its address. |
    | `t_group_stride` | i64 | The bytes from one entry of the first of three axes to the next. |
    | `t_row_stride` | i32 | The same for the last axis but one. |
    | `t_k_stride` | i32 | The same for the last axis. |
    | A size | i32 | Its value. |
    | `workgroups` | i32 | The size of the grid. |

    An axis whose stride the function does not take must be contiguous.
  }];
  let parameters = (ins AttrParameter<"::tilegemm::Signature", "sizes, tensors and grid",
                                      "const ::tilegemm::Signature &">:$value,
    "int":$workgroups_per_unit);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// With the function's arguments, and the strides that those imply. Reports what does not fit.
    ::mlir::FailureOr<::tilegemm::Signature> completeFor(::mlir::Operation *function) const;
  }];
}
