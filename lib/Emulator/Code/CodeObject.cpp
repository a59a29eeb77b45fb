#include "Code/CodeObject.h"

#include "Code/Container.h"
#include "Code/SourceLines.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/BinaryFormat/MsgPackReader.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>

namespace tilegemm::emu {
namespace {

namespace elf = llvm::ELF;
using ElfFile = llvm::object::ELF64LEFile;
using Node = llvm::msgpack::DocNode;

template <typename... Parts>
[[noreturn]] void damaged(const Parts &...parts) {
  refuse(Status::InvalidImage, "the code object is truncated or damaged: ", parts...);
}

template <typename T>
T require(llvm::Expected<T> value) {
  if (!value)
    damaged(llvm::toString(value.takeError()));
  return std::move(*value);
}

void checkIdentity(const elf::Elf64_Ehdr &header) {
  if (!header.checkMagic())
    refuse(Status::InvalidImage, "the code object is not an ELF file or an offload bundle");
  if (header.getFileClass() != elf::ELFCLASS64 || header.getDataEncoding() != elf::ELFDATA2LSB ||
      header.e_machine != elf::EM_AMDGPU)
    refuse(Status::InvalidImage, "the ELF file is not for an AMD GPU");
  if (header.e_type != elf::ET_DYN)
    refuse(Status::InvalidImage, "the code object is not linked; link it with ld.lld -shared");
}

void checkChip(const Chip &chip, u32 machine) {
  if (machine == chip.elfMachine)
    return;
  std::string found = join("the chip with ELF number ", Hex{machine});
  for (const Chip &other : allChips())
    if (other.elfMachine == machine)
      found = other.name;
  refuse(Status::NoBinaryForGpu, "the code object is for ", found, ", but the emulated chip is ",
         chip.name);
}

std::vector<u8> loadSegments(const ElfFile &file) {
  std::vector<u8> image;
  for (const auto &segment : require(file.program_headers())) {
    if (segment.p_type != elf::PT_LOAD)
      continue;
    llvm::ArrayRef<u8> bytes = require(file.getSegmentContents(segment));
    u64 address = segment.p_vaddr, size = segment.p_memsz;
    if (address > kMaxImageBytes || size > kMaxImageBytes || bytes.size() > size)
      damaged("a segment has ", size, " bytes at ", Hex{address});
    image.resize(std::max<u64>(image.size(), address + size));
    llvm::copy(bytes, image.data() + address);
  }
  return image;
}

Kernel readDescriptor(const CodeObject &object, const std::string &name, u64 address) {
  const Chip &chip = object.chip;
  llvm::amdhsa::kernel_descriptor_t fields{};
  if (address > object.image.size() || object.image.size() - address < sizeof(fields))
    damaged("the descriptor of kernel ", name, " lies outside the segments");
  std::memcpy(&fields, &object.image[address], sizeof(fields));

  Kernel kernel{.object = &object, .name = name};
  kernel.ldsBytes = fields.group_segment_fixed_size;
  kernel.scratchBytes = fields.private_segment_fixed_size;
  kernel.kernargBytes = fields.kernarg_size;
  u32 registers = (bitField(fields.compute_pgm_rsrc1, 0, 6) + 1) * chip.registerGranule;
  u32 firstAccumulator = (bitField(fields.compute_pgm_rsrc3, 0, 6) + 1) * 4;
  kernel.vgprs = chip.isCdna4() ? std::min(registers, firstAccumulator) : registers;
  kernel.agprs = registers - kernel.vgprs;
  kernel.mode = bitField(fields.compute_pgm_rsrc1, 12, 8) |
                bitField(fields.compute_pgm_rsrc1, 26, 1) << kClampsOverflowBit;
  kernel.userSgprCount = bitField(fields.compute_pgm_rsrc2, 1, chip.isCdna4() ? 5 : 6);
  for (unsigned axis = 0; axis < 3; ++axis)
    kernel.wantsWorkgroupId[axis] = bitField(fields.compute_pgm_rsrc2, 7 + axis, 1);
  forEachLane(bitField(fields.kernel_code_properties, 0, 7),
              [&](unsigned bit) { kernel.userSgprs.push_back(static_cast<UserSgpr>(bit)); });
  kernel.preloadWords = bitField(fields.kernarg_preload, 0, 7);
  kernel.preloadOffset = bitField(fields.kernarg_preload, 7, 9) * 4;
  if (kernel.preloadWords > kernel.userSgprCount)
    damaged("kernel ", name, " preloads ", kernel.preloadWords, " words into ",
            kernel.userSgprCount, " user SGPRs");
  if (!chip.isCdna4() && !bitField(fields.kernel_code_properties, 10, 1))
    damaged("kernel ", name, " asks for 64 lanes, and ", chip.name, " has ", chip.lanes);

  u64 entry = address + fields.kernel_code_entry_byte_offset;
  kernel.entry = object.program.find(entry + (kernel.preloadWords ? chip.preloadPrologueBytes : 0));
  if (!kernel.entry)
    damaged("kernel ", name, " starts at ", Hex{entry}, ", where there is no instruction");
  return kernel;
}

Node *member(Node *node, llvm::StringRef key) {
  if (!node || node->isEmpty() || !node->isMap())
    return nullptr;
  auto found = node->getMap().find(key);
  return found == node->getMap().end() || found->second.isEmpty() ? nullptr : &found->second;
}

std::vector<Node *> elements(Node *node) {
  std::vector<Node *> all;
  if (node && node->isArray())
    for (Node &element : node->getArray())
      all.push_back(&element);
  return all;
}

u32 toNumber(Node *node, u32 absent = 0) {
  if (node && node->getKind() == llvm::msgpack::Type::UInt)
    return node->getUInt();
  return node && node->getKind() == llvm::msgpack::Type::Int ? node->getInt() : absent;
}

std::string toText(Node *node) { return node && node->isString() ? node->getString().str() : ""; }

std::optional<Dim3> toShape(Node *node) {
  std::vector<Node *> axes = elements(node);
  if (axes.size() != 3)
    return std::nullopt;
  Dim3 shape{toNumber(axes[0]), toNumber(axes[1]), toNumber(axes[2])};
  return volume(shape) ? std::optional(shape) : std::nullopt;
}

void applyMetadata(Node *entry, Kernel &kernel) {
  constexpr u32 kMaxKernargBytes = 1 << 20;
  kernel.kernargBytes = toNumber(member(entry, ".kernarg_segment_size"), kernel.kernargBytes);
  kernel.sgprs = toNumber(member(entry, ".sgpr_count"));
  kernel.maxThreads = toNumber(member(entry, ".max_flat_workgroup_size"), kernel.maxThreads);
  kernel.requiredBlock = toShape(member(entry, ".reqd_workgroup_size"));
  kernel.requiredCluster = toShape(member(entry, ".cluster_dims"));
  u64 end = kernel.kernargBytes;
  for (Node *node : elements(member(entry, ".args"))) {
    KernelArgument argument{toNumber(member(node, ".offset")), toNumber(member(node, ".size")),
                            toText(member(node, ".value_kind"))};
    end = std::max(end, u64{argument.offset} + argument.size);
    kernel.arguments.push_back(std::move(argument));
  }
  if (end > kMaxKernargBytes)
    damaged("kernel ", kernel.name, " has ", end, " bytes of arguments");
  kernel.kernargBytes = end;
}

/// LLVM's Document crashes on a key that it cannot order, such as a map, so this looks first.
void checkMetadata(llvm::StringRef blob) {
  using llvm::msgpack::Type;
  struct Container {
    u64 itemsLeft;
    bool isMap;
  };
  llvm::msgpack::Reader reader(blob);
  for (std::vector<Container> open{{1, false}}; !open.empty();) {
    llvm::msgpack::Object item;
    if (!llvm::expectedToOptional(reader.read(item)).value_or(false) ||
        item.Kind == Type::Extension)
      damaged("its metadata is not valid MessagePack");
    if (open.back().itemsLeft-- % 2 == 0 && open.back().isMap && item.Kind != Type::String)
      damaged("its metadata has a map key that is not a string");
    if (bool isMap = item.Kind == Type::Map; isMap || item.Kind == Type::Array)
      open.push_back({item.Length * (isMap ? 2 : 1), isMap});
    while (!open.empty() && open.back().itemsLeft == 0)
      open.pop_back();
  }
}

void readMetadata(const ElfFile &file, const ElfFile::Elf_Shdr &section,
                  std::vector<Kernel> &kernels) {
  std::vector<llvm::StringRef> blobs;
  llvm::Error error = llvm::Error::success();
  for (const auto &note : file.notes(section, error))
    if (note.getName() == "AMDGPU" && note.getType() == elf::NT_AMDGPU_METADATA)
      blobs.push_back(note.getDescAsStringRef(4));
  if (error)
    damaged(llvm::toString(std::move(error)));
  for (llvm::StringRef blob : blobs) {
    checkMetadata(blob);
    llvm::msgpack::Document document;
    if (!document.readFromBlob(blob, /*Multi=*/false))
      damaged("its metadata is not valid MessagePack");
    for (Node *entry : elements(member(&document.getRoot(), "amdhsa.kernels")))
      for (Kernel &kernel : kernels)
        if (toText(member(entry, ".symbol")) == kernel.name + ".kd")
          applyMetadata(entry, kernel);
  }
}

} // namespace

size_t CodeObject::measure(const void *start) {
  const auto *bytes = static_cast<const u8 *>(start);
  elf::Elf64_Ehdr header{};
  if (!isReadable(bytes, sizeof(header)))
    damaged("its header cannot be read");
  std::memcpy(&header, bytes, sizeof(header));
  checkIdentity(header);
  u64 size = sizeof(header);
  auto cover = [&](u64 offset, u64 length) {
    if (offset > kMaxImageBytes || length > kMaxImageBytes ||
        (offset + length > size && !isReadable(bytes + size, offset + length - size)))
      damaged("it refers to ", length, " bytes at offset ", Hex{offset}, ", past its end");
    size = std::max(size, offset + length);
  };
  cover(header.e_phoff, header.e_phnum * sizeof(elf::Elf64_Phdr));
  cover(header.e_shoff, header.e_shnum * sizeof(elf::Elf64_Shdr));
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    elf::Elf64_Shdr section{};
    std::memcpy(&section, bytes + header.e_shoff + i * sizeof(section), sizeof(section));
    if (section.sh_type != elf::SHT_NOBITS)
      cover(section.sh_offset, section.sh_size);
  }
  return size;
}

