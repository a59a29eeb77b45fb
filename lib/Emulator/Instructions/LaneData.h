// What the memory instructions share: up to 16 bytes for each lane, on their way between registers
// and memory; the names of access sizes; and the atomic operations.
#pragma once

#include "Machine/GlobalAccess.h"

namespace tilegemm::emu {

/// The size of each lane's access, and how it sits in its register.
struct DataShape {
  enum class Half : u8 { None, Low, High };

  u8 bytes = 4;
  bool isSigned = false;
  Half half = Half::None;

  /// From the end of a mnemonic, such as "dwordx2", "b64", "sbyte_d16_hi" or "d16_hi_i8".
  static std::optional<DataShape> parse(std::string_view name);
};

class LaneData {
public:
  u8 *bytes(unsigned lane) { return reinterpret_cast<u8 *>(values[lane].data()); }
  /// Makes room for a load that may leave bytes unwritten.
  void clear() { values = {}; }
  /// A mask of undefined bits for each byte.
  u8 *undefinedBytes(unsigned lane);
  bool isUndefined(unsigned lane, unsigned count) const;
  u64 asInteger(unsigned lane, unsigned count);

  void takeFrom(Wave &wave, const Operand &source, DataShape shape);
  void giveTo(Wave &wave, const Operand &result, DataShape shape, u64 mask);

  /// Each moves `count` bytes of the lanes in `mask`, and checks the access.
  void readLds(Wave &wave, const Lanes &addresses, u64 mask, unsigned count);
  void writeLds(Wave &wave, const Lanes &addresses, u64 mask, unsigned count);

  bool hasUndefined = false;

private:
  using Words = std::array<std::array<u32, 4>, kMaxLanes>;

  alignas(64) Words values;
  Words undefined;
};

/// The register's values plus `offset`. Faults if a lane of `mask` is undefined.
Lanes readAddresses(Wave &wave, const Operand &operand, u32 offset, u64 mask);

struct AtomicOperation {
  std::string_view names;
  u8 bytes;
  GlobalAccess::Update update;
  bool isFloat = false;
  bool compares = false;
};

/// From the end of a mnemonic, such as "add", "add_u32" or "pk_add_bf16". Null if there is none.
const AtomicOperation *findAtomic(std::string_view name);

} // namespace tilegemm::emu
