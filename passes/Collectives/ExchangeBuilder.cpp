//===- ExchangeBuilder.cpp - What the collectives' kernels share ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/ExchangeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::collectives;
using LLVM::AtomicOrdering;
using runtime::CollectiveKind;

/// Peers that are in step answer within this many looks. Only later ones sleep,
/// and watch the clock.
static constexpr int64_t kQuickLooks = 8;

void Operands::forEach(Builder &b, function_ref<void(Value &, Type)> visit) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  for (Value &inbox : inboxes)
    visit(inbox, pointer);
  visit(hasFailed, pointer);
  for (Tensors &own : tensors) {
    visit(own.input, pointer);
    visit(own.output, pointer);
    if (!isMinimal) {
      visit(own.units, b.getI64Type());
      visit(own.rowUnits, b.getI64Type());
    }
  }
  visit(position, b.getI32Type());
  visit(signature, b.getI32Type());
  for (Value &outbox : outboxes)
    visit(outbox, pointer);
  visit(report, pointer);
  visit(patience, b.getI64Type());
}

ExchangeBuilder::ExchangeBuilder(KernelBuilder &b, const KernelPlan &plan,
                                 const Operands &in, const Target &target)
    : b(b), plan(plan), in(in),
      lane(b.wrap(gpu::ThreadIdOp::create(b, gpu::Dimension::x))
               .to(b.getI32Type())),
      workgroup(b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x))
                    .to(b.getI32Type())),
      peers(plan.members - 1), target(target) {}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

ExchangeBuilder::Channel ExchangeBuilder::getChannel(Value inbox) {
  size_t first = plan.isMinimal ? offsetof(runtime::Inbox, minimal)
                                : offsetof(runtime::Inbox, generic);
  Value channel = offset(inbox, workgroup * sizeof(runtime::Channel) + first);
  return {offset(channel, b.i32(offsetof(runtime::Channel, rounds))),
          offset(channel, b.i32(offsetof(runtime::Channel, signals))),
          offset(channel, b.i32(offsetof(runtime::Channel, slots)))};
}

Value ExchangeBuilder::offset(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{b.wrap(bytes).to(b.getI64Type())},
                             LLVM::GEPNoWrapFlags::inbounds);
}

static unsigned getBytes(Type type) { return DataLayout().getTypeSize(type); }

Value ExchangeBuilder::load(Type type, Value pointer) {
  return LLVM::LoadOp::create(b, type, pointer, getBytes(type));
}

void ExchangeBuilder::store(Value value, Value pointer) {
  LLVM::StoreOp::create(b, value, pointer, getBytes(value.getType()));
}

Int ExchangeBuilder::load(Type type, Value pointer, AtomicOrdering ordering) {
  auto op = LLVM::LoadOp::create(b, type, pointer, getBytes(type));
  op.setOrdering(ordering);
  return b.wrap(op);
}

void ExchangeBuilder::store(Value value, Value pointer,
                            AtomicOrdering ordering) {
  LLVM::StoreOp::create(b, value, pointer, getBytes(value.getType()))
      .setOrdering(ordering);
}

Int ExchangeBuilder::hasFailed() {
  return load(b.getI32Type(), in.hasFailed, AtomicOrdering::monotonic) >= 1;
}

void ExchangeBuilder::prepareRelease() {
  if (target.matrixUnit->family != MatrixUnit::Family::Mfma)
    return;
  // On these chips a release writes the L2 cache back. LLVM 22.1 may drop the
  // wait for that, but keeps one that is spelled out.
  constexpr int32_t kMemoryCountZero = 0x0F70;
  ROCDL::SWaitcntOp::create(b, kMemoryCountZero);
  LLVM::FenceOp::create(b, AtomicOrdering::release);
  ROCDL::SWaitcntOp::create(b, kMemoryCountZero);
}

