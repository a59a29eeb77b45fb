#include "Arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

namespace tilegemm::python {
namespace {

/// A shuffled tensor has two more axes than its plain form.
constexpr int kMaxRank = 5;

/// The start of DLPackExchangeAPI, which torch has offered since 2.10.
struct ExchangeApi {
  uint32_t majorVersion, minorVersion;
  void *previousApi, *allocate, *toManaged, *fromManaged;
  int (*describe)(void *object, nb::dlpack::dltensor *tensor);
};

/// These live as long as the interpreter.
struct Registry {
  nb::handle arrayType, tensorType, parameterType, types, allowed;
  const ExchangeApi *exchange = nullptr;
  nb::handle dataPtr, device, dtype, getDevice, isCpu, isCuda, isMeta, isNeg, nbytes, requiresGrad,
      shape, storageOffset, stride, untypedStorage;
} known;

nb::handle intern(const char *name) { return PyUnicode_InternFromString(name); }

struct View {
  void *data = nullptr;
  int device = kHost;
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{}, strides{};
};

struct RoleRules {
  std::span<const ElementType> types;
  bool isWritten = false;

  bool allows(ElementType type) const { return std::ranges::count(types, type) != 0; }
};

constexpr auto kAllTypes = [] {
  std::array<ElementType, kDtypes.size()> types{};
  for (size_t index = 0; index < types.size(); ++index)
    types[index] = static_cast<ElementType>(index);
  return types;
}();

constexpr std::array kTokenTypes{ElementType::BF16, ElementType::F16, ElementType::E4M3,
                                 ElementType::E5M2, ElementType::E2M1};

constexpr std::array kRegionTypes{ElementType::BF16, ElementType::F16, ElementType::F32,
                                  ElementType::E4M3, ElementType::E5M2};

constexpr std::array kGlobalScaleTypes{ElementType::F32};

// Indexed by Role. A workspace has only bytes.
constexpr auto kRoles = std::to_array<RoleRules>({{kOperandTypes},
                                                  {kScaleTypes},
                                                  {kFloatTypes, true},
                                                  {kRegionTypes, true},
                                                  {kOperandTypes, true},
                                                  {kScaleTypes, true},
                                                  {kFloatTypes},
                                                  {kIndexTypes},
                                                  {kAllTypes},
                                                  {kTokenTypes},
                                                  {{}, true},
                                                  {kProductATypes},
                                                  {kProductScaleTypes},
                                                  {kGlobalScaleTypes}});

const RoleRules &rulesOf(Role role) { return kRoles[static_cast<size_t>(role)]; }

std::optional<TileGemmType> meaningOfBytes(const RoleRules &rules) {
  if (rules.types.empty() || rules.allows(ElementType::E8M0))
    return TileGemmTypeE8M0;
  return rules.allows(ElementType::E2M1) ? std::optional(TileGemmTypeE2M1) : std::nullopt;
}

std::string dtypesOf(const RoleRules &rules) {
  std::string text;
  for (const ElementType type : rules.types)
    text += concat(text.empty() ? "" : ", ", kDtypes[static_cast<size_t>(type)]);
  const std::optional<TileGemmType> bytes = meaningOfBytes(rules);
  if (text.empty() || !bytes)
    return text.empty() ? "uint8" : text;
  return text + ", or uint8 for " + (bytes == TileGemmTypeE2M1 ? "pairs of E2M1" : "E8M0");
}

/// The last two axes of a shuffled tensor are one tile, and their extents tell its order.
struct Shuffle {
  Role role;
  int64_t tileShape[2];
  int64_t rows, bytes;
  TileGemmOrder order;
};

constexpr std::array<Shuffle, 3> kShuffles{{{Role::Operand, {16, 16}, 16, 16, TileGemmOrderTiled16},
                                            {Role::Scale, {64, 4}, 32, 8, TileGemmOrderN32K8},
                                            {Role::Scale, {32, 4}, 32, 4, TileGemmOrderN32K4}}};

/// A product's own roles only allow more types.
Role plainRoleOf(Role role) {
  if (role == Role::ProductA)
    return Role::Operand;
  return role == Role::ProductScale ? Role::Scale : role;
}

int64_t elementBytes(TileGemmType type) {
  return (bitWidth(static_cast<ElementType>(type)) + 7) / 8;
}

bool isInstance(nb::handle object, nb::handle type) {
  return !type.is_none() &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(type.ptr()));
}

bool hasTorchsOwnClass(nb::handle object) {
  return object.type().is(known.tensorType) || object.type().is(known.parameterType);
}

nb::object callMethod(nb::handle object, nb::handle name) {
  PyObject *result = PyObject_CallMethodNoArgs(object.ptr(), name.ptr());
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

bool isSet(nb::handle object, nb::handle name) { return nb::getattr(object, name).is(Py_True); }

TileGemmType readType(const char *name, nb::handle object, Role role) {
  const RoleRules &rules = rulesOf(role);
  const nb::object dtype = nb::getattr(object, known.dtype);
  if (PyObject *entry = PyDict_GetItem(known.types.ptr(), dtype.ptr())) {
    const int type = nb::cast<int>(nb::handle(entry));
    if (type != kBytes && rules.allows(static_cast<ElementType>(type)))
      return static_cast<TileGemmType>(type);
    if (const auto meaning = type == kBytes ? meaningOfBytes(rules) : std::nullopt)
      return *meaning;
  }
  const std::string found = nb::str(dtype).c_str();
  refuseType(name, " has dtype ", found, "; allowed: ", dtypesOf(rules),
             found.ends_with("fnuz") ? ". The same bits mean other values in the FNUZ formats, "
                                       "so convert it with .to(), not .view()"
                                     : "");
}

int checkedRank(const char *name, size_t rank) {
  if (rank > kMaxRank)
    refuseValue(name, " has rank ", rank, "; allowed: at most 3, or 5 if it is shuffled");
  return static_cast<int>(rank);
}

const ExchangeApi *findExchangeApi(nb::handle tensorType) {
  constexpr const char *kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(tensorType, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName))
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->majorVersion == nb::dlpack::major_version && api->describe ? api : nullptr;
}

int64_t strideInBytes(int64_t stride, TileGemmType type) {
  return __builtin_mul_overflow(stride, elementBytes(type), &stride) ? INT64_MAX : stride;
}

/// Several times faster than asking for attributes, but only for ordinary tensors.
bool readThroughDlpack(nb::handle tensor, TileGemmType type, View &view) {
  if (!known.exchange || !hasTorchsOwnClass(tensor))
    return false;
  nb::dlpack::dltensor described;
  if (known.exchange->describe(tensor.ptr(), &described) != 0) {
    PyErr_Clear();
    return false;
  }
  const int place = described.device.device_type;
  const bool isOnGpu = place == nb::device::cuda::value || place == nb::device::rocm::value;
  if ((!isOnGpu && place != nb::device::cpu::value) || described.ndim > kMaxRank || !described.data)
    return false;
  view.data = static_cast<char *>(described.data) + described.byte_offset;
  view.device = isOnGpu ? described.device.device_id : kHost;
  view.rank = described.ndim;
  for (int axis = 0; axis < view.rank; ++axis) {
    view.shape[axis] = described.shape[axis];
    view.strides[axis] = strideInBytes(described.strides[axis], type);
  }
  return true;
}

void readAttributes(const char *name, nb::handle tensor, TileGemmType type, View &view) {
  if (isSet(tensor, known.isCuda))
    view.device = nb::cast<int>(callMethod(tensor, known.getDevice));
  else if (isSet(tensor, known.isCpu))
    view.device = kHost;
  else if (isSet(tensor, known.isMeta))
    view.device = kMeta;
  else
    refuseValue(name, " is on the device ", nb::str(nb::getattr(tensor, known.device)).c_str(),
                "; allowed: cuda, cpu, meta");
  try {
    view.data = PyLong_AsVoidPtr(callMethod(tensor, known.dataPtr).ptr());
    const auto shape = nb::cast<nb::tuple>(nb::getattr(tensor, known.shape));
    const auto strides = nb::cast<nb::tuple>(callMethod(tensor, known.stride));
    view.rank = checkedRank(name, shape.size());
    for (int axis = 0; axis < view.rank; ++axis) {
      view.shape[axis] = nb::cast<int64_t>(shape[axis]);
      view.strides[axis] = strideInBytes(nb::cast<int64_t>(strides[axis]), type);
    }
  } catch (nb::python_error &error) {
    nb::raise_from(error, PyExc_TypeError,
                   "%s has no address or strides; allowed: a dense, strided tensor", name);
  }
}

/// A view's address is its storage's plus an offset, so it need not be null when that storage has
/// been freed or shrunk, or belongs to a subclass that keeps its data elsewhere.
bool hasMemory(nb::handle tensor, TileGemmType type, const View &view) {
  const int64_t offset =
      nb::cast<int64_t>(callMethod(tensor, known.storageOffset)) * elementBytes(type);
  int64_t end = offset + elementBytes(type);
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] == 0)
      return true;
    end += (view.shape[axis] - 1) * view.strides[axis];
  }
  const nb::object storage = callMethod(tensor, known.untypedStorage);
  return reinterpret_cast<intptr_t>(view.data) != offset &&
         end <= nb::cast<int64_t>(callMethod(storage, known.nbytes));
}

