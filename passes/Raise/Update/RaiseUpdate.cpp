//===- RaiseUpdate.cpp - Rewrites a scatter to sluice.cache_update --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Dimensions that the scatter covers whole, whatever the indices are, can be
// the heads and the width of a row. All others make up the slot:
//
//   cache[slot[t], h, d]          nhd, with pages of one slot
//   cache[page[t], slot[t], h, d] nhd
//   cache[b, h, position[t], d]   hnd, with a page for each b
//
//===----------------------------------------------------------------------===//

#include "Raise/ForeignOps.h"
#include "Raise/Update/Scatter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

/// The roles of a cache's dimensions.
struct Roles {
  CacheLayout layout = CacheLayout::Nhd;
  Variables pages, slots, heads, columns;
};

} // namespace

/// Whether a dimension is written whole, along a variable of its own.
static bool isCoveredWhole(const Scatter &scatter, ArrayRef<Size> shape,
                           unsigned dim) {
  std::optional<Index> index = scatter.coordinates[dim].asIndex();
  if (!index || !shape[dim].isStatic())
    return false;
  if (index->getDigits().empty())
    return shape[dim] == 1 && index == Index();
  unsigned variable = index->getDigits().front().variable;
  return index == Index::getVariable(variable, shape[dim]) &&
         llvm::count_if(scatter.coordinates, [&](const Expression &other) {
           return uses(other.getDigits(), variable);
         }) == 1;
}

static Roles assignRoles(const Scatter &scatter, ArrayRef<Size> shape) {
  auto isWhole = [&](unsigned dim) {
    return isCoveredWhole(scatter, shape, dim);
  };
  auto range = [](unsigned begin, unsigned end) {
    return llvm::to_vector<4>(llvm::seq(begin, end));
  };
  // The slot's last run of dimensions is `first .. end`; `end ..` are whole.
  auto rank = static_cast<unsigned>(shape.size());
  unsigned end = rank;
  while (end > 1 && isWhole(end - 1))
    --end;
  unsigned first = end;
  while (first > 0 && (first == end || !isWhole(first - 1)))
    --first;

  if (rank - end < 2 && first > 0 &&
      getProduct(shape.slice(first, end - first)).isStatic())
    return {CacheLayout::Hnd, range(0, first - 1), range(first, end),
            range(first - 1, first), range(end, rank)};
  unsigned pagesEnd = end > 1 && shape[end - 1].isStatic() ? end - 1 : end;
  unsigned headsEnd = rank > end ? rank - 1 : rank;
  return {CacheLayout::Nhd, range(0, pagesEnd), range(pagesEnd, end),
          range(end, headsEnd), range(headsEnd, rank)};
}

/// The variables of the tokens, of the heads and of the columns.
static std::array<Variables, 3> groupVariables(const Scatter &scatter,
                                               const Roles &roles) {
  auto getVariables = [&](ArrayRef<unsigned> dims) {
    Variables variables;
    for (unsigned dim : dims)
      for (const Digit &digit : scatter.coordinates[dim].getDigits())
        variables.push_back(digit.variable);
    return variables;
  };
  Variables heads = getVariables(roles.heads);
  Variables columns = getVariables(roles.columns);
  // The tokens keep their order, so the same one of two with a slot wins.
  Variables tokens;
  for (unsigned variable : llvm::seq<unsigned>(scatter.extents.size()))
    if (!llvm::is_contained(heads, variable) &&
        !llvm::is_contained(columns, variable))
      tokens.push_back(variable);
  return {tokens, heads, columns};
}

/// Whether each variable can be told from a coordinate that has no other.
static bool isInjective(const Scatter &scatter) {
  auto isToldBy = [&](unsigned variable, const Expression &coordinate) {
    int64_t slope = coordinate.getSlope(variable).value_or(0);
    return (slope == 1 || slope == -1) && coordinate.getDigits().size() == 1 &&
           (!scatter.wraps || coordinate.asIndex());
  };
  return llvm::all_of(llvm::enumerate(scatter.extents), [&](auto variable) {
    return variable.value() == 1 ||
           llvm::any_of(scatter.coordinates, [&](const Expression &coordinate) {
             return isToldBy(variable.index(), coordinate);
           });
  });
}

/// Each token's slot, or a number that is none if a coordinate is out of range.
static Value buildSlots(ViewBuilder &b, const Scatter &scatter,
                        ArrayRef<Size> shape, const Roles &roles) {
  SmallVector<Expression, 0> inputs;
  for (unsigned dim : llvm::concat<const unsigned>(roles.pages, roles.slots)) {
    inputs.push_back(scatter.coordinates[dim]);
    inputs.emplace_back(Index(shape[dim]));
  }
  return tabulate(b, scatter.extents[0], inputs, [&](ArrayRef<Int> values) {
    Int slot = b.constant(b.getI64Type(), 0);
    Int isInside = b.constant(b.getI1Type(), 1);
    for (size_t i = 0; i < values.size(); i += 2) {
      Int index = values[i], size = values[i + 1];
      std::optional<Index> known = inputs[i].asIndex();
      std::optional<Index> limit = inputs[i + 1].asIndex();
      if (scatter.wraps && !known)
        index = wrapIndex(b, index, size);
      // The op itself skips a slot that is outside the cache.
      if (values.size() > 2 &&
          !(known && limit && known->isBelow(limit->getOffset())))
        isInside = (index < size) & isInside;
      slot = index + (slot * size);
    }
    return b.createOrFold<arith::SelectOp>(isInside, slot,
                                           b.constant(b.getI64Type(), -1));
  });
}