void ExchangeBuilder::synchronize() {
  // On AMD's chips, `gpu.barrier` orders only shared memory.
  auto fence = [&](AtomicOrdering ordering) {
    if (target.kind == Target::Kind::Amd)
      LLVM::FenceOp::create(b, ordering, "workgroup");
  };
  fence(AtomicOrdering::release);
  gpu::BarrierOp::create(b);
  fence(AtomicOrdering::acquire);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// A peer's position in the group, or after the last peer, this rank's.
Int ExchangeBuilder::getMember(int64_t peer, Type type) {
  Int own = b.wrap(in.position);
  return (peer == peers ? own : (own < peer + 1).to(own.getType()) + peer)
      .to(type);
}

Value ExchangeBuilder::locate(size_t piece, Value tensor, Int unit) {
  return offset(tensor, unit * plan.pieces[piece].getUnitBytes());
}

Value ExchangeBuilder::locateInWide(size_t piece, Value tensor, Int unit,
                                    Int member) {
  Int rowUnits = plan.isMinimal ? b.i32(plan.pieces[piece].rowUnits)
                                : b.wrap(in.tensors[piece].rowUnits);
  if (!plan.pieces[piece].hasOneRow)
    unit = unit / rowUnits * (rowUnits * peers) + unit;
  return locate(piece, tensor, unit + member * rowUnits);
}

SmallVector<Value> ExchangeBuilder::read(size_t piece, Int unit) {
  Type type = plan.pieces[piece].unit;
  Value input = in.tensors[piece].input;
  if (plan.kind != CollectiveKind::ReduceScatter)
    return SmallVector<Value>(plan.members,
                              load(type, locate(piece, input, unit)));
  return llvm::map_to_vector(llvm::seq(plan.members), [&](int64_t peer) {
    return load(type, locateInWide(piece, input, unit,
                                   getMember(peer, unit.getType())));
  });
}

static arith::AtomicRMWKind getOperation(shard::ReductionKind reduction,
                                         bool isFloat) {
  using enum arith::AtomicRMWKind;
  switch (reduction) {
  case shard::ReductionKind::Max:
    return isFloat ? maximumf : maxs;
  case shard::ReductionKind::Min:
    return isFloat ? minimumf : mins;
  case shard::ReductionKind::Product:
    return isFloat ? mulf : muli;
  case shard::ReductionKind::BitwiseAnd:
    return andi;
  case shard::ReductionKind::BitwiseOr:
    return ori;
  case shard::ReductionKind::BitwiseXor:
    return xori;
  default:
    return isFloat ? addf : addi;
  }
}

/// Every rank takes the members in their order, and so gets the same bits.
Value ExchangeBuilder::reduce(const Piece &piece, ValueRange parts) {
  bool isFloat = isa<FloatType>(piece.element);
  Type wide =
      isFloat && !piece.element.isF64() ? b.getF32Type() : piece.element;
  Int own = b.wrap(in.position);
  Value total;
  for (int64_t member : llvm::seq(plan.members)) {
    Value part = parts.back();
    if (member > 0)
      part = b.select(own < member, parts[member - 1], part);
    if (member < peers)
      part = b.select(own >= member + 1, parts[member], part);
    if (isFloat)
      part = b.convertFloat(
          arith::BitcastOp::create(
              b, VectorType::get(piece.unit.getShape(), piece.element), part),
          wide);
    total = total ? arith::getReductionOp(getOperation(plan.reduction, isFloat),
                                          b, b.getLoc(), total, part)
                  : part;
  }
  bool averages = plan.reduction == shard::ReductionKind::Average;
  if (!isFloat)
    return averages ? arith::DivSIOp::create(
                          b, total, b.constant(piece.unit, plan.members))
                    : total;
  if (averages)
    total = b.asReal(total) / b.real(wide, static_cast<double>(plan.members));
  return arith::BitcastOp::create(b, piece.unit,
                                  b.convertFloat(total, piece.element));
}

void ExchangeBuilder::deliver(size_t piece, Int unit, ValueRange parts) {
  Value output = in.tensors[piece].output;
  if (plan.kind != CollectiveKind::AllGather)
    return store(reduce(plan.pieces[piece], parts),
                 locate(piece, output, unit));
  for (int64_t peer : llvm::seq(plan.members))
    store(parts[peer],
          locateInWide(piece, output, unit, getMember(peer, unit.getType())));
}

//===----------------------------------------------------------------------===//
// Waiting
//===----------------------------------------------------------------------===//

/// The first lane to give up writes a runtime::Report.
void ExchangeBuilder::giveUp(Verdict verdict) {
  using runtime::Problem, runtime::Report;
  Int before =
      b.wrap(LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::xchg, in.hasFailed,
                                       b.i32(1), AtomicOrdering::monotonic));
  b.when(before.equals(0), [&] {
    auto field = [&](Value value, size_t byte) {
      return b.wrap(value).to(b.getI64Type()) * (int64_t{1} << 8 * byte);
    };
    Value problem = b.select(verdict.isMismatch,
                             b.i32(llvm::to_underlying(Problem::Mismatch)),
                             b.i32(llvm::to_underlying(Problem::Late)));
    store(field(problem, offsetof(Report, problem)) |
              field(verdict.peer, offsetof(Report, peer)) |
              field(in.signature, offsetof(Report, signature)),
          in.report, AtomicOrdering::release);
  });
}

