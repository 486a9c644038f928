//===- Evaluator.cpp - The values of a fusion's tensors, on a tile --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Evaluator.h"
#include "Decompose/Formulas.h"
#include "Raise/DeadOps.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Whether `compare` only picks the greater or the lesser of its operands.
static bool onlyClamps(arith::CmpFOp compare) {
  auto isCompared = [&](Value arm) {
    return llvm::any_of(compare->getOperands(), [&](Value operand) {
      return getAsOpFoldResult(operand) == getAsOpFoldResult(arm);
    });
  };
  return llvm::all_of(compare->getUsers(), [&](Operation *user) {
    return isa<arith::SelectOp>(user) &&
           llvm::all_of(user->getOperands().drop_front(), isCompared);
  });
}

/// Whether an error in the last bit of an `f32` can make what `op` computes
/// jump.
static bool isDiscontinuous(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return getElementTypeOrSelf(quantize.getValues()).isInteger() ||
           !getElementTypeOrSelf(quantize.getScales()).isF32();
  WalkResult walk = op->walk([](Operation *nested) {
    auto compare = dyn_cast<arith::CmpFOp>(nested);
    bool jumps = compare ? !onlyClamps(compare)
                         : isa<arith::FPToSIOp, arith::FPToUIOp, arith::RemFOp,
                               math::CeilOp, math::FloorOp, math::RoundEvenOp,
                               math::RoundOp, math::TruncOp>(nested);
    return jumps && !getElementTypeOrSelf(nested->getOperand(0)).isF64()
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

Evaluator::Evaluator(KernelBuilder &b, const fusion::OpSet &members,
                     KernelInputs &inputs, int64_t reducedColumns, bool isExact)
    : b(b), math(b, isExact || llvm::any_of(members, isDiscontinuous)),
      members(members), inputs(inputs), reducedColumns(reducedColumns) {}

Value Evaluator::read(Value tensor, ArrayRef<Value> indices) {
  return evaluate(tensor, {clamp(tensor, indices)});
}

Value Evaluator::readMatrix(Value tensor, Value rows, Value columns) {
  Place place{SmallVector<Value>(cast<ShapedType>(tensor.getType()).getRank())};
  split(rows, tensor, 0,
        MutableArrayRef(place.indices).drop_back(columns ? 1 : 0));
  if (columns)
    place.indices.back() =
        math.remainder(columns, math.index(fusion::getRowWidth(tensor)));
  return evaluate(tensor, place);
}

Value Evaluator::follow(Value tensor, Value matrix, Value tile, Value row,
                        Value column, bool isTransposed) {
  product = matrix;
  productTile = tile;
  auto type = cast<VectorType>(tile.getType());
  auto countFrom = [&](Value first, unsigned dim) {
    return math.add(math.count(dim, type.getDimSize(dim)), first);
  };
  Place place{clamp(matrix, {countFrom(row, isTransposed),
                             countFrom(column, !isTransposed)})};
  place.offset = join(matrix, 0, place.indices);
  return math.broadcast(evaluate(tensor, reshape(matrix, place, tensor)), type);
}

Value Evaluator::evaluate(Value tensor, const Place &place) {
  if (tensor == product)
    return productTile;
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());

  SmallVector<const void *> key = {tensor.getAsOpaquePointer()};
  for (Value index : place.indices)
    key.push_back(index.getAsOpaquePointer());
  Value &value = known[key];
  if (value)
    return value;
  OpBuilder::InsertionGuard guard(b);
  math.leaveLoops(place.indices);
  llvm::SaveAndRestore nested(depth, depth + 1);
  Operation *op = tensor.getDefiningOp();
  if (members.contains(op) && known.size() < kMaxValues &&
      depth < kMaxNesting) {
    if (fusion::isFusable(op, /*mayAssert=*/op == asserting))
      value = compute(cast<OpResult>(tensor), place);
    else if (fusion::quantizesRows(op))
      value = computeQuantized(cast<QuantizeOp>(op), tensor, place);
    else if (auto reduction = fusion::RowReduction::match(op))
      value = computeReduction(*reduction, place);
  }
  if (!value)
    value = load(tensor, place);
  return value;
}

Value Evaluator::compute(OpResult tensor, const Place &place) {
  Operation *owner = tensor.getOwner();
  if (fusion::isReshape(owner))
    return evaluate(owner->getOperand(0), getSourceOfReshape(owner, place));
  return TypeSwitch<Operation *, Value>(owner)
      .Case([&](linalg::LinalgOp op) {
        SmallVector<Value> loops = applyPermutationMap<Value>(
            inversePermutation(op.getIndexingMapMatchingResult(tensor)),
            place.indices);
        return computeBody(op, loops, place.offset,
                           op.getBlock()->getTerminator()->getOperand(
                               tensor.getResultNumber()));
      })
      .Case([&](tensor::ConcatOp op) { return computeConcat(op, place); })
      .Case([&](tensor::FromElementsOp op) { return computeList(op, place); })
      .Case([&](tensor::SplatOp op) { return getScalar(op.getInput()); })
      .Case([&](tensor::ExtractSliceOp op) {
        return evaluate(op.getSource(), getSourceOfSlice(op, place));
      })
      .Default([&](Operation *op) {
        auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) {
          return isa<TensorType>(x.getType()) ? evaluate(x, place)
                                              : getScalar(x);
        });
        return math.apply(op, operands)[tensor.getResultNumber()];
      });
}

