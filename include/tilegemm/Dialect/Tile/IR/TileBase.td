#ifndef TILEGEMM_TILE_BASE
#define TILEGEMM_TILE_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilegemm::tile";
  let summary = "How a GPU kernel computes a matrix product";
  let description = [{
    The dialect has two levels, which may be mixed in one kernel. At the workgroup level, values
    are whole tiles: views of global memory, rings in shared memory and fragments in registers.
    At the wave level, values are what one lane holds, and each op is about one instruction.
    An op that involves other lanes stays under the branch where it stands: no pass moves it to
    another block, or merges it with an op there.

    A kernel is a `gpu.func` in a `gpu.module` whose `tile.target` names the chip. Its attributes:

    | Attribute | Meaning |
    | --- | --- |
    | `tile.config` | A GEMM's tile and schedule. The workgroup level and `tile.pipe` need one. |
    | `tile.waves` | The waves that a workgroup launches. Without it, the config or `known_block_size` says. |
    | `tile.shared_bytes` | The size of the shared memory that wave-level addresses count from 0. |
    | `tile.manifest` | The text to embed in the code object. |
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = "void registerOperations();";
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

// MLIR has no notion of convergence, and would move or merge an op without effects across a branch
// that only some lanes take. So an op that involves other lanes says that it reads their mask.
def Tile_ActiveLanes : Resource<"::tilegemm::tile::ActiveLanes">;
def Tile_Convergent : MemoryEffects<[MemRead<Tile_ActiveLanes>]>;

// A C++ enum, spelled as its `Names` table says.
class NamedEnum<string type, string default = ""> : AttrOrTypeParameter<type, "a keyword"> {
  let parser = "::tilegemm::parseKeyword<" # type # ">($_parser)";
  let printer = "$_printer.printKeywordOrString(::tilegemm::nameOf($_self))";
  let defaultValue = !if(!empty(default), ?, type # "::" # default);
}

class KeywordAttr<Dialect dialect, string name, string keyword, string type>
    : AttrDef<dialect, name> {
  let mnemonic = keyword;
  let parameters = (ins NamedEnum<type>:$value);
  let assemblyFormat = "`<` $value `>`";
  let returnType = type;
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = cppType # "::get($_builder.getContext(), $0)";
}

// An attribute that C++ sees as a plain int.
class IntAttr<int lowest, int highest = 0x7FFFFFFF>
    : ConfinedAttr<SignlessIntegerAttrBase<I32, "32-bit signless integer attribute">,
                   [IntMinValue<lowest>, IntMaxValue<highest>]> {
  let returnType = "int";
  let convertFromStorage = "static_cast<int>($_self.getInt())";
}

// Rows, columns and steps within a tile.
def Tile_Index : IntAttr<0, 65535>;

def Tile_GroupKindAttr
    : KeywordAttr<Tile_Dialect, "GroupKind", "group_kind", "::tilegemm::GroupKind"> {
  let summary = "`dense`, `group_offsets`, `m_indices`, `masked_m`, `k_offsets` or `group_table`";
}

def Tile_StoreModeAttr
    : KeywordAttr<Tile_Dialect, "StoreMode", "store_mode", "::tilegemm::tile::StoreMode"> {
  let summary = "`overwrite`, `staged`, `accumulate` or `atomic`";
}

def Tile_BarrierScopeAttr
    : KeywordAttr<Tile_Dialect, "BarrierScope", "scope", "::tilegemm::tile::BarrierScope"> {
  let summary = "`workgroup`, `multipliers`, `early_half`, `late_half`, `signal`, `wait` or `cluster`";
}

def Tile_ConfigAttr : AttrDef<Tile_Dialect, "Config"> {
  let mnemonic = "config";
  let summary = "a kernel's tile, waves, pipeline and work split";
  let description = [{
    ```mlir
    #tile.config<tile = [256, 256, 128], waves = [2, 2], schedule = interleave>
    #tile.config<tile = [16, 64, 256], waves = [1, 4], buffers = 4, split = "split-k", parts = 4>
    ```
  }];
  let parameters = (ins
    "int":$tile_m, "int":$tile_n, "int":$tile_k, "int":$waves_m, "int":$waves_n,
    DefaultValuedParameter<"int", "2">:$buffers,
    NamedEnum<"::tilegemm::ScheduleKind", "Simple">:$schedule,
    NamedEnum<"::tilegemm::WorkSplit", "Tiles">:$split,
    DefaultValuedParameter<"int", "1">:$parts,
    DefaultValuedParameter<"int", "1">:$cluster_m,
    DefaultValuedParameter<"int", "1">:$cluster_n,
    DefaultValuedParameter<"int", "1">:$cluster_k);
  let assemblyFormat = [{
    `<` `tile` `=` ` ` `[` $tile_m `,` $tile_n `,` $tile_k `]` `,`
    `waves` `=` ` ` `[` $waves_m `,` $waves_n `]`
    (`,` struct($buffers, $schedule, $split, $parts, $cluster_m, $cluster_n, $cluster_k)^)? `>`
  }];
  let builders = [AttrBuilder<(ins "const ::tilegemm::KernelConfig &":$config)>];
  let extraClassDeclaration = "::tilegemm::KernelConfig getValue() const;";
}

class Tile_Type<string name, string keyword> : TypeDef<Tile_Dialect, name> {
  let mnemonic = keyword;
}

def Tile_ViewType : Tile_Type<"View", "view"> {
  let summary = "a bounded window of global memory";
  let description = [{
    Loads outside the window give zero and stores are dropped. The storage is `rows`, `columns` or
    `tiled16` for matrices, and `strided`, `words`, `n32k8` or `n32k4` for scales. A scale's view is
    addressed like its operand: one entry covers `row_block` by `column_block` elements, where 0
    is the whole axis. `alignment` divides the address, the stride and the width in bytes.

    ```mlir
    !tile.view<f8E4M3FN, rows>
    !tile.view<f32, strided, row_block = 128, column_block = 128>
    ```
  }];
  let parameters = (ins "::mlir::Type":$element_type, NamedEnum<"::tilegemm::Storage">:$storage,
    DefaultValuedParameter<"int", "1">:$row_block,
    DefaultValuedParameter<"int", "1">:$column_block,
    DefaultValuedParameter<"int", "16">:$alignment);
  let assemblyFormat = [{
    `<` $element_type `,` $storage (`,` struct($row_block, $column_block, $alignment)^)? `>`
  }];
  let genVerifyDecl = 1;
}

def Tile_FragType : Tile_Type<"Frag", "frag"> {
  let summary = "a tile in the registers of a workgroup";
  let description = [{
    The role fixes the layout, so there is no op to convert one. `a` and `b` are rows by K, and
    `acc` is rows of `a` by rows of `b`. `per_row` and `per_column` hold factors or addends for the
    rows of `a` and of `b`, in blocks as a view's. Each wave owns one even share of a fragment's
    rows. `packing` is the number of K atoms whose scales for two row atoms share a register, or 0.

    ```mlir
    !tile.frag<a, 128x128xf8E4M3FN>
    !tile.frag<per_row, 128x128xf8E8M0FNU, column_block = 32>
    ```
  }];
  let parameters = (ins NamedEnum<"::tilegemm::tile::Role">:$role, "int":$rows, "int":$columns,
    "::mlir::Type":$element_type,
    DefaultValuedParameter<"int", "1">:$row_block,
    DefaultValuedParameter<"int", "1">:$column_block,
    DefaultValuedParameter<"int", "0">:$packing);
  let assemblyFormat = [{
    `<` $role `,` custom<Shape>($rows, $columns, $element_type)
    (`,` struct($row_block, $column_block, $packing)^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static FragType get(Role role, int rows, int columns, ::mlir::Type elementType);
    FragType withShape(int rows, int columns) const;
    FragType withPacking(int packing) const;
    bool isFactor() const { return getRole() == Role::PerRow || getRole() == Role::PerColumn; }
    /// The operand whose rows this fragment's rows are.
    Side getSide() const {
      return getRole() == Role::B || getRole() == Role::PerColumn ? Side::B : Side::A;
    }
  }];
}

def Tile_RingType : Tile_Type<"Ring", "ring"> {
  let summary = "slots in shared memory that the steps of a K loop use in turn";
  let description = [{
    Each slot holds one tile, copied from a view with the given storage. `tail` says that K may
    end inside a step. `order` is `gathered` for a view from `tile.gather_rows`, and `paired` if a
    slot holds several runs of a view from `tile.pair_rows`.

    With `whole_row`, a ring of scales has no slots. It holds its rows for all of K, which are so
    many scales of one byte each. A loop's first copy fetches them, and the others do nothing.

    ```mlir
    !tile.ring<2 x <a, 128x128xf8E4M3FN>, rows, tail = true>
    ```
  }];
  let parameters = (ins "int":$depth, "FragType":$tile, NamedEnum<"::tilegemm::Storage">:$storage,
    DefaultValuedParameter<"bool", "false">:$tail,
    NamedEnum<"::tilegemm::RowOrder", "Plain">:$order, DefaultValuedParameter<"int", "0">:$whole_row);
  let assemblyFormat =
    "`<` $depth `x` $tile `,` $storage (`,` struct($tail, $order, $whole_row)^)? `>`";
  let builders = [TypeBuilder<(ins "int":$depth, "FragType":$tile, "::tilegemm::Storage":$storage,
      "bool":$tail), [{
    return $_get($_ctxt, depth, tile, storage, tail, ::tilegemm::RowOrder::Plain, 0);
  }]>];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    ::tilegemm::StagedTile getStagedTile() const;
  }] # !interleave(!foreach(name, ["verify", "verifyInvariants"], [{
    /// For a ring of plain rows.
    static ::llvm::LogicalResult }] # name # [{(
        ::llvm::function_ref<::mlir::InFlightDiagnostic()> emitError, int depth, FragType tile,
        ::tilegemm::Storage storage, bool tail) {
      return verify(emitError, depth, tile, storage, tail, ::tilegemm::RowOrder::Plain, 0);
    }
  }]), "");
}

def Tile_WorkType : Tile_Type<"Work", "work"> {
  let summary = "one tile of the output and a range of its K steps";
}

def Tile_BufferType : Tile_Type<"Buffer", "buffer"> {
  let summary = "a buffer resource: a 64-bit base and a byte bound";
}

def Tile_TensorMapType : Tile_Type<"TensorMap", "tensor_map"> {
  let summary = "a TMA descriptor: a tensor's address, extents and box, as the host encoded them";
}

def Tile_PipeType : Tile_Type<"Pipe", "pipe"> {
  let summary = "the mbarriers of a kernel's rings, and the wave's own place in them";
}

def Tile_Pointer : Type<CPred<"::tilegemm::tile::isGlobalPointer($_self)">, "`!llvm.ptr<1>`">,
    BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), 1)">;

#endif
