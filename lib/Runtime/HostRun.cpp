// Runs a kernel on tensors that live in host memory.
#include "GroupTable.h"
#include "tilegemm/Runtime/Kernel.h"
#include "tilegemm/Support/Math.h"

namespace tilegemm {
namespace {

constexpr uintptr_t kKeptAlignment = 16;

/// Device memory and shared host ranges that last for one run.
class Staging {
public:
  explicit Staging(const Driver &driver) : driver(driver) { shared.reserve(kTensorFields.size()); }
  Staging(const Staging &) = delete;
  Staging &operator=(const Staging &) = delete;
  ~Staging() {
    for (void *memory : shared)
      (void)driver.unshareHostMemory(memory);
    for (void *memory : allocated)
      (void)driver.release(memory);
  }

  Result<void *> allocate(size_t bytes) {
    if (bytes == 0)
      return nullptr;
    auto memory = driver.allocate(bytes);
    if (memory)
      allocated.push_back(*memory);
    return memory;
  }

  /// Points `tensor` at memory that kernels can use.
  Result<> stage(Tensor &tensor) {
    size_t bytes = spanBytes(tensor);
    if (bytes == 0)
      return {};
    if (driver.info().emulator) {
      TILEGEMM_TRY(driver.shareHostMemory(tensor.data, bytes));
      shared.push_back(tensor.data);
      return {};
    }
    // The copy is aligned as the original is, so it meets the same manifest.
    size_t offset = reinterpret_cast<uintptr_t>(tensor.data) % kKeptAlignment;
    auto memory = allocate(offset + bytes);
    TILEGEMM_TRY(memory);
    void *copy = static_cast<char *>(*memory) + offset;
    TILEGEMM_TRY(driver.copyToDevice(copy, tensor.data, bytes));
    tensor.data = copy;
    return {};
  }

  /// Makes `table` the index tensor for tensors that have been staged.
  Result<> stageTable(const Matmul &staged, Tensor &table) {
    auto entries = groupTable(staged);
    TILEGEMM_TRY(entries);
    table = {.type = TileGemmTypeI64, .rank = 2, .shape = {staged.groupCount, kTableFields}};
    setDenseStrides(table);
    auto memory = allocate(spanBytes(table));
    TILEGEMM_TRY(memory);
    table.data = *memory;
    return driver.copyToDevice(table.data, entries->data(), spanBytes(table));
  }

private:
  const Driver &driver;
  std::vector<void *> shared, allocated;
};

/// Each workgroup of a masked product reads all the masks to find its tile, or that it has none, so
/// a grid for many idle groups takes quadratic time. The live tiles come first in the grid. With
/// the masks on the host, it can be sized as if each live row of tiles were one short group.
std::optional<Sizes> liveSizes(const Kernel &kernel, const Matmul &matmul) {
  constexpr int64_t kGroupsInOneRead = 512;
  auto call = describeCall(matmul, kernel.manifest());
  if (!call || call->problem.kind != GroupKind::Masked || call->sizes.groups <= kGroupsInOneRead)
    return std::nullopt;
  const KernelConfig &config = kernel.manifest().config;
  int64_t rowTiles = 0;
  for (int64_t group = 0; group < call->sizes.groups; ++group)
    rowTiles += ceilDiv(indexValue(*call, group), int64_t{config.tileM} * config.clusterM);
  Sizes live = call->sizes;
  live.m = 1;
  live.groups = std::max<int64_t>(rowTiles, 1);
  return rowTiles <= kMaxGroups ? std::optional(live) : std::nullopt;
}

} // namespace

Result<> runOnHostTensors(const Kernel &kernel, const Matmul &matmul) {
  auto plan = kernel.verifyTensors(matmul, /*areOnHost=*/true);
  TILEGEMM_TRY(plan);
  if (plan->workgroups == 0)
    return {};

  const Driver &driver = kernel.driver();
  Staging staging(driver);
  Matmul staged = matmul;
  staged.checkIndices = 0; // They were checked above.
  std::vector<Tensor> tensors;
  tensors.reserve(kTensorFields.size() * std::max<int64_t>(matmul.groupCount, 1));
  for (const TensorField &field : kTensorFields) {
    if (matmul.*field.member)
      staged.*field.member = tensors.data() + tensors.size();
    for (const Tensor &tensor : tensorsOf(matmul, field))
      TILEGEMM_TRY(staging.stage(tensors.emplace_back(tensor)));
  }
  Tensor table{};
  if (matmul.kind == TileGemmKindGroupTable) {
    TILEGEMM_TRY(staging.stageTable(staged, table));
    staged.groups = &table;
  }
  auto workspace = staging.allocate(plan->workspaceBytes);
  TILEGEMM_TRY(workspace);
  // On a shared stream, another thread could collect this kernel's fault.
  auto stream = driver.createStream();
  TILEGEMM_TRY(stream);
  auto launched =
      kernel.launch(staged, *workspace, plan->workspaceBytes, *stream, liveSizes(kernel, matmul));
  // The stream must be idle before the staging goes, even if the launch was refused half-way.
  auto finished = driver.synchronize(*stream);
  (void)driver.destroyStream(*stream);
  TILEGEMM_TRY(launched);
  TILEGEMM_TRY(finished);
  for (int64_t group = 0; group < std::max<int64_t>(matmul.groupCount, 1); ++group)
    if (const Tensor &out = matmul.out[group]; staged.out[group].data != out.data)
      TILEGEMM_TRY(driver.copyToHost(out.data, staged.out[group].data, spanBytes(out)));
  return {};
}

} // namespace tilegemm