Value Evaluator::computeBody(linalg::LinalgOp op, ArrayRef<Value> loops,
                             Value offset, Value wanted) {
  IRMapping body;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = op.getMatchingBlockArgument(operand);
    if (argument.use_empty())
      continue;
    if (op.isScalar(operand)) {
      body.map(argument, getScalar(operand->get()));
      continue;
    }
    Place source{{}, fusion::readsInPlace(*operand) ? offset : Value()};
    for (AffineExpr index : op.getMatchingIndexingMap(operand).getResults())
      source.indices.push_back(math.apply(index, loops.size(), loops));
    body.map(argument, evaluate(operand->get(), source));
  }
  for (Operation &nested : op.getBlock()->without_terminator()) {
    if (auto loop = dyn_cast<linalg::IndexOp>(nested))
      body.map(loop, loops[loop.getDim()]);
    else if (nested.getNumResults() != 0)
      computeScalar(&nested, body);
    else if (auto assertion = dyn_cast<cf::AssertOp>(nested);
             assertion && !raising::isDivisionGuard(nested))
      require(getScalar(assertion.getArg(), body), assertion.getMsgAttr());
  }
  return getScalar(wanted, body);
}

Value Evaluator::computeConcat(tensor::ConcatOp op, const Place &place) {
  size_t dim = op.getDim();
  Value index = place.indices[dim], result;
  int64_t begin = 0;
  for (Value input : op.getInputs()) {
    // This is the index in the part if it lies there, and else one that is
    // safe.
    int64_t size = cast<TensorType>(input.getType()).getDimSize(dim);
    Place inPart{place.indices};
    inPart.indices[dim] = math.remainder(
        math.add(index, math.index(llvm::mod(-begin, size))), math.index(size));
    Value part = evaluate(input, inPart);
    result = result ? b.select(b.wrap(index) < begin, result, part) : part;
    begin += size;
  }
  return result;
}

Value Evaluator::computeList(tensor::FromElementsOp op, const Place &place) {
  Value offset = join(op, 0, place.indices);
  Value result = getScalar(op.getElements().front());
  for (int64_t i : llvm::seq<int64_t>(1, std::ssize(op.getElements())))
    result =
        b.select(b.wrap(offset) < i, result, getScalar(op.getElements()[i]));
  return result;
}

static Value gather(KernelBuilder &b, TileMath &math, Value memory,
                    Value offset) {
  auto type = cast<MemRefType>(memory.getType());
  if (type.getRank() == 0)
    return memref::LoadOp::create(b, memory, ValueRange());
  if (type.getRank() > 1)
    memory = memref::CollapseShapeOp::create(
        b, memory,
        ReassociationIndices(llvm::to_vector<2>(llvm::seq(type.getRank()))));
  if (!isa<VectorType>(offset.getType()))
    return memref::LoadOp::create(b, memory, offset);

  Type element = type.getElementType();
  // E8M0 has no zero.
  Value unused = math.broadcast(
      arith::ConstantOp::create(b, b.getOneAttr(element)), offset.getType());
  Value all = math.broadcast(b.constant(b.getI1Type(), -1), offset.getType());
  return vector::GatherOp::create(b, cast<VectorType>(unused.getType()), memory,
                                  math.index(0), offset, all, unused);
}

Value Evaluator::load(Value tensor, const Place &place) {
  Value elements =
      gather(b, math, inputs.get(tensor),
             place.offset ? place.offset : join(tensor, 0, place.indices));
  Type type = getElementTypeOrSelf(tensor);
  return type.isIndex() ? b.wrap(elements).toSigned(type) : elements;
}

Value Evaluator::getScalar(Value scalar, IRMapping &body) {
  if (Value mapped = body.lookupOrNull(scalar))
    return mapped;
  if (!hostScalars.contains(scalar)) {
    OpBuilder::InsertionGuard guard(b);
    math.leaveLoops({});
    if (matchPattern(scalar, m_Constant()) || inputs.needsElements(scalar))
      computeScalar(scalar.getDefiningOp(), hostScalars);
    else
      hostScalars.map(scalar, inputs.get(scalar));
  }
  return hostScalars.lookup(scalar);
}

void Evaluator::computeScalar(Operation *op, IRMapping &body) {
  auto getAll = [&](ValueRange scalars) {
    return llvm::map_to_vector(scalars,
                               [&](Value x) { return getScalar(x, body); });
  };
  if (op->hasTrait<OpTrait::ConstantLike>())
    b.clone(*op, body);
  else if (auto dim = dyn_cast<tensor::DimOp>(op))
    body.map(dim, getSize(dim.getSource(), *dim.getConstantIndex()));
  else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    body.map(extract,
             evaluate(extract.getTensor(), {getAll(extract.getIndices())}));
  else if (auto affine = dyn_cast<affine::AffineApplyOp>(op))
    body.map(affine, math.apply(affine.getMap().getResult(0),
                                affine.getMap().getNumDims(),
                                getAll(op->getOperands())));
  else
    body.map(op->getResults(), math.apply(op, getAll(op->getOperands())));
}
