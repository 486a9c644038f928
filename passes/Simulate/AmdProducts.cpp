//===- AmdProducts.cpp - Calls for MFMA and WMMA --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The layouts of CDNA3 and RDNA4 are those of AMD's Matrix Instruction
// Calculator. Those of CDNA4 and gfx1250 are those of AMD's emulator, rocjitsu.
//
//===----------------------------------------------------------------------===//

#include "Simulate/Amd.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::sluice;
using simulator::Format;

namespace {
/// How an instruction says what its factors hold.
enum class Factors : uint8_t {
  F16,
  BF16,
  S8,
  /// In its name, which ends like `fp8.bf8`.
  NamedFp8,
  /// In the operands that otherwise move data between lanes.
  CodedFp8,
  /// In two flags, for signed or unsigned bytes.
  Flagged8,
};

struct AmdProduct {
  /// The op's name after `rocdl.`, without any pair of FP8 types.
  StringLiteral name;
  AmdIsa isas;
  Factors factors;
  int64_t depth;
  /// How many neighbours along K one lane has.
  int64_t run;
};
} // namespace

static constexpr AmdProduct kAmdProducts[] = {
    {"mfma.f32.16x16x16f16", Cdna, Factors::F16, 16, 4},
    {"mfma.f32.16x16x16bf16.1k", Cdna, Factors::BF16, 16, 4},
    {"mfma.i32.16x16x32.i8", Cdna, Factors::S8, 32, 8},
    {"mfma.f32.16x16x32", Cdna, Factors::NamedFp8, 32, 8},
    {"mfma.f32.16x16x32.f16", Cdna4, Factors::F16, 32, 8},
    {"mfma.f32.16x16x32.bf16", Cdna4, Factors::BF16, 32, 8},
    {"mfma.i32.16x16x64.i8", Cdna4, Factors::S8, 64, 16},
    {"mfma.scale.f32.16x16x128.f8f6f4", Cdna4, Factors::CodedFp8, 128, 16},
    {"wmma.f32.16x16x16.f16", Rdna4, Factors::F16, 16, 4},
    {"wmma.f32.16x16x16.bf16", Rdna4, Factors::BF16, 16, 4},
    {"wmma.i32.16x16x16.iu8", Rdna4, Factors::Flagged8, 16, 8},
    {"wmma.f32.16x16x16", Rdna4, Factors::NamedFp8, 16, 8},
    {"wmma.f32.16x16x32.f16", Gfx1250, Factors::F16, 32, 8},
    {"wmma.f32.16x16x32.bf16", Gfx1250, Factors::BF16, 32, 8},
    {"wmma.i32.16x16x64.iu8", Gfx1250, Factors::Flagged8, 64, 16},
    {"wmma.f32.16x16x64", Gfx1250, Factors::NamedFp8, 64, 16},
};

static constexpr size_t kFp8PairLength = StringRef(".fp8.bf8").size();

static const AmdProduct *findProduct(Operation *op) {
  StringRef name = op->getName().stripDialect();
  if (name.ends_with("fp8") || name.ends_with("bf8"))
    name = name.drop_back(kFp8PairLength);
  const AmdProduct *found = llvm::find_if(
      kAmdProducts, [&](const AmdProduct &row) { return row.name == name; });
  return found == std::end(kAmdProducts) ? nullptr : found;
}

static bool isFlagSet(Operation *op, StringRef name) {
  auto flag = op->getAttrOfType<IntegerAttr>(name);
  return flag && !flag.getValue().isZero();
}

/// Of A for `side` 0, and of B for 1.
static std::optional<Format> getFactorFormat(Operation *op, Factors factors,
                                             int side, const Target &target) {
  switch (factors) {
  case Factors::F16:
    return Format::F16;
  case Factors::BF16:
    return Format::BF16;
  case Factors::S8:
    return Format::S8;
  case Factors::Flagged8:
    return isFlagSet(op, side == 0 ? "signA" : "signB") ? Format::S8
                                                        : Format::U8;
  case Factors::NamedFp8: {
    StringRef pair = op->getName().getStringRef().take_back(kFp8PairLength);
    bool isE4M3 = side == 0 ? pair.starts_with(".fp8") : pair.ends_with("fp8");
    // The same opcodes read the same bytes as other numbers on CDNA3.
    if (hasIsa(target, Cdna3))
      return isE4M3 ? Format::E4M3Fnuz : Format::E5M2Fnuz;
    return isE4M3 ? Format::E4M3 : Format::E5M2;
  }
  case Factors::CodedFp8:
    if (matchPattern(op->getOperand(3 + side), m_Zero()))
      return Format::E4M3;
    if (matchPattern(op->getOperand(3 + side), m_One()))
      return Format::E5M2;
  }
  return std::nullopt;
}

/// Whether `op` broadcasts, negates, clamps or scales. LLVM takes constant
/// scales of zero for none.
static bool hasModifiers(Operation *op, Factors factors) {
  auto isZero = [](Value value) { return matchPattern(value, m_Zero()); };
  bool negates = factors != Factors::Flagged8 &&
                 (isFlagSet(op, "signA") || isFlagSet(op, "signB"));
  return negates || isFlagSet(op, "modC") || isFlagSet(op, "clamp") ||
         !llvm::all_of(
             op->getOperands().drop_front(factors == Factors::CodedFp8 ? 5 : 3),
             isZero);
}

/// MFMA's ops take any operands, and WMMA's also those of other chips.
static bool hasOperandsOf(const AmdProduct &product, Operation *op,
                          const Target &target) {
  int64_t count = product.factors == Factors::CodedFp8 ? 9
                  : hasIsa(target, Cdna)               ? 6
                                                       : 3;
  if (op->getNumOperands() != count)
    return false;
  auto holds = [&](Type type, int64_t bytes) {
    return getAccessBytes(type) * target.warpSize == 16 * bytes;
  };
  int64_t rowBytes = product.depth * (product.factors <= Factors::BF16 ? 2 : 1);
  Type sums = op->getResult(0).getType();
  return holds(op->getOperand(0).getType(), rowBytes) &&
         holds(op->getOperand(1).getType(), rowBytes) &&
         op->getOperand(2).getType() == sums && holds(sums, 16 * 4);
}

LogicalResult mlir::sluice::modelAmdProduct(Operation *op, CallBuilder &b) {
  const Target &target = b.getTarget();
  const AmdProduct *product = findProduct(op);
  if (!product)
    return b.refuseAsUnmodelled();
  if (!hasIsa(target, product->isas))
    return b.refuseAsMissingFromChip();
  if (!hasOperandsOf(*product, op, target) ||
      hasModifiers(op, product->factors))
    return b.refuseAsUnmodelled();
  std::optional<Format> lhs = getFactorFormat(op, product->factors, 0, target);
  std::optional<Format> rhs = getFactorFormat(op, product->factors, 1, target);
  if (!lhs || !rhs)
    return b.refuseAsUnmodelled();

  Value sums = b.pack(op->getOperand(2));
  b.call("sluiceSimMultiplyInWave",
         {b.pack(op->getOperand(0)), b.pack(op->getOperand(1)), sums,
          b.i32(product->depth), b.i32(product->run), b.code(*lhs),
          b.code(*rhs)});
  return b.replace(b.unpack(sums, op->getResult(0).getType()));
}
