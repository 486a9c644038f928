//===- Expression.cpp - Integers that depend on data ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Expression.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// `a * b + c`, wrapping around.
static int64_t multiplyAdd(int64_t a, int64_t b, int64_t c = 0) {
  return static_cast<int64_t>(
      (static_cast<uint64_t>(a) * static_cast<uint64_t>(b)) +
      static_cast<uint64_t>(c));
}

/// Whether two ops give the same for the same integer operands.
static bool computeAlike(Operation *a, Operation *b) {
  auto haveOneType = [](Value x, Value y) {
    return getElementTypeOrSelf(x) == getElementTypeOrSelf(y);
  };
  if (a->getName() != b->getName() ||
      a->getAttrDictionary() != b->getAttrDictionary() ||
      !haveOneType(a->getResult(0), b->getResult(0)))
    return false;
  return isa<tensor::ExtractOp>(a)
             ? a->getOperand(0) == b->getOperand(0)
             : haveOneType(a->getOperand(0), b->getOperand(0));
}

bool Expression::Atom::operator==(const Atom &other) const {
  if (position != other.position || operands != other.operands)
    return false;
  return value == other.value ||
         (!operands.empty() && computeAlike(getOp(), other.getOp()));
}

/// A size without its constant factor.
static Size getSymbolicPart(const Size &size) {
  return size.dividedBy(size.getFactor()).value_or(size);
}

Expression::Expression(const Index &index) {
  auto addKnown = [&](const Index &known, int64_t coefficient) {
    add({{Value(), {known}}, {}}, coefficient);
  };
  const Size &offset = index.getOffset();
  if (offset.isStatic())
    constant = offset.getFactor();
  else
    addKnown(getSymbolicPart(offset), offset.getFactor());
  for (Digit digit : index.getDigits()) {
    int64_t coefficient = digit.weight.getFactor();
    digit.weight = getSymbolicPart(digit.weight);
    addKnown(Index(0, digit), coefficient);
  }
}

void Expression::add(Atom atom, int64_t coefficient) {
  auto like = llvm::find_if(
      summands, [&](const Summand &summand) { return summand.atom == atom; });
  if (like == summands.end())
    like = summands.insert(like, {std::move(atom), 0});
  like->coefficient = multiplyAdd(like->coefficient, 1, coefficient);
  if (like->coefficient == 0)
    summands.erase(like);
}

Expression Expression::operator+(const Expression &other) const {
  Expression sum = *this;
  sum.constant = multiplyAdd(constant, 1, other.constant);
  for (const Summand &summand : other.summands)
    sum.add(summand.atom, summand.coefficient);
  return sum;
}

Expression Expression::operator-(const Expression &other) const {
  return *this + (other * -1);
}

Expression Expression::operator*(int64_t factor) const {
  Expression product(multiplyAdd(constant, factor));
  for (const Summand &summand : summands)
    product.add(summand.atom, multiplyAdd(summand.coefficient, factor));
  return product;
}

Expression Expression::operator/(int64_t divisor) const {
  Expression quotient = *this;
  quotient.constant /= divisor;
  for (Summand &summand : quotient.summands)
    summand.coefficient /= divisor;
  return quotient;
}

bool Expression::operator==(const Expression &other) const {
  // Each atom is compared once with each other, however deep it is.
  return constant == other.constant &&
         summands.size() == other.summands.size() &&
         llvm::all_of(summands, [&](const Summand &a) {
           return llvm::any_of(other.summands, [&](const Summand &b) {
             return a.coefficient == b.coefficient && a.atom == b.atom;
           });
         });
}

SmallVector<Digit> Expression::getDigits() const {
  SmallVector<Digit> digits;
  for (const Summand &summand : summands) {
    llvm::append_range(digits, summand.atom.getDigits());
    for (const Expression &operand : summand.atom.operands)
      llvm::append_range(digits, operand.getDigits());
  }
  return digits;
}

std::optional<int64_t> Expression::asConstant() const {
  return summands.empty() ? std::optional(constant) : std::nullopt;
}

std::optional<Index> Expression::asIndex() const {
  if (constant < 0)
    return std::nullopt;
  std::optional<Index> sum = Index(constant);
  for (const auto &[atom, coefficient] : summands) {
    if (!sum || atom.value || coefficient < 0)
      return std::nullopt;
    sum = sum->plus(atom.position.front() * coefficient);
  }
  return sum;
}

std::optional<int64_t> Expression::getSlope(unsigned variable) const {
  int64_t slope = 0;
  for (const auto &[atom, coefficient] : summands) {
    SmallVector<Digit> digits = Expression(atom).getDigits();
    if (!uses(digits, variable))
      continue;
    if (atom.value || !digits[0].isWholeVariable() || digits[0].weight != 1)
      return std::nullopt;
    slope = coefficient;
  }
  return slope;
}