/// Sleeps a little. Gives whether to look again, and when the sleeps began.
SmallVector<Value> ExchangeBuilder::rest(Int looks, Int since,
                                         Verdict verdict) {
  if (target.kind == Target::Kind::Amd)
    ROCDL::SSleepOp::create(b, 2);
  else
    NVVM::NanosleepOp::create(b, b.i32(64));
  Int now = b.wrap(LLVM::CallIntrinsicOp::create(
                       b, b.getI64Type(),
                       b.getStringAttr("llvm.readsteadycounter"), ValueRange())
                       .getResults());
  since = b.wrap(b.select(looks.equals(kQuickLooks), now, since));
  Int isHopeless = (now - since >= in.patience) | verdict.isMismatch;
  b.when(isHopeless, [&] { giveUp(verdict); });
  return {(isHopeless | hasFailed()) ^ 1, since};
}

ValueRange ExchangeBuilder::await(function_ref<Look()> look,
                                  function_ref<Verdict(ValueRange)> judge) {
  // The loop carries the count of looks, and the time of the first sleep.
  SmallVector<Value> start = {b.i32(0), b.constant(b.getI64Type(), 0)};
  SmallVector<Type> types(ValueRange(start).getTypes());
  auto before = std::make_unique<Block>();
  before->addArguments(types, SmallVector<Location>(types.size(), b.getLoc()));
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(before.get());
    Int looks = b.wrap(before->getArgument(0)),
        since = b.wrap(before->getArgument(1));
    Look found = look();
    Int isWaiting = b.wrap(found.isDone) ^ 1;
    auto next = scf::IfOp::create(
        b, isWaiting & (looks >= kQuickLooks),
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(b, rest(looks, since, judge(found.words)));
        },
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(b, ValueRange{isWaiting, since});
        });
    SmallVector<Value> passed = {looks.min(kQuickLooks) + 1, next.getResult(1)};
    llvm::append_range(passed, found.words);
    llvm::append_range(types, ValueRange(found.words).getTypes());
    scf::ConditionOp::create(b, next.getResult(0), passed);
  }
  auto loop = scf::WhileOp::create(b, types, start);
  loop.getBefore().push_back(before.release());
  OpBuilder::InsertionGuard guard(b);
  Block *after = b.createBlock(&loop.getAfter(), {}, types,
                               SmallVector<Location>(types.size(), b.getLoc()));
  scf::YieldOp::create(b, after->getArguments().take_front(start.size()));
  return loop.getResults().drop_front(start.size());
}
