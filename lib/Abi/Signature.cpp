#include "tilegemm/Abi/Signature.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <bit>
#include <set>

namespace tilegemm {
namespace {

constexpr size_t kMaxRank = 3;
constexpr size_t kMaxNameLength = 64;
constexpr int64_t kMaxAxisValue = int64_t{1} << 30;

struct FieldRow {
  std::string_view suffix;
  int bytes;
  bool hasSubject = true;
};

// Indexed by Field.
constexpr auto kFields = std::to_array<FieldRow>({{"", 8},
                                                  {"_group_stride", 8},
                                                  {"_row_stride", 4},
                                                  {"_k_stride", 4},
                                                  {"_map", 128},
                                                  {"", 4},
                                                  {"workgroups", 4, false},
                                                  {"counters", 8, false},
                                                  {"partials", 8, false}});

const FieldRow &rowOf(Field field) { return kFields[static_cast<size_t>(field)]; }

template <typename Entry>
const Entry *findNamed(const std::vector<Entry> &entries, std::string_view name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : &*found;
}

Result<> verifyAxis(const Axis &axis, std::string_view owner, const Signature &signature) {
  if (!axis.size.empty() && !signature.size(axis.size))
    return fail(owner, " has the size ", axis.size, "; allowed: one that the signature lists");
  if (axis.block < 0 || axis.block > kMaxAxisValue || axis.extra < 0 || axis.extra > kMaxAxisValue)
    return fail(owner, " has blocks of ", axis.block, " and ", axis.extra,
                " further entries; allowed: 0 to ", kMaxAxisValue, " of each");
  return {};
}

Result<> verifyTensorSpec(const TensorSpec &tensor, const Signature &signature) {
  if (tensor.axes.size() > kMaxRank)
    return fail(tensor.name, " has ", tensor.axes.size(), " axes; allowed: at most ", kMaxRank);
  if (tensor.alignment != 0 &&
      (!std::has_single_bit(static_cast<unsigned>(tensor.alignment)) ||
       tensor.alignment > kChunkBytes || tensor.alignment < bitWidth(tensor.type) / 8))
    return fail(tensor.name, " has an alignment of ", tensor.alignment,
                "; allowed: a power of two from its element's size to ", kChunkBytes);
  for (const Axis &axis : tensor.axes)
    TILEGEMM_TRY(verifyAxis(axis, tensor.name, signature));
  return {};
}

Result<> verifyArgument(const KernelArgument &argument, const Signature &signature) {
  const bool isKnown = argument.field == Field::Size ? signature.size(argument.subject) != nullptr
                                                     : !rowOf(argument.field).hasSubject ||
                                                           signature.tensor(argument.subject);
  if (isKnown)
    return {};
  return fail("the kernel takes ", argument.name(),
              "; allowed: the address, a stride or the map "
              "of a tensor in its signature, one of its sizes as an i32, or workgroups");
}

} // namespace

int sizeOf(Field field) { return rowOf(field).bytes; }

int64_t Axis::extent(int64_t sizeValue) const {
  if (size.empty())
    return extra;
  return (block == kWholeAxis ? 1 : ceilDiv(sizeValue, block)) + extra;
}

std::string KernelArgument::name() const { return subject + std::string(rowOf(field).suffix); }

KernelArgument KernelArgument::named(std::string_view name, bool isAddress) {
  for (size_t index = 0; index < kFields.size(); ++index) {
    const auto &[suffix, bytes, hasSubject] = kFields[index];
    // A tensor's own name may end as a tensor map's does, as expert_map does.
    if (isAddress && static_cast<Field>(index) == Field::Map)
      continue;
    if (hasSubject ? !suffix.empty() && name.ends_with(suffix) : name == suffix)
      return {std::string(name.substr(0, name.size() - suffix.size())), static_cast<Field>(index)};
  }
  return {std::string(name), isAddress ? Field::Address : Field::Size};
}

int layOutArguments(std::span<KernelArgument> arguments) {
  int bytes = 0;
  for (KernelArgument &argument : arguments) {
    const int size = sizeOf(argument.field);
    argument.offset = ceilDiv(bytes, size) * size;
    bytes = argument.offset + size;
  }
  return bytes;
}

const Size *Signature::size(std::string_view name) const { return findNamed(sizes, name); }

const TensorSpec *Signature::tensor(std::string_view name) const {
  return findNamed(tensors, name);
}

std::vector<KernelArgument> allArguments(const Signature &signature) {
  std::vector<KernelArgument> arguments;
  for (const Field field : {Field::Address, Field::GroupStride, Field::RowStride, Field::KStride})
    for (const TensorSpec &tensor : signature.tensors)
      if (field == Field::Address || std::ranges::count(tensor.axes, field, &Axis::stride) != 0)
        arguments.push_back({tensor.name, field});
  for (const Size &size : signature.sizes)
    if (!size.value)
      arguments.push_back({size.name, Field::Size});
  return arguments;
}

Result<> verifyName(std::string_view what, std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  const bool isIdentifier =
      !name.empty() && name.size() <= kMaxNameLength &&
      kLetters.find(name.front()) != std::string_view::npos &&
      name.find_first_not_of(concat(kLetters, "0123456789")) == std::string_view::npos;
  if (isIdentifier && KernelArgument::named(name, true).field == Field::Address)
    return {};
  return fail(what, " is named '", name, "'; allowed: an identifier of up to ", kMaxNameLength,
              " characters that does not end in a kind of _stride, and is none of "
              "workgroups, counters and partials");
}

Result<> verifySignature(const Signature &signature) {
  std::set<std::string_view> names;
  auto verifyNew = [&](std::string_view what, const std::string &name) -> Result<> {
    if (!names.insert(name).second)
      return fail("the signature names ", name, " twice; allowed: once");
    return verifyName(what, name);
  };
  for (const Size &size : signature.sizes) {
    TILEGEMM_TRY(verifyNew("a size", size.name));
    if (KernelArgument::named(size.name, /*isAddress=*/false).field == Field::Map)
      return fail("a size is named '", size.name, "'; allowed: a name that does not end in _map");
  }
  for (const TensorSpec &tensor : signature.tensors) {
    if (const KernelArgument map = KernelArgument::named(tensor.name, /*isAddress=*/false);
        map.field == Field::Map && signature.tensor(map.subject))
      return fail("a tensor is named '", tensor.name, "'; allowed: a name that is not that of ",
                  map.subject, "'s tensor map");
    TILEGEMM_TRY(verifyNew("a tensor", tensor.name));
    TILEGEMM_TRY(verifyTensorSpec(tensor, signature));
  }
  for (const auto *grid : {&signature.grid, &signature.leadingGrid})
    for (const Axis &axis : *grid)
      TILEGEMM_TRY(verifyAxis(axis, "the grid", signature));
  for (const KernelArgument &argument : signature.arguments)
    TILEGEMM_TRY(verifyArgument(argument, signature));
  return {};
}

} // namespace tilegemm
