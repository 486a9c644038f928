//===- KernelOps.td - Kernels, their roles and their launches -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_KERNELOPS_TD
#define SLUICE_DIALECT_TILE_KERNELOPS_TD

include "sluice/Dialect/Tile/TileOpBase.td"

def Tile_KernelOp : Tile_Op<"kernel", [
    HasParent<"::mlir::ModuleOp">, IsolatedFromAbove, NoTerminator, SingleBlock,
    Symbol]> {
  let summary = "What one workgroup does";
  let description = [{
    The `warps` warps of a workgroup run the body together. `gpu.block_id x`
    gives the workgroup's number.

    The kernel writes only its `outs`, which overlap no other argument. Lanes do
    not wait for each other there, so it is undefined to write an element twice,
    or to read one that the kernel writes. The exception is a tile that is read
    and later written at the same position, in a layout without copies.

    A tile in registers takes the first of `layouts` that can be cropped to its
    shape, so a 128x64 layout also serves 128x32, 128x1 and 1x64.

    A one-dimensional vector is a list, and needs no layout: each warp holds all
    of it.

    With `portable` after its name, the kernel takes the portable schedule even
    on Hopper. So does one that gathers, but its products may still be `wgmma`.

    With `early` after that, it may start while the kernel before it on the
    stream still runs. It then waits for that kernel at its first op that
    touches memory other than by `preload`, so it gives the same results.

    ```mlir
    sluice_tile.kernel @double ins(%x: memref<?x64xf32>)
        outs(%y: memref<?x64xf32>) warps(8) layouts [#tile] {
      %id = gpu.block_id x
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$num_outputs,
                       Tile_WarpCount:$warps, Tile_LayoutsAttr:$layouts,
                       UnitAttr:$portable, UnitAttr:$early);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block::BlockArgListType getInputs() {
      return getBody()->getArguments().drop_back(getNumOutputs());
    }
    Block::BlockArgListType getOutputs() {
      return getBody()->getArguments().take_back(getNumOutputs());
    }
  }];
}

def Tile_LaunchOp : Tile_Op<"launch", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel";
  let description = [{
    Runs `workgroups` workgroups of a kernel, in any order. Tensors stand for
    the kernel's memrefs until bufferization; each tensor among the `outs` gives
    a result. With `updates_caches`, the `outs` count as those of a
    `sluice.cache_update`: one that is returned is donated, and a copy of one is
    a warning.

    ```mlir
    %y = sluice_tile.launch @double workgroups(%n) ins(%x : tensor<?x64xf32>)
        outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$workgroups,
                       Variadic<AnyType>:$inputs,
                       Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$outputs,
                       UnitAttr:$updates_caches);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `workgroups` `(` $workgroups `)`
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    OperandRange getKernelOperands() { return getOperands().drop_front(); }
  }];
}

def Tile_RoleOp : Tile_Op<"role", [
    HasParent<"KernelOp">, NoRegionArguments, NoTerminator,
    // Even an empty role holds warps, so it must not count as dead.
    RecursiveMemoryEffects, Tile_ChangesShared, SingleBlock]> {
  let summary = "What some of a workgroup's warps do";
  let description = [{
    A kernel's roles run side by side and talk through rings. They end the
    kernel's body, and take its warps in order. The first role computes, and
    gets the registers that the others spare. Each states its own layouts.

    In an `early` kernel, any role but the first may be `early` too. It waits
    for the kernel before only once it has started copies of 64 KiB. It writes
    no memory, and reads only arguments that the launching function never
    writes; otherwise it waits at once, with a warning. As the caller may write
    anything, such a kernel starts early only behind another of the same call.

    ```mlir
    sluice_tile.role "compute" warps(8) layouts [#tile] { ... }
    sluice_tile.role "load" early warps(1) layouts [] { ... }
    ```
  }];
  let arguments = (ins StrAttr:$label, Tile_WarpCount:$warps,
                       Tile_LayoutsAttr:$layouts, UnitAttr:$early);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $label (`early` $early^)? `warps` `(` $warps `)` `layouts` $layouts
    attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
}

#endif // SLUICE_DIALECT_TILE_KERNELOPS_TD