View viewOfTensor(const char *name, nb::handle tensor, TileGemmType type, bool isNew) {
  View view;
  if (!readThroughDlpack(tensor, type, view))
    readAttributes(name, tensor, type, view);
  if (isNew)
    return view;
  // A launch refuses a null address. Compiling needs none.
  if (view.data && view.device != kMeta && !hasMemory(tensor, type, view))
    view.data = nullptr;
  if (rulesOf(Role::Bias).allows(static_cast<ElementType>(type)) &&
      callMethod(tensor, known.isNeg).is(Py_True))
    refuseValue(name, " is a lazily negated view; allowed: the result of its .resolve_neg()");
  return view;
}

View viewOfArray(const char *name, nb::handle array, Role role) {
  // Asking for no format lets the dtypes of ml_dtypes through.
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0)
    throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer *)> release(&buffer, PyBuffer_Release);
  if (buffer.readonly && rulesOf(role).isWritten)
    refuseValue(name, " is read-only; allowed: a writeable array");
  View view{.data = buffer.buf, .rank = checkedRank(name, buffer.ndim)};
  std::copy_n(buffer.shape, view.rank, view.shape.begin());
  std::copy_n(buffer.strides, view.rank, view.strides.begin());
  return view;
}

/// Gives a shuffled tensor the shape and strides of its plain form.
TileGemmOrder foldTiles(const char *name, View &view, Role role, TileGemmType type) {
  const int rowAxis = view.rank - 4, columnAxis = view.rank - 3;
  const auto *shuffle = std::ranges::find_if(kShuffles, [&](const Shuffle &candidate) {
    return candidate.role == plainRoleOf(role) && elementBytes(type) == 1 &&
           std::equal(candidate.tileShape, candidate.tileShape + 2, &view.shape[view.rank - 2]);
  });
  if (shuffle == kShuffles.end())
    refuseValue(name, " has rank ", view.rank,
                "; allowed: at most 3, or what shuffle_weight or shuffle_scale returns");
  const bool isEmpty = std::count(view.shape.begin(), view.shape.begin() + view.rank, 0) > 0;
  int64_t dense = 1;
  for (int axis = view.rank - 1; axis >= rowAxis && !isEmpty; dense *= view.shape[axis--])
    if (view.shape[axis] > 1 && view.strides[axis] != dense)
      refuseValue(name, " has a stride of ", view.strides[axis], " bytes on axis ", axis,
                  "; allowed when it is shuffled: ", dense, " (contiguous)");
  view.shape[rowAxis] *= shuffle->rows;
  view.shape[columnAxis] *= shuffle->bytes;
  view.strides[rowAxis] = view.shape[columnAxis];
  view.strides[columnAxis] = 1;
  view.rank -= 2;
  return shuffle->order;
}

} // namespace

