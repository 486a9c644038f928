//===- Schedule.td - Passes that hide latency -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SCHEDULE_TD
#define SLUICE_PASSES_SCHEDULE_TD

include "mlir/Pass/PassBase.td"

def RewriteGathersPass : Pass<"sluice-rewrite-gathers"> {
  let summary = "Does work on a shard before or while it is gathered";
  let description = [{
    A `sluice.quantize` of a gathered tensor moves ahead of the gather, which
    then carries its values and scales. A `sluice.scaled_matmul` of gathered
    rows becomes one product for each shard, and that of this rank's own runs
    while the others arrive.

    A near miss gets a remark. The rules and the cost model are in
    `docs/scheduling.md`.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "shard::ShardDialect",
    "tensor::TensorDialect"
  ];
}

def ScheduleCollectivesPass : Pass<"sluice-schedule-collectives"> {
  let summary = "Combines collectives, and puts other work before their waits";
  let description = [{
    Combines small collectives that follow each other and are independent. Then
    moves each start up and each wait down, until the work between them covers
    the collective or the memory budget is spent. No start passes another, so
    every rank keeps the program's order.

    The module's attribute `sluice.schedule` sets the cost model and the budget,
    as `docs/scheduling.md` describes.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "tensor::TensorDialect"
  ];
}

def PipelinePrefetchPass : Pass<"sluice-pipeline-prefetch"> {
  let summary = "Fetches the rows of embedding tables one step ahead";
  let description = [{
    Gives the ops of a block that share a table and indices one
    `sluice.prefetch`, which starts before the table's previous batch is used.
    In an `scf.for`, each step prefetches for the next. If the next indices
    depend on this step, there is a remark instead. The rules are in
    `docs/tables.md`.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "scf::SCFDialect", "ub::UBDialect"
  ];
}

#endif // SLUICE_PASSES_SCHEDULE_TD
