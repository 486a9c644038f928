//===- Exchanges.cpp - Lists, and values that change lanes ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Element `i` of a list is in register `i / warpSize` of lane `i % warpSize`,
// in every warp.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include <map>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using vector::CombiningKind;

Int tile::makeUniform(KernelBuilder &b, const Target &target, Int value) {
  if (target.kind == Target::Kind::Amd)
    return b.wrap(
        ROCDL::ReadfirstlaneOp::create(b, value.getType(), Value(value)));
  return b.wrap(NVVM::ShflOp::create(b, b.getI32Type(), b.i32(-1), value,
                                     b.i32(0), b.i32(target.warpSize - 1),
                                     NVVM::ShflKind::idx, nullptr));
}

/// Sends the bits of a scalar through `move`, 32 at a time.
static Value moveWords(KernelBuilder &b, Value value,
                       function_ref<Int(Int)> move) {
  Type type = value.getType(), i32 = b.getI32Type();
  if (isa<FloatType>(type)) {
    Value bits = arith::BitcastOp::create(
        b, b.getIntegerType(type.getIntOrFloatBitWidth()), value);
    return arith::BitcastOp::create(b, type, moveWords(b, bits, move));
  }
  Int low = move(b.wrap(value).to(i32)).to(type);
  if (!type.isIndex() && type.getIntOrFloatBitWidth() <= 32)
    return low;
  constexpr int64_t kHigh = int64_t{1} << 32;
  return move((b.wrap(value) / kHigh).to(i32)).to(type) * kHigh | low;
}

Value Lanes::exchange(Value value, Int lane, gpu::ShuffleMode mode) {
  return moveWords(b, value, [&](Int word) {
    return b.wrap(gpu::ShuffleOp::create(b, word, lane,
                                         b.i32(workgroup.target.warpSize), mode)
                      .getShuffleResult());
  });
}

Value Lanes::fetch(ValueRange list, Int index, int64_t least, int64_t most) {
  int64_t size = workgroup.target.warpSize;
  Value found;
  for (int64_t i = least / size; i <= most / size && i < std::ssize(list);
       ++i) {
    Value element = exchange(list[i], index % size, gpu::ShuffleMode::IDX);
    found = found ? b.select(index < i * size, found, element) : element;
  }
  return found;
}

Value Lanes::combineLanes(CombiningKind kind, Value value, int64_t laneBits) {
  for (int64_t bit = 1; bit <= laneBits; bit *= 2)
    if (laneBits & bit)
      value = vector::makeArithReduction(
          b, b.getLoc(), kind, value,
          exchange(value, b.i32(bit), gpu::ShuffleMode::XOR));
  return value;
}

SmallVector<Int> Lanes::getListPositions(VectorType list) {
  SmallVector<Int> positions;
  for (int64_t first = 0; first < list.getDimSize(0);
       first += workgroup.target.warpSize)
    positions.push_back(b.wrap(workgroup.lane) + first);
  return positions;
}

SmallVector<Value> Lanes::getSteps(VectorType list) {
  return llvm::map_to_vector(getListPositions(list), [&](Int position) {
    return Value((position % list.getDimSize(0)).to(b.getIndexType()));
  });
}

void Lanes::loadList(Operation *op, ValueRange first, ValueRange offsets,
                     Value mask, Value otherwise) {
  Value memory = mapping.lookup(op->getOperand(0));
  SmallVector<Value> indices = llvm::map_to_vector(
      first, [&](Value index) { return mapping.lookup(index); });
  Int start = b.wrap(indices.back());
  SmallVector<Value> masks, others, registers;
  if (mask) {
    masks = getRegisters(op, mask);
    others = getRegisters(op, otherwise);
  }
  for (size_t i = 0; i < offsets.size(); ++i) {
    indices.back() = start + b.wrap(offsets[i]).toSigned(b.getIndexType());
    auto load = [&]() -> Value {
      return memref::LoadOp::create(b, memory, indices);
    };
    registers.push_back(
        mask ? b.choose(masks[i], load, [&] { return others[i]; }) : load());
  }
  setRegisters(op->getResult(0), registers);
}

void Lanes::distributeExtract(vector::ExtractOp extract) {
  SmallVector<Value> registers = getRegisters(extract, extract.getSource());
  int64_t size = extract.getSourceVectorType().getNumElements();
  if (size == 1)
    return mapping.map(extract.getResult(), registers[0]);
  int64_t known = extract.getStaticPosition()[0];
  if (known >= 0)
    return mapping.map(extract.getResult(),
                       fetch(registers, b.i32(known), known, known));
  Int index = extract.hasDynamicPosition()
                  ? b.wrap(mapping.lookup(extract.getDynamicPosition()[0]))
                  : b.i32(0);
  mapping.map(extract.getResult(),
              fetch(registers, index.to(b.getI32Type()), 0, size - 1));
}

/// Lays a list along the rows or columns of a tile.
void Lanes::distributeSpread(Operation *view) {
  SmallVector<Value> list = getRegisters(view, view->getOperand(0));
  auto tile = cast<VectorType>(view->getResult(0).getType());
  // Every lane has a copy of a list's only element.
  if (cast<VectorType>(view->getOperand(0).getType()).getDimSize(0) == 1)
    return mapping.map(
        view->getResult(0),
        vector::BroadcastOp::create(b, getLaneType(view, tile), list[0])
            .getResult());
  LayoutAttr layout = getLayout(view, tile);
  unsigned dim = tile.getDimSize(1) == 1 ? 0 : 1;
  Int origin = getOrigin(layout)[dim];
  std::map<int64_t, Value> fetched;
  SmallVector<Value> registers;
  for (Position position : layout.getRegisterPositions()) {
    int64_t at = position[dim];
    if (!fetched[at])
      fetched[at] =
          fetch(list, origin + at, at, at + getLastOrigin(layout)[dim]);
    registers.push_back(fetched[at]);
  }
  setRegisters(view->getResult(0), registers);
}

