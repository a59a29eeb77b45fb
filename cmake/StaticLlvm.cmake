# Makes the targets LLVM and MLIR stand for their static archives, so that the compiler and the
# emulator each carry a hidden copy of what they use. Only a link changes; no object does.
if(NOT EXISTS ${LLVM_LIBRARY_DIR}/libLLVMCore.a)
  message(FATAL_ERROR "TILEGEMM_STATIC_LLVM needs LLVM's static libraries in ${LLVM_LIBRARY_DIR}")
endif()

# LLD registers every back end, and Polly where LLVM was built with it. These empty definitions
# keep the others out of the link.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused AMDGPU NVPTX)
set(stubs "")
foreach(backend IN LISTS unused)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser Disassembler)
    string(APPEND stubs "extern \"C\" void LLVMInitialize${backend}${part}() {}\n")
  endforeach()
endforeach()
string(APPEND stubs [[
namespace llvm {
struct PassPluginLibraryInfo {
  unsigned version;
  const char *name, *pluginVersion;
  void (*registerPasses)(void *);
  void *preCodeGen;
};
}
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {0, "", "", [](void *) {}, nullptr}; }
]])
set(folder ${PROJECT_BINARY_DIR}/static-llvm)
file(CONFIGURE OUTPUT ${folder}/UnusedBackEnds.cpp CONTENT "${stubs}")
add_library(TileGEMMUnusedBackEnds STATIC ${folder}/UnusedBackEnds.cpp)

find_library(TILEGEMM_ZLIB z REQUIRED HINTS ${LLVM_LIBRARY_DIR})
find_library(TILEGEMM_ZSTD zstd REQUIRED HINTS ${LLVM_LIBRARY_DIR})
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(JOIN archives "\"\n\"" quoted)
file(GENERATE OUTPUT ${folder}/archives.ld CONTENT
  "GROUP(\"$<TARGET_FILE:TileGEMMUnusedBackEnds>\"\n\"${quoted}\"
  AS_NEEDED(\"${TILEGEMM_ZLIB}\" \"${TILEGEMM_ZSTD}\"))\n")

foreach(library LLVM MLIR)
  if(TARGET ${library})
    get_target_property(configurations ${library} IMPORTED_CONFIGURATIONS)
    foreach(configuration IN LISTS configurations)
      set_target_properties(${library} PROPERTIES
        IMPORTED_LOCATION_${configuration} ${folder}/archives.ld)
    endforeach()
    target_link_options(${library} INTERFACE LINKER:--gc-sections LINKER:--exclude-libs,ALL)
    add_dependencies(${library} TileGEMMUnusedBackEnds)
  endif()
endforeach()