uint64_t Expression::getCommonFactor() const {
  uint64_t factor = llvm::AbsoluteValue(constant);
  for (const Summand &summand : summands)
    factor = std::gcd(factor, llvm::AbsoluteValue(summand.coefficient));
  return factor;
}

LogicalResult Expression::substitute(const Substitution &substitution) {
  Expression sum(constant);
  for (auto [atom, coefficient] : summands) {
    if (failed(substitution.apply(atom.position)))
      return failure();
    for (Expression &operand : atom.operands)
      if (failed(operand.substitute(substitution)))
        return failure();
    sum =
        sum + ((atom.value ? Expression(atom) : Expression(atom.position[0])) *
               coefficient);
  }
  *this = std::move(sum);
  return success();
}

/// Goes as far back as it can, so that few tensors are left to be computed.
class Expression::Reader {
public:
  explicit Reader(Tracer &tracer) : tracer(tracer) {}

  std::optional<Expression> read(const Term &term);

private:
  static constexpr unsigned kMaxDepth = 16;

  std::optional<Expression> readOp(const Term &term);

  Tracer &tracer;
  unsigned depth = 0;
};

static bool has64Bits(Value value) {
  Type type = getElementTypeOrSelf(value);
  return type.isIndex() || type.isInteger(64);
}

/// The op's result, if it is linear in the operands.
static std::optional<Expression> combineLinearly(Operation *op,
                                                 ArrayRef<Expression> inputs) {
  auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  if (!has64Bits(op->getResult(0)) && !(flags && flags.hasNoSignedWrap()))
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op) ||
      (isa<arith::IndexCastUIOp>(op) && has64Bits(op->getOperand(0))))
    return inputs[0];
  if (isa<arith::AddIOp>(op))
    return inputs[0] + inputs[1];
  if (isa<arith::SubIOp>(op))
    return inputs[0] - inputs[1];
  if (isa<arith::MulIOp>(op))
    for (unsigned i : {0, 1})
      if (std::optional<int64_t> factor = inputs[i].asConstant())
        return inputs[1 - i] * *factor;
  return std::nullopt;
}

std::optional<Expression> Expression::Reader::readOp(const Term &term) {
  Operation *op = term.getOp();
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (!op || depth > kMaxDepth || tracer.isExhausted())
    return std::nullopt;
  OperandRange operands = op->getOperands();
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    if (!tracer.isAvailable({extract.getTensor(), {}}))
      return std::nullopt;
    operands = extract.getIndices();
  } else if (!isa<affine::AffineApplyOp>(op) &&
             !isa_and_present<arith::ArithDialect>(op->getDialect())) {
    return std::nullopt;
  }
  if (operands.empty() || op->getNumResults() != 1)
    return std::nullopt;
  Atom atom{{term.value, {}}, {}};
  for (Value operand : operands) {
    std::optional<Expression> input = read(term.getOperand(operand));
    if (!input)
      return std::nullopt;
    atom.operands.push_back(std::move(*input));
  }
  if (std::optional<Expression> linear = combineLinearly(op, atom.operands))
    return linear;
  return Expression(std::move(atom));
}

std::optional<Expression> Expression::Reader::read(const Term &term) {
  Type type = term.getType();
  if (!type.isIndex() &&
      !(type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64))
    return std::nullopt;
  // A true `i1` evaluates to 1, but as a signed number is -1.
  if (!type.isInteger(1))
    if (std::optional<Index> index = tracer.evaluate(term);
        index && tracer.isAvailable(*index))
      return Expression(*index);

  Origin origin = tracer.follow(term);
  if (APInt splat; matchPattern(origin.term.value, m_ConstantInt(&splat)))
    return Expression(splat.getSExtValue());
  if (std::optional<Expression> computed = readOp(origin.term))
    return computed;
  origin.elements.push_back(origin.term);
  for (const Term &leaf : llvm::reverse(origin.elements))
    if (tracer.isAvailable(leaf))
      return Expression(Atom{leaf, {}});
  return std::nullopt;
}

std::optional<Expression> Expression::trace(Tracer &tracer, const Term &term) {
  return Reader(tracer).read(term);
}

std::optional<Expression> Expression::trace(Tracer &tracer,
                                            OpFoldResult scalar) {
  if (std::optional<int64_t> constant = getConstantIntValue(scalar))
    return Expression(*constant);
  return trace(tracer, Term{cast<Value>(scalar), {}});
}