CodeObject::CodeObject(const Chip &chip, std::span<const u8> bytes) : chip(chip) {
  elf::Elf64_Ehdr header{};
  if (bytes.size() < sizeof(header))
    damaged("it has ", bytes.size(), " bytes, fewer than an ELF header");
  std::memcpy(&header, bytes.data(), sizeof(header));
  checkIdentity(header);
  checkChip(chip, header.e_flags & elf::EF_AMDGPU_MACH);

  // LLVM reads the tables in place, so they must be aligned.
  std::vector<char> aligned(bytes.begin(), bytes.end());
  ElfFile file = require(ElfFile::create({aligned.data(), aligned.size()}));
  image = loadSegments(file);
  auto sections = require(file.sections());

  u64 codeStart = ~u64{0}, codeEnd = 0;
  bool hasLines = false;
  for (const auto &section : sections) {
    llvm::StringRef name = require(file.getSectionName(section));
    hasManifest |= name == ".tilegemm.manifest";
    hasLines |= name == ".debug_line";
    keepsErrata |= name == ".tilegemm.errata";
    if (section.sh_type == elf::SHT_RELA && (section.sh_flags & elf::SHF_ALLOC) && section.sh_size)
      refuse(Status::NotSupported, "the emulator does not apply the relocations in ", name.str());
    if (!(section.sh_flags & elf::SHF_EXECINSTR))
      continue;
    if (section.sh_addr > image.size() || section.sh_size > image.size() - section.sh_addr)
      damaged("section ", name.str(), " lies outside the segments");
    codeStart = std::min<u64>(codeStart, section.sh_addr);
    codeEnd = std::max<u64>(codeEnd, section.sh_addr + section.sh_size);
  }
  if (codeStart >= codeEnd)
    damaged("it has no code");
  if (codeEnd - codeStart > bytes.size())
    damaged("its code spans ", codeEnd - codeStart, " bytes, and the file has ", bytes.size());
  program = Program(chip, std::span(image).subspan(codeStart, codeEnd - codeStart), codeStart);
  if (hasLines)
    addSourceLines({aligned.data(), aligned.size()}, program);

  for (const auto &section : sections) {
    if (section.sh_type != elf::SHT_DYNSYM)
      continue;
    llvm::StringRef names = require(file.getStringTableForSymtab(section));
    for (const auto &symbol : require(file.symbols(&section)))
      if (llvm::StringRef name = require(symbol.getName(names)); name.consume_back(".kd"))
        kernels.push_back(readDescriptor(*this, name.str(), symbol.st_value));
  }
  if (kernels.empty())
    damaged("it has no kernel");
  for (const auto &section : sections)
    if (section.sh_type == elf::SHT_NOTE && !require(file.getSectionContents(section)).empty())
      readMetadata(file, section, kernels);
}

} // namespace tilegemm::emu
