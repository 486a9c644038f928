//===- ScaledOperand.cpp - Recognise one operand's values and blocks ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Contraction.h"

#include "Raise/Raiser.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

struct OperandMatcher {
  std::optional<Term> chooseValues(const Factor &factor);
  std::optional<Term> chooseScale(const Factor &factor);
  LogicalResult findBlocks(ScaledOperand &operand);

  Raiser &raiser;
  ShapeFacts &facts;
  const MatrixLoops &matrix;
  const NearMissReporter &decline;
};

} // namespace

static std::optional<Term> substitute(const Term &element,
                                      ArrayRef<std::optional<Index>> values) {
  Term result{element.value, {}};
  for (const Index &index : element.position) {
    std::optional<Index> substituted = index.substitute(values);
    if (!substituted)
      return std::nullopt;
    result.position.push_back(std::move(*substituted));
  }
  return result;
}

static std::string describe(const Origin &origin) {
  Operation *op = origin.term.getOp();
  if (!op || isa<tensor::ExtractOp>(op))
    return "an irregular access";
  return llvm::formatv("'{0}'", op->getName());
}

std::optional<Term> OperandMatcher::chooseValues(const Factor &factor) {
  if (factor.elements.empty() || factor.isDivisor)
    return decline("M2", "it does not multiply two tensors");
  // The narrowest type holds the same numbers in the fewest bytes.
  SmallVector<Term, 0> narrowest;
  auto getWidth = [](const Term &t) {
    return t.getType().getIntOrFloatBitWidth();
  };
  for (const Term &element : factor.elements) {
    Type type = element.getType();
    if (isNarrow(type) && !isSupportedNarrow(type))
      return decline("M3", "it has values of type {0}", type);
    if (!(isWide(type) || isNarrow(type)) ||
        !isPlainTensor(facts, element.value))
      continue;
    std::optional<Term> term = substitute(element, matrix.loops);
    if (!term ||
        (!narrowest.empty() && getWidth(element) > getWidth(narrowest[0])))
      continue;
    if (!narrowest.empty() && getWidth(element) < getWidth(narrowest[0]))
      narrowest.clear();
    narrowest.push_back(std::move(*term));
  }
  if (narrowest.empty())
    return decline("M3", "it has an operand of type {0}",
                   factor.elements.back().value.getType());
  const Term &values = chooseCheapest(facts, narrowest, matrix.shape);
  if (!isNarrow(values.getType()) && raiser.isDequantized(values.value))
    return decline("M2",
                   "quantised values pass through {0}, which is not a "
                   "multiplication by a scale",
                   describe(factor));
  return values;
}

std::optional<Term> OperandMatcher::chooseScale(const Factor &factor) {
  if (factor.getEarliest().isInBody())
    return decline("M2",
                   "a constant factor is zero or out of the range of f32");
  auto isUsable = [&](const Term &term) {
    return isa<FloatType>(term.getType()) &&
           term.getType().getIntOrFloatBitWidth() <= 32 &&
           (!term.isElement() || isPlainTensor(facts, term.value));
  };
  // The earliest tensor is the one that has not been broadcast.
  ArrayRef<Term> candidates = factor.elements;
  if (candidates.empty())
    candidates = factor.term;
  const auto scale = llvm::find_if(llvm::reverse(candidates), isUsable);
  if (scale == candidates.rend())
    return decline("M3", "it has a scale of type {0}",
                   candidates.back().value.getType());
  if (std::optional<Term> result = substitute(*scale, matrix.loops))
    return result;
  return decline("M6", "the blocks start afresh in each batch");
}

/// Finds the largest blocks on which all scales are constant, and makes the
/// scales' variables count blocks.
LogicalResult OperandMatcher::findBlocks(ScaledOperand &operand) {
  std::array<int64_t, 2> strides{};
  for (const ScaledOperand::Scale &scale : operand.scales) {
    std::array<bool, 2> varies{}, advances{};
    for (const Digit &digit : scale.term.getDigits()) {
      int64_t &stride = strides[digit.variable];
      stride = std::gcd(stride, digit.stride.getFactor());
      varies[digit.variable] = true;
      advances[digit.variable] |= !digit.radix;
    }
    // The sequences of a batch may well share their scales.
    if (varies[1] != advances[1] ||
        (matrix.rowsAreOneLoop && varies != advances))
      return decline("M6", "the scales repeat in a cycle, not in blocks");
  }
  if (strides == std::array<int64_t, 2>{1, 1})
    return decline("M6", "there is a scale for each element");

  SmallVector<std::optional<Index>> firstInBlock;
  for (auto [dim, size] : llvm::enumerate(operand.shape)) {
    int64_t &block = operand.block[dim];
    block = strides[dim] ? strides[dim] : size == 1 ? 1 : kWholeDimension;
    operand.grid.push_back(facts.countBlocks(size, block));
    firstInBlock.push_back(Index::getVariable(dim, operand.grid[dim]) *
                           strides[dim]);
  }
  for (ScaledOperand::Scale &scale : operand.scales) {
    std::optional<Term> term = substitute(scale.term, firstInBlock);
    if (!term)
      return decline("M6", "the blocks of two scales do not nest");
    scale.term = std::move(*term);
  }
  return success();
}

std::optional<ScaledOperand>
raising::matchOperand(Raiser &raiser, const Factor &values,
                      SmallVector<Factor, 0> scales, const MatrixLoops &matrix,
                      const NearMissReporter &decline) {
  OperandMatcher matcher{raiser, raiser.getFacts(), matrix, decline};
  std::optional<Term> element = matcher.chooseValues(values);
  if (!element)
    return std::nullopt;
  ScaledOperand operand;
  operand.shape = matrix.shape;
  operand.values = std::move(*element);
  operand.coefficient = extractCoefficient(scales);
  for (const Factor &factor : scales) {
    std::optional<Term> scale = matcher.chooseScale(factor);
    if (!scale)
      return std::nullopt;
    operand.scales.push_back({std::move(*scale), factor.isDivisor});
  }
  if (operand.isScaled() && failed(matcher.findBlocks(operand)))
    return std::nullopt;
  return operand;
}
