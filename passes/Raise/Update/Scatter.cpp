//===- Scatter.cpp - Writes of rows, whatever op spells them --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Update/Scatter.h"

#include "Raise/ForeignOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

LogicalResult Scatter::substitute(const Substitution &substitution) {
  extents = substitution.extents;
  SmallVector<Term, 0> kept;
  for (Term &source : sources)
    if (succeeded(substitution.apply(source.position)))
      kept.push_back(std::move(source));
  sources = std::move(kept);
  return success(!sources.empty() &&
                 llvm::all_of(coordinates, [&](Expression &coordinate) {
                   return succeeded(coordinate.substitute(substitution));
                 }));
}

/// The tensor that `tensor` is an update or a reshape of; null if there is
/// none.
static Value getEarlierState(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    return loop ? loop.getTiedLoopInit(argument)->get() : nullptr;
  }
  Operation *op = tensor.getDefiningOp();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopInit(cast<OpResult>(tensor))->get();
  if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
    return insertion.getDest();
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return op->getOperand(0);
  return nullptr;
}

/// Tiled code and padding insert slices too, but into tensors that they make,
/// or where they took the slice from.
static bool insertsIntoCache(tensor::InsertSliceOp op) {
  constexpr unsigned kMaxStates = 256;
  if (op.getDestType().getRank() < 2 ||
      llvm::all_of(op.getMixedOffsets(), getConstantIntValue))
    return false;
  Value tile = op.getSource(), cache = op.getDest();
  for (unsigned i = 0; i < kMaxStates; ++i) {
    if (auto producer = tile.getDefiningOp<DestinationStyleOpInterface>())
      tile = producer.getTiedOpOperand(cast<OpResult>(tile))->get();
    if (Value earlier = getEarlierState(cache))
      cache = earlier;
  }
  auto slice = tile.getDefiningOp<tensor::ExtractSliceOp>();
  if (slice && slice.getSource() == op.getDest() &&
      slice.getMixedOffsets() == op.getMixedOffsets())
    return false;
  return !isa_and_present<tensor::EmptyOp, tensor::ExtractSliceOp,
                          linalg::LinalgOp>(cache.getDefiningOp());
}

bool raising::resemblesUpdate(OpResult result) {
  Operation *op = result.getOwner();
  if (!isa<RankedTensorType>(result.getType()) || result.use_empty())
    return false;
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    auto yielded =
        dyn_cast<OpResult>(loop.getYieldedValues()[result.getResultNumber()]);
    return yielded && yielded.getParentBlock() == loop.getBody() &&
           resemblesUpdate(yielded);
  }
  if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
    return insertsIntoCache(insertion);
  return isa<tensor::ScatterOp>(op) || isForeignScatter(op);
}

namespace {

/// Works inwards from a result. Each loop, and then each dimension of what is
/// written, adds a variable.
class ScatterMatcher {
public:
  ScatterMatcher(ShapeFacts &facts, const NearMissReporter &decline)
      : facts(facts), tracer(facts), decline(decline) {}

  LogicalResult match(OpResult result);

  Scatter scatter;

private:
  LogicalResult matchLoop(scf::ForOp loop, OpResult result);
  LogicalResult matchInsertion(tensor::InsertSliceOp op);
  LogicalResult matchIndexed(const IndexedScatter &indexed);
  std::optional<Position> enterSource(Value source);
  Index addVariable(const Size &extent);

  ShapeFacts &facts;
  Tracer tracer;
  const NearMissReporter &decline;
};

} // namespace

Index ScatterMatcher::addVariable(const Size &extent) {
  scatter.extents.push_back(extent);
  return Index::getVariable(scatter.extents.size() - 1, extent);
}

/// Adds a variable for each dimension, and gives the position that they make.
std::optional<Position> ScatterMatcher::enterSource(Value source) {
  Term element{source, {}};
  for (const Size &size : facts.getShape(source))
    element.position.push_back(addVariable(size));
  Size count = getProduct(scatter.extents);
  if (!isPlainTensor(facts, source) || count.getFactor() <= 0)
    return decline("U2", "it writes nothing, or not from a dense tensor");
  if (!tracer.isAvailable(Index(count)))
    return decline("U5", "the number of rows is computed in the loop");

  for (const Term &equal : tracer.follow(element).elements) {
    if (equal.getType() != element.getType())
      break;
    if (tracer.isAvailable(equal) && isPlainTensor(facts, equal.value))
      scatter.sources.push_back(equal);
  }
  if (scatter.sources.empty())
    return decline("U5", "the rows are computed in the loop");
  return element.position;
}

