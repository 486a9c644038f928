//===- Nvidia.cpp - NVVM ops as calls of their models ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// lib/Runtime/Simulator/Nvidia defines the functions that are named here.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Nvidia/Nvidia.h"
#include "Simulate/Models.h"
#include "Simulate/NvidiaMatrices.h"

#include "Support/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::NVVM;
using namespace mlir::sluice;
using simulator::Approximation;
using simulator::Format;
using simulator::Place;

static std::optional<Format> getFp8Format(Type type) {
  if (isa<Float8E4M3FNType>(type))
    return Format::E4M3;
  return isa<Float8E5M2Type>(type) ? std::optional(Format::E5M2) : std::nullopt;
}

/// By the "Target ISA Notes" of the PTX ISA, for chips from sm_80 on.
static bool isOnChip(Operation *op, StringRef chip) {
  int version = 0;
  chip.drop_front(strlen("sm_")).consumeInteger(10, version);
  if (isWgmma(op) ||
      isa<WgmmaFenceAlignedOp, WgmmaGroupSyncAlignedOp, WgmmaWaitGroupSyncOp>(
          op))
    return chip == "sm_90a";
  if (isa<SetMaxRegisterOp>(op))
    return chip.ends_with("a");
  if (isa<ClusterArriveOp, ClusterArriveRelaxedOp, ClusterWaitOp, MapaOp,
          CpAsyncBulkCommitGroupOp, CpAsyncBulkTensorGlobalToSharedClusterOp,
          CpAsyncBulkTensorSharedCTAToGlobalOp, CpAsyncBulkWaitGroupOp,
          GriddepcontrolOp, ElectSyncOp, FenceMbarrierInitOp, FenceProxyOp,
          MBarrierArriveExpectTxOp, MBarrierTryWaitParityOp, StMatrixOp>(op))
    return version >= 90;
  if (auto arrive = dyn_cast<MBarrierArriveOp>(op))
    return !arrive.getCount() || version >= 90;
  if (auto prefetch = dyn_cast<NVVM::PrefetchOp>(op))
    return !prefetch.getTensormap() || version >= 90;
  if (isa<ConvertF32x2ToF8x2Op, ConvertF8x2ToF16x2Op>(op) ||
      isFp8MmaIntrinsic(op))
    return version >= 89;
  return true;
}

//===----------------------------------------------------------------------===//
// Warps and conversions
//===----------------------------------------------------------------------===//

static LogicalResult model(ShflOp op, CallBuilder &b) {
  using Mode = simulator::nvidia::ShuffleMode;
  Mode mode = op.getKind() == ShflKind::up     ? Mode::Up
              : op.getKind() == ShflKind::down ? Mode::Down
              : op.getKind() == ShflKind::bfly ? Mode::Butterfly
                                               : Mode::Index;
  Value both = b.call("sluiceSimShuffle",
                      {b.code(mode), op.getThreadMask(),
                       b.bitcast(op.getVal(), b.getI32Type()), op.getOffset(),
                       op.getMaskAndClamp()},
                      b.getI64Type());
  Value value = b.bitcast(b.resize(both, 32), op.getVal().getType());
  if (!op.getReturnValueAndIsValid())
    return b.replace(value);
  Value isValid = b.resize(LLVM::LShrOp::create(b, both, b.i64(32)), 1);
  return b.replace(b.aggregate({value, isValid}));
}

static LogicalResult model(VoteSyncOp op, CallBuilder &b) {
  using Mode = simulator::nvidia::VoteMode;
  Mode mode = op.getKind() == VoteSyncKind::any   ? Mode::Any
              : op.getKind() == VoteSyncKind::all ? Mode::All
              : op.getKind() == VoteSyncKind::uni ? Mode::Uniform
                                                  : Mode::Ballot;
  Value outcome = b.call(
      "sluiceSimVote", {b.code(mode), op.getMask(), b.resize(op.getPred(), 32)},
      b.getI32Type());
  return b.replace(b.resize(outcome, op.getType().getIntOrFloatBitWidth()));
}

