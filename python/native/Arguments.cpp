#include "Arguments.h"

#include "tilegemm/Ops/Matmul/Names.h"

#include <nanobind/stl/string_view.h>

namespace tilegemm::python {
namespace {

constexpr std::string_view kInputPrefix = "inputs.";
/// For `out`, `out_scale` and a group table.
constexpr size_t kLaterArrays = 3;

std::string show(nb::handle value) { return nb::repr(value).c_str(); }

int readLayout(const char *name, nb::handle layout) {
  std::string_view text;
  if (nb::try_cast(layout, text))
    if (const Result<Layout> parsed = parseName<Layout>(text, name))
      return static_cast<int>(*parsed);
  refuseValue(name, " is ", show(layout), "; allowed: 'nt', 'nn', 'tn'");
}

int64_t readSwitch(const char *name, nb::handle value) {
  return readFlag(name, value) ? TileGemmSwitchOn : TileGemmSwitchOff;
}

int32_t readCount(const char *name, nb::handle value) {
  int32_t count = 0;
  if (!value.is_none() && (!nb::try_cast(value, count) || count < 1))
    refuseValue(name, " is ", show(value), "; allowed: an integer from 1 to 2^31 - 1, or None");
  return count;
}

/// A hint never refuses a call: what is not a positive integer is no hint. That goes for a tensor
/// too, since reading one would wait for its device.
int64_t readHint(const char * /*name*/, nb::handle value) {
  int64_t hint = 0;
  const bool isTensor = !nb::isinstance<nb::int_>(value) && nb::hasattr(value, "is_cuda");
  return !isTensor && nb::try_cast(value, hint) ? std::max<int64_t>(hint, 0) : 0;
}

} // namespace

const char *readText(const char *name, nb::handle value) {
  if (value.is_none())
    return nullptr;
  std::string_view text;
  if (!nb::try_cast(value, text))
    refuseType(name, " is ", show(value), "; allowed: a str, or None");
  if (text.find('\0') != std::string_view::npos)
    refuseValue(name, " is ", show(value), "; allowed: a str without a null character");
  return text.data(); // Python ends it with a null character.
}

float readNumber(const char *name, nb::handle value) {
  double number = 0;
  if (nb::isinstance<nb::bool_>(value) || nb::hasattr(value, "is_cuda") ||
      !nb::try_cast(value, number))
    refuseType(name, " is ", show(value), "; allowed: a number, or None");
  return static_cast<float>(number);
}

bool readFlag(const char *name, nb::handle value) {
  if (!nb::isinstance<nb::bool_>(value))
    refuseType(name, " is ", show(value), "; allowed: True, False");
  return value.is(Py_True);
}

struct Arguments::Keyword {
  const char *name;
  void (*read)(Arguments &arguments, const char *name, nb::handle value);

