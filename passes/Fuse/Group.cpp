//===- Group.cpp - Choosing the ops that join an anchor -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A group grows forwards from the anchor's result, and then backwards from all
// that its kernel reads into registers. The rules are those of Fusable.h.
//
//===----------------------------------------------------------------------===//

#include "Fuse/Group.h"
#include "Fuse/BlockOrder.h"
#include "Fuse/Rows.h"
#include "Raise/DeadOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <set>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::fusion;

/// Bounds the size of a kernel, and the work of finding its ops.
static constexpr size_t kMaxOps = 96;

namespace {
class Grouper {
public:
  explicit Grouper(Operation *anchor)
      : anchor(anchor), last(anchor), ends{anchor} {
    members.insert(anchor);
  }

  void addConsumers();
  void addQuantization();
  void addQuery();
  void addProducers();
  Group getGroup() const;

private:
  SmallVector<Operation *> getReaders(Operation *op) const;
  OpSet findFollowers();
  bool endsFusion(Operation *end, const OpSet &followers, OpSet &needed) const;
  bool isFormula(Operation *op) const;
  bool isIntact(Operation *op, Operation *end) const;
  bool isNeededOncePerRow(Operation *op) const;
  bool admitProducer(Operation *op);
  InFlightDiagnostic decline(Operation *op) const {
    return emitRemark(op->getLoc())
           << "not fused with " << anchor->getName().getStringRef() << ": ";
  }

  Operation *anchor;
  /// The op in whose place the fusion will stand.
  Operation *last;
  SmallVector<Operation *> ends;
  OpSet members;
  /// The members that stay outside as well.
  DenseSet<Operation *> repeated;
  /// Those of which a row of the kernel needs one element.
  DenseSet<Operation *> perRow;
};
} // namespace

/// The ops of the anchor's block that read the elements that `op` gives. A
/// reader in another block is null.
SmallVector<Operation *> Grouper::getReaders(Operation *op) const {
  SmallVector<Operation *> readers;
  for (OpOperand &use : op->getUses())
    if (!raising::usesOnlyShape(use))
      readers.push_back(
          anchor->getBlock()->findAncestorOpInBlock(*use.getOwner()));
  return readers;
}

/// F1. A reduction, or an op of another kind altogether, is no near miss.
bool Grouper::isFormula(Operation *op) const {
  if (isFusable(op))
    return true;
  if (isa<QuantizeOp>(op) && isa<CacheUpdateOp>(anchor)) {
    if (quantizesRows(op))
      return true;
    decline(op) << "its blocks do not lie along a static last dimension "
                   "(rule F1)";
  }
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (Operation *scalarOp = findUnfusableScalarOp(op);
      scalarOp && structured.getNumReductionLoops() == 0)
    decline(op) << "its body holds '" << scalarOp->getName() << "' (rule F1)";
  return false;
}

/// F4.
bool Grouper::isIntact(Operation *op, Operation *end) const {
  Operation *writer = findOverwriter(op, end);
  if (writer && !isReshape(op))
    (decline(op) << "it reads a cache that is being written (rule F4)")
            .attachNote(writer->getLoc())
        << "this writes the cache";
  return !writer;
}

/// The anchor and the ops after it that F1, F2 and F4 allow, in order.
OpSet Grouper::findFollowers() {
  OpSet followers = members;
  std::set<Operation *, InBlockOrder> candidates;
  auto addReaders = [&](Operation *op) {
    for (Operation *reader : getReaders(op))
      if (reader)
        candidates.insert(reader);
  };
  addReaders(anchor);
  while (!candidates.empty() && followers.size() < kMaxOps / 2) {
    Operation *op = candidates.extract(candidates.begin()).value();
    if (!isFormula(op))
      continue;
    if (!followsInPlace(op, followers)) {
      if (!isCheap(op))
        decline(op) << "it reads the product's elements in another order than "
                       "it writes its own, or as indices or divisors (rule F2)";
      continue;
    }
    followers.insert(op);
    addReaders(op);
  }
  return followers;
}

/// F3: whether the followers that `end` needs are needed by nothing else.
bool Grouper::endsFusion(Operation *end, const OpSet &followers,
                         OpSet &needed) const {
  needed.insert(end);
  for (Operation *op : llvm::reverse(followers)) {
    SmallVector<Operation *> readers = getReaders(op);
    auto isNeeded = [&](Operation *reader) { return needed.contains(reader); };
    if (op == end || llvm::none_of(readers, isNeeded))
      continue;
    if (!llvm::all_of(readers, isNeeded))
      return false;
    needed.insert(op);
  }
  return true;
}

void Grouper::addConsumers() {
  OpSet followers = findFollowers();
  Operation *firstLeftOut = nullptr;
  for (Operation *end : llvm::reverse(llvm::drop_begin(followers))) {
    if (isReshape(end))
      continue;
    OpSet needed;
    if (!endsFusion(end, followers, needed)) {
      firstLeftOut = end;
      continue;
    }
    if (llvm::all_of(needed,
                     [&](Operation *op) { return isIntact(op, end); })) {
      members = needed;
      ends = {last = end};
      return;
    }
  }
  if (firstLeftOut)
    decline(firstLeftOut) << "what it reads has other users (rule F3)";
}

void Grouper::addQuantization() {
  OpSet path = members;
  while (path.back() == anchor || isReshape(path.back())) {
    SmallVector<Operation *> readers = getReaders(path.back());
    if (readers.size() != 1 || !readers.front())
      return;
    path.insert(readers.front());
  }
  auto quantize = dyn_cast<QuantizeOp>(path.back());
  if (quantize && quantizesHeads(quantize, cast<PagedAttentionOp>(anchor)) &&
      isIntact(anchor, quantize)) {
    members = path;
    ends = {last = quantize};
  }
}

