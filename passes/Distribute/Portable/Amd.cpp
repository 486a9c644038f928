//===- Amd.cpp - Loads to LDS, MFMA and WMMA ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/Vendor.h"
#include "Tile/ChipModel.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// A counter's largest value, which in a wait stands for not waiting.
static constexpr int64_t kAnyCount = 63;

/// A buffer of 2 GiB, from whose end on a load gives zeros.
static constexpr int64_t kBufferBytes = llvm::maxIntN(32);
static constexpr int64_t kBeyondBuffer = llvm::minIntN(32);
/// The last word of its descriptor. Raw loads ignore the format, 32-bit floats,
/// but one of zero would unbind the buffer.
static constexpr int64_t kBufferFlags = 7 << 12 | 4 << 15;
static constexpr unsigned kBufferSpace = 8;

namespace {
class Amd final : public Vendor {
public:
  Amd(KernelBuilder &b, const Target &target) : Vendor(b, target) {
    // LLVM waits for every copy before a read that may alias one. The rings'
    // own waits are more exact.
    auto domain = LLVM::AliasScopeDomainAttr::get(b.getContext());
    copies = b.getArrayAttr(LLVM::AliasScopeAttr::get(domain));
  }

  /// An instruction is so deep that the first may be most of the product.
  bool copiesWithinProducts() const override { return false; }
  void startCopy(const Piece &piece) override;
  void endTile() override { pinLoads(); }
  /// LLVM's scheduler would sink them, to save registers.
  void pinLoads() override {
    constexpr uint32_t kOnlyPlainArithmeticCrosses = 0x6;
    ROCDL::SchedBarrier::create(b, kOnlyPlainArithmeticCrosses);
  }
  int64_t countCopies(int64_t pieces) const override { return pieces; }
  void waitForCopies(int64_t count) override;
  void synchronize() override;
  void markArrived(LLVM::LoadOp load) override {
    if (target.asyncCopy.kind != AsyncCopy::Kind::None)
      load.setNoaliasScopesAttr(copies);
  }

  SmallVector<Value> multiply(const MatrixInstruction &instruction,
                              const MatrixOperand &lhs,
                              const MatrixOperand &rhs,
                              ValueRange sums) override;

private:
  bool isCdna() const {
    return target.matrixUnit->family == MatrixUnit::Family::Mfma;
  }
  void waitOnCdna(int64_t memoryCount, int64_t sharedCount);
  void copyFromBuffer(const Piece &piece);
  Value getZeros(Type pointer);
  Value pack(ValueRange values);

  ArrayAttr copies;
  LLVM::GlobalOp zeros;
};
} // namespace

void Amd::copyFromBuffer(const Piece &piece) {
  Value buffer = ROCDL::MakeBufferRsrcOp::create(
      b, b.getType<LLVM::LLVMPointerType>(kBufferSpace), piece.tile,
      /*stride=*/b.constant(b.getI16Type(), 0),
      b.constant(b.getI64Type(), kBufferBytes), b.i32(kBufferFlags));
  Value offset = arith::SelectOp::create(
      b, piece.inBounds, b.wrap(piece.ownOffset).to(b.getI32Type()),
      b.i32(kBeyondBuffer));
  // The check of bounds leaves this part out.
  Value common = b.wrap(piece.commonOffset).to(b.getI32Type());
  Value zero = b.i32(0);
  ROCDL::RawPtrBufferLoadLdsOp::create(
      b, buffer, piece.warpDestination, b.i32(piece.bytes), offset, common,
      /*offset=*/zero, /*aux=*/zero, copies,
      /*noalias_scopes=*/nullptr, /*tbaa=*/nullptr);
}

Value Amd::getZeros(Type pointer) {
  if (!zeros) {
    auto function =
        b.getBlock()->getParent()->getParentOfType<gpu::GPUFuncOp>();
    OpBuilder before(function);
    zeros = LLVM::GlobalOp::create(
        before, b.getLoc(),
        LLVM::LLVMArrayType::get(b.getI8Type(), kWidestAccess),
        /*isConstant=*/true, LLVM::Linkage::Internal,
        (function.getName() + "_zeros").str(),
        b.getStringAttr(std::string(kWidestAccess, '\0')), kWidestAccess,
        cast<LLVM::LLVMPointerType>(pointer).getAddressSpace());
  }
  return LLVM::AddressOfOp::create(b, zeros);
}

