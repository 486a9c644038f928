//===- NvidiaMatrices.cpp - NVVM's matrix ops as calls of their models ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulate/NvidiaMatrices.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::NVVM;
using namespace mlir::sluice;
using simulator::Format;

/// For the element types of both `mma.sync` and `wgmma`.
template <typename ElementKind>
static std::optional<Format> getMatrixFormat(ElementKind kind) {
  switch (kind) {
  case ElementKind::f16:
    return Format::F16;
  case ElementKind::bf16:
    return Format::BF16;
  case ElementKind::e4m3:
    return Format::E4M3;
  case ElementKind::e5m2:
    return Format::E5M2;
  case ElementKind::s8:
    return Format::S8;
  case ElementKind::u8:
    return Format::U8;
  default:
    return std::nullopt;
  }
}

static std::optional<Format> getMatrixFormat(std::optional<MMATypes> kind) {
  // Only `f16` has a type of its own in the operands.
  return kind ? getMatrixFormat(*kind) : Format::F16;
}

/// `nvvm.mma.sync` has no FP8 types, so kernels call LLVM's intrinsics.
static std::optional<std::pair<Format, Format>>
getFp8MmaFormats(Operation *op) {
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  auto spell = [](Format type) {
    return type == Format::E4M3 ? "e4m3" : "e5m2";
  };
  for (Format lhs : {Format::E4M3, Format::E5M2})
    for (Format rhs : {Format::E4M3, Format::E5M2})
      if (call &&
          call.getIntrin() ==
              llvm::formatv("llvm.nvvm.mma.m16n8k32.row.col.f32.{0}.{1}.f32",
                            spell(lhs), spell(rhs))
                  .str())
        return std::pair(lhs, rhs);
  return std::nullopt;
}

bool mlir::sluice::isFp8MmaIntrinsic(Operation *op) {
  return getFp8MmaFormats(op).has_value();
}

template <typename MoveOp>
static bool movesPlainMatrices(MoveOp op) {
  return op.getShape().getM() == 8 && op.getShape().getN() == 8 &&
         op.getEltType() == LdStMatrixEltType::B16;
}

static LogicalResult modelMatrixOp(LdMatrixOp op, CallBuilder &b) {
  if (!movesPlainMatrices(op))
    return b.refuseAsUnmodelled();
  Value registers = b.reserve(op.getType());
  b.call("sluiceSimMoveMatrices",
         {op.getPtr(), registers, b.i32(op.getNum()), b.code(simulator::Read),
          b.i32(op.getLayout() == MMALayout::col)});
  return b.replace(b.unpack(registers, op.getType()));
}

static LogicalResult modelMatrixOp(StMatrixOp op, CallBuilder &b) {
  if (!movesPlainMatrices(op))
    return b.refuseAsUnmodelled();
  return b.replaceWithCall(
      "sluiceSimMoveMatrices",
      {op.getPtr(), b.pack(op.getSources()), b.i32(op.getSources().size()),
       b.code(simulator::Write), b.i32(op.getLayout() == MMALayout::col)});
}

static bool isWord(Type type) { return getAccessBytes(type) == 4; }

static LogicalResult modelMma(Operation *op, Format lhs, Format rhs,
                              CallBuilder &b) {
  Value fragments = b.pack(op->getOperands());
  b.call("sluiceSimMma", {fragments, b.code(lhs), b.code(rhs)});
  // The result takes the place of the sums, after six registers.
  return b.replace(
      b.unpack(fragments, op->getResult(0).getType(), /*bytes=*/6 * 4));
}

static LogicalResult modelMatrixOp(LLVM::CallIntrinsicOp op, CallBuilder &b) {
  std::optional<std::pair<Format, Format>> formats = getFp8MmaFormats(op);
  if (!formats || op.getNumOperands() != 10 || op.getNumResults() != 1 ||
      getAccessBytes(op.getType(0)) != 4 * 4 ||
      !llvm::all_of(op.getOperandTypes(), isWord))
    return b.refuseAsUnmodelled();
  return modelMma(op, formats->first, formats->second, b);
}

static LogicalResult modelMatrixOp(MmaOp op, CallBuilder &b) {
  std::optional<Format> lhs = getMatrixFormat(op.getMultiplicandAPtxType());
  std::optional<Format> rhs = getMatrixFormat(op.getMultiplicandBPtxType());
  // The counts of registers single out a depth of 32 bytes and 32-bit sums.
  if (!lhs || !rhs || op.getShape().getM() != 16 ||
      op.getOperandA().size() != 4 || op.getOperandB().size() != 2 ||
      op.getOperandC().size() != 4 || op.accumPtxType() != op.resultPtxType() ||
      !llvm::all_of(op->getOperandTypes(), isWord) ||
      op.getIntOverflowBehavior() == MMAIntOverflow::satfinite)
    return b.refuseAsUnmodelled();
  return modelMma(op, *lhs, *rhs, b);
}

bool mlir::sluice::isWgmma(Operation *op) {
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  return assembly ? assembly.getAsmString().contains("wgmma.mma_async")
                  : isa<WgmmaMmaAsyncOp>(op);
}

static bool passesOn(Operation *op) {
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  return assembly ? assembly.getAsmString().empty()
                  : isa<LLVM::ExtractValueOp, LLVM::InsertValueOp>(op);
}

