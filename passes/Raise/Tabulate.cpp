//===- Tabulate.cpp - Tensors that hold the values of expressions ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Expression.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

/// Builds one elementwise op. Elements that run along with its loops become its
/// inputs, and its body extracts the others.
class Tabulator {
public:
  Tabulator(ViewBuilder &b, ArrayRef<Size> shape) : b(b), shape(shape) {}

  Value build(ArrayRef<Expression> expressions, Type elementType,
              function_ref<Value(ArrayRef<Int>)> combine);

  Value convert(Value integer, Type type) {
    return getValueOrCreateCastToIndexLike(b, b.getLoc(), type, integer);
  }

private:
  void findInputs(const Expression &expression);
  Int compute(const Expression &expression);
  Value compute(const Expression::Atom &atom);
  Value repeatOp(const Expression::Atom &atom);

  ViewBuilder &b;
  ArrayRef<Size> shape;
  SmallVector<Expression::Atom, 0> inputs;
  ValueRange arguments;
};

} // namespace

void Tabulator::findInputs(const Expression &expression) {
  for (const auto &[atom, coefficient] : expression.getSummands()) {
    for (const Expression &operand : atom.operands)
      findInputs(operand);
    if (!atom.value || !atom.operands.empty() || !atom.isElement() ||
        llvm::is_contained(inputs, atom))
      continue;
    ViewKind kind = classifyView(b.getFacts(), atom, shape);
    if (kind == ViewKind::Reshape || kind == ViewKind::Slice)
      inputs.push_back(atom);
  }
}

Value Tabulator::repeatOp(const Expression::Atom &atom) {
  Operation *op = atom.getOp();
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, input] :
       llvm::zip(llvm::reverse(operands), llvm::reverse(atom.operands)))
    operand = convert(compute(input), getElementTypeOrSelf(operand));
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    AffineMap map = apply.getMap();
    return affine::expandAffineExpr(
        b, b.getLoc(), map.getResult(0),
        ArrayRef(operands).take_front(map.getNumDims()),
        ArrayRef(operands).drop_front(map.getNumDims()));
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(atom.getType());
  return copy->getResult(0);
}

Value Tabulator::compute(const Expression::Atom &atom) {
  if (!atom.value)
    return b.compute(atom.position.front());
  if (!atom.operands.empty())
    return repeatOp(atom);
  if (const auto *input = llvm::find(inputs, atom); input != inputs.end())
    return arguments[input - inputs.begin()];
  return b.extract(atom);
}

Int Tabulator::compute(const Expression &expression) {
  Int sum = b.constant(b.getI64Type(), expression.getConstant());
  for (const auto &[atom, coefficient] : expression.getSummands())
    sum = (b.wrap(convert(compute(atom), b.getI64Type())) * coefficient) + sum;
  return sum;
}

Value Tabulator::build(ArrayRef<Expression> expressions, Type elementType,
                       function_ref<Value(ArrayRef<Int>)> combine) {
  for (const Expression &expression : expressions)
    findInputs(expression);
  SmallVector<Value> views = llvm::map_to_vector(
      inputs, [&](const Term &input) { return b.view(input, shape); });
  return b.generate(
      views, b.materialize(shape), elementType, [&](ValueRange elements) {
        arguments = elements;
        return combine(llvm::map_to_vector(
            expressions, [&](const Expression &e) { return compute(e); }));
      });
}

Value raising::tabulate(ViewBuilder &b, ArrayRef<Size> shape,
                        ArrayRef<Expression> expressions,
                        function_ref<Value(ArrayRef<Int>)> combine) {
  return Tabulator(b, shape).build(expressions, b.getI64Type(), combine);
}

static std::optional<SmallVector<int64_t>>
evaluateEverywhere(ArrayRef<Size> shape, const Expression &expression) {
  constexpr int64_t kMaxElements = 1024;
  Size count = getProduct(shape);
  std::optional<Index> index = expression.asIndex();
  if (!index || !count.isAtMost(kMaxElements))
    return std::nullopt;
  SmallVector<int64_t> values;
  for (int64_t offset : llvm::seq(count.getFactor())) {
    Position where = delinearize(Index(offset), shape).value_or(Position());
    std::optional<Index> value =
        index->substitute(llvm::to_vector_of<std::optional<Index>, 0>(where));
    if (!value || !value->getOffset().isStatic())
      return std::nullopt;
    values.push_back(value->getOffset().getFactor());
  }
  return values;
}

Value raising::tabulate(ViewBuilder &b, ArrayRef<Size> shape,
                        const Expression &expression) {
  if (auto values = evaluateEverywhere(shape, expression))
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(getTensorType(shape, b.getI64Type()),
                                  ArrayRef(*values)));
  return tabulate(b, shape, expression,
                  [](ArrayRef<Int> values) { return values.front(); });
}

Value raising::gather(ViewBuilder &b, ArrayRef<Size> shape, Value tensor,
                      ArrayRef<Expression> coordinates) {
  Tabulator tabulator(b, shape);
  return tabulator.build(
      coordinates, getElementTypeOrSelf(tensor), [&](ArrayRef<Int> values) {
        SmallVector<Value> indices =
            llvm::map_to_vector(values, [&](Int value) {
              return tabulator.convert(value, b.getIndexType());
            });
        return tensor::ExtractOp::create(b, tensor, indices);
      });
}