/// The cache in four dimensions.
static Shape getPagedShape(ShapeFacts &facts, Value cache, const Roles &roles) {
  Shape shape = facts.getShape(cache);
  auto count = [&](ArrayRef<unsigned> dims) {
    return getProduct(
        llvm::map_to_vector<4>(dims, [&](unsigned dim) { return shape[dim]; }));
  };
  Shape paged{count(roles.pages), count(roles.slots), count(roles.heads),
              count(roles.columns)};
  if (roles.layout == CacheLayout::Hnd) {
    std::swap(paged[1], paged[2]);
    return paged;
  }
  // A flat view of a paged cache has the same slots as the cache.
  if (auto view = cache.getDefiningOp<tensor::CollapseShapeOp>()) {
    Shape source = facts.getShape(view.getSrc());
    if (source.size() == 4 && source[1].isStatic() && source[2] == paged[2] &&
        source[3] == paged[3])
      return source;
  }
  return paged;
}

/// The scatter's variables are the token, the head and the column.
static Value buildUpdate(ViewBuilder &b, const Scatter &scatter,
                         const Roles &roles) {
  ShapeFacts &facts = b.getFacts();
  Shape shape = facts.getShape(scatter.cache);
  Shape paged = getPagedShape(facts, scatter.cache, roles);
  Value cache = b.reshape(scatter.cache, shape, paged);
  Value rows = b.regroup(
      chooseCheapest(facts, scatter.sources, scatter.extents), scatter.extents);
  Value slots = buildSlots(b, scatter, shape, roles);
  ArrayAttr layouts = roles.layout == CacheLayout::Nhd
                          ? nullptr
                          : b.getStrArrayAttr({getName(roles.layout)});
  auto update = CacheUpdateOp::create(
      b, cache.getType(), cache, rows, slots, /*table=*/Value(),
      /*positions=*/Value(), /*starts=*/Value(), layouts, scatter.isUnique);
  return b.castTo(b.reshape(update->getResult(0), paged, shape),
                  scatter.cache.getType());
}

/// Makes a write to a transposed cache one to the cache itself.
static linalg::TransposeOp skipTransposition(Scatter &scatter) {
  auto transpose = scatter.cache.getDefiningOp<linalg::TransposeOp>();
  if (transpose) {
    scatter.cache = transpose.getInput();
    applyPermutationToVector(
        scatter.coordinates,
        invertPermutationVector(transpose.getPermutation()));
  }
  return transpose;
}

/// Chooses the layout, and changes the variables to token, head and column.
static std::optional<Roles> arrangeInRows(ShapeFacts &facts, Scatter &scatter,
                                          const NearMissReporter &decline) {
  SmallVector<Digit> digits;
  for (const Expression &coordinate : scatter.coordinates)
    llvm::append_range(digits, coordinate.getDigits());
  if (failed(scatter.substitute(splitVariables(scatter.extents, digits))))
    return decline("U2", "its sizes are not products of one another");
  Roles roles = assignRoles(scatter, facts.getShape(scatter.cache));
  if (roles.columns.empty() && isa<tensor::InsertSliceOp>(scatter.write))
    return decline("U3", "it does not cover a last dimension of static size");
  scatter.isUnique |= isInjective(scatter);
  std::optional<Substitution> join =
      joinVariables(scatter.extents, groupVariables(scatter, roles));
  if (!join || failed(scatter.substitute(*join)))
    return decline("U2", "its sizes are not products of one another");
  return roles;
}

/// Compiled code checks a loop's slices, and a slice of all rows, but no
/// gather.
static bool staysChecked(ShapeFacts &facts, const Scatter &scatter) {
  const Term &rows = chooseCheapest(facts, scatter.sources, scatter.extents);
  return classifyRegrouped(facts, rows, scatter.extents) != ViewKind::Gather ||
         llvm::all_of_zip(rows.position, facts.getShape(rows.value),
                          std::mem_fn(&Index::isBelow));
}

/// Leaves the loops that carried a cache with nothing to do for it.
static void bypassWrites(Raiser &raiser, OpResult result) {
  while (auto loop = dyn_cast<scf::ForOp>(result.getOwner())) {
    BlockArgument state = loop.getRegionIterArg(result.getResultNumber());
    OpOperand *yielded = loop.getTiedLoopYieldedValue(state);
    result = cast<OpResult>(yielded->get());
    result.replaceAllUsesWith(state);
    raiser.release(result.getOwner());
  }
}

static void raiseUpdatedCache(Raiser &raiser, OpResult result) {
  ShapeFacts &facts = raiser.getFacts();
  Operation *op = result.getOwner();
  NearMissReporter decline(op->getLoc(), CacheUpdateOp::getOperationName());
  std::optional<Scatter> scatter = matchScatter(facts, result, decline);
  if (!scatter)
    return;
  linalg::TransposeOp transpose = skipTransposition(*scatter);
  std::optional<Roles> roles = arrangeInRows(facts, *scatter, decline);
  if (!roles)
    return;
  if (op != scatter->write && !staysChecked(facts, *scatter)) {
    decline("U5",
            "its rows may lie outside the tensor that it takes them from");
    return;
  }

  ViewBuilder b = raiser.after(op);
  Value updated = buildUpdate(b, *scatter, *roles);
  if (transpose)
    updated = linalg::TransposeOp::create(b, updated, transpose.getInit(),
                                          transpose.getPermutation())
                  ->getResult(0);
  // The new ops take their sizes from the cache, so size queries can move too.
  result.replaceAllUsesWith(updated);
  raiser.release(op);
  bypassWrites(raiser, result);
}

void raising::raiseCacheUpdate(Raiser &raiser, Operation *op) {
  // Each update goes right after the op, so the last one is made first.
  for (OpResult result : llvm::reverse(op->getResults()))
    if (resemblesUpdate(result))
      raiseUpdatedCache(raiser, result);
}
