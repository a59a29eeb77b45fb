#include "tilegemm/Runtime/Image.h"

#include "tilegemm/Ops/Matmul/Manifest.h"

#include <cstring>
#include <elf.h>

namespace tilegemm {
namespace {

Result<std::string_view> slice(std::string_view image, uint64_t offset, uint64_t size,
                               std::string_view what) {
  if (offset > image.size() || size > image.size() - offset)
    return fail("the code object is truncated: it has ", image.size(), " bytes, but ", what,
                " takes ", size, " bytes from offset ", offset);
  return image.substr(offset, size);
}

template <typename Entry>
Result<std::vector<Entry>> readTable(std::string_view image, uint64_t offset, size_t count,
                                     std::string_view what) {
  auto bytes = slice(image, offset, count * sizeof(Entry), what);
  TILEGEMM_TRY(bytes);
  std::vector<Entry> entries(count);
  if (count)
    std::memcpy(entries.data(), bytes->data(), bytes->size());
  return entries;
}

std::string_view beforeZero(std::string_view text) { return text.substr(0, text.find('\0')); }

/// A matmul's signature follows from its problem, and version 1 does not state it.
Result<KernelManifest> parseWholeManifest(std::string_view json) {
  Result<KernelManifest> manifest = parseKernelManifest(json);
  if (manifest && manifest->op == kMatmulOp)
    TILEGEMM_TRY(readMatmul(*manifest));
  return manifest;
}

Result<KernelManifest> readElfManifest(std::string_view image) {
  auto headers = readTable<Elf64_Ehdr>(image, 0, 1, "its header");
  TILEGEMM_TRY(headers);
  const Elf64_Ehdr &header = headers->front();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_AMDGPU)
    return fail("the code object is for ELF machine ", header.e_machine, "; allowed: ", EM_AMDGPU,
                " (64-bit AMDGPU)");
  if (header.e_type != ET_DYN)
    return fail("the code object has ELF type ", header.e_type, "; allowed: ", ET_DYN,
                " (linked with -shared)");
  if (header.e_phentsize != sizeof(Elf64_Phdr) || header.e_shentsize != sizeof(Elf64_Shdr) ||
      header.e_shstrndx >= header.e_shnum)
    return fail("the code object's ELF header is damaged");

  auto segments = readTable<Elf64_Phdr>(image, header.e_phoff, header.e_phnum, "its segment table");
  auto sections = readTable<Elf64_Shdr>(image, header.e_shoff, header.e_shnum, "its section table");
  TILEGEMM_TRY(segments);
  TILEGEMM_TRY(sections);
  for (const Elf64_Phdr &segment : *segments)
    TILEGEMM_TRY(slice(image, segment.p_offset, segment.p_filesz, "a segment"));
  const Elf64_Shdr &nameTable = (*sections)[header.e_shstrndx];
  auto names = slice(image, nameTable.sh_offset, nameTable.sh_size, "its table of names");
  TILEGEMM_TRY(names);

  std::optional<std::string_view> manifest;
  for (const Elf64_Shdr &section : *sections) {
    if (section.sh_type == SHT_NOBITS)
      continue;
    auto contents = slice(image, section.sh_offset, section.sh_size, "a section");
    TILEGEMM_TRY(contents);
    if (section.sh_name < names->size() &&
        beforeZero(names->substr(section.sh_name)) == kManifestSection)
      manifest = beforeZero(*contents);
  }
  if (!manifest)
    return fail("the code object has no section ", kManifestSection);
  return parseWholeManifest(*manifest);
}

Result<KernelManifest> readPtxManifest(std::string_view image) {
  if (image.rfind(kPtxEnd) == std::string_view::npos)
    return fail("the PTX is truncated: its ", image.size(), " bytes lack the last line, ", kPtxEnd);
  image.remove_prefix(kPtxManifestPrefix.size());
  return parseWholeManifest(image.substr(0, image.find('\n')));
}

} // namespace

Result<KernelManifest> readManifest(std::string_view image) {
  if (image.starts_with(ELFMAG))
    return readElfManifest(image);
  if (image.starts_with(kPtxManifestPrefix))
    return readPtxManifest(image);
  return fail("the kernel's ", image.size(),
              " bytes are not an ELF code object, nor PTX with a manifest");
}

} // namespace tilegemm
