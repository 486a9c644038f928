//===- Kernels.h - The kernels of tables ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TABLES_KERNELS_H
#define SLUICE_PASSES_TABLES_KERNELS_H

#include "Lower/HostBuilder.h"
#include "Runtime/Tables/Protocol.h"
#include "Tables/Launcher.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::tables {

namespace runtime = ::sluice::runtime;

/// Defines the functions of runtime::TableCode.
void defineCacheCode(HostBuilder &host, Launcher &launcher);

/// The values of a runtime::BatchView, and its table.
struct BatchValues {
  runtime::TableShape shape;
  Type element;
  PlaceMap memory;
  Value places, count, starts, positions, rows, bags, gradients;
};

// These take ops on memrefs, and build at the builder's insertion point.

/// One launch for all of them.
void launchLookups(KernelBuilder &b, Launcher &launcher,
                   ArrayRef<std::pair<EmbeddingBagOp, BatchValues>> lookups);
void launchChange(KernelBuilder &b, Launcher &launcher, TableWriteOp op,
                  const BatchValues &batch);
void launchChange(KernelBuilder &b, Launcher &launcher, EmbeddingUpdateOp op,
                  const BatchValues &batch);

} // namespace mlir::sluice::tables

#endif // SLUICE_PASSES_TABLES_KERNELS_H