static LogicalResult model(PermuteOp op, CallBuilder &b) {
  if (op.getMode() != PermuteMode::DEFAULT)
    return b.refuseAsUnmodelled();
  return b.replace(b.callRuntime("sluiceSimPermuteBytes",
                                 {op.getLo(), op.getHi(), op.getSelector()},
                                 b.getI32Type()));
}

static LogicalResult model(LLVM::CallIntrinsicOp op, CallBuilder &b) {
  if (getIntrinsicName(op) == "llvm.nvvm.ex2.approx.ftz")
    return b.replaceWithApproximation(Approximation::Exp2);
  return modelNvidiaMatrixOp(op, b);
}

static LogicalResult modelNontemporalCopy(Operation *op, CallBuilder &b) {
  ValueRange operands = op->getOperands();
  if (operands.size() != 3 || op->getNumResults() != 0 ||
      !operands[0].getType().isInteger(32) ||
      !isa<LLVM::LLVMPointerType>(operands[1].getType()) ||
      !operands[2].getType().isInteger(32))
    return b.refuseAsUnmodelled();
  Value address = LLVM::OrOp::create(b, b.resize(operands[0], 64),
                                     b.i64(simulator::kSharedWindow));
  Value to = LLVM::IntToPtrOp::create(b, b.getPointerType(), address);
  return b.replaceWithCall("sluiceSimCopy",
                           {to, operands[1], b.i32(16), operands[2]});
}

static LogicalResult model(LLVM::InlineAsmOp op, CallBuilder &b) {
  if (op.getAsmString() == "tanh.approx.f32 $0, $1;")
    return b.replaceWithApproximation(Approximation::Tanh);
  if (op.getAsmString() == kNontemporalCopy)
    return modelNontemporalCopy(op, b);
  if (op.getAsmString() == kEvictFirst && op.getRes() &&
      op.getRes().getType().isInteger(64))
    return b.replace(b.i64(0));
  if (op.getAsmString() == kAwaitPreviousKernel && !op.getRes())
    return b.replace();
  return modelNvidiaMatrixOp(op, b);
}

static LogicalResult model(ElectSyncOp op, CallBuilder &b) {
  Value members = op.getMembermask();
  return b.replace(b.resize(
      b.call("sluiceSimElect", members ? members : b.i32(-1), b.getI32Type()),
      1));
}

static LogicalResult model(ConvertF8x2ToF16x2Op op, CallBuilder &b) {
  std::optional<Format> format = getFp8Format(op.getSrcType());
  if (!format || op.getRelu())
    return b.refuseAsUnmodelled();
  Value pair = b.resize(b.bitcast(op.getSrc(), b.getI16Type()), 32);
  return b.replace(
      b.bitcast(b.callRuntime("sluiceSimWidenPair", {pair, b.code(*format)},
                              b.getI32Type()),
                op.getType()));
}

static LogicalResult model(ConvertF32x2ToF8x2Op op, CallBuilder &b) {
  // The verifier has seen that these types round to nearest and saturate.
  std::optional<Format> format = getFp8Format(op.getDstTy());
  if (!format || op.getRelu())
    return b.refuseAsUnmodelled();
  auto convert = [&](Value value) {
    return b.encode(LLVM::FPExtOp::create(b, b.getF64Type(), value), *format,
                    /*saturates=*/true);
  };
  return b.replace(b.unpack(b.pack({convert(op.getB()), convert(op.getA())}),
                            op.getDst().getType()));
}

//===----------------------------------------------------------------------===//
// Copies and barriers
//===----------------------------------------------------------------------===//

static LogicalResult model(CpAsyncOp op, CallBuilder &b) {
  Value bytes = b.i32(op.getSize());
  Value sourceBytes = op.getCpSize();
  return b.replaceWithCall(
      "sluiceSimCopy",
      {op.getDst(), op.getSrc(), bytes, sourceBytes ? sourceBytes : bytes});
}

