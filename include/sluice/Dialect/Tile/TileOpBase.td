//===- TileOpBase.td - What the ops have in common ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPBASE_TD
#define SLUICE_DIALECT_TILE_TILEOPBASE_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/Dialect/Vector/IR/VectorAttributes.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "sluice/Dialect/Tile/TileBase.td"

def Tile_SharedTiles : Resource<"::mlir::sluice::tile::SharedTiles">;
defvar Tile_ReadsShared = MemoryEffects<[MemRead<Tile_SharedTiles>]>;
defvar Tile_ChangesShared =
    MemoryEffects<[MemRead<Tile_SharedTiles>, MemWrite<Tile_SharedTiles>]>;

defvar Tile_Matrix = MemRefRankOf<[AnyType], [2]>;
defvar Tile_Registers = FixedVectorOfRank<[2]>;
defvar Tile_List = FixedVectorOfRankAndType<[1], [I32, I64, Index]>;
defvar Tile_Indices = Variadic<AnyTypeOf<[Index, Tile_List]>>;
defvar Tile_WholeDims = DefaultValuedAttr<DenseI64ArrayAttr, "{}">;
defvar Tile_WarpCount = ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<32>]>;

// What `copy` and `fill` have in common.
class Tile_CopyLikeOp<string mnemonic> : Tile_Op<mnemonic, [Tile_ChangesShared]> {
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    RowAccess getAccess() { return {getSource(), getIndices(), getWholeDims()}; }
    /// Whether it gathers rows, rather than copying a block.
    bool gathers() {
      return !getWholeDims().empty() ||
             !llvm::all_of(getIndices().getTypes(), llvm::IsaPred<IndexType>);
    }
    /// A block's first row and column.
    Value getRow() { return getIndices()[0]; }
    Value getColumn() { return getIndices()[1]; }
  }];
}

class Tile_Holds<string handle, string type, string value>
    : TypesMatchWith<value # " is a tile of " # handle, handle, value,
                     "::llvm::cast<" # type # ">($_self).getTile()">;

#endif // SLUICE_DIALECT_TILE_TILEOPBASE_TD
