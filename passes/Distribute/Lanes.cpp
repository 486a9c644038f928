//===- Lanes.cpp - Control flow and registers, for one lane ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"

#include "Distribute/Placement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

void Lanes::distribute(Block &block) {
  for (Operation &op : block)
    distribute(&op);
}

void Lanes::distribute(Operation *op) {
  b.setLoc(op->getLoc());
  if (isa<MmaOp, scf::YieldOp>(op))
    pinWorkBefore(op);
  TypeSwitch<Operation *>(op)
      .Case<RingOp, RoleOp>([](auto) {})
      .Case<FillOp, PutOp, WaitOp, ReadOp, ReleaseOp, MmaOp,
            vector::TransferReadOp, vector::TransferWriteOp>(
          [&](auto typed) { distribute(typed); })
      .Case<vector::BroadcastOp, vector::ExtractStridedSliceOp>(
          [&](Operation *view) { distributeView(view); })
      .Case([&](vector::ExtractOp extract) {
        mapping.map(extract, getRegisters(extract, extract.getSource())[0]);
      })
      .Case([&](arith::ConstantOp constant) {
        if (!isa<VectorType>(constant.getType()))
          b.clone(*constant, mapping);
      })
      .Default([&](Operation *other) { distributeWhole(other); });
}

/// The same op on this lane's registers: scalar and elementwise ops, loops and
/// branches.
void Lanes::distributeWhole(Operation *op) {
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return lookup(op, operand); });
  Operation *copy = b.cloneWithoutRegions(*op, mapping);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(getLaneType(op, result.getType()));

  OpBuilder::InsertionGuard guard(b);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    Block *body = b.createBlock(&to);
    for (Value argument : from.getArguments())
      mapping.map(argument,
                  body->addArgument(getLaneType(op, argument.getType()),
                                    argument.getLoc()));
    distribute(from.front());
  }
}

void Lanes::distributeView(Operation *view) {
  Value source = lookup(view, view->getOperand(0)), result = view->getResult(0);
  if (isa<VectorType>(source.getType()))
    mapping.map(result, b.createOrFold<vector::ShuffleOp>(
                            source, source, *selectRegisters(view)));
  else
    mapping.map(result, b.createOrFold<vector::BroadcastOp>(
                            getLaneType(view, result.getType()), source));
}

Type Lanes::getLaneType(Operation *op, Type type) {
  auto tile = dyn_cast<VectorType>(type);
  if (!tile)
    return type;
  return VectorType::get(getNumValues(getLayout(op, tile).getRegisters()),
                         tile.getElementType());
}

Value Lanes::lookup(Operation *user, Value value) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant || !isa<VectorType>(value.getType()))
    return mapping.lookup(value);
  auto type = cast<VectorType>(getLaneType(user, value.getType()));
  return arith::ConstantOp::create(
      b, cast<DenseElementsAttr>(constant.getValue()).resizeSplat(type));
}

SmallVector<Value> Lanes::getRegisters(Operation *user, Value tile) {
  return vector::ToElementsOp::create(b, lookup(user, tile)).getResults();
}

void Lanes::setRegisters(Value tile, ValueRange registers) {
  auto type = VectorType::get(std::ssize(registers), registers[0].getType());
  mapping.map(tile, vector::FromElementsOp::create(b, type, registers));
}

/// Calls `visit` with each digit of the lane's and the warp's number, and its
/// value.
static void forEachDigit(LayoutAttr layout, Int lane, Int warp,
                         function_ref<void(const Digit &, Int)> visit) {
  for (auto [digits, number] : {std::pair(layout.getLanes(), lane),
                                std::pair(layout.getWarps(), warp)}) {
    int64_t lower = 1;
    for (const Digit &digit : digits) {
      visit(digit, number / lower % digit.size);
      lower *= digit.size;
    }
  }
}

std::array<Int, 2> Lanes::getOrigin(LayoutAttr layout) {
  std::array<Int, 2> origin = {b.i32(0), b.i32(0)};
  forEachDigit(layout, b.wrap(workgroup.lane), warp,
               [&](const Digit &digit, Int value) {
                 for (unsigned dim : {0, 1})
                   if (digit.step[dim] != 0)
                     origin[dim] = origin[dim] + value * digit.step[dim];
               });
  return origin;
}

Int Lanes::holdsFirstCopy(LayoutAttr layout) {
  Int copy = b.i32(0);
  forEachDigit(layout, b.wrap(workgroup.lane), warp,
               [&](const Digit &digit, Int value) {
                 if (digit.replicates())
                   copy = copy | value;
               });
  return copy.equals(0);
}

// Counters are stack slots, so that they need not be carried through the
// kernel's loops and branches. LLVM turns them into registers.
Value Lanes::createCounter() {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(workgroup.entry);
  Value counter = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                         b.getI32Type(), b.i32(1));
  store(b.i32(0), counter);
  return counter;
}

Int Lanes::load(Value counter) {
  return b.wrap(LLVM::LoadOp::create(b, b.getI32Type(), counter));
}

void Lanes::store(Int value, Value counter) {
  LLVM::StoreOp::create(b, value, counter);
}

Value Lanes::sharedAt(Int offset) {
  Value base = workgroup.sharedMemory;
  return LLVM::GEPOp::create(b, base.getType(), b.getI8Type(), base,
                             ValueRange{offset});
}

void Lanes::synchronizeWarp() { NVVM::SyncWarpOp::create(b, b.i32(-1)); }

/// The hardware elects the same lane each time.
void Lanes::inOneLane(function_ref<void()> body) {
  b.when(NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()), body);
}

/// Lets the copy and matrix units see this lane's stores to shared memory.
void Lanes::fenceForAsyncReads() {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}
