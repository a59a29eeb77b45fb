#include "MoeStage.h"

namespace tilegemm::python {

MoeStage::MoeStage(const nb::str &stage, const nb::dict &tensors) : stage(stage.c_str()) {
  for (const auto [key, value] : tensors) {
    const std::string &name = names.emplace_back(nb::str(key).c_str());
    const int place = arrays.emplace_back(readArray(name.c_str(), value, Role::Named)).device;
    if (place != device())
      refuseValue(name, " is on ", deviceName(place), "; allowed: ", deviceName(device()),
                  ", where ", names.front(), " is");
  }
}

size_t MoeStage::prepare(const Device &on) {
  std::vector<TileGemmNamedTensor> tensors(arrays.size());
  for (size_t index = 0; index < arrays.size(); ++index)
    tensors[index] = {names[index].c_str(), &arrays[index].tensor};
  return call.bind(on, [&](TileGemmCall **bound) {
    return tilegemmBindMoeStage(on.handle, stage.c_str(), tensors.data(), std::ssize(tensors),
                                bound);
  });
}

void MoeStage::launch(nb::handle /*workspace*/, uintptr_t stream) const {
  call.launch(device(), Array(), stream);
}

} // namespace tilegemm::python
