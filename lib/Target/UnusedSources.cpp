// VOP3 and VOP3P instructions have three source fields. LLVM 22 leaves an unused one 0, which names
// s0, and the instruction may then stall until a write of s0 is done. Later versions name the
// constant 0. No table of the unused fields is exported, so the disassembler is asked instead.
#include "CodeGenerator.h"

#include "llvm-c/Disassembler.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace tilegemm {
namespace {

constexpr uint64_t kSourceMask = 0x1FF;
constexpr uint64_t kConstantZero = 0x80;
constexpr std::array kSourceShifts{32, 41, 50};

bool hasThreeSourceFields(uint64_t bits) {
  const uint8_t encoding = bits >> 24;
  return encoding >> 2 == 0b110101 || encoding == 0b11001100;
}

class SourceRewriter {
public:
  explicit SourceRewriter(const Target &target)
      : context(LLVMCreateDisasmCPU(std::string(target.triple).c_str(),
                                    std::string(target.name).c_str(), nullptr, 0, nullptr, nullptr),
                LLVMDisasmDispose) {}

  /// It stops at bytes that are no instruction, since data may follow.
  void rewrite(MutableArrayRef<uint8_t> code) const {
    while (context && !code.empty()) {
      const Decoded instruction = decode(code);
      if (instruction.size == 0)
        return;
      if (instruction.size >= sizeof(uint64_t))
        rewriteOne(code, instruction);
      code = code.drop_front(instruction.size);
    }
  }

private:
  struct Decoded {
    size_t size = 0;
    std::array<char, 256> text{};

    bool operator==(const Decoded &) const = default;
  };

  Decoded decode(MutableArrayRef<uint8_t> code) const {
    Decoded decoded;
    decoded.size = LLVMDisasmInstruction(context.get(), code.data(), code.size(), 0,
                                         decoded.text.data(), decoded.text.size());
    return decoded;
  }

  /// A field is unused if the instruction reads the same whatever it holds.
  void rewriteOne(MutableArrayRef<uint8_t> code, const Decoded &instruction) const {
    for (const int shift : kSourceShifts) {
      const uint64_t bits = support::endian::read64le(code.data());
      if (!hasThreeSourceFields(bits) || (bits >> shift & kSourceMask) != 0)
        continue;
      support::endian::write64le(code.data(), bits | kConstantZero << shift);
      if (decode(code) != instruction)
        support::endian::write64le(code.data(), bits);
    }
  }

  std::unique_ptr<void, decltype(&LLVMDisasmDispose)> context;
};

} // namespace

Result<> zeroUnusedSources(std::span<char> object, const Target &target) {
  auto file = object::ObjectFile::createELFObjectFile({{object.data(), object.size()}, "kernel"});
  if (!file)
    return fail("cannot read the kernel's code: ", toString(file.takeError()));
  const SourceRewriter rewriter(target);
  for (const object::ELFSectionRef section : (*file)->sections())
    if (section.isText())
      rewriter.rewrite(
          {reinterpret_cast<uint8_t *>(&object[section.getOffset()]), section.getSize()});
  return {};
}

} // namespace tilegemm
