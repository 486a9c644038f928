//===- Registration.cpp - Make Sluice known to a host ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Compiler/Registration.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "sluice/Compiler/Pipelines.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Passes/Bufferize.h"
#include "sluice/Passes/Decompose.h"
#include "sluice/Passes/Fuse.h"
#include "sluice/Passes/Lower.h"
#include "sluice/Passes/Outline.h"
#include "sluice/Passes/Raise.h"
#include "sluice/Passes/Report.h"
#include "sluice/Passes/Schedule.h"
#include "sluice/Passes/Tile.h"

#include <mutex>

using namespace mlir;
using namespace mlir::sluice;

static void registerPassesAndPipelines() {
  registerSluiceRaisePasses();
  registerSluiceFusePasses();
  registerSluiceSchedulePasses();
  registerSluiceDecomposePasses();
  registerSluiceBufferizePasses();
  registerSluiceOutlinePasses();
  registerSluiceTilePasses();
  registerSluiceLowerPasses();
  registerSluiceReportPasses();
  registerPipelines();
}

void mlir::sluice::registerSluice(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<SluiceDialect, tile::TileDialect>();
  registerBufferizationModels(registry);

  static std::once_flag once;
  std::call_once(once, registerPassesAndPipelines);
}
