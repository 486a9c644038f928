//===- TileBase.td - The sluice_tile dialect, types and layouts -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEBASE_TD
#define SLUICE_DIALECT_TILE_TILEBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "sluice_tile";
  let cppNamespace = "::mlir::sluice::tile";
  let summary = "GPU kernels, written for a whole workgroup";
  let description = [{
    A kernel describes what one workgroup does to whole tiles. A tile in
    registers is a two-dimensional `vector`, so `arith`, `math` and `scf` work
    on it. This dialect adds staged copies and their waits, the matrix product,
    scatters, work across lanes and layouts.

    Authors write `copy` and `wait`. Rings and roles are what the scheduling
    passes turn those into.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

class Tile_HandleType<string name, string typeMnemonic>
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = typeMnemonic;
  let parameters = (ins "::mlir::VectorType":$tile);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::VectorType":$tile), [{
      return $_get(tile.getContext(), tile);
    }]>
  ];
  let assemblyFormat = "`<` custom<Tile>($tile) `>`";
}

def Tile_PendingType : Tile_HandleType<"Pending", "pending"> {
  let summary = "tile on its way to shared memory";
}

def Tile_SharedType : Tile_HandleType<"Shared", "shared"> {
  let summary = "tile in shared memory";
}

def Tile_QueueType : Tile_HandleType<"Queue", "queue"> {
  let summary = "queue of tiles in shared memory";
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which element each register of each lane holds";
  let description = [{
    Writes a register's, a lane's and a warp's number in mixed radix, lowest
    digit first. The digit `4 by [0, 2]` has four values, and each moves zero
    rows down and two columns right. A step of `[0, 0]` makes copies. The other
    digits must reach each element of a rectangle exactly once.

    This is the result of Hopper's matrix instruction for a 128x64 tile:

    ```mlir
    #sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]],
                        lanes = [4 by [0, 2], 8 by [1, 0]],
                        warps = [8 by [16, 0]]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::sluice::Digit">:$registers,
                        ArrayRefParameter<"::mlir::sluice::Digit">:$lanes,
                        ArrayRefParameter<"::mlir::sluice::Digit">:$warps);
  let assemblyFormat = [{
    `<` `registers` `=` custom<Digits>($registers) `,`
        `lanes` `=` custom<Digits>($lanes) `,`
        `warps` `=` custom<Digits>($warps) `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    Position getShape() const;

    /// The positions that lane 0 of warp 0 holds, by register. Every other
    /// lane holds the same, moved by a fixed amount.
    SmallVector<Position> getRegisterPositions() const;

    /// The layout of the tile's top left corner of this shape, with copies in
    /// the lanes that held none of it. Null if digits cannot express it.
    LayoutAttr crop(ArrayRef<int64_t> shape) const;

    /// Whether both layouts put each element in the same place.
    bool isEquivalent(LayoutAttr other) const;
  }];
}

def Tile_LayoutsAttr : TypedArrayAttrBase<Tile_LayoutAttr, "array of layouts">;

#endif // SLUICE_DIALECT_TILE_TILEBASE_TD
