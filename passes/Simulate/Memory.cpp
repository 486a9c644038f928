//===- Memory.cpp - Pointers, and what is done through them ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every pointer of a kernel becomes a simulator::Address, which says what kind
// of memory it is for. An access trades it for the host's pointer.
//
//===----------------------------------------------------------------------===//

#include "Simulate/Models.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using simulator::Use;

/// The same on NVIDIA's chips and on AMD's.
static constexpr unsigned kSharedSpace = 3;

/// No instruction needs more.
static constexpr int64_t kMostAlignment = 16;

static bool isInSharedSpace(Type type) {
  auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
  return pointer && pointer.getAddressSpace() == kSharedSpace;
}

static LLVM::GlobalOp getGlobal(LLVM::AddressOfOp op, CallBuilder &b) {
  return dyn_cast_if_present<LLVM::GlobalOp>(b.lookup(op.getGlobalName()));
}

int64_t mlir::sluice::placeSharedVariables(LLVM::LLVMFuncOp kernel,
                                           CallBuilder &b) {
  SmallVector<LLVM::AddressOfOp> uses;
  DenseMap<Operation *, int64_t> offsets;
  int64_t end = simulator::kSharedStart;
  uint64_t dynamicAlignment = 1;
  kernel.walk([&](LLVM::AddressOfOp use) {
    if (!isInSharedSpace(use.getType()))
      return;
    uses.push_back(use);
    LLVM::GlobalOp global = getGlobal(use, b);
    uint64_t alignment = global.getAlignment().value_or(kMostAlignment);
    // Arrays of no size all stand for the launch's part.
    int64_t bytes = getAccessBytes(global.getType());
    if (bytes == 0)
      dynamicAlignment = std::max(dynamicAlignment, alignment);
    else if (offsets.try_emplace(global, llvm::alignTo(end, alignment)).second)
      end = offsets[global] + bytes;
  });
  end = llvm::alignTo(end, dynamicAlignment);
  for (LLVM::AddressOfOp use : uses) {
    b.start(use);
    Value offset = b.i32(offsets.lookup_or(getGlobal(use, b), end));
    (void)b.replace(
        LLVM::IntToPtrOp::create(b, use.getType(), offset).getRes());
  }
  return end;
}

void mlir::sluice::moveVariableToHost(LLVM::GlobalOp global, CallBuilder &b) {
  if (global.getAddrSpace() == kSharedSpace)
    return b.erase(global);
  global.setAddrSpace(0);
  if (global.getValueOrNull() || global.getInitializerBlock())
    global.setLinkage(LLVM::Linkage::Internal);
}

static std::optional<int64_t> getAllocaBytes(LLVM::AllocaOp op) {
  APInt count;
  if (!matchPattern(op.getArraySize(), m_ConstantInt(&count)))
    return std::nullopt;
  return std::min<uint64_t>(
      llvm::SaturatingMultiply<uint64_t>(
          count.getLimitedValue(), DataLayout().getTypeSize(op.getElemType())),
      simulator::kPrivateBytes + 1);
}

/// The bytes of the variables of `function` and of its deepest calls. `known`
/// has them by function, or nothing for one that is still being measured.
static FailureOr<int64_t>
measureStack(LLVM::LLVMFuncOp function,
             DenseMap<Operation *, std::optional<int64_t>> &known) {
  known[function] = std::nullopt;
  int64_t total = 0;
  for (auto call : function.getOps<LLVM::CallOp>()) {
    auto callee = dyn_cast_if_present<LLVM::LLVMFuncOp>(call.resolveCallable());
    if (!callee)
      continue;
    if (!known.contains(callee) && failed(measureStack(callee, known)))
      return failure();
    std::optional<int64_t> bytes = known[callee];
    if (!bytes)
      return emitError(call.getLoc(),
                       "the simulator cannot run a recursive call");
    total = std::max(total, *bytes);
  }
  for (auto op : function.getOps<LLVM::AllocaOp>()) {
    std::optional<int64_t> bytes = getAllocaBytes(op);
    total += bytes.value_or(0);
    if (!bytes || total > simulator::kPrivateBytes)
      return emitError(op.getLoc())
             << "the simulator needs a lane's variables to have static sizes, "
             << simulator::kPrivateBytes << " bytes in all at most";
  }
  known[function] = total;
  return total;
}

LogicalResult mlir::sluice::checkPrivateMemory(LLVM::LLVMFuncOp function) {
  DenseMap<Operation *, std::optional<int64_t>> known;
  return measureStack(function, known);
}

/// Sends the uses of `pointer` that `isChecked` accepts through the simulator.
static LogicalResult declare(Value pointer, int64_t bytes, Use allowed,
                             CallBuilder &b,
                             function_ref<bool(OpOperand &)> isChecked) {
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : pointer.getUses())
    if (isChecked(use))
      uses.push_back(&use);
  if (uses.empty())
    return success();
  b.setInsertionPointAfterValue(pointer);
  Value address = b.callWithoutSite("sluiceSimDeclare",
                                    {pointer, b.i64(bytes), b.code(allowed)},
                                    pointer.getType());
  for (OpOperand *use : uses)
    use->set(address);
  return success();
}

