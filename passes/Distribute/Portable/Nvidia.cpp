//===- Nvidia.cpp - cp.async and mma.sync ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/Vendor.h"
#include "Support/Ptx.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

namespace {
class Nvidia final : public Vendor {
public:
  using Vendor::Vendor;

  bool copiesWithinProducts() const override { return true; }
  void startCopy(const Piece &piece) override {
    // Only copies of 16 bytes can bypass the L1 cache.
    auto cache = piece.bytes == 16 ? NVVM::LoadCacheModifierKind::CG
                                   : NVVM::LoadCacheModifierKind::CA;
    Value bytesRead = arith::SelectOp::create(b, piece.inBounds,
                                              b.i32(piece.bytes), b.i32(0));
    if (piece.isNontemporal && piece.bytes == 16) {
      Value to = LLVM::PtrToIntOp::create(b, b.getI32Type(), piece.destination);
      createAssembly(b, TypeRange(), {to, getAddress(b, piece), bytesRead},
                     kNontemporalCopy, "r,l,r,~{memory}");
      return;
    }
    NVVM::CpAsyncOp::create(b, piece.destination, getAddress(b, piece),
                            piece.bytes, cache, bytesRead);
  }
  void endTile() override { NVVM::CpAsyncCommitGroupOp::create(b); }
  int64_t countCopies(int64_t) const override { return 1; }
  void waitForCopies(int64_t count) override {
    NVVM::CpAsyncWaitGroupOp::create(b, count);
  }
  void synchronize() override { NVVM::Barrier0Op::create(b); }

  SmallVector<Value> multiply(const MatrixInstruction &instruction,
                              const MatrixOperand &lhs,
                              const MatrixOperand &rhs,
                              ValueRange sums) override;

private:
  Value multiplyFp8(Type type, const MatrixOperand &lhs,
                    const MatrixOperand &rhs, ValueRange sums);
  SmallVector<Value> getRegisters(const MatrixOperand &operand);
};
} // namespace

/// `nvvm.mma.sync` has no FP8 types, but LLVM has intrinsics for them.
Value Nvidia::multiplyFp8(Type type, const MatrixOperand &lhs,
                          const MatrixOperand &rhs, ValueRange sums) {
  auto spell = [](const MatrixOperand &operand) {
    return isa<Float8E5M2Type>(operand.elements) ? "e5m2" : "e4m3";
  };
  std::string name = llvm::formatv(
      "llvm.nvvm.mma.m16n8k32.row.col.f32.{0}.{1}.f32", spell(lhs), spell(rhs));
  SmallVector<Value> operands = lhs.words;
  llvm::append_range(operands, rhs.words);
  llvm::append_range(operands, sums);
  return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr(name), operands)
      .getResults();
}

SmallVector<Value> Nvidia::getRegisters(const MatrixOperand &operand) {
  if (!operand.elements.isF16())
    return operand.words;
  return llvm::map_to_vector(operand.words, [&](Value word) -> Value {
    return LLVM::BitcastOp::create(b, VectorType::get(2, b.getF16Type()), word);
  });
}

SmallVector<Value> Nvidia::multiply(const MatrixInstruction &instruction,
                                    const MatrixOperand &lhs,
                                    const MatrixOperand &rhs, ValueRange sums) {
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(sums.getTypes()));
  Value result;
  if (instruction.elements == Elements::OcpFp8) {
    result = multiplyFp8(type, lhs, rhs, sums);
  } else {
    auto elements = NVVM::MMATypes::f16;
    std::optional<NVVM::MMAIntOverflow> overflow;
    if (instruction.elements == Elements::BF16)
      elements = NVVM::MMATypes::bf16;
    if (instruction.elements == Elements::I8) {
      elements = NVVM::MMATypes::s8;
      overflow = NVVM::MMAIntOverflow::wrapped;
    }
    const MatrixUnit &unit = *target.matrixUnit;
    SmallVector<Value> left = getRegisters(lhs), right = getRegisters(rhs);
    result = NVVM::MmaOp::create(
        b, type, left, right, sums,
        ArrayRef<int64_t>{unit.rows, unit.columns, instruction.depth},
        /*b1Op=*/std::nullopt, overflow, std::array{elements, elements},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  }
  return llvm::map_to_vector(llvm::seq(std::ssize(sums)), [&](int64_t i) {
    return Value(LLVM::ExtractValueOp::create(b, result, i));
  });
}

std::unique_ptr<Vendor> tile::createNvidia(KernelBuilder &b,
                                           const Target &target) {
  return std::make_unique<Nvidia>(b, target);
}
