//===- Contraction.cpp - Recognise a contraction of block-scaled operands -===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Contraction.h"

#include "Raise/Raiser.h"
#include "Raise/Variables.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// Most reductions were never meant to be matrix products, and get no remark.
static bool resemblesProduct(Raiser &raiser, linalg::LinalgOp op) {
  auto isDequantized = [&](Value input) { return raiser.isDequantized(input); };
  return linalg::isaContractionOpInterface(op) ||
         (op.getNumDpsInputs() > 1 &&
          llvm::any_of(op.getDpsInputs(), isDequantized));
}

namespace {

/// The factors of one operand, over the loops of the contraction.
struct Side {
  Factor values;
  SmallVector<Factor, 0> scales;
  /// The parallel loops that fold into its rows.
  llvm::SmallBitVector rowLoops;
};

/// Factors, each with the operand of the product that it came from.
using OperandFactors = SmallVector<std::pair<Factor, unsigned>, 0>;

/// Loops are numbered with those of the result first, in its order, and then
/// the reductions.
class ContractionMatcher {
public:
  ContractionMatcher(Raiser &raiser, linalg::LinalgOp op)
      : raiser(raiser), facts(raiser.getFacts()), tracer(facts), op(op),
        decline(op.getLoc(), ScaledMatmulOp::getOperationName(),
                !resemblesProduct(raiser, op)) {}

  std::optional<Contraction> match();

private:
  std::optional<std::array<Term, 2>> matchProduct(const Reduction &reduction);
  std::optional<OperandFactors> findFactors(ArrayRef<Term> operands);
  std::optional<std::array<Side, 2>> findSides(ArrayRef<Term> operands);
  LogicalResult checkIsAvailable(const Factor &factor);
  LogicalResult assignScales(ArrayRef<std::pair<Factor, unsigned>> scales,
                             MutableArrayRef<Side> sides);
  SmallVector<unsigned> orderReductions(const Factor &values);
  std::optional<ScaledOperand> toMatrix(Side &side,
                                        ArrayRef<unsigned> reductions);

  llvm::SmallBitVector getParallelLoops(const Factor &factor) const;
  std::pair<unsigned, unsigned> countFinestLoops(const Origin &origin) const;
  std::tuple<unsigned, bool, bool, unsigned>
  rankAsValues(const Factor &factor) const;
  Index getRow(const Side &side) const;
  bool shouldSwap(const Side &lhs, const Side &rhs) const;
  Shape getExtents(ArrayRef<unsigned> loops) const {
    return llvm::map_to_vector<4>(loops,
                                  [&](unsigned i) { return extents[i]; });
  }

  Raiser &raiser;
  ShapeFacts &facts;
  Tracer tracer;
  linalg::LinalgOp op;
  NearMissReporter decline;
  Shape extents;
  unsigned numParallel = 0;
};

} // namespace

llvm::SmallBitVector
ContractionMatcher::getParallelLoops(const Factor &factor) const {
  llvm::SmallBitVector loops(numParallel);
  for (const Digit &digit : factor.getEarliest().getDigits())
    if (digit.variable < numParallel)
      loops.set(digit.variable);
  return loops;
}

/// Along how many reduction and parallel loops a number changes at every step.
std::pair<unsigned, unsigned>
ContractionMatcher::countFinestLoops(const Origin &origin) const {
  unsigned reductions = 0, rows = 0;
  for (const Digit &digit : origin.getEarliest().getDigits())
    if (digit.stride == 1)
      ++(digit.variable < numParallel ? rows : reductions);
  return {reductions, rows};
}

/// Values differ from scales in that they change at every step along K.
std::tuple<unsigned, bool, bool, unsigned>
ContractionMatcher::rankAsValues(const Factor &factor) const {
  bool isNarrowFactor = llvm::any_of(
      factor.elements, [](const Term &t) { return isNarrow(t.getType()); });
  bool isConstant = matchConstant(factor).has_value();
  auto [finestReductions, finestRows] = countFinestLoops(factor);
  return std::tuple(factor.isDivisor ? 0 : 1 + finestReductions, isNarrowFactor,
                    !isConstant, finestRows);
}

std::optional<std::array<Term, 2>>
ContractionMatcher::matchProduct(const Reduction &reduction) {
  const Term &sum = reduction.combined;
  if (!isWide(sum.getType()))
    return decline("M1", "it sums in {0}, not in bf16, f16 or f32",
                   sum.getType());
  auto isAccumulator = [&](const Term &term) {
    return tracer.follow(term).term.value == reduction.accumulator;
  };
  Origin origin = tracer.follow(sum);
  const Term &step = origin.term;
  if (origin.is<math::FmaOp>() && isAccumulator(step.getOperand(2)))
    return std::array{step.getOperand(0), step.getOperand(1)};
  if (origin.is<arith::AddFOp>()) {
    for (unsigned i : {0, 1}) {
      if (!isAccumulator(step.getOperand(i)))
        continue;
      Origin summand = tracer.follow(step.getOperand(1 - i));
      if (summand.is<arith::MulFOp>() && isWide(summand.term.getType()))
        return std::array{summand.term.getOperand(0),
                          summand.term.getOperand(1)};
    }
  }
  return decline("M1", "its body does not add a product to the accumulator");
}

