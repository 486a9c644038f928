//===- Amd.cpp - Calls for AMD's instructions -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulate/Amd.h"
#include "Simulate/Models.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using simulator::Approximation;
using simulator::Place;

/// `vmcnt` and `asynccnt` have 6 bits. A wait for this many waits for nothing.
static constexpr uint32_t kMostCopies = 63;
static constexpr int16_t kWorkgroupBarrier = -1;

bool mlir::sluice::hasIsa(const Target &target, AmdIsa isas) {
  return isas & llvm::StringSwitch<int>(target.chip)
                    .Case("gfx942", Cdna3)
                    .Case("gfx950", Cdna4)
                    .Cases({"gfx1200", "gfx1201"}, Rdna4)
                    .Case("gfx1250", Gfx1250)
                    .Default(0);
}

static bool isOnAmdChip(Operation *op, const Target &target) {
  using namespace ROCDL;
  if (isa<RawPtrBufferLoadLdsOp, SWaitcntOp>(op))
    return hasIsa(target, Cdna);
  if (isa<BarrierSignalOp, BarrierWaitOp, WaitDscntOp, WaitLoadcntOp,
          WaitStorecntOp>(op))
    return hasIsa(target, Gfx12);
  if (isa<GlobalLoadAsyncToLDSB8Op, GlobalLoadAsyncToLDSB32Op,
          GlobalLoadAsyncToLDSB64Op, GlobalLoadAsyncToLDSB128Op,
          WaitAsynccntOp>(op))
    return hasIsa(target, Gfx1250);
  return true;
}

//===----------------------------------------------------------------------===//
// Waves
//===----------------------------------------------------------------------===//

static LogicalResult model(ROCDL::ReadfirstlaneOp op, CallBuilder &b) {
  Value value = b.pack(op.getSrc());
  b.call("sluiceSimReadFirstLane",
         {value, b.i32(getAccessBytes(op.getType()))});
  return b.replace(b.unpack(value, op.getType()));
}

static LogicalResult model(ROCDL::DsBpermuteOp op, CallBuilder &b) {
  return b.replace(
      b.call("sluiceSimPermuteBackward", op->getOperands(), b.getI32Type()));
}

static LogicalResult model(ROCDL::BallotOp op, CallBuilder &b) {
  auto mask = dyn_cast<IntegerType>(op.getType());
  if (!mask || mask.getWidth() < b.getTarget().warpSize)
    return b.refuseAsUnmodelled();
  Value ayes =
      b.call("sluiceSimBallot", b.resize(op.getPred(), 32), b.getI64Type());
  return b.replace(b.resize(ayes, mask.getWidth()));
}

