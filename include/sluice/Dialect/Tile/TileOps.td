//===- TileOps.td - The sluice_tile dialect's ops -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPS_TD
#define SLUICE_DIALECT_TILE_TILEOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "sluice_tile";
  let cppNamespace = "::mlir::sluice::tile";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_ProcessorCountOp : Tile_Op<"processor_count", [Pure]> {
  let summary = "The number of multiprocessors of the device";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure]> {
  let summary = "Describes a matrix to the tensor memory accelerator";
  let arguments = (ins MemRefRankOf<[AnyType], [2]>:$matrix,
                       DenseI64ArrayAttr:$box);
  let results = (outs LLVM_AnyPointer:$map);
  let assemblyFormat =
      "$matrix `box` $box attr-dict `:` type($matrix) `->` type($map)";
}

#endif // SLUICE_DIALECT_TILE_TILEOPS_TD