void registerArrayTypes(nb::handle arrayType, nb::handle tensorType, nb::handle parameterType,
                        nb::handle types, nb::handle allowed) {
  known = {.arrayType = arrayType.inc_ref(),
           .tensorType = tensorType.inc_ref(),
           .parameterType = parameterType.inc_ref(),
           .types = types.inc_ref(),
           .allowed = allowed.inc_ref(),
           .exchange = findExchangeApi(tensorType),
           .dataPtr = intern("data_ptr"),
           .device = intern("device"),
           .dtype = intern("dtype"),
           .getDevice = intern("get_device"),
           .isCpu = intern("is_cpu"),
           .isCuda = intern("is_cuda"),
           .isMeta = intern("is_meta"),
           .isNeg = intern("is_neg"),
           .nbytes = intern("nbytes"),
           .requiresGrad = intern("requires_grad"),
           .shape = intern("shape"),
           .storageOffset = intern("storage_offset"),
           .stride = intern("stride"),
           .untypedStorage = intern("untyped_storage")};
}

Array readArray(const char *name, nb::handle object, Role role, bool isNew) {
  const bool isTensor = isInstance(object, known.tensorType);
  if (!isTensor && !isInstance(object, known.arrayType))
    refuseType(name, " is a ", nb::inst_name(object).c_str(),
               "; allowed: ", nb::str(known.allowed).c_str());
  const TileGemmType type = readType(name, object, role);
  View view = isTensor ? viewOfTensor(name, object, type, isNew) : viewOfArray(name, object, role);
  const TileGemmOrder order =
      view.rank > 3 ? foldTiles(name, view, role, type) : TileGemmOrderPlain;
  if (type == TileGemmTypeE2M1 && view.rank > 0)
    view.shape[view.rank - 1] *= 2;

  Array array{.tensor = {.data = view.data, .type = type, .order = order, .rank = view.rank},
              .device = view.device,
              .owner = nb::borrow(object)};
  std::copy_n(view.shape.begin(), view.rank, array.tensor.shape);
  std::copy_n(view.strides.begin(), view.rank, array.tensor.strides);
  return array;
}

bool areOrdinary(const nb::dict &arguments) {
  for (const auto [key, value] : arguments)
    if (hasTorchsOwnClass(value) ? isSet(value, known.requiresGrad)
                                 : isInstance(value, known.tensorType))
      return false;
  return true;
}

std::string deviceName(int device) {
  if (device >= 0)
    return concat("cuda:", device);
  return device == kHost ? "cpu" : "meta";
}

} // namespace tilegemm::python