static LogicalResult model(CpAsyncBulkTensorGlobalToSharedClusterOp op,
                           CallBuilder &b) {
  ValueRange at = op.getCoordinates();
  if (at.size() != 2 || op.getMode() != TMALoadMode::TILE || op.getGroup() ||
      op.getPredicate())
    return b.refuseAsUnmodelled();
  SmallVector<Value> arguments = {op.getTmaDescriptor(), op.getDstMem(), at[0],
                                  at[1], op.getMbar()};
  if (!op.getMulticastMask())
    return b.replaceWithCall("sluiceSimLoadBox", arguments);
  arguments.push_back(b.resize(op.getMulticastMask(), 32));
  return b.replaceWithCall("sluiceSimMulticastBox", arguments);
}

static LogicalResult model(CpAsyncBulkTensorSharedCTAToGlobalOp op,
                           CallBuilder &b) {
  ValueRange at = op.getCoordinates();
  if (at.size() != 2 || op.getMode() != TMAStoreMode::TILE || op.getPredicate())
    return b.refuseAsUnmodelled();
  return b.replaceWithCall("sluiceSimStoreBox", {op.getTmaDescriptor(),
                                                 op.getSrcMem(), at[0], at[1]});
}

static LogicalResult model(MBarrierInitOp op, CallBuilder &b) {
  if (op.getPredicate())
    return b.refuseAsUnmodelled();
  return b.replaceWithCall("sluiceSimInitMbarrier",
                           {op.getAddr(), op.getCount()});
}

/// Only waits that have no model take the state that an arrival returns.
template <typename ArriveOp>
static LogicalResult modelArrival(ArriveOp op, Value count, Value bytes,
                                  CallBuilder &b) {
  if (op.getRelaxed() || !op->use_empty())
    return b.refuseAsUnmodelled();
  b.call("sluiceSimArrive", {op.getAddr(), count, bytes});
  op.erase();
  return success();
}

static LogicalResult model(MBarrierArriveOp op, CallBuilder &b) {
  Value count = op.getCount();
  return modelArrival(op, count ? count : b.i32(1), b.i32(0), b);
}

static LogicalResult model(MBarrierArriveExpectTxOp op, CallBuilder &b) {
  if (op.getPredicate())
    return b.refuseAsUnmodelled();
  return modelArrival(op, b.i32(1), op.getTxcount(), b);
}

/// The lane waits, where on the chip only its arrival does.
static LogicalResult model(CpAsyncMBarrierArriveOp op, CallBuilder &b) {
  if (!op.getNoinc())
    return b.refuseAsUnmodelled();
  b.call("sluiceSimCommitCopies", {});
  b.call("sluiceSimWaitForCopies", b.i32(0));
  return b.replaceWithCall("sluiceSimArrive",
                           {op.getAddr(), b.i32(1), b.i32(0)});
}

static LogicalResult model(FenceProxyOp op, CallBuilder &b) {
  if (op.getKind() != ProxyKind::async &&
      op.getKind() != ProxyKind::async_shared)
    return b.refuseAsUnmodelled();
  return b.replaceWithCall("sluiceSimFenceProxies");
}

//===----------------------------------------------------------------------===//
// All ops
//===----------------------------------------------------------------------===//

template <typename X, typename Y, typename Z>
static bool replaceIfPlace(Operation *op, Place place, CallBuilder &b) {
  return isa<X, Y, Z>(op) &&
         succeeded(b.replaceWithPlace(place, isa<X>(op)   ? 0
                                             : isa<Y>(op) ? 1
                                                          : 2));
}

