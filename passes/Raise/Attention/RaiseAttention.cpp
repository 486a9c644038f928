//===- RaiseAttention.cpp - Rewrites attention to the op ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Plan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

static Value buildCache(ViewBuilder &b, const Attention &attention,
                        const PagedCache &cache) {
  Value tensor = cache.access.tensor;
  Shape shape = b.getFacts().getShape(tensor);
  if (!cache.copied.empty()) {
    shape = llvm::map_to_vector<4>(
        cache.copied, [&](unsigned v) { return attention.extents[v]; });
    tensor = gather(b, shape, tensor, cache.access.coordinates);
  }
  const Paging &paging = cache.paging;
  Shape paged{paging.pages, paging.pageSize,
              paging.head ? attention.extents[*paging.head] : 1,
              attention.extents[attention.depth]};
  if (paging.layout == CacheLayout::Hnd)
    std::swap(paged[1], paged[2]);
  return b.reshape(tensor, shape, paged);
}

static Value buildStarts(ViewBuilder &b, const AttentionPlan &plan) {
  if (std::optional<Size> count = plan.tableShape[0].plus(1))
    return tabulate(
        b, *count,
        Expression(Index::getVariable(0, *count) * plan.queriesPerSequence));
  Int sequences = b.wrap(b.compute(plan.tableShape[0]));
  return b.generate({}, getAsOpFoldResult(sequences + 1), b.getI64Type(),
                    [&](ValueRange) {
                      Int sequence = b.wrap(linalg::IndexOp::create(b, 0));
                      return (sequence * b.compute(plan.queriesPerSequence))
                          .to(b.getI64Type());
                    });
}

static Value buildLengths(ViewBuilder &b, const AttentionPlan &plan) {
  SmallVector<Expression, 0> inputs;
  for (const auto &[length, limit] : plan.visibility.lengths)
    inputs.append({length, limit.value_or(0)});
  return tabulate(b, plan.tableShape[0], inputs, [&](ArrayRef<Int> values) {
    Value unbounded = b.constant(b.getI64Type(), INT64_MAX);
    Value least = unbounded;
    for (size_t i = 0; i < values.size(); i += 2) {
      Value applies = b.createOrFold<arith::CmpIOp>(
          arith::CmpIPredicate::sge, values[i + 1],
          b.constant(b.getI64Type(), 0));
      least = b.createOrFold<arith::MinSIOp>(
          b.createOrFold<arith::SelectOp>(applies, values[i], unbounded),
          least);
    }
    return least;
  });
}

static Value buildDescale(ViewBuilder &b, double constant,
                          ArrayRef<Factor> factors) {
  Type f32 = b.getF32Type();
  if (factors.empty())
    return b.real(RankedTensorType::get({}, f32), constant);
  return b.generate({}, {}, f32, [&](ValueRange) {
    Value product = b.real(f32, constant);
    for (const Factor &factor : factors) {
      Value number = b.convertFloat(b.extract(factor.getEarliest()), f32);
      product = factor.isDivisor
                    ? b.createOrFold<arith::DivFOp>(product, number)
                    : b.createOrFold<arith::MulFOp>(number, product);
    }
    return product;
  });
}

static SmallVector<Value> buildDescales(ViewBuilder &b,
                                        const Attention &attention) {
  const Multiplier &scores = attention.scoreScale;
  const Multiplier &values = attention.valueScale;
  if (scores.factors.empty() && values.factors.empty() && values.constant == 1)
    return {};
  return {buildDescale(b, 1, {}), buildDescale(b, 1, scores.factors),
          buildDescale(b, values.constant, values.factors)};
}

static Value buildAttention(ViewBuilder &b, const Attention &attention,
                            const AttentionPlan &plan, Type elementType) {
  Value query = b.regroup(plan.query, plan.queryShape);
  Value keys = buildCache(b, attention, plan.keys);
  Value values = buildCache(b, attention, plan.values);
  Value table = tabulate(b, plan.tableShape, plan.keys.paging.page);
  Value starts = buildStarts(b, plan);
  Value lengths = buildLengths(b, plan);
  SmallVector<Value> descales = buildDescales(b, attention);

  auto number = [&](double value) {
    return b.getF32FloatAttr(static_cast<float>(value));
  };
  std::optional<int64_t> window = plan.visibility.window;
  return PagedAttentionOp::create(
             b, getTensorType(plan.queryShape, elementType), query, keys,
             values, table, starts, lengths, descales, /*scales=*/ValueRange(),
             /*sinks=*/Value(), /*slopes=*/Value(), /*buffer=*/Value(),
             number(attention.scoreScale.constant),
             window ? b.getI64IntegerAttr(*window) : IntegerAttr(),
             attention.softcap ? number(*attention.softcap) : FloatAttr(),
             /*scale_block=*/IntegerAttr(),
             b.getStrArrayAttr({getName(plan.keys.paging.layout),
                                getName(plan.values.paging.layout)}),
             /*tile=*/DenseI64ArrayAttr())
      .getResult();
}

void raising::raiseAttention(Raiser &raiser, Operation *op) {
  auto product = dyn_cast<linalg::LinalgOp>(op);
  if (!product)
    return;
  ShapeFacts &facts = raiser.getFacts();
  NearMissReporter decline(op->getLoc(), PagedAttentionOp::getOperationName());
  std::optional<Attention> attention = matchAttention(facts, product, decline);
  std::optional<AttentionPlan> plan =
      attention ? planAttention(facts, *attention, decline) : std::nullopt;
  if (!plan)
    return;

  ViewBuilder b = raiser.after(op);
  Value result = op->getResult(0);
  Value raised =
      buildAttention(b, *attention, *plan, getElementTypeOrSelf(result));
  ArrayRef<Size> split =
      ArrayRef(attention->extents).take_front(attention->key);
  Value view = b.reshape(b.view({raised, plan->resultPosition}, split), split,
                         facts.getShape(result));
  raiser.replace(result, b.castTo(view, result.getType()));
}
