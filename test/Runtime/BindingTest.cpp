// Calls and launches, on a driver that only records them.
#include "tilegemm/Runtime/Matmul/Call.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <random>
#include <set>

using namespace tilegemm;

namespace {

struct Record {
  std::string arguments;
  std::vector<TensorMap> maps;
  int64_t workgroups = 0;
  std::function<void()> onLaunch = [] {};
};

class RecordingModule final : public Module {
public:
  explicit RecordingModule(Record &record) : record(record) {}

  Result<> launch(const Launch &launch) const override {
    record.arguments.assign(launch.arguments.begin(), launch.arguments.end());
    record.maps.assign(launch.maps.begin(), launch.maps.end());
    record.workgroups = launch.workgroups;
    record.onLaunch();
    return {};
  }

private:
  Record &record;
};

/// Its device memory is host memory of its own, so tensors are copied as they are for a GPU.
class RecordingDriver final : public Driver {
public:
  explicit RecordingDriver(Record &record) : record(record) {}

  const DeviceInfo &info() const override { return device; }
  Result<std::unique_ptr<Module>> load(std::string_view, const KernelManifest &) const override {
    return std::make_unique<RecordingModule>(record);
  }
  Result<void *> allocate(size_t bytes) const override { return blocks.emplace_back(bytes).data(); }
  Result<> copyToDevice(void *to, const void *from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
    return {};
  }
  Result<> copyToHost(void *to, const void *from, size_t bytes) const override {
    return copyToDevice(to, from, bytes);
  }
  Result<> release(void *) const override { return {}; }
  Result<> clear(void *, size_t, void *) const override { return {}; }
  Result<void *> createStream() const override { return nullptr; }
  Result<> destroyStream(void *) const override { return {}; }
  Result<> synchronize(void *) const override { return {}; }
  Result<bool> isCapturing(void *) const override { return false; }
  Result<std::vector<double>> timeReplays(const std::function<Result<>(void *)> &,
                                          int) const override {
    return fail("nothing is timed");
  }
  Result<> shareHostMemory(void *, size_t) const override { return fail("nothing is shared"); }
  Result<> unshareHostMemory(void *) const override { return {}; }

private:
  Record &record;
  DeviceInfo device{.target = *findTarget("sm_90a"), .computeUnits = 4};
  mutable std::list<std::vector<char>> blocks;
};

/// `sums` has a value for each 32 columns of `x`. It is listed before what gives its sizes.
Signature blockSums() {
  const Axis rows{.size = "rows", .stride = Field::RowStride};
  return {
      .sizes = {{"rows", "R"}, {"columns", "C"}},
      .tensors = {{"sums", Access::Write, ElementType::F32, {rows, {"columns", 32}}},
                  {"x", Access::Read, ElementType::BF16, {rows, {"columns"}}, Storage::Rows, 16},
                  {"y", Access::Write, ElementType::E4M3, {rows, {"columns"}}}},
      .arguments = {{"x", Field::Map, 0, {8, 64}},
                    {"sums", Field::Address},
                    {"y", Field::Address},
                    {"sums", Field::RowStride},
                    {"rows", Field::Size},
                    {"columns", Field::Size},
                    {"", Field::Workgroups}},
      .grid = {{"rows", 2}}};
}

struct BlockSums : testing::Test {
  BlockSums() {
    KernelManifest manifest{
        .target = "sm_90a", .kernel = "sums", .signature = blockSums(), .threads = 32};
    manifest.argumentBytes = layOutArguments(manifest.signature.arguments);
    kernel = Kernel::load(std::make_shared<RecordingDriver>(record),
                          concat(kPtxManifestPrefix, toJson(manifest), "\n", kPtxEnd))
                 .value();
    for (Tensor *tensor : {&x, &y, &sums})
      tensor->data = memory;
  }

  const TileGemmKernel *handle() const { return reinterpret_cast<TileGemmKernel *>(kernel.get()); }

  std::string error() const {
    TileGemmCall *call = nullptr;
    const TileGemmStatus status = tilegemmBind(handle(), list.data(), std::ssize(list), &call);
    tilegemmCallDestroy(call);
    return status ? tilegemmLastError() : "";
  }

  template <typename Value>
  std::string errorWith(Value &field, std::type_identity_t<Value> value) {
    std::swap(field, value);
    const std::string message = error();
    field = value;
    return message;
  }

  template <typename Value>
  Value argument(const std::string &name) const {
    Value value{};
    for (const KernelArgument &argument : kernel->signature().arguments)
      if (argument.name() == name)
        std::memcpy(&value, &record.arguments[argument.offset], sizeof value);
    return value;
  }