/// A bit for each of the warp's lanes, which is its `flag`.
static Int takeBallot(KernelBuilder &b, const Target &target, Value flag) {
  Type bits = b.getIntegerType(target.warpSize);
  if (target.kind == Target::Kind::Nvidia)
    return b.wrap(NVVM::VoteSyncOp::create(b, bits, b.i32(-1), flag,
                                           NVVM::VoteSyncKind::ballot));
  return b.wrap(ROCDL::BallotOp::create(b, bits, flag));
}

/// Whether `flag` holds in any of the warp's lanes.
static Int isAnywhere(KernelBuilder &b, const Target &target, Value flag) {
  if (target.kind == Target::Kind::Nvidia)
    return b.wrap(NVVM::VoteSyncOp::create(b, b.getI1Type(), b.i32(-1), flag,
                                           NVVM::VoteSyncKind::any));
  return takeBallot(b, target, flag) >= 1;
}

static bool holdsFlags(Value list) {
  auto widened = list.getDefiningOp<arith::ExtUIOp>();
  return widened && getElementTypeOrSelf(widened.getIn()).isInteger(1);
}

void Lanes::distributeReduction(vector::ReductionOp reduction) {
  const Target &target = workgroup.target;
  VectorType list = reduction.getSourceVectorType();
  Type type = list.getElementType();
  CombiningKind kind = reduction.getKind();
  auto combine = [&](Value lhs, Value rhs) {
    return lhs ? vector::makeArithReduction(b, b.getLoc(), kind, lhs, rhs)
               : rhs;
  };
  // The copies beyond a list's end count only where they change nothing.
  Value neutral;
  if (llvm::is_contained(
          {CombiningKind::ADD, CombiningKind::XOR, CombiningKind::MUL}, kind)) {
    int number = kind == CombiningKind::MUL ? 1 : 0;
    neutral =
        isa<FloatType>(type) ? b.real(type, number) : b.constant(type, number);
  }
  Value own;
  for (auto [value, position] :
       llvm::zip_equal(getRegisters(reduction, reduction.getVector()),
                       getListPositions(list)))
    own = combine(
        own, neutral ? b.select(position < list.getDimSize(0), value, neutral)
                     : value);

  Value all;
  if (type.isInteger(1) && kind == CombiningKind::OR)
    all = isAnywhere(b, target, own);
  else if (kind == CombiningKind::ADD && holdsFlags(reduction.getVector()) &&
           list.getDimSize(0) <= target.warpSize)
    all = b.wrap(LLVM::CtPopOp::create(b,
                                       takeBallot(b, target, b.wrap(own) >= 1)))
              .to(type);
  else
    all = moveWords(b, combineLanes(kind, own, target.warpSize - 1),
                    [&](Int word) { return makeUniform(b, target, word); });
  Value initial = reduction.getAcc();
  mapping.map(reduction.getResult(),
              combine(initial ? mapping.lookup(initial) : initial, all));
}

void Lanes::distributeReduce(ReduceOp reduce) {
  unsigned dim = reduce.getDim();
  LayoutAttr layout = getLayout(reduce, reduce.getSource().getType());
  std::map<int64_t, SmallVector<Value>> lines;
  for (auto [position, value] :
       llvm::zip_equal(layout.getRegisterPositions(),
                       getRegisters(reduce, reduce.getSource())))
    lines[position[1 - dim]].push_back(value);
  SmallVector<Position> lanes = getPositions(layout.getLanes());
  int64_t laneBits = 0;
  for (int64_t bit = 1; bit < std::ssize(lanes); bit *= 2)
    laneBits |= lanes[bit][dim] != 0 ? bit : 0;

  SmallVector<Value> registers;
  for (Position position :
       getLayout(reduce, reduce.getType()).getRegisterPositions()) {
    // Pairs first, so that few of the steps wait for each other.
    SmallVector<Value> &line = lines[position[1 - dim]];
    for (size_t i = 0; i + 1 < line.size(); i += 2)
      line.push_back(vector::makeArithReduction(b, b.getLoc(), reduce.getKind(),
                                                line[i], line[i + 1]));
    registers.push_back(combineLanes(reduce.getKind(), line.back(), laneBits));
  }
  setRegisters(reduce, registers);
}

void Lanes::distributePrefixSum(PrefixSumOp sum) {
  int64_t size = workgroup.target.warpSize;
  Int lane = b.wrap(workgroup.lane);
  SmallVector<Value> registers;
  for (Value value : getRegisters(sum, sum.getSource())) {
    Int own = b.wrap(value);
    for (int64_t distance = 1; distance < size; distance *= 2) {
      Value below =
          exchange(own, (lane - distance) % size, gpu::ShuffleMode::IDX);
      own = b.wrap(b.select(lane < distance, own, own + below));
    }
    if (!registers.empty())
      own = own +
            exchange(registers.back(), b.i32(size - 1), gpu::ShuffleMode::IDX);
    registers.push_back(own);
  }
  setRegisters(sum, registers);
}
