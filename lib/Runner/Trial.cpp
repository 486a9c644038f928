//===- Trial.cpp - A matmul apart from its program ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Trial.h"

#include "Arguments.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::sluice;

/// Twice the last cache of an MI300X, which is the largest.
static constexpr double kTrialBytes = 512 << 20;
static constexpr double kMostCopies = 32, kMostTrialBytes = 8 * kTrialBytes;

static double countTensorBytes(ArrayRef<int64_t> shape, Type element) {
  double bytes = element.getIntOrFloatBitWidth() / 8.0;
  for (int64_t size : shape)
    bytes *= static_cast<double>(size);
  return bytes;
}

Trial::Trial(ArrayRef<ScaledMatmulOp> ops, int64_t rows)
    : ops(ops), matmul(ops), rows(rows) {
  double common = 0, grouped = 0;
  for (RankedTensorType type : getArgumentTypes(rows))
    (type.getRank() == 3 ? grouped : common) +=
        countTensorBytes(type.getShape(), type.getElementType());
  for (int64_t width : matmul.widths)
    common += countTensorBytes({rows, width}, matmul.result.getElementType());
  // A group without rows has no weights read.
  double usedShare =
      1 -
      std::pow(1 - 1.0 / static_cast<double>(matmul.groups.value_or(1)), rows);
  copies = static_cast<int64_t>(
      std::ceil(std::min({kTrialBytes / (common + usedShare * grouped),
                          kMostTrialBytes / (common + grouped), kMostCopies})));
}

SmallVector<RankedTensorType> Trial::getArgumentTypes(int64_t height) const {
  SmallVector<RankedTensorType> types;
  auto addFactor = [&](const ScaledMatmulOp::Factor &factor, int64_t length) {
    auto add = [&](Value like, SmallVector<int64_t> shape) {
      if (factor.rowDim != 0)
        shape.insert(shape.begin(), matmul.groups.value_or(1));
      types.push_back(RankedTensorType::get(shape, getElementTypeOrSelf(like)));
    };
    SmallVector<int64_t> shape = {length, matmul.getDepth()};
    add(factor.values, shape);
    if (factor.scales)
      add(factor.scales, QuantizeOp::getScaleShape(shape, factor.block));
  };
  addFactor(ScaledMatmulOp(ops.front()).getFactors()[0], height);
  for (auto [op, width] : llvm::zip_equal(ops, matmul.widths))
    addFactor(ScaledMatmulOp(op).getFactors()[1], width);
  return types;
}

SmallVector<Value> Trial::buildCopy(OpBuilder &b, Block &body,
                                    const tile::MatmulTile &tile) const {
  ScaledMatmulOp first = ops.front();
  Location loc = first.getLoc();
  SmallVector<RankedTensorType> types = getArgumentTypes(matmul.getRows());
  auto *nextType = types.begin();
  auto addArgumentFor = [&](Value operand) -> Value {
    return operand ? body.addArgument(*nextType++, loc) : nullptr;
  };
  Value lhs = addArgumentFor(first.getLhs());
  Value lhsScale = addArgumentFor(first.getLhsScale());
  Value groups = matmul.groups ? body.getArgument(0) : nullptr;

  SmallVector<Value> results;
  for (ScaledMatmulOp op : ops) {
    Value rhs = addArgumentFor(op.getRhs());
    Value rhsScale = addArgumentFor(op.getRhsScale());
    auto type =
        RankedTensorType::get({matmul.getRows(), matmul.widths[results.size()]},
                              matmul.result.getElementType());
    results.push_back(
        ScaledMatmulOp::create(
            b, op.getLoc(), type, lhs, lhsScale, rhs, rhsScale, groups,
            /*buffer=*/Value(), op.getLhsBlockAttr(), op.getRhsBlockAttr(),
            b.getDenseI64ArrayAttr(tile.getNumbers()))
            .getResult());
  }
  return results;
}

OwningOpRef<ModuleOp> Trial::build(const tile::MatmulTile &tile) const {
  Location loc = ops.front()->getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto b = OpBuilder::atBlockBegin(module->getBody());
  auto function =
      func::FuncOp::create(b, loc, "trial", b.getFunctionType({}, {}));
  Block &body = *function.addEntryBlock();
  b.setInsertionPointToStart(&body);
  if (matmul.groups)
    body.addArgument(RankedTensorType::get(*matmul.groups, b.getI64Type()),
                     loc);
  SmallVector<Value> results;
  for (int64_t copy = 0; copy < copies; ++copy)
    llvm::append_range(results, buildCopy(b, body, tile));
  func::ReturnOp::create(b, loc, results);
  function.setType(b.getFunctionType(body.getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  return module;
}

/// Equal groups would favour the tiles that divide them.
static llvm::Error routeRows(int64_t rows, int64_t groups, Tensor &tensor) {
  tensor = {.name = "groups",
            .type = ElementType::get(SLUICE_I64),
            .shape = {groups}};
  llvm::Expected<MutableArrayRef<char>> bytes =
      tensor.allocate(groups * int64_t{sizeof(int64_t)});
  if (!bytes)
    return bytes.takeError();
  std::vector<int64_t> sizes(groups);
  std::mt19937_64 generator(rows);
  for (int64_t row = 0; row < rows; ++row)
    ++sizes[generator() % groups];
  std::memcpy(bytes->data(), sizes.data(), bytes->size());
  return llvm::Error::success();
}

llvm::Expected<std::vector<Tensor>>
Trial::makeArguments(const SluiceFunction &function) const {
  std::vector<Tensor> all(matmul.groups ? 1 : 0);
  SmallVector<SluiceParameter> parameters;
  for (RankedTensorType type : getArgumentTypes(rows)) {
    parameters.push_back(function.arguments[all.size() + parameters.size()]);
    llvm::copy(type.getShape(), parameters.back().shape);
  }
  llvm::Expected<std::vector<Tensor>> one =
      bindArguments(parameters, /*files=*/{}, RandomFill());
  if (!one)
    return one.takeError();
  if (matmul.groups)
    if (llvm::Error error = routeRows(rows, *matmul.groups, all.front()))
      return error;
  // The copies share the host's memory, but not the GPU's.
  for (int64_t copy = 0; copy < copies; ++copy)
    llvm::append_range(all, *one);
  return all;
}
