//===- Tally.cpp - Adds up a function's marked tasks ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Tally.h"

#include "Report/Tasks.h"
#include "Tile/ChipModel.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

namespace {
class Tallier {
public:
  Tallier(Operation *module, int64_t dynamicSize, bool isOnGpu)
      : symbols(module), dynamicSize(dynamicSize), isOnGpu(isOnGpu) {}

  /// `times` is how often the region runs.
  void visit(Region &region, double times);

  SmallVector<TaskTally> tasks;

private:
  std::optional<int64_t> getNumber(OpFoldResult value) const;
  int64_t getSize(Value array, int64_t dimension) const;
  void evaluate(Operation *op);
  double countRuns(Region &region) const;
  void addTask(const TaskMark &mark, Location loc, double times);
  void addLaunch(StringRef kernel, Value workgroups, double times);

  SymbolTable symbols;
  int64_t dynamicSize;
  bool isOnGpu;
  DenseMap<Value, Attribute> known;
  /// The numbers that come from a size which only an unknown op could tell.
  DenseSet<Value> guessed;
};
} // namespace

std::optional<int64_t> Tallier::getNumber(OpFoldResult value) const {
  if (auto result = dyn_cast<Value>(value))
    value = known.lookup(result);
  auto number =
      dyn_cast_if_present<IntegerAttr>(dyn_cast_if_present<Attribute>(value));
  return number ? number.getValue().trySExtValue() : std::nullopt;
}

/// Folding leaves the sizes of arguments, and those of reshaped buffers.
int64_t Tallier::getSize(Value array, int64_t dimension) const {
  auto type = dyn_cast<ShapedType>(array.getType());
  if (!type || !type.hasRank() || dimension < 0 || dimension >= type.getRank())
    return dynamicSize;
  if (!type.isDynamicDim(dimension))
    return type.getDimSize(dimension);
  if (auto expand = array.getDefiningOp<memref::ExpandShapeOp>())
    return getNumber(expand.getMixedOutputShape()[dimension])
        .value_or(dynamicSize);
  auto collapse = array.getDefiningOp<memref::CollapseShapeOp>();
  if (!collapse)
    return dynamicSize;
  uint64_t size = 1;
  ReassociationIndices parts = collapse.getReassociationIndices()[dimension];
  for (int64_t part : parts)
    size *= getSize(collapse.getSrc(), part);
  return static_cast<int64_t>(size);
}

void Tallier::evaluate(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      !op->getResult(0).getType().isIntOrIndex())
    return;
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return known.lookup(value); });
  SmallVector<OpFoldResult> folded;
  Attribute result;
  if (succeeded(op->fold(operands, folded)) && !folded.empty())
    result = isa<Value>(folded[0]) ? known.lookup(cast<Value>(folded[0]))
                                   : cast<Attribute>(folded[0]);
  else if (isa<tile::ProcessorCountOp>(op))
    result = Builder(op).getIndexAttr(tile::kUsualProcessors);
  else if (auto dim = dyn_cast<ShapedDimOpInterface>(op))
    result = Builder(op).getIndexAttr(getSize(
        dim.getShapedValue(), getNumber(dim.getDimension()).value_or(-1)));
  known[op->getResult(0)] = result;

  auto isGuess = [&](Value operand) {
    return guessed.contains(operand) ||
           (isa<TensorType>(operand.getType()) && isa<OpResult>(operand));
  };
  if (llvm::any_of(op->getOperands(), isGuess))
    guessed.insert(op->getResult(0));
}

double Tallier::countRuns(Region &region) const {
  if (auto branch = dyn_cast<scf::IfOp>(region.getParentOp())) {
    std::optional<int64_t> condition = getNumber(Value(branch.getCondition()));
    return !condition || (*condition != 0) == (region.getRegionNumber() == 0);
  }
  auto loop = dyn_cast<scf::ForOp>(region.getParentOp());
  if (!loop)
    return 1;
  std::optional<double> lower = getNumber(loop.getLowerBound());
  std::optional<double> upper = getNumber(loop.getUpperBound());
  std::optional<double> step = getNumber(loop.getStep());
  if (!lower || !upper || !step || *step <= 0)
    return 1;
  return std::max(std::ceil((*upper - *lower) / *step), 0.0);
}

void Tallier::addTask(const TaskMark &mark, Location loc, double times) {
  std::optional<double> bytes = getNumber(mark.bytes);
  std::optional<double> flops = getNumber(mark.flops);
  tasks.push_back({.name = isOnGpu ? "" : mark.name.str(),
                   .loc = loc,
                   .launches = isOnGpu ? 0 : times,
                   .bytes = bytes.value_or(0) * times,
                   .flops = flops.value_or(0) * times,
                   .isEstimate = mark.isEstimate || !bytes || !flops ||
                                 guessed.contains(mark.bytes)});
}

void Tallier::addLaunch(StringRef kernel, Value workgroups, double times) {
  // The runtime drops an empty launch.
  if (!isOnGpu || tasks.empty() || getNumber(workgroups) == 0)
    return;
  TaskTally &task = tasks.back();
  task.name += (task.name.empty() ? "" : " + ") + kernel.str();
  task.launches += times;
}

void Tallier::visit(Region &region, double times) {
  if (times == 0)
    return;
  for (Operation &op : region.getOps()) {
    evaluate(&op);
    if (std::optional<TaskMark> mark = TaskMark::read(&op, symbols))
      addTask(*mark, op.getLoc(), times);
    else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      addLaunch(launch.getKernelName(), launch.getGridSizeX(), times);
    else if (auto inlined = dyn_cast<gpu::LaunchOp>(op))
      addLaunch(op.getName().getStringRef(), inlined.getGridSizeX(), times);
    else if (isa<RegionBranchOpInterface>(op))
      for (Region &nested : op.getRegions())
        visit(nested, times * countRuns(nested));
  }
}

SmallVector<TaskTally> reporting::tallyTasks(func::FuncOp function,
                                             int64_t dynamicSize,
                                             bool isOnGpu) {
  Tallier tallier(function->getParentOp(), dynamicSize, isOnGpu);
  tallier.visit(function.getBody(), 1);
  llvm::erase_if(tallier.tasks,
                 [](const TaskTally &task) { return task.launches == 0; });
  return std::move(tallier.tasks);
}