LogicalResult mlir::sluice::modelNvidiaOp(Operation *op, CallBuilder &b) {
  const Target &target = b.getTarget();
  if (target.kind != Target::Kind::Nvidia || !isOnChip(op, target.chip))
    return b.refuseAsMissingFromChip();
  if (replaceIfPlace<ThreadIdXOp, ThreadIdYOp, ThreadIdZOp>(op, Place::Thread,
                                                            b) ||
      replaceIfPlace<BlockIdXOp, BlockIdYOp, BlockIdZOp>(op, Place::Workgroup,
                                                         b) ||
      replaceIfPlace<BlockDimXOp, BlockDimYOp, BlockDimZOp>(
          op, Place::WorkgroupSize, b) ||
      replaceIfPlace<GridDimXOp, GridDimYOp, GridDimZOp>(op, Place::Grid, b))
    return success();

  // A model that takes the op's operands, and then `numbers`.
  auto call = [&](StringRef name, ArrayRef<int64_t> numbers = {}) {
    SmallVector<Value> arguments(op->getOperands());
    for (int64_t number : numbers)
      arguments.push_back(b.i32(number));
    return b.replaceWithCall(name, arguments);
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<LdMatrixOp, MmaOp, StMatrixOp, WgmmaMmaAsyncOp>(
          [&](auto) { return modelNvidiaMatrixOp(op, b); })
      .Case<ConvertF32x2ToF8x2Op, ConvertF8x2ToF16x2Op, CpAsyncOp,
            CpAsyncBulkTensorGlobalToSharedClusterOp,
            CpAsyncBulkTensorSharedCTAToGlobalOp, CpAsyncMBarrierArriveOp,
            ElectSyncOp, FenceProxyOp, LLVM::CallIntrinsicOp, LLVM::InlineAsmOp,
            MBarrierArriveExpectTxOp, MBarrierArriveOp, MBarrierInitOp,
            PermuteOp, ShflOp, VoteSyncOp>(
          [&](auto known) { return model(known, b); })
      .Case([&](RcpApproxFtzF32Op) {
        return b.replaceWithApproximation(Approximation::Reciprocal);
      })
      .Case([&](NanosleepOp) { return b.replaceWithCall("sluiceSimSleep"); })
      .Case([&](LaneIdOp) { return b.replaceWithPlace(Place::Lane); })
      .Case([&](WarpSizeOp) { return b.replace(b.i32(target.warpSize)); })
      .Case<Barrier0Op, BarrierOp>([&](auto) {
        return op->getNumOperands() == 0 ? call("sluiceSimBarrier")
                                         : b.refuseAsUnmodelled();
      })
      .Case<ClusterArriveOp, ClusterArriveRelaxedOp>([&](auto) {
        return call("sluiceSimArriveInCluster",
                    isa<ClusterArriveRelaxedOp>(op));
      })
      .Case([&](FenceMbarrierInitOp) {
        return call("sluiceSimFenceMbarrierInit");
      })
      .Case([&](ClusterWaitOp) { return call("sluiceSimWaitForCluster"); })
      .Case([&](MapaOp map) {
        return b.replace(
            b.call("sluiceSimMapToRank", map.getOperands(), map.getType()));
      })
      .Case([&](SyncWarpOp) { return call("sluiceSimSyncWarp"); })
      .Case([&](SetMaxRegisterOp set) {
        return call("sluiceSimSetRegisters",
                    {set.getRegCount(),
                     set.getAction() == SetMaxRegisterAction::increase});
      })
      .Case([&](CpAsyncCommitGroupOp) { return call("sluiceSimCommitCopies"); })
      .Case([&](CpAsyncWaitGroupOp wait) {
        return call("sluiceSimWaitForCopies", wait.getN());
      })
      .Case([&](CpAsyncBulkCommitGroupOp) {
        return call("sluiceSimCommitStores");
      })
      .Case([&](CpAsyncBulkWaitGroupOp wait) {
        return call("sluiceSimWaitForStores",
                    {wait.getGroup(), wait.getReadAttr() != nullptr});
      })
      .Case([&](MBarrierTryWaitParityOp wait) {
        return b.replaceWithCall("sluiceSimWaitForPhase",
                                 {wait.getAddr(), wait.getPhase()});
      })
      .Case([&](WgmmaFenceAlignedOp) { return call("sluiceSimFenceProducts"); })
      .Case([&](WgmmaGroupSyncAlignedOp) {
        return call("sluiceSimCommitProducts");
      })
      .Case([&](WgmmaWaitGroupSyncOp wait) {
        return call("sluiceSimWaitForProducts", wait.getGroup());
      })
      // These are hints, or matter only where kernels overlap.
      .Case<GriddepcontrolOp, NVVM::PrefetchOp>(
          [&](auto) { return b.replace(); })
      .Default([&](Operation *) { return b.refuseAsUnmodelled(); });
}
