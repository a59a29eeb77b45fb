add_executable(gemm-lsp-server gemm-lsp-server.cpp CheckedParser.cpp)
tilegemm_use_mlir(gemm-lsp-server)
# Only a call from a static library can be redirected. The server's is linked by its file, as its
# target would bring a second MLIR.
target_link_libraries(gemm-lsp-server PRIVATE $<TARGET_FILE:MLIRLspServerLib> TileGEMMPipelines)
string(CONCAT parser _ZN4mlir18parseAsmSourceFileERKN4llvm9SourceMgrEPNS_5BlockERKNS_12ParserConfigE
                     PNS_14AsmParserStateEPNS_28AsmParserCodeCompleteContextE)
set_source_files_properties(CheckedParser.cpp PROPERTIES COMPILE_DEFINITIONS TILEGEMM_PARSER_SYMBOL="${parser}")
target_link_options(gemm-lsp-server PRIVATE LINKER:--wrap=${parser})