/// The first op of each block that does more with `product` than pass it on.
static SmallVector<Operation *> findFirstUses(Value product) {
  llvm::MapVector<Block *, Operation *> firstUses;
  SetVector<Operation *> users(product.user_begin(), product.user_end());
  for (size_t i = 0; i < users.size(); ++i) {
    Operation *user = users[i];
    if (passesOn(user)) {
      users.insert_range(user->getUsers());
    } else if (!isWgmma(user) && !isa<BranchOpInterface>(user)) {
      Operation *&first = firstUses[user->getBlock()];
      if (!first || user->isBeforeInBlock(first))
        first = user;
    }
  }
  return llvm::to_vector(firstUses.values());
}

namespace {

/// One side of a `wgmma`: a descriptor, or for A the lane's four words.
struct WgmmaSide {
  ValueRange operands;
  Format format;
  bool isTransposed;
};

} // namespace

/// `sums` is memory that holds the accumulator, and `adds` an `i32`.
static LogicalResult modelWgmma(Operation *op, WgmmaSide lhs, WgmmaSide rhs,
                                Value sums, Value adds, CallBuilder &b) {
  Value product = op->getResult(0);
  bool isInRegisters = lhs.operands.size() == 4;
  Value words = isInRegisters ? b.pack(lhs.operands)
                              : LLVM::ZeroOp::create(b, b.getPointerType());
  Value number = b.call(
      "sluiceSimWgmma",
      {words, isInRegisters ? b.i64(0) : lhs.operands[0], rhs.operands[0], sums,
       b.i32(getAccessBytes(product.getType()) / 2), b.code(lhs.format),
       b.code(rhs.format), b.i32(lhs.isTransposed), b.i32(rhs.isTransposed),
       adds},
      b.getI32Type());
  Value result = b.unpack(sums, product.getType());
  for (Operation *use : findFirstUses(product)) {
    b.start(use);
    b.call("sluiceSimUseProduct", number);
  }
  b.start(op);
  return b.replace(result);
}

static LogicalResult modelMatrixOp(WgmmaMmaAsyncOp op, CallBuilder &b) {
  std::optional<Format> lhs = getMatrixFormat(op.getTypeA());
  std::optional<Format> rhs = getMatrixFormat(op.getTypeB());
  if (!lhs || !rhs || op.getTypeD() != WGMMATypes::f32 ||
      op.getScaleA() != WGMMAScaleIn::one ||
      op.getScaleB() != WGMMAScaleIn::one)
    return b.refuseAsUnmodelled();
  // The verifier has seen that only 16-bit elements are transposed.
  bool adds = op.getScaleD() == WGMMAScaleOut::one;
  Value sums = adds ? b.pack(op.getInouts()) : b.reserve(op.getType());
  Value descriptors[] = {op.getDescriptorA(), op.getDescriptorB()};
  return modelWgmma(op,
                    {descriptors[0], *lhs, op.getLayoutA() == MMALayout::col},
                    {descriptors[1], *rhs, op.getLayoutB() == MMALayout::row},
                    sums, b.i32(adds), b);
}

/// The one spelling of a `wgmma` with A in registers that has a model. Its
/// operands are the tied sums, A's four words, B's descriptor and whether to
/// add.
static std::string spellWgmma(int64_t sums, StringRef element,
                              bool transposes) {
  auto list = [](int64_t first, int64_t count) {
    auto name = [](int64_t i) { return "$" + std::to_string(i); };
    return "{" +
           llvm::join(
               llvm::map_to_vector(llvm::seq(first, first + count), name),
               ", ") +
           "}";
  };
  return llvm::formatv("{{ .reg .pred p; setp.ne.b32 p, ${0}, 0; "
                       "wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} "
                       "{3}, {4}, ${5}, p, 1, 1, {6}; }",
                       2 * sums + 5, 2 * sums, element, list(0, sums),
                       list(2 * sums, 4), 2 * sums + 4, transposes ? 1 : 0);
}

static bool hasWgmmaOperands(LLVM::InlineAsmOp op, int64_t sums, Builder &b) {
  if (sums < 4 || sums > 128 || sums % 4 != 0 || !op.getRes())
    return false;
  SmallVector<Type> types(sums, b.getF32Type());
  Type result = LLVM::LLVMStructType::getLiteral(b.getContext(), types);
  types.append(4, b.getI32Type());
  types.append({b.getI64Type(), b.getI32Type()});
  std::string outputs, ties;
  for (int64_t i : llvm::seq(sums)) {
    outputs += "=f,";
    ties += std::to_string(i) + ",";
  }
  return op.getRes().getType() == result &&
         llvm::equal(op->getOperandTypes(), types) &&
         op.getConstraints().starts_with(outputs + ties + "r,r,r,r,l,");
}

static LogicalResult modelMatrixOp(LLVM::InlineAsmOp op, CallBuilder &b) {
  ValueRange operands = op->getOperands();
  int64_t sums = std::ssize(operands) - 6;
  if (!hasWgmmaOperands(op, sums, b))
    return b.refuseAsUnmodelled();
  for (Format format : {Format::F16, Format::BF16})
    for (bool transposes : {false, true})
      if (op.getAsmString() ==
          spellWgmma(sums, format == Format::F16 ? "f16" : "bf16", transposes))
        return modelWgmma(op, {operands.slice(sums, 4), format, false},
                          {operands.slice(sums + 4, 1), format, transposes},
                          b.pack(operands.take_front(sums)), operands.back(),
                          b);
  return b.refuseAsUnmodelled();
}

LogicalResult mlir::sluice::modelNvidiaMatrixOp(Operation *op, CallBuilder &b) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<LdMatrixOp, LLVM::CallIntrinsicOp, LLVM::InlineAsmOp, MmaOp,
            StMatrixOp, WgmmaMmaAsyncOp>(
          [&](auto known) { return modelMatrixOp(known, b); })
      .Default([&](Operation *) { return b.refuseAsUnmodelled(); });
}
