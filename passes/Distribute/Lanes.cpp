//===- Lanes.cpp - Control flow and registers, for one lane ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"

#include "Distribute/Runs.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

void Lanes::distribute(Block &block) {
  for (Operation &op : block)
    distribute(&op);
}

void Lanes::distribute(Operation *op) {
  b.setLoc(op->getLoc());
  prepareFor(op);
  TypeSwitch<Operation *>(op)
      .Case<RingOp, RoleOp>([](auto) {})
      .Case([&](FillOp fill) { distributeFill(fill); })
      .Case([&](PreloadOp preload) { distributePreload(preload); })
      .Case([&](PutOp put) { distributePut(put); })
      .Case([&](WaitTilesOp wait) { distributeWait(wait); })
      .Case([&](ReleaseOp release) { distributeRelease(release); })
      .Case([&](MmaOp mma) { distributeMma(mma); })
      .Case([&](StoreOp store) { distributeStore(store); })
      .Case([&](ReadOp read) { distributeRead(read); })
      .Case([&](vector::TransferReadOp read) { distributeTransfer(read); })
      .Case([&](vector::TransferWriteOp write) { distributeWrite(write); })
      .Case([&](ScatterOp scatter) { distributeScatter(scatter); })
      .Case<vector::BroadcastOp, vector::ExtractStridedSliceOp,
            vector::ShapeCastOp>([&](Operation *view) { distributeView(view); })
      .Case([&](vector::ExtractOp extract) { distributeExtract(extract); })
      .Case([&](vector::StepOp step) {
        setRegisters(step, getSteps(step.getType()));
      })
      .Case([&](vector::GatherOp gather) {
        if (!isList(gather.getType()))
          return distributeTileGather(gather);
        loadList(gather, gather.getOffsets(),
                 getRegisters(gather, gather.getIndices()), gather.getMask(),
                 gather.getPassThru());
      })
      // What a gather of neighbours canonicalizes to.
      .Case([&](vector::MaskedLoadOp read) {
        loadList(read, read.getIndices(), getSteps(read.getType()),
                 read.getMask(), read.getPassThru());
      })
      .Case([&](vector::LoadOp read) {
        loadList(read, read.getIndices(), getSteps(read.getType()));
      })
      .Case([&](vector::ReductionOp all) { distributeReduction(all); })
      .Case([&](ReduceOp reduce) { distributeReduce(reduce); })
      .Case([&](PrefixSumOp sum) { distributePrefixSum(sum); })
      .Case<arith::DivFOp, math::Exp2Op>(
          [&](auto function) { distributeApproximation(function); })
      .Case([&](arith::ConstantOp constant) {
        if (!isa<VectorType>(constant.getType()))
          b.clone(*constant, mapping);
      })
      .Default([&](Operation *other) { distributeWhole(other); });
}

/// The same op on this lane's registers: scalar and elementwise ops, loops and
/// branches.
void Lanes::distributeWhole(Operation *op) {
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return lookup(op, operand); });
  Operation *copy = b.cloneWithoutRegions(*op, mapping);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(getLaneType(op, result.getType()));

  OpBuilder::InsertionGuard guard(b);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    Block *body = b.createBlock(&to);
    for (Value argument : from.getArguments())
      mapping.map(argument,
                  body->addArgument(getLaneType(op, argument.getType()),
                                    argument.getLoc()));
    distribute(from.front());
  }
}