/// A factor that exists only inside a body cannot become an operand.
LogicalResult ContractionMatcher::checkIsAvailable(const Factor &factor) {
  if (!factor.getEarliest().isInBody() || matchConstant(factor))
    return success();
  if (!factor.term.getOp() || factor.is<tensor::ExtractOp>())
    return decline(
        "M6", "a factor is not read at the index of a block in a regular grid");
  return decline("M2", "a factor comes from '{0}', inside a body",
                 factor.term.getOp()->getName());
}

std::optional<OperandFactors>
ContractionMatcher::findFactors(ArrayRef<Term> operands) {
  auto isDequantized = [&](const Origin &origin) {
    return !origin.elements.empty() &&
           raiser.isDequantized(origin.elements.back().value);
  };
  auto variesPerElement = [&](const Origin &origin) {
    auto [reductions, rows] = countFinestLoops(origin);
    return reductions > 0 && rows > 0;
  };
  OperandFactors factors;
  for (auto [number, operand] : llvm::enumerate(operands)) {
    // Other products are best left whole: they are activations, or scales that
    // are already at hand. But scales may be multiplied after being spread.
    bool isInDequantization = false;
    auto shouldSplit = [&](const Origin &origin) {
      isInDequantization |= isDequantized(origin);
      return origin.elements.empty() || isDequantized(origin) ||
             (isInDequantization && variesPerElement(origin));
    };
    for (Factor &factor : factorize(tracer, operand, shouldSplit))
      factors.emplace_back(std::move(factor), number);
  }
  if (tracer.isExhausted())
    return decline("M2", "tracing its operands takes more than {0} steps",
                   Tracer::kDefaultSteps);
  for (const Factor &factor : llvm::make_first_range(factors))
    if (failed(checkIsAvailable(factor)))
      return std::nullopt;
  return factors;
}

std::optional<std::array<Side, 2>>
ContractionMatcher::findSides(ArrayRef<Term> operands) {
  std::optional<OperandFactors> found = findFactors(operands);
  if (!found)
    return std::nullopt;
  OperandFactors &factors = *found;

  // The values are the two best ranked factors that have no rows in common.
  auto ranksLower = [&](const auto &a, const auto &b) {
    return rankAsValues(a.first) < rankAsValues(b.first);
  };
  std::iter_swap(factors.begin(), llvm::max_element(factors, ranksLower));
  auto rest = llvm::drop_begin(factors);
  auto sharesRows = [&, rows = getParallelLoops(factors[0].first)](auto &f) {
    return getParallelLoops(f.first).anyCommon(rows);
  };
  auto *second = llvm::max_element(rest, [&](const auto &a, const auto &b) {
    auto rankA = rankAsValues(a.first), rankB = rankAsValues(b.first);
    return std::tuple(std::get<0>(rankA), !sharesRows(a), rankA) <
           std::tuple(std::get<0>(rankB), !sharesRows(b), rankB);
  });
  if (sharesRows(*second))
    return decline("M4", "both operands vary along a batch dimension");
  std::iter_swap(&factors[1], second);
  if (factors[0].second > factors[1].second)
    std::swap(factors[0], factors[1]);

  std::array<Side, 2> sides;
  for (auto [side, factor] : llvm::zip(sides, factors)) {
    side.values = factor.first;
    side.rowLoops = getParallelLoops(factor.first);
  }
  if (failed(assignScales(ArrayRef(factors).drop_front(2), sides)))
    return std::nullopt;
  // A loop that nothing depends on repeats rows.
  sides[0].rowLoops = ~sides[1].rowLoops;
  return sides;
}

LogicalResult
ContractionMatcher::assignScales(ArrayRef<std::pair<Factor, unsigned>> scales,
                                 MutableArrayRef<Side> sides) {
  for (const auto &[scale, operand] : scales) {
    llvm::SmallBitVector loops = getParallelLoops(scale);
    unsigned side =
        loops.anyCommon(sides[1 - operand].rowLoops) ? 1 - operand : operand;
    if (loops.anyCommon(sides[1 - side].rowLoops))
      return decline("M5", "a scale varies with the rows of both operands");
    sides[side].rowLoops |= loops;
    sides[side].scales.push_back(scale);
  }
  return success();
}

