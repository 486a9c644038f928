//===- Operands.cpp - Elements as a matrix instruction takes them ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These conversions run in the main loop, so the common ones work on all the
// elements of a word at once.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/Operands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// `bits` in each byte of a word, or in each half.
static int32_t inBytes(uint32_t bits) {
  return static_cast<int32_t>(bits * 0x01010101);
}
static int32_t inHalves(uint32_t bits) {
  return static_cast<int32_t>(bits * 0x00010001);
}

/// The same bits mean half as much in FNUZ, with two exceptions: its NaN is
/// 0x80, which is OCP's negative zero, and it has numbers at 0x7f and 0xff.
static Value halveIntoFnuz(Int word) {
  Int magnitude = word & inBytes(0x7f);
  Int isNan = (magnitude + inBytes(1)) / 0x80 & inBytes(1);
  Int isNonzero = (magnitude + inBytes(0x7f)) & inBytes(0x80);
  return (magnitude + isNan) | (word & isNonzero);
}

/// Widens the two OCP or E4M3FNUZ elements in the low half of `pair` to `f16`.
static Value widenPair(KernelBuilder &b, const Target &target, Int pair,
                       Type type) {
  Type i32 = b.getI32Type(), halves = VectorType::get(2, b.getF16Type());
  bool isFnuz = isa<Float8E4M3FNUZType>(type);
  if (target.convertsFp8 && !isFnuz) {
    Value bytes = LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()),
                                          pair.to(b.getI16Type()));
    return LLVM::BitcastOp::create(
        b, i32,
        NVVM::ConvertF8x2ToF16x2Op::create(b, halves, bytes,
                                           /*relu=*/false, type));
  }
  // E5M2 is the high byte of an `f16`.
  Int high = (pair & 0xff) * 0x100 | (pair & 0xff00) * 0x10000;
  if (isa<Float8E5M2Type>(type))
    return high;
  // E4M3 moves down a bit, and is then too small by the difference in bias.
  Int sign = high & inHalves(0x8000), magnitude = high / 2 & inHalves(0x3f80);
  // Only OCP's NaN carries into the exponent's top bit, which makes it a NaN in
  // `f16`. FNUZ's is a sign without a magnitude.
  Int nan = (magnitude + inHalves(0x80)) & inHalves(0x4000);
  if (isFnuz) {
    Int isNonzero = (magnitude + inHalves(0x3f80)) & inHalves(0x4000);
    nan = (sign / 2 & (isNonzero ^ inHalves(0x4000))) / 0x4000 * 0x7f80;
  }
  Value small = LLVM::BitcastOp::create(b, halves, sign | magnitude | nan);
  return LLVM::BitcastOp::create(
      b, i32,
      arith::MulFOp::create(b, small, b.real(halves, isFnuz ? 128 : 256)));
}

Value tile::unpackBytes(KernelBuilder &b, Value word, Type type) {
  Value bytes =
      LLVM::BitcastOp::create(b, VectorType::get(4, b.getI8Type()), word);
  if (type.isInteger())
    return arith::SIToFPOp::create(b, VectorType::get(4, b.getF32Type()),
                                   bytes);
  return b.convertFloat(
      arith::BitcastOp::create(b, VectorType::get(4, type), bytes),
      b.getF32Type());
}

SmallVector<Value> tile::packHalves(KernelBuilder &b, Value floats, Type type) {
  Value words = vector::BitCastOp::create(b, VectorType::get(2, b.getI32Type()),
                                          b.convertFloat(floats, type));
  return vector::ToElementsOp::create(b, words).getResults();
}

/// Widens the four 8-bit elements of `word` into two words.
static SmallVector<Value> widenWord(KernelBuilder &b, const Target &target,
                                    Int word, Type from, Type to) {
  if (to.isF16() &&
      isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType>(from))
    return {widenPair(b, target, word, from),
            widenPair(b, target, word / 0x10000, from)};

  return packHalves(b, unpackBytes(b, word, from), to);
}

int64_t tile::getConversionFactor(Type type, Elements kind) {
  return kind == Elements::FnuzFp8 && getElements(type) != kind ? 2 : 1;
}

MatrixOperand tile::convertOperand(KernelBuilder &b, const Target &target,
                                   const MatrixOperand &operand,
                                   Elements kind) {
  if (getElements(operand.elements) == kind)
    return operand;

  MatrixOperand converted;
  if (kind == Elements::FnuzFp8) {
    converted.elements = b.getType<Float8E4M3FNUZType>();
    for (Value word : operand.words)
      converted.words.push_back(halveIntoFnuz(b.wrap(word)));
    return converted;
  }
  converted.elements = kind == Elements::F16 ? b.getF16Type() : b.getBF16Type();
  for (Value word : operand.words)
    converted.words.append(widenWord(b, target, b.wrap(word), operand.elements,
                                     converted.elements));
  return converted;
}
