//===- Wgmma.cpp - Products on Hopper's tensor cores ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/HopperLanes.h"
#include "Tile/ChipModel.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static NVVM::WGMMATypes getOperandType(SharedType shared) {
  Type element = shared.getTile().getElementType();
  if (isa<Float8E4M3FNType>(element))
    return NVVM::WGMMATypes::e4m3;
  if (isa<Float8E5M2Type>(element))
    return NVVM::WGMMATypes::e5m2;
  return element.isBF16() ? NVVM::WGMMATypes::bf16 : NVVM::WGMMATypes::f16;
}

/// The PTX ISA's matrix descriptor for a tile from `row` and `columnBytes` on.
/// It counts in units of 16 bytes: bits 0 to 13 hold the address, bits 32 to 45
/// the distance between groups of eight rows, and bits 62 and 63 the swizzle.
Value HopperLanes::getDescriptor(Value shared, Int row, int64_t columnBytes) {
  int64_t rowBytes = getRowBytes(cast<SharedType>(shared.getType()).getTile());
  uint64_t swizzle = 1 + llvm::Log2_64(128 / rowBytes);
  uint64_t groupDistance = 8 * rowBytes / 16;
  // The terms are in the order that leaves the least to do inside a loop.
  Int base = b.wrap(
      LLVM::PtrToIntOp::create(b, b.getI32Type(), workgroup.sharedMemory));
  Int address = ((base / 16) & 0x3fff) + row * (rowBytes / 16) +
                b.wrap(mapping.lookup(shared)) / 16 + columnBytes / 16;
  return address.to(b.getI64Type()) | (swizzle << 62 | groupDistance << 32);
}

/// The waits for wgmma have no operands, so nothing but an empty asm with side
/// effects keeps LLVM from moving arithmetic across them.
SmallVector<Value> HopperLanes::pin(ValueRange registers) {
  return llvm::map_to_vector(registers, [&](Value value) -> Value {
    return LLVM::InlineAsmOp::create(
               b, value.getType(), value, /*asm_string=*/"", "=f,0",
               /*has_side_effects=*/true, /*is_align_stack=*/false,
               LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
               /*operand_attrs=*/nullptr)
        .getRes();
  });
}

static MmaOp findProductBefore(Operation *op) {
  while ((op = op->getPrevNode()))
    if (auto mma = dyn_cast<MmaOp>(op))
      return mma;
  return {};
}

static bool isUsedFrom(Operation *op, Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return !op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(op);
  });
}

// Left alone, LLVM sinks this work below the next product. Two products are
// then live at once, which the registers cannot hold.
void HopperLanes::prepareFor(Operation *op) {
  if (!isa<MmaOp, scf::YieldOp>(op))
    return;
  MmaOp product = findProductBefore(op);
  if (!product)
    return;
  DenseSet<Value> derived = {product};
  for (Operation *next = product->getNextNode(); next != op;
       next = next->getNextNode()) {
    if (llvm::none_of(next->getOperands(),
                      [&](Value value) { return derived.contains(value); }))
      continue;
    for (Value result : next->getResults()) {
      derived.insert(result);
      auto tile = dyn_cast<VectorType>(result.getType());
      if (tile && tile.getElementType().isF32() && isUsedFrom(op, result))
        setRegisters(result, pin(getRegisters(next, result)));
    }
  }
}

void HopperLanes::distributeMma(MmaOp mma) {
  const WarpgroupInstruction &matrix = *workgroup.target.warpgroup;
  int64_t size =
      cast<VectorType>(getLaneType(mma, mma.getType())).getDimSize(0);
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(size, b.getF32Type()));

  // Without an accumulator the input is ignored. Passing the last product makes
  // ptxas reuse its registers rather than overlap the two and spill.
  SmallVector<Value> initial;
  if (mma.getAccumulator())
    initial = pin(getRegisters(mma, mma.getAccumulator()));
  else if (MmaOp last = findProductBefore(mma);
           last && last.getType() == mma.getType() && !isUsedFrom(mma, last))
    initial = getRegisters(mma, last);
  Value sum = LLVM::UndefOp::create(b, type);
  for (auto [i, element] : llvm::enumerate(initial))
    sum = LLVM::InsertValueOp::create(b, sum, element, static_cast<int64_t>(i));

  VectorType lhsTile = mma.getLhs().getType().getTile();
  auto shape = b.getAttr<NVVM::MMAShapeAttr>(
      matrix.rows, mma.getType().getDimSize(1),
      matrix.depthBytes / getElementBytes(lhsTile));
  Int firstRow = warp / matrix.warps * matrix.rows;

  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t at = 0; at < getRowBytes(lhsTile); at += matrix.depthBytes) {
    bool adds = at != 0 || mma.getAccumulator();
    sum = NVVM::WgmmaMmaAsyncOp::create(
        b, type, sum, getDescriptor(mma.getLhs(), firstRow, at),
        getDescriptor(mma.getRhs(), b.i32(0), at), shape,
        getOperandType(mma.getLhs().getType()),
        getOperandType(mma.getRhs().getType()), NVVM::WGMMATypes::f32,
        adds ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero,
        NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
        NVVM::MMALayout::col, /*satfinite=*/nullptr);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  NVVM::WgmmaWaitGroupSyncOp::create(b, 0);

  SmallVector<Value> registers;
  for (int64_t i = 0; i < size; ++i)
    registers.push_back(LLVM::ExtractValueOp::create(b, sum, i));
  setRegisters(mma, pin(registers));
}
