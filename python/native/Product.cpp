#include "Product.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <memory>

namespace tilegemm::python {
namespace {

// Indexed by TileGemmKind and TileGemmLayout.
constexpr std::array kKinds{"", "group_offsets", "m_indices", "masked_m", "k_offsets"};
constexpr std::array kLayouts{"nt", "nn", "tn"};

constexpr int kTableColumns = 8;
constexpr uintptr_t kWorkspaceAlignment = 16;

std::string show(nb::handle value) { return nb::repr(value).c_str(); }

int readLayout(nb::handle layout) {
  if (nb::isinstance<nb::str>(layout))
    for (size_t index = 0; index < kLayouts.size(); ++index)
      if (PyUnicode_CompareWithASCIIString(layout.ptr(), kLayouts[index]) == 0)
        return static_cast<int>(index);
  refuseValue("layout is ", show(layout), "; allowed: 'nt', 'nn', 'tn'");
}

bool readFlag(const char *name, nb::handle value) {
  if (!nb::isinstance<nb::bool_>(value))
    refuseType(name, " is ", show(value), "; allowed: True, False");
  return value.is(Py_True);
}

int32_t readCount(const char *name, nb::handle value) {
  int32_t count = 0;
  if (!value.is_none() && (!nb::try_cast(value, count) || count < 1))
    refuseValue(name, " is ", show(value), "; allowed: an integer from 1 to 2^31 - 1, or None");
  return count;
}

/// A hint never refuses a call: what is not a positive integer is no hint. That goes for a tensor
/// too, since reading one would wait for its device.
int64_t readHint(nb::handle value) {
  int64_t hint = 0;
  const bool isTensor = !nb::isinstance<nb::int_>(value) && nb::hasattr(value, "is_cuda");
  return !isTensor && nb::try_cast(value, hint) ? std::max<int64_t>(hint, 0) : 0;
}

TileGemmStatus runInterruptibly(const TileGemmDevice *device, const TileGemmKernel *kernel,
                                const TileGemmMatmul &matmul) {
  tilegemmSetInterruptCheck(device, shouldInterrupt, nullptr);
  const TileGemmStatus status = tilegemmRunOnHostTensors(kernel, &matmul);
  tilegemmSetInterruptCheck(device, nullptr, nullptr);
  return status;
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

void check(TileGemmStatus status) {
  if (status == TileGemmStatusOk)
    return;
  if (status == TileGemmStatusBadInput)
    throw std::invalid_argument(tilegemmLastError());
  if (status == TileGemmStatusKernelFault)
    throw KernelFault(tilegemmLastError());
  throw UnavailableError(tilegemmLastError());
}

nb::bytes takeBytes(TileGemmBlob *blob) {
  const std::unique_ptr<TileGemmBlob, void (*)(TileGemmBlob *)> owner(blob, tilegemmBlobDestroy);
  return nb::bytes(tilegemmBlobData(blob), tilegemmBlobSize(blob));
}

Product::Product(nb::handle a, nb::handle b, nb::handle aScale, nb::handle bScale, nb::handle bias,
                 nb::handle groupOffsets, nb::handle mIndices, nb::handle maskedM,
                 nb::handle kOffsets, nb::handle layout, nb::handle accumulate,
                 nb::handle expectedM, nb::handle maxWorkgroups, nb::handle config,
                 nb::handle workSplit, nb::handle aScaling, nb::handle bScaling,
                 nb::handle checkIndices) {
  auto addIfGiven = [this](const char *name, nb::handle object, Role role) {
    return object.is_none() ? nullptr : add(name, object, role);
  };
  matmul.a = add("a", a, Role::Operand);
  matmul.b = add("b", b, Role::Operand);
  matmul.aScale = addIfGiven("a_scale", aScale, Role::Scale);
  matmul.bScale = addIfGiven("b_scale", bScale, Role::Scale);
  matmul.bias = addIfGiven("bias", bias, Role::Bias);
  int kind = TileGemmKindDense;
  for (const nb::handle groups : {groupOffsets, mIndices, maskedM, kOffsets}) {
    ++kind;
    if (groups.is_none())
      continue;
    if (matmul.groups)
      refuseValue(kKinds[matmul.kind], " and ", kKinds[kind],
                  " are both given; allowed: one index tensor");
    matmul.kind = kind;
    matmul.groups = add(kKinds[kind], groups, Role::Indices);
  }
  if (matmul.kind == TileGemmKindMaskedM)
    matmul.expectedM = readHint(expectedM);
  matmul.checkIndices = readFlag("check_indices", checkIndices);
  setOptions(layout, accumulate, maxWorkgroups, config, workSplit);
  setScalings(aScaling, bScaling);
  batch = joinBatch(matmul);
  describeAsStored(matmul);
}

Product::Product(nb::handle a, nb::handle b, nb::handle aScale, nb::handle bScale, nb::handle bias,
                 nb::handle out, nb::handle layout, nb::handle accumulate, nb::handle maxWorkgroups,
                 nb::handle config, nb::handle workSplit, nb::handle aScaling,
                 nb::handle bScaling) {
  auto addIfGiven = [this](const char *name, nb::handle objects, Role role) {
    return objects.is_none() ? nullptr : addList(name, objects, role);
  };
  matmul.kind = TileGemmKindGroupTable;
  matmul.a = addList("a", a, Role::Operand);
  matmul.b = addList("b", b, Role::Operand);
  matmul.aScale = addIfGiven("a_scale", aScale, Role::Scale);
  matmul.bScale = addIfGiven("b_scale", bScale, Role::Scale);
  matmul.bias = addIfGiven("bias", bias, Role::Bias);
  matmul.out = addList("out", out, Role::Output);
  setOptions(layout, accumulate, maxWorkgroups, config, workSplit);
  setScalings(aScaling, bScaling);
  describeAsStored(matmul);
}

void Product::setOptions(nb::handle layout, nb::handle accumulate, nb::handle maxWorkgroups,
                         nb::handle config, nb::handle workSplit) {
  matmul.accumulate = readFlag("accumulate", accumulate);
  matmul.layout = readLayout(layout);
  matmul.maxWorkgroups = readCount("max_workgroups", maxWorkgroups);
  matmul.config = readText("config", config);
  matmul.workSplit = readText("work_split", workSplit);
  configText = nb::borrow(config);
  workSplitText = nb::borrow(workSplit);
}

void Product::setScalings(nb::handle aScaling, nb::handle bScaling) {
  matmul.aScaling = readText("a_scaling", aScaling);
  matmul.bScaling = readText("b_scaling", bScaling);
  aScalingText = nb::borrow(aScaling);
  bScalingText = nb::borrow(bScaling);
}

const TileGemmTensor *Product::add(const char *name, nb::handle object, Role role) {
  Array &array = arrays.at(arrayCount++) = readArray(name, object, role);
  if (!matmul.a)
    ordinal = array.device;
  verifyDevice(name, array);
  return &array.tensor;
}

const TileGemmTensor *Product::addList(const char *name, nb::handle objects, Role role) {
  if (!nb::isinstance<nb::list>(objects) && !nb::isinstance<nb::tuple>(objects))
    refuseType(name, " is a ", nb::inst_name(objects).c_str(), "; allowed: a list of tensors");
  std::vector<TileGemmTensor> &tensors = lists.emplace_back();
  for (const nb::handle object : objects) {
    const std::string entry = std::string(name) + '[' + std::to_string(tensors.size()) + ']';
    Array array = readArray(entry.c_str(), object, role);
    if (listOwners.empty())
      ordinal = array.device;
    verifyDevice(entry.c_str(), array);
    tensors.push_back(array.tensor);
    listOwners.push_back(std::move(array.owner));
  }
  if (!matmul.a)
    matmul.groupCount = std::ssize(tensors);
  if (tensors.empty() || std::ssize(tensors) != matmul.groupCount)
    refuseValue(name, " has ", tensors.size(), " entries; allowed: one for each group, from 1");
  return tensors.data();
}

void Product::verifyDevice(const char *name, const Array &array) const {
  if (array.device != device())
    refuseValue(name, " is on the device ", deviceName(array.device),
                "; allowed: ", deviceName(device()), ", the device of a");
}

bool Product::writesEveryRow() const {
  return matmul.kind == TileGemmKindDense || matmul.kind == TileGemmKindKOffsets ||
         matmul.kind == TileGemmKindGroupTable;
}

nb::tuple Product::outShape() const {
  TileGemmTensor out{.type = TileGemmTypeBF16};
  check(tilegemmOutputShape(&matmul, &out));
  if (batch)
    return nb::make_tuple((*batch)[0], (*batch)[1], out.shape[1]);
  if (out.rank == 2)
    return nb::make_tuple(out.shape[0], out.shape[1]);
  return nb::make_tuple(out.shape[0], out.shape[1], out.shape[2]);
}

void Product::setOut(nb::handle out, bool isNew) {
  result = readArray("out", out, Role::Output, isNew);
  verifyDevice("out", result);
  if (batch && !joinRows(result.tensor, *batch))
    refuseValue("out is not a batch like a; allowed: [", (*batch)[0], ", ", (*batch)[1],
                ", N], with one stride for all its rows");
  matmul.out = &result.tensor;
}

void Product::setOutType(int type) {
  result = {.tensor = {.type = type}};
  check(tilegemmOutputShape(&matmul, &result.tensor));
  matmul.out = &result.tensor;
}

nb::bytes Product::tableEntries() const {
  std::vector<int64_t> entries(matmul.groupCount * kTableColumns);
  check(tilegemmFillGroupTable(&matmul, entries.data()));
  return nb::bytes(entries.data(), entries.size() * sizeof(int64_t));
}

void Product::setTable(nb::handle table) { matmul.groups = add("table", table, Role::Indices); }

void Product::verify() const {
  checkUnlocked([&] { return tilegemmVerify(&matmul); });
}

nb::bytes Product::selectConfig(nb::handle target) const {
  TileGemmBlob *name = nullptr;
  check(tilegemmSelectConfig(&matmul, readText("target", target), &name));
  return takeBytes(name);
}

nb::bytes Product::compile(nb::handle target, int emit) const {
  const char *chip = readText("target", target);
  TileGemmBlob *output = nullptr;
  checkUnlocked(
      [&] { return tilegemmCompile(&matmul, chip, static_cast<TileGemmEmit>(emit), &output); });
  return takeBytes(output);
}

size_t Product::prepare(const Device &on, const LoadedKernel *given) {
  preparedDevice = on.handle;
  if (given)
    kernel = given->handle;
  else
    checkUnlocked([&] { return tilegemmKernelGet(on.handle, &matmul, &kernel); });
  check(tilegemmWorkspaceSize(kernel, &matmul, &workspaceBytes));
  return workspaceBytes;
}

const TileGemmKernel *Product::preparedKernel() const {
  if (!kernel)
    throw std::logic_error("the product has not been prepared");
  return kernel;
}

const char *Product::kernelName() const { return tilegemmKernelName(preparedKernel()); }

Array Product::readWorkspace(nb::handle workspace) const {
  if (workspace.is_none())
    return {};
  Array space = readArray("workspace", workspace, Role::Workspace);
  verifyDevice("workspace", space);
  const TileGemmTensor &bytes = space.tensor;
  if (bytes.rank != 1 || (bytes.shape[0] > 1 && bytes.strides[0] != 1))
    refuseValue("workspace has rank ", bytes.rank, " and a stride of ", bytes.strides[0],
                "; allowed: one contiguous axis");
  if (static_cast<size_t>(bytes.shape[0]) < workspaceBytes)
    refuseValue("workspace has ", bytes.shape[0], " bytes; allowed: at least ", workspaceBytes);
  if (workspaceBytes && reinterpret_cast<uintptr_t>(bytes.data) % kWorkspaceAlignment)
    refuseValue("workspace is at address ", bytes.data, "; allowed: an alignment of ",
                kWorkspaceAlignment, " bytes");
  if (workspaceBytes && !bytes.data)
    refuseValue("workspace has a null address; allowed: a tensor that has its memory");
  return space;
}

void Product::verifyLaunch(nb::handle workspace) const {
  readWorkspace(workspace);
  check(tilegemmVerifyTensors(preparedKernel(), &matmul, device() == kHost));
}

void Product::launch(nb::handle workspace, uintptr_t stream) const {
  const TileGemmKernel *prepared = preparedKernel();
  const Array space = readWorkspace(workspace);
  checkUnlocked([&] {
    if (device() == kHost)
      return runInterruptibly(preparedDevice, prepared, matmul);
    return tilegemmLaunch(prepared, &matmul, space.tensor.data, space.tensor.shape[0],
                          reinterpret_cast<void *>(stream)); // NOLINT(performance-no-int-to-ptr)
  });
}

} // namespace tilegemm::python
