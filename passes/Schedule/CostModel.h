//===- CostModel.h - Estimates of time and memory -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op takes one launch, plus the longer of moving its tensors and doing its
// products. A collective takes one latency, plus sending each peer its piece.
// The estimates depend on the IR alone, so all ranks decide alike.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SCHEDULE_COSTMODEL_H
#define SLUICE_PASSES_SCHEDULE_COSTMODEL_H

#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::schedule {

/// Times are in microseconds.
struct CostModel {
  /// Takes what `sluice.schedule` sets on the module around `op`.
  static FailureOr<CostModel> read(Operation *op);

  double getSize(Value tensor, int64_t dim) const;
  /// Zero for all but tensors.
  double getBytes(Value value) const;
  /// What each member gives each other one.
  double getPieceBytes(StartOpInterface start) const;

  double getKernelTime(double bytes, double flops) const;
  double getTransferTime(StartOpInterface start) const;
  /// How long `op` keeps the device busy, which a start or a wait does not.
  double getTime(Operation *op) const;

  double latency = 3;
  double linkGigabytes = 300;
  double launch = 1.5;
  double memoryGigabytes = 3000;
  double teraflops = 600;
  double dynamicSize = 128;
  double combinedBytes = 128 << 10;
  double memoryBudget = 256 << 20;

private:
  double countElements(Value tensor) const;
  double countFlops(Operation *op) const;
};

} // namespace mlir::sluice::schedule

#endif // SLUICE_PASSES_SCHEDULE_COSTMODEL_H
