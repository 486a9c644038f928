//===- CostModel.cpp - Estimates of time and memory -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schedule/CostModel.h"

#include "Fuse/Fusable.h"
#include "Support/Caches.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::schedule;

static constexpr StringLiteral kScheduleAttr = "sluice.schedule";

namespace {
struct Setting {
  StringLiteral name;
  double CostModel::*field;
  bool mayBeZero;
};
} // namespace

static constexpr Setting kSettings[] = {
    {"latency_us", &CostModel::latency, true},
    {"link_gb_per_s", &CostModel::linkGigabytes, false},
    {"launch_us", &CostModel::launch, true},
    {"memory_gb_per_s", &CostModel::memoryGigabytes, false},
    {"teraflops", &CostModel::teraflops, false},
    {"dynamic_size", &CostModel::dynamicSize, false},
    {"combined_bytes", &CostModel::combinedBytes, true},
    {"memory_budget", &CostModel::memoryBudget, true}};

static double getNumber(Attribute value) {
  if (auto real = dyn_cast<FloatAttr>(value))
    return real.getValueAsDouble();
  auto integer = dyn_cast<IntegerAttr>(value);
  return integer ? integer.getValue().signedRoundToDouble() : NAN;
}

FailureOr<CostModel> CostModel::read(Operation *op) {
  CostModel model;
  auto module = op->getParentOfType<ModuleOp>();
  Attribute attribute = module ? module->getAttr(kScheduleAttr) : nullptr;
  if (!attribute)
    return model;
  auto refuse = [&] {
    return emitError(module.getLoc())
           << "in '" << kScheduleAttr << "', expected ";
  };
  auto settings = dyn_cast<DictionaryAttr>(attribute);
  if (!settings)
    return refuse() << "a dictionary, but got " << attribute;
  for (NamedAttribute given : settings) {
    const Setting *setting =
        llvm::find_if(kSettings, [&](const Setting &known) {
          return known.name == given.getName().strref();
        });
    if (setting == std::end(kSettings))
      return refuse() << "one of "
                      << llvm::join(llvm::map_range(
                                        kSettings, std::mem_fn(&Setting::name)),
                                    ", ")
                      << ", but got " << given.getName();
    double number = getNumber(given.getValue());
    if (!std::isfinite(number) || number < 0 ||
        (number == 0 && !setting->mayBeZero))
      return refuse() << setting->name << " to be a number "
                      << (setting->mayBeZero ? "from 0 on" : "above 0")
                      << ", but got " << given.getValue();
    model.*setting->field = number;
  }
  return model;
}

double CostModel::getSize(Value tensor, int64_t dim) const {
  int64_t size = cast<RankedTensorType>(tensor.getType()).getDimSize(dim);
  return ShapedType::isDynamic(size) ? dynamicSize : static_cast<double>(size);
}

double CostModel::countElements(Value tensor) const {
  double elements = 1;
  for (int64_t dim :
       llvm::seq(cast<RankedTensorType>(tensor.getType()).getRank()))
    elements *= getSize(tensor, dim);
  return elements;
}

double CostModel::getBytes(Value value) const {
  if (!isa<RankedTensorType>(value.getType()))
    return 0;
  Type element = getElementTypeOrSelf(value);
  unsigned bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
  return countElements(value) * llvm::divideCeil(bits, 8);
}

double CostModel::getPieceBytes(StartOpInterface start) const {
  double bytes = 0;
  for (Value input : start.getInputs())
    bytes += getBytes(input);
  return start.scatters() ? bytes / static_cast<double>(start.getGroupSize())
                          : bytes;
}

double CostModel::getKernelTime(double bytes, double flops) const {
  return launch +
         std::max(bytes / (memoryGigabytes * 1e3), flops / (teraflops * 1e6));
}

double CostModel::getTransferTime(StartOpInterface start) const {
  auto peers = static_cast<double>(start.getGroupSize() - 1);
  return latency + peers * getPieceBytes(start) / (linkGigabytes * 1e3);
}

double CostModel::countFlops(Operation *op) const {
  if (auto fused = dyn_cast<FusionOp>(op))
    return llvm::sum_of(
        llvm::map_range(fused.getAnchors(),
                        [&](Operation *anchor) { return countFlops(anchor); }));
  if (auto matmul = dyn_cast<ScaledMatmulOp>(op); matmul && matmul.getResult())
    return 2 * countElements(matmul.getResult()) * getSize(matmul.getLhs(), 1);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return 0;
  double steps = 1;
  for (int64_t size : structured.getStaticLoopRanges())
    steps *=
        ShapedType::isDynamic(size) ? dynamicSize : static_cast<double>(size);
  return 2 * steps;
}

/// Whether `op` gives a tensor without running a kernel.
static bool isFree(Operation *op) {
  return fusion::isReshape(op) || op->hasTrait<OpTrait::ConstantLike>() ||
         isa<tensor::EmptyOp, tensor::ExtractSliceOp, WaitOp>(op);
}

double CostModel::getTime(Operation *op) const {
  if (isFree(op) ||
      llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return 0;
  // Of a loop or a branch, each op counts once.
  if (op->getNumRegions() != 0 && isa<RegionBranchOpInterface>(op)) {
    double time = 0;
    for (Region &region : op->getRegions())
      for (Operation &nested : region.getOps())
        time += getTime(&nested);
    return time;
  }
  // An op touches little of a cache, or of a tensor that it inserts into.
  DenseSet<Value> skipped(llvm::from_range, findUpdatedOrigins(op));
  for (Value cache : getCachesRead(op))
    skipped.insert(getOrigin(cache));
  if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
    return getKernelTime(2 * getBytes(insertion.getSource()), 0);
  double bytes = 0;
  for (Value result : op->getResults())
    bytes += skipped.contains(getOrigin(result)) ? 0 : getBytes(result);
  for (OpOperand *read : fusion::getReads(op))
    if (read->getOwner() == op && !skipped.contains(getOrigin(read->get())))
      bytes += getBytes(read->get());
  return getKernelTime(bytes, countFlops(op));
}
