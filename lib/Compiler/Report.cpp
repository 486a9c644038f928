//===- Report.cpp - Prints what each stage makes of a module --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Passes/Report.h"

#include "Bufferize/Signature.h"
#include "Raise/Collectives.h"
#include "Report/Findings.h"
#include "Report/Table.h"
#include "Report/Tally.h"
#include "Report/Tasks.h"
#include "Stages.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Passes/Bufferize.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_REPORTPASS
#include "sluice/Passes/Report.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

/// The products of sizes in a cost stay far from overflow below this.
static constexpr int64_t kLargestDynamicSize = 1 << 20;

namespace {
/// The tasks of each public function.
using Tallies = llvm::MapVector<StringAttr, SmallVector<TaskTally>>;

/// Tasks that are added up into one row.
struct Total {
  void add(const TaskTally &task) {
    launches += task.launches;
    bytes += task.bytes;
    flops += task.flops;
    isEstimate |= task.isEstimate;
    places.push_back(task.loc);
  }

  SmallVector<std::string> getCells(const std::string &name) const {
    return {name, llvm::formatv("{0:F0}", launches),
            formatCost(bytes, "B", isEstimate),
            formatCost(flops, "FLOP", isEstimate)};
  }

  double launches = 0, bytes = 0, flops = 0;
  bool isEstimate = false;
  SmallVector<Location> places;
};

class Report {
public:
  Report(const LowerOptions &options, const Target &target, int64_t dynamicSize)
      : options(options), target(target), dynamicSize(dynamicSize) {}

  void gather(ModuleOp source);
  void print(raw_ostream &os) const;

private:
  void countSource(ModuleOp module);
  void compile(ModuleOp module);
  Tallies tally(ModuleOp module, bool isOnGpu) const;

  const LowerOptions &options;
  const Target &target;
  int64_t dynamicSize;
  Findings raised, fused, overlapped, declined;
  Tallies before, after;
};
} // namespace

static LogicalResult runPasses(ModuleOp module,
                               function_ref<void(OpPassManager &)> addPasses) {
  PassManager pm(module->getName());
  addPasses(pm);
  return pm.run(module);
}

Tallies Report::tally(ModuleOp module, bool isOnGpu) const {
  Tallies tallies;
  for (auto function : module.getOps<func::FuncOp>())
    if (isExported(function))
      tallies[function.getNameAttr()] =
          tallyTasks(function, dynamicSize, isOnGpu);
  return tallies;
}

void Report::countSource(ModuleOp module) {
  // Compiling will say whatever there is to say.
  ScopedDiagnosticHandler quiet(module.getContext(), [](Diagnostic &) {});
  IRRewriter rewriter(module.getContext());
  module.walk([&](FusionOp fusion) { fusion.inlineRegion(rewriter); });
  if (failed(runPasses(module, [](OpPassManager &pm) {
        pm.addPass(createInlineCallsPass());
        // Unlike `arith` ops on tensors, linalg ops can tell their sizes.
        pm.addPass(createConvertElementwiseToLinalgPass());
      })))
    return;
  // A collective counts the same in any spelling.
  raising::raiseTorchCollectives(module);
  raising::raiseShardCollectives(module);
  markTasks(module, [](Operation *op) {
    return computesTensors(op) ||
           isa<StartOpInterface, EmbeddingUpdateOp, TableWriteOp>(op);
  });
  // This traces sizes back to the arguments'. The marks outlive any op.
  if (succeeded(runPasses(module, [](OpPassManager &pm) {
        pm.addPass(memref::createResolveRankedShapeTypeResultDimsPass());
        pm.addPass(createCanonicalizerPass());
      })))
    before = tally(module, /*isOnGpu=*/false);
}

/// The places of each kind of `sluice` op.
static llvm::MapVector<StringRef, SmallVector<Location>>
locateSluiceOps(ModuleOp module) {
  llvm::MapVector<StringRef, SmallVector<Location>> places;
  for (Operation *op : findSluiceOps(module))
    places[op->getName().stripDialect()].push_back(op->getLoc());
  return places;
}