void Amd::startCopy(const Piece &piece) {
  if (target.asyncCopy.kind == AsyncCopy::Kind::BufferToLds)
    return copyFromBuffer(piece);

  // A wave that skipped the copy would upset the count that the waits rely on.
  Value source = getAddress(b, piece);
  source = LLVM::SelectOp::create(b, piece.inBounds, source,
                                  getZeros(source.getType()));
  auto create = [&]<typename OpT>(OpT) {
    OpT::create(b, source, piece.destination, /*offset=*/0, /*aux=*/0, copies,
                /*noalias_scopes=*/nullptr, /*tbaa=*/nullptr);
  };
  if (piece.bytes == 16)
    create(ROCDL::GlobalLoadAsyncToLDSB128Op());
  else if (piece.bytes == 8)
    create(ROCDL::GlobalLoadAsyncToLDSB64Op());
  else
    create(ROCDL::GlobalLoadAsyncToLDSB32Op());
}

/// `s_waitcnt` has the count of memory accesses in bits 0 to 3 and 14 to 15, of
/// exports in bits 4 to 6, and of shared accesses in bits 8 to 11.
void Amd::waitOnCdna(int64_t memoryCount, int64_t sharedCount) {
  ROCDL::SWaitcntOp::create(b, memoryCount % 16 | memoryCount / 16 << 14 |
                                   7 << 4 | sharedCount << 8);
}

void Amd::waitForCopies(int64_t count) {
  count = std::min(count, kAnyCount - 1);
  if (isCdna())
    waitOnCdna(count, /*sharedCount=*/15);
  else
    ROCDL::WaitAsynccntOp::create(b, count);
}

// `gpu.barrier` comes with fences, which would wait for the copies too.
void Amd::synchronize() {
  if (isCdna()) {
    waitOnCdna(kAnyCount, /*sharedCount=*/0);
    ROCDL::SBarrierOp::create(b);
    return;
  }
  constexpr int kWorkgroupBarrier = -1;
  // Loads share a counter. Left to LLVM, the wait for the scales would come
  // after the next tiles' loads have started, and hold up the product for them.
  if (target.asyncCopy.kind == AsyncCopy::Kind::None)
    ROCDL::WaitLoadcntOp::create(b, 0);
  ROCDL::WaitDscntOp::create(b, 0);
  ROCDL::BarrierSignalOp::create(b, kWorkgroupBarrier);
  ROCDL::BarrierWaitOp::create(b, kWorkgroupBarrier);
}

Value Amd::pack(ValueRange values) {
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(values), values[0].getType()), values);
}

SmallVector<Value> Amd::multiply(const MatrixInstruction &instruction,
                                 const MatrixOperand &lhs,
                                 const MatrixOperand &rhs, ValueRange sums) {
  auto getVector = [&](const MatrixOperand &operand) -> Value {
    int64_t size = std::ssize(operand.words) * 32 /
                   operand.elements.getIntOrFloatBitWidth();
    return vector::BitCastOp::create(b, VectorType::get(size, operand.elements),
                                     pack(operand.words));
  };
  // The unit's layouts are those of the transposed product.
  Value first = getVector(rhs), second = getVector(lhs), result = pack(sums);
  const MatrixUnit &unit = *target.matrixUnit;
  if (isCdna())
    result =
        amdgpu::MFMAOp::create(b, unit.columns, unit.rows, instruction.depth,
                               /*blocks=*/1, first, second, result);
  else
    result = amdgpu::WMMAOp::create(b, unit.columns, unit.rows,
                                    instruction.depth, first, second, result);
  return vector::ToElementsOp::create(b, result).getResults();
}

std::unique_ptr<Vendor> tile::createAmd(KernelBuilder &b,
                                        const Target &target) {
  return std::make_unique<Amd>(b, target);
}