  template <const TileGemmTensor *TileGemmMatmul::*field, Role role>
  static void tensor(Arguments &arguments, const char *name, nb::handle value) {
    arguments.matmul.*field = arguments.add(name, value, role);
  }
  template <auto field, auto readValue>
  static void option(Arguments &arguments, const char *name, nb::handle value) {
    arguments.matmul.*field = readValue(name, value);
  }
  template <const float *TileGemmMatmul::*field>
  static void number(Arguments &arguments, const char *name, nb::handle value) {
    arguments.matmul.*field = arguments.addNumber(name, value);
  }
  static void indices(Arguments &arguments, const char *name, nb::handle value) {
    arguments.addIndices(name, value);
  }
  static void elsewhere(Arguments & /*arguments*/, const char * /*name*/, nb::handle /*value*/) {}
};

const Arguments::Keyword *Arguments::findKeyword(nb::handle key) {
  using K = Keyword;
  using M = TileGemmMatmul;
  static constexpr auto kKeywords = std::to_array<Keyword>({
      {"a_scale", K::tensor<&M::aScale, Role::ProductScale>},
      {"b_scale", K::tensor<&M::bScale, Role::ProductScale>},
      {"bias", K::tensor<&M::bias, Role::Bias>},
      {"group_offsets", K::indices},
      {"m_indices", K::indices},
      {"masked_m", K::indices},
      {"k_offsets", K::indices},
      {"layout", K::option<&M::layout, readLayout>},
      {"accumulate", K::option<&M::accumulate, readFlag>},
      {"check_indices", K::option<&M::checkIndices, readFlag>},
      {"batch_invariant", K::option<&M::batchInvariant, readSwitch>},
      {"fast_accum", K::option<&M::fastAccum, readFlag>},
      {"expected_m", K::option<&M::expectedM, readHint>},
      {"max_workgroups", K::option<&M::maxWorkgroups, readCount>},
      {"config", K::option<&M::config, readText>},
      {"work_split", K::option<&M::workSplit, readText>},
      {"a_scaling", K::option<&M::aScaling, readText>},
      {"b_scaling", K::option<&M::bScaling, readText>},
      {"activation", K::option<&M::activation, readText>},
      {"gate_up_order", K::option<&M::gateUpOrder, readText>},
      {"epilogue", K::option<&M::epilogue, readText>},
      {"out_scaling", K::option<&M::outScaling, readText>},
      {"alpha", K::number<&M::alpha>},
      {"beta", K::number<&M::beta>},
      {"limit", K::number<&M::limit>},
      {"a", K::elsewhere},
      {"b", K::elsewhere},
      {"out", K::elsewhere},
      {"out_scale", K::elsewhere},
      {"out_dtype", K::elsewhere},
      {"out_format", K::elsewhere},
      {"workspace", K::elsewhere},
      {"target", K::elsewhere},
      {"kernel", K::elsewhere},
  });
  return findByName<kKeywords>(key);
}

Arguments::Arguments(const nb::dict &given, bool hasLists) : given(given), hasLists(hasLists) {
  static const nb::handle a = PyUnicode_InternFromString("a"), b = PyUnicode_InternFromString("b");
  arrays.reserve(given.size() + kLaterArrays);
  matmul.a = add("a", given[a], Role::ProductA);
  matmul.b = add("b", given[b], Role::Operand);
  for (const auto [key, value] : given) {
    if (value.is_none())
      continue;
    if (const Keyword *keyword = findKeyword(key))
      keyword->read(*this, keyword->name, value);
    else
      addUnknown(key, value);
  }
  if (matmul.kind != TileGemmKindMaskedM)
    matmul.expectedM = 0;
  if (!hasLists && matmul.kind == TileGemmKindDense && matmul.a->rank == 3 && matmul.b->rank == 3)
    matmul.kind = TileGemmKindBatch;
  if (hasLists) {
    matmul.kind = TileGemmKindGroupTable;
    matmul.out = add("out", given["out"], Role::Output);
  }
}

Array Arguments::read(const char *name, nb::handle object, Role role, bool isNew) const {
  Array array = readArray(name, object, role, isNew);
  const bool isFirst = arrays.empty() && listOwners.empty();
  if (!isFirst && array.device != device)
    refuseValue(name, " is on the device ", deviceName(array.device),
                "; allowed: ", deviceName(device), ", the device of a");
  return array;
}

TileGemmTensor *Arguments::keep(Array array) {
  if (arrays.size() == arrays.capacity())
    throw std::logic_error("the product has been given its results already");
  return &arrays.emplace_back(std::move(array)).tensor;
}

void Arguments::addNamed(const char *name, const TileGemmTensor *tensor) {
  named.push_back({name, tensor});
  matmul.tensors = named.data();
  matmul.tensorCount = std::ssize(named);
}

const TileGemmTensor *Arguments::add(const char *name, nb::handle object, Role role) {
  if (hasLists)
    return addList(name, object, role);
  Array array = read(name, object, role);
  device = array.device;
  return keep(std::move(array));
}

const TileGemmTensor *Arguments::addList(const char *name, nb::handle objects, Role role) {
  if (!nb::isinstance<nb::list>(objects) && !nb::isinstance<nb::tuple>(objects))
    refuseType(name, " is a ", nb::inst_name(objects).c_str(), "; allowed: a list of tensors");
  std::vector<TileGemmTensor> &tensors = lists.emplace_back();
  for (const nb::handle object : objects) {
    const std::string entry = std::string(name) + '[' + std::to_string(tensors.size()) + ']';
    Array array = read(entry.c_str(), object, role);
    device = array.device;
    tensors.push_back(array.tensor);
    listOwners.push_back(std::move(array.owner));
  }
  if (!matmul.a)
    matmul.groupCount = std::ssize(tensors);
  if (tensors.empty() || std::ssize(tensors) != matmul.groupCount)
    refuseValue(name, " has ", tensors.size(), " entries; allowed: one for each group, from 1");
  return tensors.data();
}

void Arguments::addIndices(const char *name, nb::handle object) {
  if (matmul.groups)
    refuseValue(nameOf(static_cast<GroupKind>(matmul.kind)), " and ", name,
                " are both given; allowed: one index tensor");
  matmul.kind = static_cast<int32_t>(*parseName<GroupKind>(name, ""));
  matmul.groups = add(name, object, Role::Indices);
}

void Arguments::addUnknown(nb::handle key, nb::handle object) {
  const char *name = readText("a tensor's name", key);
  const bool isInput = std::string_view(name).starts_with(kInputPrefix);
  namesOnlyInputs &= isInput;
  name += isInput ? kInputPrefix.size() : 0;
  addNamed(name, add(name, object, Role::Named));
}

const float *Arguments::addNumber(const char *name, nb::handle value) {
  return &(numbers.at(numberCount++) = readNumber(name, value));
}

} // namespace tilegemm::python
