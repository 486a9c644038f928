//===- TileDialect.cpp - The sluice_tile dialect --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice::tile;

#include "sluice/Dialect/Tile/TileDialect.cpp.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Tile/TileOps.cpp.inc"

void TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "sluice/Dialect/Tile/TileOps.cpp.inc"
      >();
}
