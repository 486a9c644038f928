//===- Tracer.h - Trace one element backwards through a function ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A front end can spell one formula in many op sequences. The tracer hides the
// spelling: it takes one element of a tensor, at a symbolic position, and finds
// the arithmetic that computes it. For element (n, k) of a dequantised weight:
//
//   %collapsed[n, k]                              tensor.collapse_shape
//   %product[n/128, n%128, k/128, k%128]          linalg.generic
//   arith.mulf                                    follow() stops here
//     operand 0 follows to %weight[n, k]
//     operand 1 follows to %scale[n/128, k/128]
//
// Tracing is lazy: a matcher looks at the op where `follow` stopped, and
// follows the operands that it cares for. The tracer knows nothing of any one
// pattern.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_TRACER_H
#define SLUICE_PASSES_RAISE_TRACER_H

#include "Raise/ShapeFacts.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::sluice::raising {

/// One number in a program:
///  - an element of a tensor, with its indices;
///  - a scalar in a linalg op's body, with the indices of that op's loops; or
///  - any other scalar, with no indices.
struct Term {
  Value value;
  Position position;

  bool isElement() const { return isa<RankedTensorType>(value.getType()); }
  /// Whether this is a scalar that exists only in a linalg op's body.
  bool isInBody() const;
  Type getType() const { return getElementTypeOrSelf(value); }
  Operation *getOp() const { return value.getDefiningOp(); }
  Block *getBlock() const { return Value(value).getParentBlock(); }
  /// The digits of all indices: what the term depends on.
  SmallVector<Digit> getDigits() const;
  /// An operand of the scalar or elementwise op that defines this term.
  Term getOperand(Value operand) const;
  Term getOperand(unsigned number) const {
    return getOperand(getOp()->getOperand(number));
  }
};

/// Where a number comes from.
struct Origin {
  /// Where tracing stopped: at arithmetic, or at something opaque.
  Term term;
  /// The tensor elements that hold the number on the way there, latest first.
  SmallVector<Term, 0> elements;

  /// The earliest element, or the term if there is none.
  const Term &getEarliest() const {
    return elements.empty() ? term : elements.back();
  }

  /// The op at which tracing stopped, if it is an `OpT`.
  template <typename OpT>
  OpT getOp() const {
    return term.value.getDefiningOp<OpT>();
  }
  template <typename... OpTs>
  bool is() const {
    return isa_and_present<OpTs...>(term.getOp());
  }
};

/// One step of a reduction: `combined` is computed from `accumulator`, which
/// starts as `initial`.
struct Reduction {
  Term combined;
  Value accumulator;
  Term initial;
};

class Tracer {
public:
  /// A tracer takes at most `steps` steps in all; after that, every term is
  /// opaque. This bounds the work of one match, however the IR shares values.
  static constexpr unsigned kDefaultSteps = 4096;
  explicit Tracer(ShapeFacts &facts, unsigned steps = kDefaultSteps)
      : facts(facts), stepsLeft(steps) {}

  /// Starts a new budget of steps.
  void refill() { stepsLeft = kDefaultSteps; }
  bool isExhausted() const { return stepsLeft == 0; }

  /// Makes the induction variable of a loop a known index. From then on, what
  /// the loop defines is not available.
  void enterLoop(Value inductionVariable, const Index &index);

  /// Whether ops outside the linalg bodies and the loops that were entered can
  /// use a number.
  bool isAvailable(const Term &term) const;
  bool isAvailable(const Index &index) const;

  /// The element of `tensor` whose index along dimension `i` is variable `i`.
  Term getElement(Value tensor);

  /// Traces through all that only moves a number: reshapes, slices, padding,
  /// indexing maps, gathers at computable indices, widening casts, and
  /// roundings to 16 bits.
  Origin follow(Term term);

  /// The value of an integer term.
  std::optional<Index> evaluate(const Term &term);

  /// Looks into the linalg reduction that computes `element`. The reduction's
  /// loops become further variables, whose extents are appended to `variables`.
  std::optional<Reduction> enterReduction(const Term &element,
                                          Shape &variables);

private:
  std::optional<Term> step(const Term &term);
  std::optional<Term> stepFromElement(const Term &element);
  std::optional<Term> stepFromScalar(const Term &scalar);
  std::optional<Term> stepThroughTensorOp(const Term &element);
  std::optional<Index> evaluateOp(const Term &term);
  std::optional<Index> evaluateFloorDivision(const Term &term);
  std::optional<Index> evaluateBroadcastSelect(const Term &term);

  ShapeFacts &facts;
  unsigned stepsLeft;
  unsigned depth = 0;
  Operation *outermostLoop = nullptr;
  SmallVector<std::pair<Value, Index>, 0> inductionVariables;
};

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_TRACER_H
