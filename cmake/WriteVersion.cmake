# Run as a script. Writes OUTPUT, which defines the functions of Support/Version.h from VERSION and
# the contents of the files that SOURCE_LIST names.
file(STRINGS ${SOURCE_LIST} sources)
set(hashes "")
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 16 hash)
file(WRITE ${OUTPUT} "#include \"tilegemm/Support/Version.h\"
const char *tilegemm::projectVersion() { return \"${VERSION}\"; }
const char *tilegemm::compilerVersion() { return \"${VERSION}+${hash}\"; }
")
