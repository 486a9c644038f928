//===- ShapeFacts.cpp - Which dynamic sizes are the same ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/ShapeFacts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// Visiting in program order answers most queries from the tables. This bounds
/// the recursion of the others.
static constexpr unsigned kMaxQueryDepth = 64;

void ShapeFacts::visit(Operation *op) {
  for (Value result : op->getResults()) {
    if (isa<RankedTensorType>(result.getType()))
      getShape(result);
    else if (result.getType().isIntOrIndex())
      getValue(result);
  }
  if (op->getBlock() == entry)
    learnFrom(op);
}

Size ShapeFacts::createSymbol(Symbol symbol) {
  symbols.push_back(std::move(symbol));
  return Size::getSymbol(symbols.size() - 1);
}

Size ShapeFacts::resolve(const Size &size) {
  Size resolved = size.getFactor();
  SmallVector<unsigned> pending(size.getSymbols());
  while (!pending.empty() && !resolved.hasOverflowed()) {
    unsigned symbol = pending.pop_back_val();
    if (const std::optional<Size> &equal = symbols[symbol].equal) {
      resolved = resolved * equal->getFactor();
      llvm::append_range(pending, equal->getSymbols());
    } else {
      resolved = resolved * Size::getSymbol(symbol);
    }
  }
  return resolved;
}

Size ShapeFacts::countBlocks(const Size &size, int64_t block) {
  if (block == kWholeDimension)
    return 1;
  if (size.isStatic())
    return llvm::divideCeilSigned(size.getFactor(), block);
  if (std::optional<Size> exact = size.dividedBy(block))
    return *exact;
  for (unsigned count : blockCounts)
    if (symbols[count].block == block && resolve(symbols[count].total) == size)
      return Size::getSymbol(count);
  blockCounts.push_back(symbols.size());
  return createSymbol({.source = {}, .total = size, .block = block});
}

Size ShapeFacts::countSteps(Value bound) {
  if (std::optional<Size> known = getValue(bound))
    return *known;
  return createSymbol({.source = bound, .isClamped = true});
}

bool ShapeFacts::isKnownOutside(const Size &size, Operation *op) const {
  return llvm::all_of(size.getSymbols(), [&](unsigned id) {
    Value source = symbols[id].source;
    return source ? !op->isAncestor(source.getParentBlock()->getParentOp())
                  : isKnownOutside(symbols[id].total, op);
  });
}

Size ShapeFacts::getSize(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  auto integer = cast<Value>(size);
  if (std::optional<Size> known = getValue(integer))
    return *known;
  auto [slot, isNew] = sizeOperands.try_emplace(integer);
  if (isNew)
    slot->second = createSymbol({integer});
  return resolve(slot->second);
}

std::optional<Size> ShapeFacts::inferSize(Value tensor, int64_t dim) {
  Operation *definition = tensor.getDefiningOp();
  if (!definition)
    return std::nullopt;
  auto sameAs = [&](Value other) -> std::optional<Size> {
    if (!isa<RankedTensorType>(other.getType()))
      return std::nullopt;
    return getShape(other)[dim];
  };
  using Result = std::optional<Size>;
  return TypeSwitch<Operation *, Result>(definition)
      .Case(
          [&](tensor::EmptyOp op) { return getSize(op.getMixedSizes()[dim]); })
      .Case([&](tensor::CastOp op) { return sameAs(op.getSource()); })
      .Case([&](tensor::ExpandShapeOp op) {
        return getSize(op.getMixedOutputShape()[dim]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        ReassociationIndices group = op.getReassociationIndices()[dim];
        Shape source = getShape(op.getSrc());
        return getProduct(ArrayRef(source).slice(group.front(), group.size()));
      })
      .Case([&](tensor::ReshapeOp op) -> Result {
        auto shape = op.getShape().getDefiningOp<tensor::FromElementsOp>();
        return shape ? Result(getSize(shape.getElements()[dim])) : std::nullopt;
      })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector kept = op.getDroppedDims().flip();
        return getSize(
            op.getMixedSizes()[llvm::to_vector(kept.set_bits())[dim]]);
      })
      .Case([&](tensor::PadOp op) {
        return op.getPaddedDims().test(dim) ? std::nullopt
                                            : sameAs(op.getSource());
      })
      .Case([&](tensor::ConcatOp op) {
        return std::cmp_equal(dim, op.getDim()) ? std::nullopt
                                                : sameAs(op.getInputs()[0]);
      })
      .Case([&](PagedAttentionOp op) { return sameAs(op.getQuery()); })
      .Case([&](QuantizeOp op) {
        Size size = getShape(op.getInput())[dim];
        return tensor == op.getValues() ? size
                                        : countBlocks(size, op.getBlock()[dim]);
      })
      .Case([&](ScaledMatmulOp op) {
        ScaledMatmulOp::Factor factor = op.getFactors()[dim];
        return getShape(factor.values)[factor.rowDim];
      })
      .Case([&](DestinationStyleOpInterface op) {
        return sameAs(op.getTiedOpOperand(cast<OpResult>(tensor))->get());
      })
      .Default([&](Operation *op) {
        return op->hasTrait<OpTrait::Elementwise>()
                   ? sameAs(op->getOperands().back())
                   : std::nullopt;
      });
}