/// `2^x` and `1 / x`, where `afn` allows the chips' own instructions. These are
/// exact to about 22 bits, and flush subnormal numbers to zero.
void Lanes::distributeApproximation(arith::ArithFastMathInterface op) {
  Value operand = op->getOperands().back(), result = op->getResult(0);
  bool divides = isa<arith::DivFOp>(op);
  if (!getElementTypeOrSelf(result).isF32() ||
      !bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(),
                          arith::FastMathFlags::afn) ||
      (divides && !matchPattern(op->getOperand(0), m_OneFloat())))
    return distributeWhole(op);
  bool isAmd = workgroup.target.kind == Target::Kind::Amd;
  auto apply = [&](Value value) -> Value {
    if (divides && !isAmd)
      return NVVM::RcpApproxFtzF32Op::create(b, value.getType(), value);
    StringRef name = divides ? "llvm.amdgcn.rcp"
                     : isAmd ? "llvm.amdgcn.exp2"
                             : "llvm.nvvm.ex2.approx.ftz";
    return LLVM::CallIntrinsicOp::create(b, value.getType(),
                                         b.getStringAttr(name), value)
        .getResults();
  };
  if (!isa<VectorType>(result.getType()))
    return mapping.map(result, apply(lookup(op, operand)));
  setRegisters(result, llvm::map_to_vector(getRegisters(op, operand), apply));
}

void Lanes::distributeView(Operation *view) {
  if (std::optional<unsigned> dim = getCountedDim(view))
    return distributeCoordinates(view, *dim);
  if (isList(view->getOperand(0).getType()))
    return distributeSpread(view);
  Value source = lookup(view, view->getOperand(0)), result = view->getResult(0);
  if (isa<VectorType>(source.getType()))
    mapping.map(result, b.createOrFold<vector::ShuffleOp>(
                            source, source, *selectRegisters(view)));
  else
    mapping.map(result, b.createOrFold<vector::BroadcastOp>(
                            getLaneType(view, result.getType()), source));
}

Type Lanes::getLaneType(Operation *op, Type type) {
  auto tile = dyn_cast<VectorType>(type);
  if (!tile)
    return type;
  int64_t registers = isList(tile)
                          ? llvm::divideCeilSigned(tile.getDimSize(0),
                                                   workgroup.target.warpSize)
                          : getNumValues(getLayout(op, tile).getRegisters());
  return VectorType::get(registers, tile.getElementType());
}

Value Lanes::lookup(Operation *user, Value value) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant || !isa<VectorType>(value.getType()))
    return mapping.lookup(value);
  auto type = cast<VectorType>(getLaneType(user, value.getType()));
  return arith::ConstantOp::create(
      b, cast<DenseElementsAttr>(constant.getValue()).resizeSplat(type));
}

SmallVector<Value> Lanes::getRegisters(Operation *user, Value tile) {
  return vector::ToElementsOp::create(b, lookup(user, tile)).getResults();
}

void Lanes::setRegisters(Value tile, ValueRange registers) {
  auto type = VectorType::get(std::ssize(registers), registers[0].getType());
  mapping.map(tile, vector::FromElementsOp::create(b, type, registers));
}

/// Calls `visit` with each digit of `number`, and its value.
static void forEachDigit(ArrayRef<Digit> digits, Int number,
                         function_ref<void(const Digit &, Int)> visit) {
  int64_t lower = 1;
  for (const Digit &digit : digits) {
    visit(digit, number / lower % digit.size);
    lower *= digit.size;
  }
}

std::array<Int, 2> tile::getPosition(KernelBuilder &b, ArrayRef<Digit> digits,
                                     Int number) {
  std::array<Int, 2> position = {b.i32(0), b.i32(0)};
  forEachDigit(digits, number, [&](const Digit &digit, Int value) {
    for (unsigned dim : {0, 1})
      if (digit.step[dim] != 0)
        position[dim] = position[dim] + value * digit.step[dim];
  });
  return position;
}

