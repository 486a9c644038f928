//===- ForeignOps.cpp - The ops of torch-mlir that Sluice knows by name ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/ForeignOps.h"

#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

static ArrayRef<int64_t> getSizes(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

Attribute raising::getForeignAttr(Operation *op, StringRef name) {
  auto properties =
      dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute());
  return properties && properties.contains(name) ? properties.get(name)
                                                 : op->getAttr(name);
}

/// Whether an op takes dense tensors, and gives one that is like the last.
static bool isOnDenseTensors(Operation *op) {
  auto isDense = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.getEncoding();
  };
  return op->getNumOperands() != 0 && op->getNumResults() == 1 &&
         op->getNumSuccessors() == 0 &&
         llvm::all_of(op->getOperandTypes(), isDense) &&
         op->getResult(0).getType() == op->getOperands().back().getType();
}

bool raising::isForeignScatter(Operation *op) {
  return op->getName().getStringRef() == "tm_tensor.scatter";
}

static bool isCombiner(Region &region, Type type) {
  if (!region.hasOneBlock() || region.front().empty())
    return false;
  Block &block = region.front();
  Operation &yield = block.back();
  return block.getArgumentTypes() == TypeRange{type, type} &&
         yield.getName().getStringRef() == "tm_tensor.yield" &&
         yield.getNumResults() == 0 &&
         yield.getOperandTypes() == TypeRange{type};
}

/// Whether each dimension of the destination has an index or a window.
static bool hasValidDims(const IndexedScatter &scatter) {
  auto rank = std::ssize(getSizes(scatter.destination->get()));
  SmallVector<bool> isCovered(rank);
  for (int64_t dim : scatter.indexedDims)
    if (dim < 0 || dim >= rank || std::exchange(isCovered[dim], true))
      return false;
  for (int64_t dim : scatter.windowDims)
    isCovered[dim] = true;
  return !llvm::is_contained(isCovered, false);
}

static std::optional<IndexedScatter> readForeignScatter(Operation *op) {
  auto dims = dyn_cast_if_present<DenseI64ArrayAttr>(
      getForeignAttr(op, "dimension_map"));
  if (!dims || !isOnDenseTensors(op) || op->getNumOperands() != 3 ||
      op->getNumRegions() != 1)
    return std::nullopt;
  Value source = op->getOperand(0), indices = op->getOperand(1);
  Type type = getElementTypeOrSelf(source);
  auto rank = std::ssize(getSizes(op->getResult(0)));
  auto windowRank = std::ssize(getSizes(source)) - 1;
  if (type != getElementTypeOrSelf(op->getResult(0)) ||
      !isCombiner(op->getRegion(0), type) || windowRank < 0 ||
      windowRank > rank ||
      !getElementTypeOrSelf(indices).isSignlessIntOrIndex() ||
      failed(verifyCompatibleShape(getSizes(indices),
                                   {getSizes(source)[0], dims.size()})) ||
      getSizes(indices)[1] != dims.size())
    return std::nullopt;
  auto unique =
      dyn_cast_if_present<BoolAttr>(getForeignAttr(op, "unique_indices"));
  IndexedScatter scatter{
      .destination = &op->getOpOperand(2),
      .source = source,
      .indices = indices,
      .batchRank = 1,
      .indexedDims = llvm::to_vector(dims.asArrayRef()),
      .windowDims = llvm::to_vector(llvm::seq(rank - windowRank, rank)),
      .isUnique = unique && unique.getValue(),
      .wraps = true,
      .combiner = &op->getRegion(0).front()};
  return hasValidDims(scatter) ? std::optional(scatter) : std::nullopt;
}