  Record record;
  std::unique_ptr<Kernel> kernel;
  alignas(16) char memory[2048] = {};
  Tensor x = denseTensor(ElementType::BF16, std::array<int64_t, 2>{5, 40});
  Tensor y = denseTensor(ElementType::E4M3, std::array<int64_t, 2>{5, 40});
  Tensor sums = denseTensor(ElementType::F32, std::array<int64_t, 2>{5, 2});
  std::vector<NamedTensor> list{{"y", &y}, {"x", &x}, {"sums", &sums}};
};

TEST_F(BlockSums, ArgumentsMapsAndTheGridFollowFromTheManifest) {
  x.strides[0] = 96;
  sums.strides[0] = 12;
  sums.data = memory + 1024;
  TileGemmCall *call = nullptr;
  ASSERT_EQ(tilegemmBind(handle(), list.data(), 3, &call), TileGemmStatusOk);
  sums = x = {}; // The call has its own copies.
  EXPECT_EQ(tilegemmCallWorkspaceSize(call), 0U);
  ASSERT_EQ(tilegemmCallLaunch(call, nullptr, 0, nullptr), TileGemmStatusOk);
  tilegemmCallDestroy(call);

  EXPECT_EQ(record.workgroups, 3);
  EXPECT_EQ(argument<char *>("sums"), memory + 1024);
  for (const auto &[name, value] :
       {std::pair{"sums_row_stride", 12}, {"rows", 5}, {"columns", 40}, {"workgroups", 3}})
    EXPECT_EQ(argument<int32_t>(name), value) << name;
  ASSERT_EQ(record.maps.size(), 1U);
  EXPECT_EQ(record.maps[0].extents, (std::array<int64_t, 3>{80, 5, 1}));
  EXPECT_EQ(record.maps[0].strides[0], 96);
}

TEST_F(BlockSums, WhatDisagreesIsRefusedByName) {
  EXPECT_EQ(error(), "");
  EXPECT_EQ(errorWith(x.type, TileGemmTypeF16), "x has type f16; allowed: bf16");
  EXPECT_EQ(errorWith(x.order, TileGemmOrderTiled16), "x has the order tiled16; allowed: plain");
  EXPECT_EQ(errorWith(y.shape[0], 4), "y has shape [4, 40]; allowed: [R, C] = [5, 40]");
  EXPECT_EQ(errorWith(sums.shape[1], 1), "sums has shape [5, 1]; allowed: [R, C/32] = [5, 2]");
  EXPECT_EQ(errorWith(x.strides[0], 88),
            "x has a stride of 88 bytes on axis 0; allowed: a multiple of 16");
  EXPECT_EQ(errorWith(sums.strides[0], 4),
            "sums has a row stride of 4 bytes; allowed: 8 to 4194304");
  // The kernel takes no y_row_stride.
  EXPECT_EQ(errorWith(y.strides[0], 48),
            "y has a stride of 48 bytes on axis 0; allowed: 40 (contiguous)");
  EXPECT_EQ(errorWith(y.data, nullptr), "y has shape [5, 40] but a null address");
  EXPECT_EQ(errorWith(list[0].name, "z"),
            "a tensor is named 'z'; allowed with this kernel: sums, x, y");
  EXPECT_EQ(errorWith(list[0].tensor, nullptr),
            "named tensor 0 has a null pointer; allowed: a name and a tensor");
  list.push_back(list[0]);
  EXPECT_EQ(error(), "the tensor y is given twice; allowed: once");
  list.resize(2);
  EXPECT_EQ(error(), "the tensor sums is missing");
  EXPECT_EQ(record.workgroups, 0);
}

TEST_F(BlockSums, ResultsHaveTheShapesThatTheOthersGive) {
  Tensor found{.data = memory};
  ASSERT_EQ(tilegemmResultShape(handle(), &list[1], 1, "sums", &found), TileGemmStatusOk);
  EXPECT_EQ(formatShape(shapeOf(found)), "[5, 2]");
  EXPECT_TRUE(found.type == TileGemmTypeF32 && found.strides[0] == 8 && found.data == memory);
  EXPECT_EQ(tilegemmResultShape(handle(), &list[1], 1, "x", &found), TileGemmStatusBadInput);
  EXPECT_EQ(tilegemmResultShape(handle(), nullptr, 0, "y", &found), TileGemmStatusBadInput);
  EXPECT_STREQ(tilegemmLastError(), "the tensor x is missing");
}

TEST_F(BlockSums, AHostRunCopiesBackEachWrittenElementAndNothingElse) {
  y.data = memory + 512;
  sums.data = memory + 1024;
  sums.strides[0] = 12;
  record.onLaunch = [&] {
    std::memset(argument<char *>("y"), 1, 200);
    std::memset(argument<char *>("sums"), 2, 56);
    std::memset(record.maps[0].address, 3, 400);
  };
  const auto call = bindByName(*kernel, {{"x", x}, {"y", y}, {"sums", sums}});
  ASSERT_TRUE(call.value()->runOnHostTensors());
  EXPECT_EQ(std::ranges::count(memory, 1), 200);
  EXPECT_EQ(std::ranges::count(memory, 2), 40);
  EXPECT_EQ(std::ranges::count(memory, 3), 0);
}

/// A call that differs from a remembered one in any part must be checked as if it were the first.
TEST(RecentCalls, ARememberedCallIsWhatAFreshOneWouldBe) {
  alignas(16) static char memory[64];
  auto dense = [](ElementType type, std::vector<int64_t> shape) {
    Tensor tensor = denseTensor(type, shape);
    tensor.data = memory;
    return tensor;
  };
  using enum ElementType;
  std::array tensors{dense(E4M3, {16, 128}), dense(E4M3, {32, 128}), dense(BF16, {16, 16}),
                     dense(F32, {16, 1}), dense(I32, {16})};
  const NamedTensor rows{"a_rows", &tensors[4]};
  float limit = 7;
  std::string activation = "silu";
  const Matmul matmul{.a = &tensors[0],
                      .b = &tensors[1],
                      .out = &tensors[2],
                      .aScale = &tensors[3],
                      .tensors = &rows,
                      .tensorCount = 1,
                      .activation = activation.c_str(),
                      .limit = &limit};
  const MatmulKernel compiled{describe(matmul)->problem, {.tileM = 16, .tileN = 32, .tileK = 128}};
  KernelManifest manifest{.target = "sm_90a",
                          .kernel = "k",
                          .signature = signatureOf(compiled.problem, compiled.config),
                          .threads = 32};
  manifest.argumentBytes = layOutArguments(manifest.signature.arguments);
  writeMatmul(compiled, manifest);
  Record record;
  const auto driver = std::make_shared<RecordingDriver>(record);
  const std::string image = concat(kPtxManifestPrefix, toJson(manifest), "\n", kPtxEnd);
  auto outcome = [&](const Kernel &kernel) {
    record.arguments.clear();
    const Result<> launched = MatmulCall::bind(kernel, matmul).and_then([](const auto &call) {
      return call->launch(nullptr, 0, nullptr);
    });
    return launched ? record.arguments : launched.error().message;
  };

  const auto used = Kernel::load(driver, image);
  std::mt19937 random(0);
  int launches = 0;
  for (int draw = 0; draw < 300; ++draw) {
    Tensor &tensor = tensors[random() % tensors.size()], saved = tensor;
    const int64_t value = std::array{0, 1, 2, 4, 16, 32, 48, 256}[random() % 8];
    switch (random() % 6) {
    case 0:
      tensor.shape[random() % 2] = value;
      break;
    case 1:
      tensor.strides[random() % 2] = value;
      break;
    case 2:
      *std::array{&tensor.type, &tensor.order, &tensor.rank}[random() % 3] = value % 5;
      break;
    case 3:
      random() % 2 ? void(limit = 3) : void(activation.replace(0, 2, "ge"));
      break;
    default:
      tensor.data = memory + value % 64;
    }
    EXPECT_EQ(outcome(*used.value()), outcome(**Kernel::load(driver, image))) << draw;
    launches += !record.arguments.empty();
    tensor = saved;
    limit = 7;
    activation.replace(0, 2, "si");
  }
  EXPECT_GT(launches, 50);
}

TEST(Binding, AWrittenTensorMayHaveAnyStridesThatKeepItsElementsApart) {
  const Signature signature{.tensors = {{"s",
                                         Access::Write,
                                         ElementType::E8M0,
                                         {{.extra = 2, .stride = Field::GroupStride},
                                          {.extra = 3, .stride = Field::RowStride},
                                          {.extra = 2, .stride = Field::KStride}},
                                         Storage::Strided}}};
  int accepted = 0;
  for (int code = 0; code < 14 * 14 * 14; ++code) {
    const Tensor view{.type = TileGemmTypeE8M0,
                      .rank = 3,
                      .shape = {2, 3, 2},
                      .strides = {code % 14, code / 14 % 14, code / 196}};
    if (!bindTensors(signature, {{"s", view}}))
      continue;
    ++accepted;
    std::set<int64_t> places;
    for (int index = 0; index < 12; ++index)
      places.insert(index / 6 * view.strides[0] + index / 2 % 3 * view.strides[1] +
                    index % 2 * view.strides[2]);
    EXPECT_EQ(places.size(), 12U) << formatShape(std::span(view.strides, 3));
  }
  EXPECT_GT(accepted, 100);
}

} // namespace