LogicalResult ScatterMatcher::matchInsertion(tensor::InsertSliceOp op) {
  std::optional<Position> position = enterSource(op.getSource());
  if (!position)
    return failure();
  ArrayRef<Index> remaining = *position;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [dim, offset, stride] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
    std::optional<int64_t> step = getConstantIntValue(stride);
    if (step.value_or(0) == 0)
      return decline("U3", "a stride is not a constant other than zero");
    std::optional<Expression> start = Expression::trace(tracer, offset);
    if (!start)
      return decline("U5", "an offset is not integer arithmetic on values from "
                           "outside the loop");
    Index inSlice = dropped.test(dim) ? Index() : remaining.consume_front();
    scatter.coordinates.push_back(*start + (Expression(inSlice) * *step));
  }
  scatter.cache = op.getDest();
  scatter.isUnique = true;
  return success();
}

LogicalResult ScatterMatcher::matchIndexed(const IndexedScatter &indexed) {
  if (!indexed.overwrites())
    return decline("U1", "it combines the new elements with the old ones");
  for (int64_t dim : llvm::seq(indexed.batchRank))
    facts.require(scatter.write, facts.getShape(indexed.source)[dim],
                  facts.getShape(indexed.indices)[dim]);
  std::optional<Position> position = enterSource(indexed.source);
  if (!position)
    return failure();

  scatter.cache = indexed.destination->get();
  scatter.coordinates.resize(facts.getShape(scatter.cache).size());
  for (auto [number, dim] : llvm::enumerate(indexed.indexedDims)) {
    auto batch = ArrayRef(*position).take_front(indexed.batchRank);
    Position where(batch);
    where.emplace_back(static_cast<int64_t>(number));
    tracer.refill();
    std::optional<Expression> index =
        Expression::trace(tracer, Term{indexed.indices, where});
    if (!index)
      return decline("U5", "an index is not arithmetic of at most 64 bits on "
                           "values from outside any loop");
    scatter.coordinates[dim] = *index;
  }
  for (auto [dim, index] :
       llvm::zip_equal(indexed.windowDims,
                       llvm::drop_begin(*position, indexed.batchRank))) {
    // Where such a window would wrap around is anyone's guess.
    if (indexed.wraps && index != Index() &&
        llvm::is_contained(indexed.indexedDims, dim))
      return decline("U1", "an index places a window of several elements");
    scatter.coordinates[dim] = scatter.coordinates[dim] + Expression(index);
  }
  scatter.wraps = indexed.wraps;
  scatter.isUnique = indexed.isUnique;
  return success();
}

static bool isReadOnce(Value tensor) {
  return llvm::count_if(tensor.getUsers(), [](Operation *user) {
           return !isa<tensor::DimOp>(user);
         }) == 1;
}

LogicalResult ScatterMatcher::matchLoop(scf::ForOp loop, OpResult result) {
  int64_t first = getConstantIntValue(loop.getLowerBound()).value_or(-1);
  int64_t step = getConstantIntValue(loop.getStep()).value_or(-1);
  std::optional<int64_t> end = getConstantIntValue(loop.getUpperBound());
  if (first < 0 || step <= 0 || loop.getUnsignedCmp() ||
      (!end && (first != 0 || step != 1)))
    return decline("U4", "its bounds are not constants, nor 0 and a count");
  Size steps =
      end ? Size(llvm::divideCeilSigned(std::max(*end, first) - first, step))
          : facts.countSteps(loop.getUpperBound());
  Index counter = addVariable(steps) * step;
  tracer.enterLoop(loop.getInductionVar(), Index(first, counter.getDigits()));

  Value state = loop.getRegionIterArg(result.getResultNumber());
  Value yielded = loop.getYieldedValues()[result.getResultNumber()];
  if (!isReadOnce(state) || !isReadOnce(yielded))
    return decline("U4", "the loop reads the cache that it writes");
  if (failed(match(cast<OpResult>(yielded))))
    return failure();
  if (scatter.cache != state)
    return decline("U4", "a step does more to the cache than one write");
  scatter.cache = loop.getTiedLoopInit(result)->get();
  scatter.isUnique = false;
  return success();
}

LogicalResult ScatterMatcher::match(OpResult result) {
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return matchLoop(loop, result);
  scatter.write = op;
  if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
    return matchInsertion(insertion);
  if (std::optional<IndexedScatter> indexed = IndexedScatter::read(op))
    return matchIndexed(*indexed);
  return decline("U1", "it is not a well-formed scatter on dense tensors");
}

std::optional<Scatter> raising::matchScatter(ShapeFacts &facts, OpResult result,
                                             const NearMissReporter &decline) {
  Type type = getElementTypeOrSelf(result);
  if (!isWide(type) && !isSupportedNarrow(type) &&
      !isa<Float8E8M0FNUType>(type))
    return decline("U2", "a cache cannot hold {0}", type);
  if (!isPlainTensor(facts, result))
    return decline("U2", "the cache is empty, or not dense");
  ScatterMatcher matcher(facts, decline);
  if (failed(matcher.match(result)))
    return std::nullopt;
  return std::move(matcher.scatter);
}