std::optional<IndexedScatter> IndexedScatter::read(Operation *op) {
  if (isForeignScatter(op))
    return readForeignScatter(op);
  auto scatter = dyn_cast<tensor::ScatterOp>(op);
  if (!scatter)
    return std::nullopt;
  int64_t batchRank = scatter.getIndicesType().getRank() - 1;
  int64_t rank = scatter.getDestType().getRank();
  auto windowDims = llvm::to_vector(llvm::seq(rank));
  if (scatter.getSourceType().getRank() != batchRank + rank)
    llvm::erase_if(windowDims, [&](int64_t dim) {
      return llvm::is_contained(scatter.getScatterDims(), dim);
    });
  return IndexedScatter{.destination = &scatter.getDestMutable(),
                        .source = scatter.getSource(),
                        .indices = scatter.getIndices(),
                        .batchRank = batchRank,
                        .indexedDims =
                            llvm::to_vector(scatter.getScatterDims()),
                        .windowDims = windowDims,
                        .isUnique = scatter.getUnique(),
                        .wraps = false,
                        .combiner = nullptr};
}

bool IndexedScatter::overwrites() const {
  return !combiner ||
         (llvm::hasSingleElement(*combiner) &&
          combiner->back().getOperand(0) == combiner->getArgument(0));
}

Int raising::wrapIndex(KernelBuilder &b, Int index, Int size) {
  Value isNegative = b.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::slt, index, b.constant(index.getType(), 0));
  return b.wrap(
      b.createOrFold<arith::SelectOp>(isNegative, index + size, index));
}

namespace {

/// `softmax(scale * query * keys^T + mask) * values`, for a batch of matrices.
class AttentionExpander {
public:
  explicit AttentionExpander(Operation *op) : op(op), b(op->getLoc(), op) {}

  /// The scale, if the op is well-formed.
  std::optional<double> verify();
  Value expand(double scale);

private:
  enum Loop : uint8_t { kBatch, kRow, kKey, kDepth, kColumn };
  using Loops = std::array<Loop, 3>;

  bool hasMask() const { return op->getNumOperands() == 5; }
  /// The loops that index each operand.
  SmallVector<Loops> getOperandLoops() const;
  void checkSizes();
  Value createEmpty(Loops loops, Type type);
  Value multiply(Value lhs, Value rhs, bool transposesRhs, Loops loops);
  Value map(ValueRange inputs, Value init,
            function_ref<Value(ValueRange)> body);

  Operation *op;
  KernelBuilder b;
  std::array<OpFoldResult, 5> sizes;
};

} // namespace

SmallVector<AttentionExpander::Loops>
AttentionExpander::getOperandLoops() const {
  SmallVector<Loops> loops{
      {kBatch, kRow, kDepth}, {kBatch, kKey, kDepth}, {kBatch, kKey, kColumn}};
  if (hasMask())
    loops.push_back({kBatch, kRow, kKey});
  loops.push_back({kBatch, kRow, kColumn});
  return loops;
}

std::optional<double> AttentionExpander::verify() {
  if (!isOnDenseTensors(op) || op->getNumRegions() != 0 ||
      (op->getNumOperands() != 4 && !hasMask()))
    return std::nullopt;
  SmallVector<int64_t> known(sizes.size(), ShapedType::kDynamic);
  for (auto [number, operand, loops] :
       llvm::enumerate(op->getOperands(), getOperandLoops())) {
    Type type = getElementTypeOrSelf(operand);
    bool isBooleanMask = hasMask() && number == 3 && type.isInteger(1);
    if ((!isWide(type) && !isBooleanMask) ||
        failed(verifyCompatibleShape(
            getSizes(operand),
            {known[loops[0]], known[loops[1]], known[loops[2]]})))
      return std::nullopt;
    for (auto [loop, size] : llvm::zip_equal(loops, getSizes(operand)))
      known[loop] = std::max(known[loop], size);
  }
  Attribute causal = getForeignAttr(op, "is_causal");
  if (causal && causal != b.getBoolAttr(false))
    return std::nullopt;
  Attribute scale = getForeignAttr(op, "scale");
  if (auto number = dyn_cast_if_present<FloatAttr>(scale))
    return number.getValueAsDouble();
  if (scale || known[kDepth] <= 0)
    return std::nullopt;
  return 1 / std::sqrt(static_cast<double>(known[kDepth]));
}