Shape ShapeFacts::getShape(Value tensor) {
  ArrayRef<int64_t> sizes = cast<RankedTensorType>(tensor.getType()).getShape();
  if (ShapedType::isStaticShape(sizes))
    return Shape(sizes.begin(), sizes.end());
  if (!shapes.contains(tensor)) {
    llvm::SaveAndRestore nested(depth, depth + 1);
    Shape shape(sizes.size());
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      std::optional<Size> inferred;
      if (ShapedType::isStatic(size))
        inferred = size;
      else if (depth < kMaxQueryDepth)
        inferred = inferSize(tensor, static_cast<int64_t>(dim));
      shape[dim] = inferred && !inferred->hasOverflowed()
                       ? *inferred
                       : createSymbol({tensor, static_cast<int64_t>(dim)});
    }
    shapes[tensor] = shape;
  }
  Shape &shape = shapes[tensor];
  for (Size &size : shape)
    size = resolve(size);
  return shape;
}

std::optional<Size> ShapeFacts::inferValue(Value integer) {
  if (APInt constant; matchPattern(integer, m_ConstantInt(&constant))) {
    if (constant.getBitWidth() == 1)
      return Size(constant.isOne() ? 1 : 0);
    if (constant.isNegative() || constant.getActiveBits() > 63)
      return std::nullopt;
    return Size(constant.getSExtValue());
  }
  Operation *op = integer.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (auto dimOp = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dimOp.getSource().getType());
    std::optional<int64_t> dim = dimOp.getConstantIndex();
    if (!type || !dim || *dim < 0 || *dim >= type.getRank())
      return std::nullopt;
    return getShape(dimOp.getSource())[*dim];
  }
  std::optional<Index> folded =
      foldIntegerOp(op, [&](Value operand) -> std::optional<Index> {
        return getValue(operand);
      });
  if (folded)
    return folded->asSize();
  if (isa<arith::MaxSIOp>(op) && op->getBlock() == entry &&
      getValue(op->getOperand(0)) && getValue(op->getOperand(1)))
    return createSymbol({integer});
  return std::nullopt;
}

std::optional<Size> ShapeFacts::getValue(Value integer) {
  if (!integer.getType().isIntOrIndex() || depth >= kMaxQueryDepth)
    return std::nullopt;
  if (!values.contains(integer)) {
    llvm::SaveAndRestore nested(depth, depth + 1);
    std::optional<Size> inferred = inferValue(integer);
    values[integer] = inferred;
  }
  const std::optional<Size> &value = values[integer];
  return value ? std::optional(resolve(*value)) : std::nullopt;
}

OpFoldResult ShapeFacts::materialize(ImplicitLocOpBuilder &b,
                                     const Size &size) {
  assert(!size.hasOverflowed() && "matchers refuse sizes that overflow");
  if (size.isStatic())
    return b.getIndexAttr(size.getFactor());
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(b, number);
  };
  Value product = constant(size.getFactor());
  for (unsigned id : size.getSymbols()) {
    Symbol symbol = symbols[id];
    Value factor;
    if (!symbol.source)
      factor = b.createOrFold<arith::CeilDivUIOp>(
          getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                          materialize(b, symbol.total)),
          constant(symbol.block));
    else if (isa<TensorType>(symbol.source.getType()))
      factor = b.createOrFold<tensor::DimOp>(symbol.source, symbol.dim);
    else
      factor = getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(),
                                               symbol.source);
    if (symbol.isClamped)
      factor = b.createOrFold<arith::MaxSIOp>(factor, constant(0));
    product = b.createOrFold<arith::MulIOp>(factor, product);
  }
  return product;
}