void Report::compile(ModuleOp module) {
  ScopedDiagnosticHandler keep(module.getContext(), [&](Diagnostic &message) {
    bool isError = message.getSeverity() == DiagnosticSeverity::Error;
    declined.add((isError ? "cannot be compiled: " : "") + message.str(),
                 message.getLocation());
  });
  if (failed(runPasses(
          module, [&](OpPassManager &pm) { addRaisingStages(pm, options); })))
    return;
  findRaised(module, raised);
  auto unmerged = locateSluiceOps(module);

  if (failed(runPasses(module, [&](OpPassManager &pm) {
        addOptimizingStages(pm, options);
      })))
    return;
  for (const auto &[name, places] : locateSluiceOps(module))
    if (size_t count = unmerged[name].size(); places.size() < count)
      for (Location place : places)
        fused.add(llvm::formatv("{0}, merged from {1}", name, count), place);
  findFusions(module, fused);
  findOverlaps(module, overlapped);

  if (succeeded(runPasses(module, [&](OpPassManager &pm) {
        addKernelStages(pm, options, target);
      })))
    after = tally(module, target.isGpu());
}

void Report::gather(ModuleOp source) {
  countSource(*OwningOpRef<ModuleOp>(source.clone()));
  compile(*OwningOpRef<ModuleOp>(source.clone()));
}

static Total addUp(ArrayRef<TaskTally> tasks) {
  Total total;
  for (const TaskTally &task : tasks)
    total.add(task);
  return total;
}

/// A row for each kernel and cost, those that move the most first.
static void addKernelRows(Table &table, ArrayRef<TaskTally> tasks) {
  llvm::MapVector<std::pair<StringRef, uint64_t>, Total> kernels;
  for (const TaskTally &task : tasks)
    kernels[{task.name, llvm::bit_cast<uint64_t>(task.bytes)}].add(task);
  auto rows = kernels.takeVector();
  llvm::sort(rows, [](const auto &a, const auto &b) {
    return std::pair(-a.second.bytes, a.first) <
           std::pair(-b.second.bytes, b.first);
  });
  for (const auto &[key, total] : rows) {
    SmallVector<std::string> cells = total.getCells("  " + key.first.str());
    cells.push_back(formatPlaces(total.places));
    table.add(cells);
  }
}

void Report::print(raw_ostream &os) const {
  os << "Sluice's report for " << target.getName() << ", with dynamic sizes of "
     << dynamicSize << "\n";
  raised.print(os, "raised");
  fused.print(os, "fused");
  overlapped.print(os, "overlapped");
  declined.print(os, "declined");

  for (const auto &[function, tasks] : before) {
    os << "\none call of @" << makePrintable(function) << ":\n";
    Table table("lrrrl");
    table.add({"", "launches", "bytes", "products"});
    table.add(addUp(tasks).getCells("before"));
    if (const auto *kernels = after.find(function); kernels != after.end()) {
      table.add(addUp(kernels->second).getCells("after"));
      addKernelRows(table, kernels->second);
    }
    for (const std::string &line : table.getLines())
      os << line << "\n";
  }
}

namespace {
struct ReportPass : mlir::sluice::impl::ReportPassBase<ReportPass> {
  using Base::Base;

  /// A pass may load no dialect while it runs, and a GPU's pipeline has them
  /// all.
  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager pm(ModuleOp::getOperationName());
    addRaisingStages(pm, {});
    addOptimizingStages(pm, {});
    addKernelStages(pm, {}, getTargets().back());
    pm.getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto emitError = [&] { return mlir::emitError(module.getLoc()); };
    LowerOptions options{target, {disabled.begin(), disabled.end()}, tuning};
    const Target *chip = checkLowerOptions(options, emitError);
    if (!chip)
      return signalPassFailure();
    if (dynamicSize < 0 || dynamicSize > kLargestDynamicSize) {
      emitError() << "expected a dynamic-size from 0 to " << kLargestDynamicSize
                  << ", but got " << dynamicSize.getValue();
      return signalPassFailure();
    }
    Report report(options, *chip, dynamicSize);
    report.gather(module);
    report.print(llvm::errs());
    markAllAnalysesPreserved();
  }
};
} // namespace