/// Any order of the reduction loops gives the same sum. That of the values in
/// memory keeps blocks together and needs no copy.
SmallVector<unsigned>
ContractionMatcher::orderReductions(const Factor &values) {
  Shape weights(extents.size());
  if (!values.elements.empty()) {
    const Term &element = values.elements.back();
    Index offset = linearize(element.position, facts.getShape(element.value))
                       .value_or(Index());
    for (const Digit &digit : offset.getDigits())
      weights[digit.variable] = digit.weight;
  }
  auto loops =
      llvm::to_vector(llvm::seq<unsigned>(numParallel, extents.size()));
  llvm::sort(loops, [&](unsigned a, unsigned b) {
    return weights[b].precedes(weights[a]) ||
           (!weights[a].precedes(weights[b]) && a < b);
  });
  return loops;
}

std::optional<ScaledOperand>
ContractionMatcher::toMatrix(Side &side, ArrayRef<unsigned> reductions) {
  // Write each loop in terms of the row and the column.
  Shape shape;
  auto rows = llvm::to_vector(side.rowLoops.set_bits());
  SmallVector<std::optional<Index>> loops(extents.size());
  for (auto [dim, group] :
       llvm::enumerate(std::array{ArrayRef<unsigned>(rows), reductions})) {
    Shape sizes = getExtents(group);
    shape.push_back(getProduct(sizes));
    std::optional<Position> digits =
        delinearize(Index::getVariable(dim, shape[dim]), sizes);
    if (!digits)
      return decline("M3", "its sizes overflow");
    for (auto [loop, digit] : llvm::zip_equal(group, *digits))
      loops[loop] = digit;
  }

  bool rowsAreOneLoop =
      llvm::count_if(rows, [&](unsigned i) { return extents[i] != 1; }) <= 1;
  return matchOperand(raiser, side.values, side.scales,
                      {shape, loops, rowsAreOneLoop}, decline);
}

Index ContractionMatcher::getRow(const Side &side) const {
  return linearizeVariables(extents, llvm::to_vector(side.rowLoops.set_bits()));
}

/// Kernels expect the tokens, whose number is dynamic, on the left. Otherwise
/// the rows that come first in the result go there, to save a transposition.
bool ContractionMatcher::shouldSwap(const Side &lhs, const Side &rhs) const {
  auto isDynamic = [&](const Side &side) {
    return llvm::any_of(side.rowLoops.set_bits(),
                        [&](unsigned i) { return !extents[i].isStatic(); });
  };
  if (isDynamic(lhs) != isDynamic(rhs))
    return isDynamic(rhs);
  Index left = getRow(lhs), right = getRow(rhs);
  return !left.getDigits().empty() && !right.getDigits().empty() &&
         right.getDigits()[0].variable < left.getDigits()[0].variable;
}

std::optional<Contraction> ContractionMatcher::match() {
  Value result = op->getResult(0);
  if (!isPlainTensor(facts, result) ||
      getProduct(facts.getLoopShape(op)).getFactor() <= 0)
    return decline("M3", "it is empty, or its result is not a dense tensor");
  extents = facts.getShape(result);
  numParallel = extents.size();
  Term element = tracer.getElement(result);
  std::optional<Reduction> reduction = tracer.enterReduction(element, extents);
  if (!reduction)
    return decline("M1", "its result is not indexed by its parallel loops");

  std::optional<std::array<Term, 2>> operands = matchProduct(*reduction);
  auto sides = operands ? findSides(*operands) : std::nullopt;
  if (!sides)
    return std::nullopt;
  auto &[lhs, rhs] = *sides;
  if (shouldSwap(lhs, rhs))
    std::swap(lhs, rhs);

  SmallVector<unsigned> reductions = orderReductions(rhs.values);
  Contraction contraction;
  for (auto [side, operand] :
       {std::pair(&lhs, &contraction.lhs), std::pair(&rhs, &contraction.rhs)}) {
    std::optional<ScaledOperand> matrix = toMatrix(*side, reductions);
    if (!matrix)
      return std::nullopt;
    *operand = std::move(*matrix);
    contraction.resultPosition.push_back(getRow(*side));
  }
  Origin initial = Tracer(facts).follow(reduction->initial);
  if (matchConstant(initial) != 0.0 && !initial.is<tensor::EmptyOp>())
    contraction.accumulator = reduction->initial.value;
  return contraction;
}

std::optional<Contraction> raising::matchContraction(Raiser &raiser,
                                                     linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || op->getNumResults() != 1 ||
      !op.hasPureTensorSemantics() || linalg::isaConvolutionOpInterface(op))
    return std::nullopt;
  return ContractionMatcher(raiser, op).match();
}
