// Registration, attributes and types.
#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "Inliner.h"
#include "tilegemm/Abi/Scaling.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilegemm;
using namespace tilegemm::tile;

namespace {

constexpr int kMaxFragmentExtent = 1024;

ParseResult parseShape(AsmParser &parser, int &rows, int &columns, Type &elementType) {
  const SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false) || parser.parseType(elementType))
    return failure();
  if (shape.size() != 2 || std::max(shape[0], shape[1]) > kMaxFragmentExtent)
    return parser.emitError(location)
           << "the shape is [" << shape << "]; allowed: two extents up to " << kMaxFragmentExtent;
  rows = static_cast<int>(shape[0]);
  columns = static_cast<int>(shape[1]);
  return success();
}

void printShape(AsmPrinter &printer, int rows, int columns, Type elementType) {
  printer << rows << 'x' << columns << 'x' << elementType;
}

bool isOperandType(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type, Float4E2M1FNType>(type);
}

bool isWideFloat(Type type) { return isa<BFloat16Type, Float16Type, Float32Type>(type); }

/// Whether scales of this type and block are those of a block format.
bool isOfBlockFormat(Type type, int columnBlock) {
  return findBlockFormat(toElementType(type).value_or(ElementType::F32), columnBlock);
}

LogicalResult verifyBlocks(function_ref<InFlightDiagnostic()> emitError, bool isScale, Type type,
                           int rowBlock, int columnBlock, ArrayRef<int> rowBlocks) {
  if (!isScale) {
    if (rowBlock != 1 || columnBlock != 1)
      return emitError() << "the blocks are " << rowBlock << " by " << columnBlock
                         << "; allowed for anything but a scale: 1 by 1";
    return success();
  }
  if (rowBlock == 1 && isOfBlockFormat(type, columnBlock))
    return success();
  if (!isWideFloat(type) && !isa<Float8E8M0FNUType>(type))
    return emitError() << "the element type is " << type
                       << "; allowed for a scale: f32, bf16, f16 or f8E8M0FNU, or that of a "
                          "block format, in its blocks";
  if (!llvm::is_contained(rowBlocks, rowBlock))
    return emitError() << "row_block is " << rowBlock << "; allowed: " << rowBlocks;
  if (!llvm::is_contained(kKBlocks, columnBlock))
    return emitError() << "column_block is " << columnBlock << "; allowed: 0, 32, 64 or 128";
  return success();
}

LogicalResult verifyScaleStorage(function_ref<InFlightDiagnostic()> emitError, Storage storage,
                                 Type type, int rowBlock, int columnBlock) {
  if (storage == Storage::Words && isOfBlockFormat(type, columnBlock))
    return success();
  if (storage > Storage::Strided && (!isa<Float8E8M0FNUType>(type) || columnBlock != 32 ||
                                     (storage != Storage::Words && rowBlock != 1)))
    return emitError() << "the scales are " << type << " in blocks of " << rowBlock << " by "
                       << columnBlock << "; allowed with " << nameOf(storage)
                       << " storage: f8E8M0FNU in blocks of 1 by 32";
  return success();
}

} // namespace

#include "tilegemm/Dialect/Tile/IR/TileDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileTypes.cpp.inc"

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilegemm/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilegemm/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  registerOperations();
  addInterfaces<InlinesEveryOp>();
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringRef name = attribute.getName();
  const Attribute value = attribute.getValue();
  auto require = [&](bool holds, StringRef allowed) -> LogicalResult {
    if (holds)
      return success();
    return op->emitOpError() << "has " << name << " = " << value << "; allowed: " << allowed;
  };
  if (name == kConfigAttr)
    return require(isa<ConfigAttr>(value), "a #tile.config");
  if (name == kManifestAttr)
    return require(isa<StringAttr>(value), "a string");
  if (name == kWavesAttr) {
    auto waves = dyn_cast<IntegerAttr>(value);
    return require(waves && waves.getType().isSignlessInteger() && waves.getValue().isIntN(30) &&
                       waves.getValue().isStrictlyPositive(),
                   "a number of waves, from 1");
  }
  if (name == kSharedBytesAttr) {
    auto bytes = dyn_cast<IntegerAttr>(value);
    return require(bytes && bytes.getType().isSignlessInteger() && bytes.getValue().isIntN(30),
                   "a number of bytes");
  }
  if (name == kHalvesAttr)
    return require(isa<UnitAttr>(value) && isa<ForEachWorkOp>(op),
                   "no value, on a tile.for_each_work");
  if (name != kTargetAttr)
    return op->emitOpError() << "has the unknown attribute " << name;
  if (failed(require(isa<StringAttr>(value) && isa<gpu::GPUModuleOp>(op),
                     "a string, on a gpu.module")))
    return failure();
  if (Result<const Target *> target = findTarget(cast<StringAttr>(value).getValue()); !target)
    return op->emitOpError(target.error().message);
  return success();
}

ConfigAttr ConfigAttr::get(MLIRContext *context, const KernelConfig &config) {
  return get(context, config.tileM, config.tileN, config.tileK, config.wavesM, config.wavesN,
             config.buffers, config.schedule, config.split, config.splitCount, config.clusterM,
             config.clusterN, config.clusterK);
}

KernelConfig ConfigAttr::getValue() const {
  return {.tileM = getTileM(),
          .tileN = getTileN(),
          .tileK = getTileK(),
          .wavesM = getWavesM(),
          .wavesN = getWavesN(),
          .buffers = getBuffers(),
          .schedule = getSchedule(),
          .split = getSplit(),
          .splitCount = getParts(),
          .clusterM = getClusterM(),
          .clusterN = getClusterN(),
          .clusterK = getClusterK()};
}