void AttentionExpander::checkSizes() {
  for (auto [operand, loops] :
       llvm::zip_equal(op->getOperands(), getOperandLoops())) {
    for (auto [dim, loop] : llvm::enumerate(loops)) {
      Int size = b.dim(operand, static_cast<int64_t>(dim));
      if (!sizes[loop]) {
        sizes[loop] = getAsOpFoldResult(size);
        continue;
      }
      Value agrees = size.equals(
          getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[loop]));
      if (!matchPattern(agrees, m_One()))
        cf::AssertOp::create(
            b, agrees, "tm_tensor.attention: expected the operands to agree");
      if (getConstantIntValue(Value(size)))
        sizes[loop] = getAsOpFoldResult(size);
    }
  }
}

Value AttentionExpander::createEmpty(Loops loops, Type type) {
  return tensor::EmptyOp::create(
      b, {sizes[loops[0]], sizes[loops[1]], sizes[loops[2]]}, type);
}

Value AttentionExpander::multiply(Value lhs, Value rhs, bool transposesRhs,
                                  Loops loops) {
  Value zeros = linalg::FillOp::create(b, b.real(b.getF32Type(), 0),
                                       createEmpty(loops, b.getF32Type()))
                    .getResult(0);
  auto select = [&](ArrayRef<unsigned> dims) {
    return AffineMap::getMultiDimMapWithTargets(4, dims, b.getContext());
  };
  ArrayAttr maps = b.getAffineMapArrayAttr(
      {select({0, 1, 3}), transposesRhs ? select({0, 2, 3}) : select({0, 3, 2}),
       select({0, 1, 2})});
  return linalg::ContractOp::create(b, zeros.getType(), ValueRange{lhs, rhs},
                                    zeros, maps)
      .getResult(0);
}

Value AttentionExpander::map(ValueRange inputs, Value init,
                             function_ref<Value(ValueRange)> body) {
  SmallVector<AffineMap> maps(inputs.size() + 1, b.getMultiDimIdentityMap(3));
  SmallVector<utils::IteratorType> iterators(3, utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(
      b, init.getType(), inputs, init, maps, iterators,
      [&](OpBuilder &nested, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(b);
        b.restoreInsertionPoint(nested.saveInsertionPoint());
        linalg::YieldOp::create(b, body(elements.drop_back()));
      });
  return generic.getResult(0);
}

Value AttentionExpander::expand(double scale) {
  checkSizes();
  Type f32 = b.getF32Type();
  Loops scoreLoops{kBatch, kRow, kKey};
  SmallVector<Value> inputs{multiply(op->getOperand(0), op->getOperand(1),
                                     /*transposesRhs=*/true, scoreLoops)};
  if (hasMask())
    inputs.push_back(op->getOperand(3));
  Value init = createEmpty(scoreLoops, f32);
  Value scores = map(inputs, init, [&](ValueRange elements) -> Value {
    Value score = arith::MulFOp::create(b, elements[0], b.real(f32, scale));
    if (!hasMask())
      return score;
    if (elements[1].getType().isInteger(1))
      return arith::SelectOp::create(b, elements[1], score,
                                     b.real(f32, -HUGE_VAL));
    return arith::AddFOp::create(b, score, b.convertFloat(elements[1], f32));
  });
  Value weights = linalg::SoftmaxOp::create(b, init.getType(), scores, init, 2)
                      ->getResult(0);
  Value sums = multiply(weights, op->getOperand(2), /*transposesRhs=*/false,
                        {kBatch, kRow, kColumn});
  Value output = op->getOperands().back();
  return map(sums, output, [&](ValueRange elements) {
    return b.convertFloat(elements[0], getElementTypeOrSelf(output));
  });
}

void raising::expandForeignAttention(Operation *op) {
  if (op->getName().getStringRef() != "tm_tensor.attention")
    return;
  AttentionExpander expander(op);
  if (std::optional<double> scale = expander.verify()) {
    op->getResult(0).replaceAllUsesWith(expander.expand(*scale));
    op->erase();
  }
}