static LogicalResult modelVariable(LLVM::AllocaOp op, CallBuilder &b) {
  int64_t bytes = *getAllocaBytes(op);
  // The load or store of a plain counter needs no check.
  return declare(op, bytes, Use::Write, b, [&](OpOperand &use) {
    if (auto load = dyn_cast<LLVM::LoadOp>(use.getOwner()))
      return getAccessBytes(load.getType()) > bytes;
    auto store = dyn_cast<LLVM::StoreOp>(use.getOwner());
    return !store || store.getValue() == op ||
           getAccessBytes(store.getValue().getType()) > bytes;
  });
}

static LogicalResult modelGlobal(LLVM::AddressOfOp op, CallBuilder &b) {
  LLVM::GlobalOp global = getGlobal(op, b);
  if (!global || isInSharedSpace(op.getType()) ||
      (!global.getValueOrNull() && !global.getInitializerBlock()))
    return b.refuseAsUnmodelled();
  return declare(op, getAccessBytes(global.getType()),
                 global.getConstant() ? Use::Read : Use::Write, b,
                 [](OpOperand &) { return true; });
}

/// To a kernel, a pointer to shared memory is an offset of 32 bits.
static LogicalResult modelCast(LLVM::IntToPtrOp op, CallBuilder &b) {
  if (isInSharedSpace(op.getType()))
    op.getArgMutable().assign(
        LLVM::OrOp::create(b, b.resize(b.resize(op.getArg(), 32), 64),
                           b.i64(simulator::kSharedWindow)));
  return success();
}

static LogicalResult modelCast(LLVM::PtrToIntOp op, CallBuilder &b) {
  if (!isInSharedSpace(op.getArg().getType()))
    return success();
  return b.replace(
      b.resize(LLVM::PtrToIntOp::create(b, b.getI32Type(), op.getArg()),
               op.getType().getIntOrFloatBitWidth()));
}

template <typename AccessOp>
static LogicalResult modelAccess(AccessOp op, OpOperand &address, Type type,
                                 uint32_t use, CallBuilder &b) {
  if (address.get().getDefiningOp<LLVM::AllocaOp>())
    return success();
  // A chip's instruction takes a vector whole, and needs it aligned as such.
  int64_t bytes = getAccessBytes(type);
  int64_t natural = isa<LLVM::LLVMStructType, LLVM::LLVMArrayType>(type)
                        ? 1
                        : llvm::PowerOf2Ceil(bytes);
  int64_t alignment =
      std::min<int64_t>(op.getAlignment().value_or(natural), kMostAlignment);
  address.set(
      b.call("sluiceSimAccess",
             {address.get(), b.i32(bytes), b.i32(alignment), b.i32(use)},
             address.get().getType()));
  op.setAlignment(alignment);
  return success();
}

template <typename AccessOp>
static uint32_t getAtomicity(AccessOp op) {
  return op.getVolatile_() ||
                 op.getOrdering() != LLVM::AtomicOrdering::not_atomic
             ? Use::Atomic
             : 0U;
}

static bool mayUsePointer(Operation *op) {
  return llvm::any_of(op->getOperandTypes(),
                      [](Type type) {
                        return isa<LLVM::LLVMPointerType>(
                            getElementTypeOrSelf(type));
                      }) &&
         !op->hasTrait<OpTrait::IsTerminator>() && !isMemoryEffectFree(op);
}

LogicalResult mlir::sluice::modelMemory(Operation *op, CallBuilder &b) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](LLVM::AllocaOp alloca) { return modelVariable(alloca, b); })
      .Case([&](LLVM::AddressOfOp use) { return modelGlobal(use, b); })
      .Case<LLVM::IntToPtrOp, LLVM::PtrToIntOp>(
          [&](auto cast) { return modelCast(cast, b); })
      .Case([&](LLVM::LoadOp load) {
        return modelAccess(load, load.getAddrMutable(), load.getType(),
                           Use::Read | getAtomicity(load), b);
      })
      .Case([&](LLVM::StoreOp store) {
        return modelAccess(store, store.getAddrMutable(),
                           store.getValue().getType(),
                           Use::Write | getAtomicity(store), b);
      })
      .Case<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>([&](auto atomic) {
        Type type = atomic.getVal().getType();
        if (isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type)))
          return b.refuseAsUnmodelled();
        return modelAccess(atomic, atomic.getPtrMutable(), type,
                           Use::Read | Use::Write | Use::Atomic, b);
      })
      .Case<LLVM::AssumeOp, LLVM::LifetimeStartOp, LLVM::LifetimeEndOp,
            LLVM::Prefetch>([&](auto) { return b.replace(); })
      .Default([&](Operation *) {
        return mayUsePointer(op) ? b.refuseAsUnmodelled() : success();
      });
}
