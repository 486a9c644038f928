//===- RingOps.td - Queues of tiles in shared memory ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_RINGOPS_TD
#define SLUICE_DIALECT_TILE_RINGOPS_TD

include "sluice/Dialect/Tile/TileOpBase.td"

def Tile_RingOp : Tile_Op<"ring", [HasParent<"KernelOp">]> {
  let summary = "Queues of tiles that are emptied in step";
  let description = [{
    A slot holds one tile of each queue. `fill` and `put` append to a queue, and
    block until it has a free slot. `wait` blocks until all the tiles of the
    oldest slot have arrived, and `release` frees that slot.

    One role waits on a ring. One role appends to each queue, with one kind of
    op. A workgroup must wait for exactly the slots that it fills. Without
    roles nothing else can free a slot, so it is undefined to append to a full
    queue.

    ```mlir
    %a, %s = sluice_tile.ring slots(4)
        : !sluice_tile.queue<128x64xbf16>, !sluice_tile.queue<128x1xf32>
    ```
  }];
  let arguments =
      (ins ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$slots);
  let results = (outs Res<Variadic<Tile_QueueType>, "",
                          [MemAlloc<Tile_SharedTiles>]>:$queues);
  let assemblyFormat = "`slots` `(` $slots `)` attr-dict `:` type($queues)";
  let hasVerifier = 1;
}

def Tile_FillOp : Tile_CopyLikeOp<"fill"> {
  let summary = "Starts copying a tile into a queue";
  let description = [{
    Appends the tile that `copy` would give. If any fill of a ring is
    `multicast`, both workgroups of a pair must run the same appends, waits and
    releases on all its queues, in the same order.

    ```mlir
    sluice_tile.fill %q from %a[%m, %k]
        : !sluice_tile.queue<128x64xbf16>, memref<?x512xbf16>
    ```
  }];
  let arguments = (ins Tile_QueueType:$queue,
                       Arg<AnyMemRef, "", [MemRead]>:$source,
                       Tile_Indices:$indices, Tile_WholeDims:$whole_dims,
                       UnitAttr:$nontemporal, UnitAttr:$multicast);
  let assemblyFormat = [{
    $queue `from` $source ``
    custom<Indices>($indices, type($indices), $whole_dims) attr-dict
    `:` qualified(type($queue)) `,` type($source)
  }];
}

def Tile_PutOp : Tile_Op<"put", [
    Tile_Holds<"queue", "QueueType", "value">, Tile_ChangesShared]> {
  let summary = "Appends a tile from registers to a queue";
  let description = [{
    ```mlir
    sluice_tile.put %scales into %q : !sluice_tile.queue<128x1xf32>
    ```
  }];
  let arguments = (ins Tile_Registers:$value, Tile_QueueType:$queue);
  let assemblyFormat =
      "$value `into` $queue attr-dict `:` qualified(type($queue))";
}

def Tile_StoreOp : Tile_Op<"store", [Tile_ReadsShared]> {
  let summary = "Copies a tile from shared memory to a matrix";
  let description = [{
    `destination[row + i, column + j] = tile[i, j]`, where that is in bounds.
    The copy lands at some time before the kernel ends, in no order with the
    kernel's other reads and writes. It needs Hopper's schedule, a role of one
    warp, and the shapes of a `copy` there.

    ```mlir
    sluice_tile.store %tile into %c[%m, %n]
        : !sluice_tile.shared<128x64xbf16>, memref<?x512xbf16>
    ```
  }];
  let arguments = (ins Tile_SharedType:$shared,
                       Arg<MemRefRankOf<[AnyType], [2]>, "",
                           [MemWrite]>:$destination,
                       Index:$row, Index:$column);
  let assemblyFormat = [{
    $shared `into` $destination `[` $row `,` $column `]` attr-dict
    `:` qualified(type($shared)) `,` type($destination)
  }];
  let hasVerifier = 1;
}

def Tile_ReleaseOp : Tile_Op<"release", [Tile_ChangesShared]> {
  let summary = "Frees the slot that a wait gave";
  let description = [{
    Takes all the results of a `wait` on a ring, in the wait's block and after
    their last other use.

    ```mlir
    sluice_tile.release %tile : !sluice_tile.shared<128x64xbf16>
    ```
  }];
  let arguments = (ins Variadic<Tile_SharedType>:$tiles);
  let assemblyFormat = "$tiles attr-dict `:` type($tiles)";
  let hasVerifier = 1;
}

#endif // SLUICE_DIALECT_TILE_RINGOPS_TD