Value tile::createAssembly(KernelBuilder &b, TypeRange type,
                           ValueRange operands, StringRef text,
                           StringRef constraints) {
  return LLVM::InlineAsmOp::create(
             b, type, operands, text, constraints,
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}

SmallVector<Value> tile::packWords(KernelBuilder &b, ValueRange elements) {
  Type type = elements[0].getType();
  int64_t count = 32 / type.getIntOrFloatBitWidth();
  SmallVector<Value> words;
  for (; !elements.empty(); elements = elements.drop_front(count)) {
    Value word = vector::BitCastOp::create(
        b, VectorType::get(1, b.getI32Type()),
        vector::FromElementsOp::create(b, VectorType::get(count, type),
                                       elements.take_front(count)));
    words.push_back(vector::ExtractOp::create(b, word, 0));
  }
  return words;
}

std::array<Int, 2> Lanes::getOrigin(LayoutAttr layout) {
  auto inWarp = getPosition(b, layout.getLanes(), b.wrap(workgroup.lane));
  auto ofWarp = getPosition(b, layout.getWarps(), warp);
  return {inWarp[0] + ofWarp[0], inWarp[1] + ofWarp[1]};
}

Int Lanes::holdsFirstCopy(LayoutAttr layout) {
  Int copy = b.i32(0);
  auto add = [&](const Digit &digit, Int value) {
    if (digit.replicates())
      copy = copy | value;
  };
  forEachDigit(layout.getLanes(), b.wrap(workgroup.lane), add);
  forEachDigit(layout.getWarps(), warp, add);
  return copy.equals(0);
}

// Variables are stack slots, so that they need not be carried through the
// kernel's loops and branches. LLVM turns them into registers.
Value Lanes::createVariable(Type type) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(workgroup.entry);
  Value variable = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                          type, b.i32(1));
  store(b.constant(type, 0), variable);
  return variable;
}

Int Lanes::load(Value counter) {
  return b.wrap(LLVM::LoadOp::create(b, b.getI32Type(), counter));
}

void Lanes::store(Value value, Value variable) {
  LLVM::StoreOp::create(b, value, variable);
}

Value Lanes::sharedAt(Int offset) {
  return advance(b, workgroup.sharedMemory, offset);
}

Value Lanes::loadShared(Type type, Value address) {
  return LLVM::LoadOp::create(b, type, address);
}

SmallVector<Int> Lanes::getElementOffsets(LayoutAttr layout, VectorType tile,
                                          Int offset) {
  std::array<Int, 2> origin = getOrigin(layout);
  return llvm::map_to_vector(layout.getRegisterPositions(), [&](Position at) {
    return offset +
           getOffsetInTile(tile, origin[0] + at[0],
                           (origin[1] + at[1]) * getElementBytes(tile));
  });
}

// LLVM has no FP8 types, so elements travel as integers.

void Lanes::storeTile(PutOp put, Int offset) {
  VectorType tile = put.getValue().getType();
  LayoutAttr layout = getLayout(put, tile);
  Type bits = b.getIntegerType(tile.getElementTypeBitWidth());
  b.when(holdsFirstCopy(layout), [&] {
    for (auto [element, at] :
         llvm::zip_equal(getRegisters(put, put.getValue()),
                         getElementOffsets(layout, tile, offset)))
      store(b.createOrFold<arith::BitcastOp>(bits, element), sharedAt(at));
  });
}

void Lanes::distributeRead(ReadOp read) {
  VectorType tile = read.getType();
  Type bits = b.getIntegerType(tile.getElementTypeBitWidth());
  Int offset = b.wrap(mapping.lookup(Value(read.getShared())));
  LayoutAttr layout = getLayout(read, tile);
  int64_t run = std::gcd(getHeldRun(layout),
                         std::max<int64_t>(4 / getElementBytes(tile), 1));
  SmallVector<Position> positions = layout.getRegisterPositions();
  std::map<Position, Value> elements;
  for (auto [at, byte] :
       llvm::zip_equal(positions, getElementOffsets(layout, tile, offset))) {
    if (at[1] % run != 0)
      continue;
    Value loaded = loadShared(run == 1 ? bits : VectorType::get(run, bits),
                              sharedAt(byte));
    for (int64_t i : llvm::seq(run))
      elements[{at[0], at[1] + i}] = b.createOrFold<arith::BitcastOp>(
          tile.getElementType(),
          run == 1 ? loaded : vector::ExtractOp::create(b, loaded, i));
  }
  auto registers =
      llvm::map_to_vector(positions, [&](Position at) { return elements[at]; });
  setRegisters(read, registers);
}