/// The query of the attention that reads an update is mostly computed like its
/// keys, and would else take a launch of its own.
void Grouper::addQuery() {
  auto readers = llvm::filter_to_vector(anchor->getResult(0).getUsers(),
                                        llvm::IsaPred<PagedAttentionOp>);
  if (readers.size() != 1)
    return;
  Operation *query = cast<PagedAttentionOp>(readers.front())
                         .getQuery()
                         .getDefiningOp(),
            *source = query;
  while (isView(source))
    source = source->getOperand(0).getDefiningOp();
  if (!source || !isFusable(source) || !isFusable(query) ||
      query->getNumResults() != 1 || query->getBlock() != anchor->getBlock() ||
      source->getBlock() != anchor->getBlock() || getReaders(query) != readers)
    return;
  // Nothing may need the one of the two that moves down to the other.
  Operation *end = isBefore(anchor, query) ? query : anchor;
  for (Operation *op : {anchor, query}) {
    for (Operation *user : op->getUsers()) {
      user = anchor->getBlock()->findAncestorOpInBlock(*user);
      if (!user || !isBefore(end, user))
        return;
    }
  }
  for (Operation *op = anchor; op != end; op = op->getNextNode())
    if (op != anchor && !isMemoryEffectFree(op) && !isa<cf::AssertOp>(op))
      return;
  if (findOverwriter(query, end))
    return;
  members.insert(query);
  ends.push_back(query);
  last = end;
}

/// Whether the reader takes the same element of `use` for all its columns.
static bool isSpreadOverColumns(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return false;
  AffineMap output = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  std::optional<RowReduction> reduction = RowReduction::match(op);
  if (!reduction && output.getNumResults() == 0)
    return true;
  return !op.getMatchingIndexingMap(&use).isFunctionOfDim(
      reduction ? reduction->loop
                : output.getDimPosition(output.getNumResults() - 1));
}

bool Grouper::isNeededOncePerRow(Operation *op) const {
  return llvm::all_of(op->getUses(), [&](OpOperand &use) {
    Operation *reader =
        anchor->getBlock()->findAncestorOpInBlock(*use.getOwner());
    return !members.contains(reader) || raising::usesOnlyShape(use) ||
           isSpreadOverColumns(use) ||
           (perRow.contains(reader) && !RowReduction::match(reader));
  });
}

/// All readers of `op` that will be members already are.
bool Grouper::admitProducer(Operation *op) {
  if (isNeededOncePerRow(op))
    perRow.insert(op);
  bool reduces = perRow.contains(op) && !isa<ScaledMatmulOp>(anchor) &&
                 RowReduction::match(op);
  // What other kernels read from memory is no near miss.
  bool isUpdate = isa<CacheUpdateOp>(anchor);
  if (!(reduces || (isUpdate ? isFormula(op) : isFusable(op))) ||
      !isIntact(op, last))
    return false;
  // The matrix unit takes its operands from memory.
  if (llvm::all_of(getReaders(op), [&](Operation *reader) {
        return members.contains(reader) && !repeated.contains(reader) &&
               !isa<ScaledMatmulOp>(reader);
      }))
    return true;
  if (isCheap(op))
    return repeated.insert(op).second;
  if (llvm::is_contained(op->getUsers(), anchor) && isUpdate)
    decline(op) << "its result has other users (rule F3)";
  return false;
}

/// The operands of `op` that its kernel reads into registers.
static SmallVector<Value> getRegisterOperands(Operation *op) {
  if (isa<ScaledMatmulOp>(op))
    return {};
  if (auto update = dyn_cast<CacheUpdateOp>(op)) {
    SmallVector<Value> operands = update.getRows();
    operands.push_back(update.getPlaces());
    return operands;
  }
  return llvm::map_to_vector(getReads(op), std::mem_fn(&OpOperand::get));
}

void Grouper::addProducers() {
  std::set<Operation *, InBlockOrder> candidates;
  auto addOperands = [&](Operation *op) {
    for (Value operand : getRegisterOperands(op))
      if (Operation *producer = operand.getDefiningOp();
          producer && producer->getBlock() == anchor->getBlock() &&
          !members.contains(producer))
        candidates.insert(producer);
  };
  if (auto type = dyn_cast<ShapedType>(last->getResult(0).getType());
      type && type.getShape().take_back() == ArrayRef<int64_t>(1))
    perRow.insert(last);
  llvm::for_each(members, addOperands);
  while (!candidates.empty() && members.size() < kMaxOps) {
    Operation *op = candidates.extract(std::prev(candidates.end())).value();
    if (admitProducer(op)) {
      members.insert(op);
      addOperands(op);
    }
  }
}

Group Grouper::getGroup() const {
  // A reshape costs nothing where it stands.
  if (llvm::all_of(members, [&](Operation *op) {
        return op == anchor || isReshape(op);
      }))
    return {};
  Group group{llvm::to_vector(members), ends};
  llvm::sort(group.ops, InBlockOrder());
  return group;
}

Group fusion::findGroup(Operation *anchor) {
  Grouper grouper(anchor);
  if (isa<PagedAttentionOp>(anchor)) {
    grouper.addQuantization();
    return grouper.getGroup();
  }
  if (isa<ScaledMatmulOp>(anchor))
    grouper.addConsumers();
  else if (isa<CacheUpdateOp>(anchor))
    grouper.addQuery();
  grouper.addProducers();
  return grouper.getGroup();
}