LogicalResult ViewType::verify(function_ref<InFlightDiagnostic()> emitError, Type elementType,
                               Storage storage, int rowBlock, int columnBlock, int alignment) {
  if (failed(verifyBlocks(emitError, isScaleStorage(storage), elementType, rowBlock, columnBlock,
                          kRowBlocks)))
    return failure();
  if (failed(verifyScaleStorage(emitError, storage, elementType, rowBlock, columnBlock)))
    return failure();
  const bool fits = isScaleStorage(storage) ||
                    (storage == Storage::Rows && isWideFloat(elementType)) ||
                    (isOperandType(elementType) &&
                     (storage != Storage::Columns || !isa<Float4E2M1FNType>(elementType)));
  if (!fits)
    return emitError() << "the element type is " << elementType << "; allowed: f8E4M3FN or f8E5M2, "
                       << "f4E2M1FN unless stored by columns, and bf16, f16 or f32 by rows";
  // By rows, FP8 and FP4 may be a result, which can be stored in single bytes.
  const int least =
      isOperandType(elementType) && storage != Storage::Rows && !isScaleStorage(storage)
          ? kChunkBytes
          : std::max(byteSize(elementType), 1);
  if (alignment < least || alignment > kChunkBytes || !llvm::isPowerOf2_32(alignment))
    return emitError() << "alignment is " << alignment << "; allowed: a power of two from " << least
                       << " to " << kChunkBytes;
  return success();
}

LogicalResult FragType::verify(function_ref<InFlightDiagnostic()> emitError, Role role, int rows,
                               int columns, Type elementType, int rowBlock, int columnBlock,
                               int packing) {
  const bool isFactor = role == Role::PerRow || role == Role::PerColumn;
  const int columnUnit = role == Role::Acc ? 16 : 128;
  if (rows <= 0 || rows % 16 != 0 || columns <= 0 || columns % columnUnit != 0)
    return emitError() << "the shape is " << rows << "x" << columns
                       << "; allowed: multiples of 16 and of " << columnUnit;
  if (role == Role::Acc && !elementType.isF32())
    return emitError() << "the element type is " << elementType << "; allowed for acc: f32";
  if ((role == Role::A || role == Role::B) && !isOperandType(elementType) &&
      !(role == Role::A && isa<BFloat16Type, Float16Type>(elementType)))
    return emitError()
           << "the element type is " << elementType
           << "; allowed for an operand: f8E4M3FN, f8E5M2 or f4E2M1FN, and for a also bf16 or f16";
  const bool packable =
      fillsWords(toElementType(elementType).value_or(ElementType::F32), columnBlock);
  if (packing < 0 || packing > (packable ? 2 : 0))
    return emitError() << "packing is " << packing << "; allowed: 0, or up to 2 for MX scales";
  return verifyBlocks(emitError, isFactor, elementType, rowBlock, columnBlock,
                      {kWholeAxis, 1, 16, 32, 64, 128});
}

FragType FragType::get(Role role, int rows, int columns, Type elementType) {
  return get(elementType.getContext(), role, rows, columns, elementType, 1, 1, 0);
}

FragType FragType::withShape(int rows, int columns) const {
  return get(getContext(), getRole(), rows, columns, getElementType(), getRowBlock(),
             getColumnBlock(), getPacking());
}

FragType FragType::withPacking(int packing) const {
  return get(getContext(), getRole(), getRows(), getColumns(), getElementType(), getRowBlock(),
             getColumnBlock(), packing);
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError, int depth,
                               FragType tile, Storage storage, bool tail, RowOrder order,
                               int wholeRow) {
  if (depth < 1 || depth > 16)
    return emitError() << "the depth is " << depth << "; allowed: 1 to 16";
  if (tile.getRole() == Role::Acc || tile.getColumnBlock() == kWholeAxis ||
      tile.isFactor() != isScaleStorage(storage))
    return emitError() << "the slots hold " << tile << " from " << nameOf(storage)
                       << " storage; allowed: an operand, or scales that vary along K";
  if (tile.isFactor() && isShuffled(storage) && tile.getRows() % 32 != 0)
    return emitError() << "the slots hold " << tile.getRows()
                       << " rows; allowed for shuffled scales: a multiple of 32";
  if (wholeRow < 0 || wholeRow > kLongestWholeRow)
    return emitError() << "whole_row is " << wholeRow << "; allowed: 0 to " << kLongestWholeRow;
  if (wholeRow != 0 &&
      (!tile.isFactor() || byteSize(tile.getElementType()) != 1 || tile.getRowBlock() != 1 ||
       isShuffled(storage) || order == RowOrder::Gathered))
    return emitError() << "whole_row is set for " << nameOf(order) << " rows of " << tile
                       << " from " << nameOf(storage)
                       << " storage; allowed: scales of one byte for each row, "
                       << "neither shuffled nor gathered";
  return verifyScaleStorage(emitError, storage, tile.getElementType(), tile.getRowBlock(),
                            tile.getColumnBlock());
}

StagedTile RingType::getStagedTile() const {
  const FragType tile = getTile();
  return {.side = tile.getSide(),
          .storage = getStorage(),
          .elementBits = static_cast<int>(tile.getElementType().getIntOrFloatBitWidth()),
          .rows = tile.getRows(),
          .k = tile.getColumns(),
          .rowBlock = tile.getRowBlock(),
          .kBlock = tile.getColumnBlock(),
          .mayEndInsideStep = getTail(),
          .depth = getDepth(),
          .order = getOrder(),
          .wholeRow = getWholeRow()};
}
