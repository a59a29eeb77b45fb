// The JSON form of manifests. Fields that the ABI does not know belong to the kernel's op.
#include "tilegemm/Abi/Manifest.h"

#include "JsonFields.h"

namespace tilegemm {

template <>
struct Names<Field> {
  static constexpr std::array all{"address", "group_stride", "row_stride", "k_stride", "map",
                                  "size",    "workgroups",   "counters",   "partials"};
};

namespace {

constexpr int kMaxThreads = 1024;
constexpr int kMaxClusterSize = 16;
constexpr int kMaxCount = 1 << 20;
constexpr int64_t kMaxValue = int64_t{1} << 30;

constexpr std::array kOwnKeys{"version",      "compiler_version",
                              "target",       "kernel",
                              "op",           "sizes",
                              "tensors",      "grid",
                              "arguments",    "argument_bytes",
                              "threads",      "shared_bytes",
                              "cluster_size", "workgroups_per_unit",
                              "leading_grid"};

Json write(const Size &size) {
  Json json{{"name", size.name}, {"symbol", size.symbol}};
  if (size.value)
    json["value"] = *size.value;
  return json;
}

Json write(const Axis &axis) {
  Json json = Json::object();
  if (!axis.size.empty())
    json["size"] = axis.size;
  if (axis.block != 1)
    json["block"] = axis.block;
  if (axis.extra != 0)
    json["extra"] = axis.extra;
  if (axis.stride)
    json["stride"] = nameOf(*axis.stride);
  if (axis.mayBroadcast)
    json["may_broadcast"] = true;
  return json;
}

Json write(const KernelArgument &argument) {
  Json json{
      {"name", argument.name()}, {"offset", argument.offset}, {"size", sizeOf(argument.field)}};
  if (argument.field == Field::Map)
    json["box"] = {{"rows", argument.box.rows}, {"bytes", argument.box.bytes}};
  return json;
}

Json write(const TensorSpec &tensor);

template <typename Item>
Json write(const std::vector<Item> &items) {
  Json list = Json::array();
  for (const Item &item : items)
    list.push_back(write(item));
  return list;
}

Json write(const TensorSpec &tensor) {
  return {{"name", tensor.name},
          {"access", nameOf(tensor.access)},
          {"type", nameOf(tensor.type)},
          {"axes", write(tensor.axes)},
          {"storage", nameOf(tensor.storage)},
          {"alignment", tensor.alignment}};
}

template <typename Item>
std::vector<Item> readAll(std::vector<JsonFields> items, Item (*read)(JsonFields &)) {
  std::vector<Item> all;
  for (JsonFields &item : items)
    all.push_back(read(item));
  return all;
}

Size readSize(JsonFields &fields) {
  Size size{fields.text("name"), fields.text("symbol")};
  if (fields.has("value"))
    size.value = fields.integer<int64_t>("value", 0, kMaxValue);
  return size;
}

Axis readAxis(JsonFields &fields) {
  Axis axis{.size = fields.has("size") ? fields.text("size") : "",
            .block = fields.integerOr("block", 0, static_cast<int>(kMaxValue), 1),
            .extra = fields.integerOr<int64_t>("extra", 0, kMaxValue, 0),
            .mayBroadcast = fields.flag("may_broadcast")};
  if (fields.has("stride"))
    axis.stride = fields.name<Field>("stride");
  return axis;
}

TensorSpec readTensor(JsonFields &fields) {
  return {.name = fields.text("name"),
          .access = fields.name<Access>("access"),
          .type = fields.name<ElementType>("type"),
          .axes = readAll(fields.children("axes"), readAxis),
          .storage = fields.nameOr("storage", Storage::Rows),
          .alignment = fields.integerOr("alignment", 0, kChunkBytes, 0)};
}

KernelArgument readArgument(JsonFields &fields) {
  const int bytes = fields.integer("size", 1, kMaxArgumentBytes);
  KernelArgument argument =
      KernelArgument::named(fields.text("name"), bytes == sizeOf(Field::Address));
  argument.offset = fields.integer("offset", 0, kMaxArgumentBytes);
  if (argument.field == Field::Map) {
    JsonFields box = fields.child("box");
    argument.box = {box.integer("rows", 1, 256), box.integer("bytes", 32, 128)};
  }
  return argument;
}

KernelManifest readManifest(JsonFields fields, Json opFields) {
  const int version = fields.integer("version", 1, kMaxCount);
  if (version > kNewestManifestVersion || !opFields.is_object())
    return {.version = version};
  for (const char *key : kOwnKeys)
    opFields.erase(key);
  KernelManifest manifest{
      .version = version,
      .compilerVersion = fields.text("compiler_version"),
      .target = fields.text("target"),
      .kernel = fields.text("kernel"),
      .op = version == 1 ? "matmul" : fields.text("op"),
      .opFields = dump(opFields),
      .signature = {.arguments = readAll(fields.children("arguments"), readArgument)},
      .argumentBytes = fields.integer("argument_bytes", 0, kMaxArgumentBytes),
      .threads = fields.integer("threads", 1, kMaxThreads),
      .sharedBytes = fields.integer("shared_bytes", 0, kMaxCount),
      .clusterSize = fields.integerOr("cluster_size", 1, kMaxClusterSize, 1),
      .workgroupsPerUnit = fields.integerOr("workgroups_per_unit", 0, kMaxThreads, 0)};
  if (version > 1) {
    manifest.signature.sizes = readAll(fields.children("sizes"), readSize);
    manifest.signature.tensors = readAll(fields.children("tensors"), readTensor);
    manifest.signature.grid = readAll(fields.children("grid"), readAxis);
    manifest.signature.leadingGrid = readAll(fields.childrenIfAny("leading_grid"), readAxis);
  }
  return manifest;
}

Result<> verifyOffsets(const KernelManifest &manifest) {
  for (const KernelArgument &argument : manifest.signature.arguments) {
    const int size = sizeOf(argument.field);
    if (argument.offset % size || argument.offset + size > manifest.argumentBytes)
      return fail("the manifest puts the argument ", argument.name(), " at offset ",
                  argument.offset, "; allowed: a multiple of ", size, " inside the block of ",
                  manifest.argumentBytes, " bytes");
  }
  return {};
}

} // namespace

std::string toJson(const KernelManifest &manifest) {
  Json json = Json::parse(manifest.opFields);
  json.update({{"version", manifest.version},
               {"compiler_version", manifest.compilerVersion},
               {"target", manifest.target},
               {"kernel", manifest.kernel},
               {"arguments", write(manifest.signature.arguments)},
               {"argument_bytes", manifest.argumentBytes},
               {"threads", manifest.threads},
               {"shared_bytes", manifest.sharedBytes}});
  if (manifest.version > 1)
    json.update({{"op", manifest.op},
                 {"sizes", write(manifest.signature.sizes)},
                 {"tensors", write(manifest.signature.tensors)},
                 {"grid", write(manifest.signature.grid)},
                 {"cluster_size", manifest.clusterSize}});
  if (!manifest.signature.leadingGrid.empty())
    json["leading_grid"] = write(manifest.signature.leadingGrid);
  // In version 1, the config says whether the kernel loops, and one for each unit is the default.
  if (manifest.workgroupsPerUnit > (manifest.version == 1 ? 1 : 0))
    json["workgroups_per_unit"] = manifest.workgroupsPerUnit;
  return dump(json);
}

Result<KernelManifest> parseKernelManifest(std::string_view json) {
  Result<KernelManifest> manifest = readJson(json, "manifest", readManifest);
  TILEGEMM_TRY(manifest);
  if (manifest->version > kNewestManifestVersion)
    return fail("the manifest has version ", manifest->version,
                "; this runtime reads up to version ", kNewestManifestVersion);
  TILEGEMM_TRY(verifyOffsets(*manifest));
  if (manifest->version > 1)
    TILEGEMM_TRY(verifySignature(manifest->signature));
  return manifest;
}

} // namespace tilegemm
