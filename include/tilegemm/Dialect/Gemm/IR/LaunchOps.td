// Part of Gemm.td.

def Gemm_Stream : Type<CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext())">,
                       "`!llvm.ptr`">,
    BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext())">;

class Gemm_CallOp<string mnemonic, list<Trait> traits>
    : Op<Gemm_Dialect, mnemonic, traits # Gemm_NamesKernel> {
  let hasVerifier = 1;
  let extraClassDeclaration = Gemm_NamedTensorMethods;
}

def Gemm_LaunchOp : Gemm_CallOp<"launch", [AttrSizedOperandSegments,
    MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Runs a compiled kernel on named buffers";
  let description = [{
    `kernel` is a `gpu.binary` that has a manifest, so it may also be hand-written. The names are
    those of its signature, and the launch checks the buffers against that. The workspace may hold
    anything.

    Without a `stream`, the buffers are host memory and the op waits for the kernel. With one, they
    are device memory and the op only queues it.

    ```mlir
    gemm.launch @kernels with(a = %a : memref<16x4096xf8E4M3FN>, b = %b : memref<64x4096xf8E4M3FN>,
        out = %out : memref<16x64xbf16>) workspace(%bytes : memref<16640xi8>) stream(%stream)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyMemRef>:$named,
    OptionalAttr<StrArrayAttr>:$names, Optional<MemRefRankOf<[I8], [1]>>:$workspace,
    Optional<Gemm_Stream>:$stream);
  let assemblyFormat = [{
    $kernel `` custom<NamedTensors>($named, type($named), $names)
    (`workspace` `(` $workspace^ `:` type($workspace) `)`)? (`stream` `(` $stream^ `)`)? attr-dict
  }];
}

def Gemm_WorkspaceSizeOp : Gemm_CallOp<"workspace_size", [NoMemoryEffect]> {
  let summary = "Gives the bytes of workspace that a `gemm.launch` needs";
  let description = [{
    They depend on the buffers' shapes and on the device, and not on any contents.

    ```mlir
    %bytes = gemm.workspace_size @kernels with(a = %a : memref<?x4096xf8E4M3FN>,
        b = %b : memref<64x4096xf8E4M3FN>, out = %out : memref<?x64xbf16>)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyMemRef>:$named,
    OptionalAttr<StrArrayAttr>:$names);
  let results = (outs Index:$bytes);
  let assemblyFormat = "$kernel `` custom<NamedTensors>($named, type($named), $names) attr-dict";
}