static LogicalResult modelLaneCount(Operation *op, CallBuilder &b) {
  Value first = b.i32(isa<ROCDL::MbcntHiOp>(op) ? 32 : 0);
  return b.replace(b.callRuntime("sluiceSimCountLowerLanes",
                                 {op->getOperand(0), op->getOperand(1), first},
                                 b.getI32Type()));
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

static LogicalResult model(ROCDL::MakeBufferRsrcOp op, CallBuilder &b) {
  // Other chips lay a descriptor out differently.
  if (!hasIsa(b.getTarget(), Cdna))
    return b.refuseAsUnmodelled();
  return b.replace(b.call("sluiceSimDescribeBuffer",
                          {op.getBase(), b.resize(op.getStride(), 32),
                           b.resize(op.getNumRecords(), 32), op.getFlags()},
                          op.getType()));
}

static LogicalResult model(ROCDL::RawPtrBufferLoadLdsOp op, CallBuilder &b) {
  APInt size;
  if (!matchPattern(op.getSize(), m_ConstantInt(&size)))
    return b.refuseAsUnmodelled();
  if (size.ugt(4) && (size == 8 || !hasIsa(b.getTarget(), Cdna4)))
    return b.refuseAsMissingFromChip();
  if (size != 4 && size != 16)
    return b.refuseAsUnmodelled();
  return b.replaceWithCall("sluiceSimCopyFromBuffer",
                           {op.getRsrc(), op.getLdsPtr(), op.getSize(),
                            op.getVoffset(), op.getSoffset(), op.getOffset()});
}

template <typename CopyOp>
static LogicalResult modelAsyncCopy(CopyOp op, int64_t bytes, CallBuilder &b) {
  if (!llvm::isUInt<23>(op.getOffset()))
    return b.refuseAsMissingFromChip();
  return b.replaceWithCall(
      "sluiceSimCopyToLds",
      {op.getGlobalPtr(), op.getLdsPtr(), b.i32(op.getOffset()), b.i32(bytes)});
}

//===----------------------------------------------------------------------===//
// Waits and barriers
//===----------------------------------------------------------------------===//

/// LLVM merges and splits loads and stores, so a kernel cannot know how many it
/// has under way. Only a wait for all of them tells it anything.
static LogicalResult modelWait(uint32_t copies, uint32_t accesses,
                               CallBuilder &b) {
  if (copies < kMostCopies)
    b.call("sluiceSimWaitForLdsCopies", b.i32(copies));
  if (accesses == 0)
    b.call("sluiceSimWaitForLdsAccesses");
  return b.replace();
}

static LogicalResult model(ROCDL::SWaitcntOp op, CallBuilder &b) {
  auto getBits = [&](unsigned last, unsigned first) {
    return APInt(32, op.getBitfield())
        .extractBitsAsZExtValue(last - first + 1, first);
  };
  uint32_t vmcnt = getBits(15, 14) << 4 | getBits(3, 0);
  return modelWait(vmcnt, /*accesses=*/getBits(11, 8), b);
}

static LogicalResult model(ROCDL::WaitAsynccntOp op, CallBuilder &b) {
  return modelWait(op.getCount(), /*accesses=*/1, b);
}

static LogicalResult model(ROCDL::WaitDscntOp op, CallBuilder &b) {
  return modelWait(kMostCopies, op.getCount(), b);
}

/// LLVM makes a fence wait for the LDS if other waves are to see its effect.
static LogicalResult model(LLVM::FenceOp op, CallBuilder &b) {
  StringRef scope = op.getSyncscope().value_or("");
  bool waits = op.getOrdering() != LLVM::AtomicOrdering::acquire &&
               !scope.starts_with("wavefront") &&
               !scope.starts_with("singlethread");
  return modelWait(kMostCopies, /*accesses=*/waits ? 0 : 1, b);
}

/// `rocdl.barrier` is `s_barrier` between fences.
static LogicalResult modelWholeBarrier(Operation *op, CallBuilder &b) {
  if (isa<ROCDL::BarrierOp>(op))
    b.call("sluiceSimWaitForLdsAccesses");
  b.call("sluiceSimSignalBarrier");
  return b.replaceWithCall("sluiceSimWaitForBarrier");
}

static LogicalResult modelHalfBarrier(IntegerAttr id, StringRef function,
                                      CallBuilder &b) {
  if (id.getInt() != kWorkgroupBarrier)
    return b.refuseAsUnmodelled();
  return b.replaceWithCall(function);
}

static LogicalResult model(ROCDL::BarrierSignalOp op, CallBuilder &b) {
  return modelHalfBarrier(op.getIdAttr(), "sluiceSimSignalBarrier", b);
}

static LogicalResult model(ROCDL::BarrierWaitOp op, CallBuilder &b) {
  return modelHalfBarrier(op.getIdAttr(), "sluiceSimWaitForBarrier", b);
}

LogicalResult mlir::sluice::modelAmdOp(Operation *op, CallBuilder &b) {
  using namespace ROCDL;
  if (b.getTarget().kind != Target::Kind::Amd ||
      !isOnAmdChip(op, b.getTarget()))
    return b.refuseAsMissingFromChip();

  if (isa<ROCDLExp2>(op) || getIntrinsicName(op) == "llvm.amdgcn.exp2")
    return b.replaceWithApproximation(Approximation::Exp2);
  if (isa<ROCDLRcp>(op) || getIntrinsicName(op) == "llvm.amdgcn.rcp")
    return b.replaceWithApproximation(Approximation::Reciprocal);
  // The names of these ops end in x, y or z.
  auto asks = [&](Place place) {
    return [&b, op, place](Operation *) {
      return b.replaceWithPlace(place,
                                op->getName().getStringRef().back() - 'x');
    };
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<ThreadIdXOp, ThreadIdYOp, ThreadIdZOp>(asks(Place::Thread))
      .Case<BlockIdXOp, BlockIdYOp, BlockIdZOp>(asks(Place::Workgroup))
      .Case<BlockDimXOp, BlockDimYOp, BlockDimZOp>(asks(Place::WorkgroupSize))
      .Case<GridDimXOp, GridDimYOp, GridDimZOp>(asks(Place::Grid))
      .Case([&](WavefrontSizeOp size) {
        return b.replace(b.resize(b.i32(b.getTarget().warpSize),
                                  size.getType().getIntOrFloatBitWidth()));
      })
      .Case<MbcntLoOp, MbcntHiOp>([&](auto) { return modelLaneCount(op, b); })
      .Case([&](GlobalLoadAsyncToLDSB8Op copy) {
        return modelAsyncCopy(copy, 1, b);
      })
      .Case([&](GlobalLoadAsyncToLDSB32Op copy) {
        return modelAsyncCopy(copy, 4, b);
      })
      .Case([&](GlobalLoadAsyncToLDSB64Op copy) {
        return modelAsyncCopy(copy, 8, b);
      })
      .Case([&](GlobalLoadAsyncToLDSB128Op copy) {
        return modelAsyncCopy(copy, 16, b);
      })
      .Case<BarrierOp, SBarrierOp>(
          [&](auto) { return modelWholeBarrier(op, b); })
      .Case<BallotOp, BarrierSignalOp, BarrierWaitOp, DsBpermuteOp,
            LLVM::FenceOp, MakeBufferRsrcOp, RawPtrBufferLoadLdsOp,
            ReadfirstlaneOp, SWaitcntOp, WaitAsynccntOp, WaitDscntOp>(
          [&](auto known) { return model(known, b); })
      .Case([&](SSleepOp) { return b.replaceWithCall("sluiceSimSleep"); })
      // Hints, and waits for what is over at once here.
      .Case<IglpOpt, SchedBarrier, SchedGroupBarrier, SetPrioOp, SNopOp,
            WaitLoadcntOp, WaitStorecntOp>([&](auto) { return b.replace(); })
      .Default([&](Operation *) { return modelAmdProduct(op, b); });
}
