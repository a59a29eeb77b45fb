#include "RecentCalls.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace tilegemm {
namespace {

constexpr size_t kMaxRemembered = 1024;

using Words = std::vector<int64_t>;

/// Everything that the checks of a call look at. Of an address, that is only its alignment.
class Key {
public:
  /// False for a call that is malformed, or has a group table.
  bool read(const Identity &owner, const Matmul &matmul) {
    static_assert(sizeof(Matmul) == 224, "the key must hold each field of TileGemmMatmul");
    if (matmul.kind == TileGemmKindGroupTable ||
        !verifyNamedList(matmul.tensors, matmul.tensorCount))
      return false;
    words.assign({owner.number, matmul.kind, matmul.layout, matmul.accumulate, matmul.maxWorkgroups,
                  matmul.expectedM, matmul.groupCount, matmul.tensorCount, matmul.batchInvariant,
                  matmul.fastAccum});
    sources.clear();
    for (const char *text :
         {matmul.config, matmul.workSplit, matmul.aScaling, matmul.bScaling, matmul.activation,
          matmul.gateUpOrder, matmul.epilogue, matmul.outScaling})
      add(text, text ? std::strlen(text) : 0);
    for (const float *number : {matmul.alpha, matmul.beta, matmul.limit})
      add(number, sizeof(float));
    for (const auto &[name, field] : kFixedTensors)
      add(name, matmul.*field);
    for (const NamedTensor &entry : std::span(matmul.tensors, matmul.tensorCount)) {
      add(entry.name, std::strlen(entry.name));
      add(entry.name, entry.tensor);
    }
    return true;
  }

  Words words;

  struct Source {
    std::string_view name;
    void *address;
  };
  /// The call's tensors. Calls with the same words have them in the same order.
  std::vector<Source> sources;

private:
  void add(const void *data, size_t size) {
    words.push_back(data ? static_cast<int64_t>(size) : -1);
    if (!data || size == 0)
      return;
    const size_t first = words.size();
    words.resize(first + ceilDiv(size, sizeof(int64_t)));
    std::memcpy(&words[first], data, size);
  }

  void add(std::string_view name, const Tensor *tensor) {
    words.push_back(tensor ? addressOf(*tensor) & (kChunkBytes - 1) : -1);
    if (!tensor)
      return;
    sources.push_back({name, tensor->data});
    words.push_back(int64_t{tensor->type} << 32 | static_cast<uint32_t>(tensor->order));
    words.push_back(tensor->rank);
    for (int axis = 0; axis < std::min(tensor->rank, TILEGEMM_MAX_RANK); ++axis) {
      words.push_back(tensor->shape[axis]);
      words.push_back(tensor->strides[axis]);
    }
  }
};

struct Checked {
  const Kernel *kernel;
  Description description;
  std::vector<size_t> sources; ///< For each bound tensor, its place in `Key::sources`.
};

/// The standard hash of a string takes three times as long.
struct WordsHash {
  size_t operator()(const Words &words) const {
    size_t hash = 0;
    for (const int64_t word : words)
      hash = (hash + word) * 0x9E3779B97F4A7C15;
    return hash;
  }
};

struct Recent {
  Key key;
  std::unordered_map<Words, Checked, WordsHash> calls;
};

void remember(Recent &recent, const Kernel *kernel, const Description &description) {
  if (recent.calls.size() >= kMaxRemembered)
    recent.calls.clear();
  Checked checked{kernel, description};
  checked.description.problem = {};
  const std::vector<Key::Source> &sources = recent.key.sources;
  for (const BoundTensor &tensor : description.binding.tensors)
    checked.sources.push_back(std::ranges::find(sources, tensor.name, &Key::Source::name) -
                              sources.begin());
  recent.calls.emplace(recent.key.words, std::move(checked));
}

} // namespace

Result<const Kernel *> checkOnce(const Identity &owner, const Matmul &matmul,
                                 Description &description, const CheckCall &check) {
  thread_local Recent ofThisThread;
  Recent &recent = ofThisThread;
  if (!recent.key.read(owner, matmul))
    return check(description);
  const auto known = recent.calls.find(recent.key.words);
  if (known == recent.calls.end()) {
    const Result<const Kernel *> kernel = check(description);
    if (kernel)
      remember(recent, *kernel, description);
    return kernel;
  }
  description = known->second.description;
  for (size_t index = 0; const size_t source : known->second.sources)
    description.binding.tensors[index++].view.data = recent.key.sources[source].address;
  return known->second.kernel;
}

} // namespace tilegemm
