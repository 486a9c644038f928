//===- CollectiveAxes.cpp - Recovering the axis of a collective -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// PyTorch gathers and scatters along the first axis only. For another, it cuts
// the wide tensor into one slice for each member, and joins those along the
// other axis: after a gather, and before a scatter.
//
//===----------------------------------------------------------------------===//

#include "Raise/Collectives.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

namespace {
/// The operands of a concatenation are all of `source`, cut along `axis`.
struct Cut {
  Value source;
  int64_t axis;
};
} // namespace

static bool isSizeOf(OpFoldResult size, Value tensor, int64_t dim) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return constant == cast<TensorType>(tensor.getType()).getDimSize(dim);
  auto query = cast<Value>(size).getDefiningOp<tensor::DimOp>();
  return query && query.getSource() == tensor &&
         query.getConstantIndex() == dim;
}

static bool isShare(Value value, Cut cut, int64_t member, int64_t members) {
  auto slice = value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || slice.getSource() != cut.source || !slice.hasUnitStride() ||
      slice.getDroppedDims().any())
    return false;
  int64_t whole = slice.getSourceType().getDimSize(cut.axis);
  for (auto [dim, offset, size] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes())) {
    bool isRight =
        std::cmp_equal(dim, cut.axis)
            ? whole > 0 && whole % members == 0 &&
                  isConstantIntValue(size, whole / members) &&
                  isConstantIntValue(offset, whole / members * member)
            : isZeroInteger(offset) && isSizeOf(size, cut.source, dim);
    if (!isRight)
      return false;
  }
  return true;
}

static std::optional<Cut> findCut(tensor::ConcatOp join, int64_t members) {
  auto first =
      join ? join.getInputs().front().getDefiningOp<tensor::ExtractSliceOp>()
           : nullptr;
  if (!first || std::cmp_not_equal(join.getInputs().size(), members))
    return std::nullopt;
  for (int64_t axis : llvm::seq(first.getSourceType().getRank())) {
    Cut cut{first.getSource(), axis};
    if (llvm::all_of(llvm::seq(members), [&](int64_t member) {
          return isShare(join.getInputs()[member], cut, member, members);
        }))
      return cut;
  }
  return std::nullopt;
}

static void eraseWithSlices(tensor::ConcatOp join) {
  SmallVector<Value> slices = join.getInputs();
  join.erase();
  for (Value slice : slices)
    if (slice.use_empty())
      slice.getDefiningOp()->erase();
}

static void recoverAxisOf(ReduceScatterStartOp op, int64_t members) {
  auto join = op.getInputs().front().getDefiningOp<tensor::ConcatOp>();
  std::optional<Cut> cut = findCut(join, members);
  if (!cut || join.getDim() != 0 ||
      join.getInputs().front().getType() !=
          op.getFuture().getType().getTensors().front())
    return;
  op.getInputsMutable().assign(cut->source);
  op.setScatterAxis(APInt(64, cut->axis));
  if (join.use_empty())
    eraseWithSlices(join);
}

static void recoverAxisOf(AllGatherStartOp op, int64_t members) {
  StartOpInterface start = op;
  Value shard = op.getInputs().front(), wide = start.getWait().getResult(0);
  tensor::ConcatOp join;
  SmallVector<tensor::DimOp> queries;
  for (Operation *user : wide.getUsers()) {
    if (auto query = dyn_cast<tensor::DimOp>(user);
        query && query.getConstantIndex() > 0) {
      queries.push_back(query);
      continue;
    }
    auto next = isa<tensor::ExtractSliceOp>(user) && user->hasOneUse()
                    ? dyn_cast<tensor::ConcatOp>(*user->user_begin())
                    : nullptr;
    if (!next || (join && join != next))
      return;
    join = next;
  }
  std::optional<Cut> cut = findCut(join, members);
  if (!cut || cut->source != wide || cut->axis != 0)
    return;

  for (tensor::DimOp query : queries)
    query.getSourceMutable().assign(shard);
  op.setGatherAxis(APInt(64, join.getDim()));
  wide.setType(start.getResultType(shard.getType(), members));
  op.getFuture().setType(FutureType::get(op.getContext(), wide.getType()));
  join.replaceAllUsesWith(OpBuilder(join).createOrFold<tensor::CastOp>(
      join.getLoc(), join.getType(), wide));
  eraseWithSlices(join);
}

void raising::recoverAxis(StartOpInterface start) {
  if (auto gather = dyn_cast<AllGatherStartOp>(*start))
    recoverAxisOf(gather, start.getGroupSize());
  else if (auto scatter = dyn_cast<ReduceScatterStartOp>(*start))
    recoverAxisOf(scatter, start.getGroupSize());
}
