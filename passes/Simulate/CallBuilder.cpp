//===- CallBuilder.cpp - Calls of the simulator ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulate/CallBuilder.h"

#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::sluice;

/// That of the widest register.
static constexpr unsigned kScratchAlignment = 16;

StringRef mlir::sluice::getIntrinsicName(Operation *op) {
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  StringRef name = call ? call.getIntrin() : "";
  name.consume_back(".f32");
  return name;
}

int64_t mlir::sluice::getAccessBytes(Type type) {
  DataLayout layout;
  // A data layout would pad a vector to a power of two.
  if (auto vector = dyn_cast<VectorType>(type))
    return llvm::divideCeil(
        vector.getNumElements() *
            layout.getTypeSizeInBits(vector.getElementType()),
        8);
  return layout.getTypeSize(type);
}

void CallBuilder::start(Operation *op) {
  moveBefore(op);
  current = op;
  scratch.bytesInUse = 0;
}

static std::string describeSite(Operation *op) {
  std::string name = ("'" + op->getName().getStringRef() + "'").str();
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return name;
  return llvm::formatv("{0}:{1}:{2}: {3}", place.getFilename().getValue(),
                       place.getLine(), place.getColumn(), name);
}

Value CallBuilder::call(StringRef name, ValueRange arguments, Type resultType) {
  auto [entry, isNew] =
      textOffsets.try_emplace(describeSite(current), text.size());
  if (isNew)
    text.append(entry->first()).push_back('\0');
  SmallVector<Value> all = {i64(numSites++ << 32 | entry->second)};
  llvm::append_range(all, arguments);
  return callWithoutSite(name, all, resultType);
}

Value CallBuilder::callWithoutSite(StringRef name, ValueRange arguments,
                                   Type resultType) {
  // A function of the simulator takes pointers of any address space.
  auto castTo = [&](Type type, Value value) -> Value {
    if (!isa<LLVM::LLVMPointerType>(value.getType()) || value.getType() == type)
      return value;
    return LLVM::AddrSpaceCastOp::create(*this, type, value);
  };
  Type pointer = getPointerType();
  Value result = callRuntime(
      name,
      llvm::map_to_vector(arguments,
                          [&](Value value) { return castTo(pointer, value); }),
      isa_and_present<LLVM::LLVMPointerType>(resultType) ? pointer
                                                         : resultType);
  return result ? castTo(resultType, result) : result;
}

LogicalResult CallBuilder::replace(ValueRange results) {
  current->replaceAllUsesWith(results);
  current->erase();
  return success();
}

LogicalResult CallBuilder::replaceWithCall(StringRef name,
                                           ValueRange arguments) {
  call(name, arguments);
  return replace();
}

LogicalResult CallBuilder::replaceWithPlace(simulator::Place place,
                                            int dimension) {
  Value number = callRuntime("sluiceSimPlace", {code(place), i32(dimension)},
                             getI32Type());
  return replace(
      resize(number, current->getResult(0).getType().getIntOrFloatBitWidth()));
}

LogicalResult
CallBuilder::replaceWithApproximation(simulator::Approximation function) {
  Type f32 = getF32Type();
  if (!llvm::equal(current->getOperandTypes(), ArrayRef(f32)) ||
      !llvm::equal(current->getResultTypes(), ArrayRef(f32)))
    return refuseAsUnmodelled();
  return replace(callRuntime("sluiceSimApproximate",
                             {code(function), current->getOperand(0)}, f32));
}

LogicalResult CallBuilder::refuseAsUnmodelled() {
  return mlir::emitError(current->getLoc())
         << "the simulator has no model of this '" << current->getName() << "'";
}

LogicalResult CallBuilder::refuseAsMissingFromChip() {
  return mlir::emitError(current->getLoc())
         << target.chip << " has no instruction for this '"
         << current->getName() << "'";
}

Value CallBuilder::resize(Value integer, unsigned bits) {
  unsigned present = integer.getType().getIntOrFloatBitWidth();
  if (present < bits)
    return LLVM::ZExtOp::create(*this, getIntegerType(bits), integer);
  if (present > bits)
    return LLVM::TruncOp::create(*this, getIntegerType(bits), integer);
  return integer;
}

Value CallBuilder::bitcast(Value value, Type type) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(*this, type, value);
}

Value CallBuilder::getScratchAddress(int64_t bytes) {
  Value &address = scratch.addresses[bytes];
  if (!address) {
    InsertionGuard guard(*this);
    setInsertionPointAfter(scratch.memory);
    address = offset(scratch.memory, bytes);
    scratch.offsets[address] = bytes;
  }
  return address;
}

Value CallBuilder::reserve(int64_t bytes) {
  auto function = current->getParentOfType<LLVM::LLVMFuncOp>();
  int64_t first = llvm::alignTo(scratch.bytesInUse, kScratchAlignment);
  Type needed = LLVM::LLVMArrayType::get(getI8Type(), first + bytes);
  if (scratch.function != function) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    scratch = {function, LLVM::AllocaOp::create(*this, getPointerType(), needed,
                                                i32(1), kScratchAlignment)};
  } else if (getAccessBytes(scratch.memory.getElemType()) < first + bytes) {
    scratch.memory.setElemType(needed);
  }
  scratch.bytesInUse = first + bytes;
  return getScratchAddress(first);
}

Value CallBuilder::reserve(Type type) { return reserve(getAccessBytes(type)); }

// LLVM is slow to compile structures and short vectors, so the first are moved
// field by field, and the second as integers.
static Type getMovedType(Type type) {
  if (isa<VectorType>(type) && getAccessBytes(type) == 4)
    return IntegerType::get(type.getContext(), 32);
  return type;
}

int64_t CallBuilder::store(Value value, Value memory, int64_t bytes) {
  auto structure = dyn_cast<LLVM::LLVMStructType>(value.getType());
  if (!structure) {
    LLVM::StoreOp::create(*this, bitcast(value, getMovedType(value.getType())),
                          getScratchAddress(scratch.offsets.at(memory) + bytes),
                          /*alignment=*/1);
    return bytes + getAccessBytes(value.getType());
  }
  for (int64_t i : llvm::seq(std::ssize(structure.getBody())))
    bytes = store(LLVM::ExtractValueOp::create(*this, value, i), memory, bytes);
  return bytes;
}

Value CallBuilder::pack(ValueRange values) {
  int64_t bytes = 0;
  for (Type type : values.getTypes())
    bytes += getAccessBytes(type);
  Value memory = reserve(bytes);
  bytes = 0;
  for (Value value : values)
    bytes = store(value, memory, bytes);
  return memory;
}

Value CallBuilder::unpack(Value memory, Type type, int64_t bytes) {
  auto structure = dyn_cast<LLVM::LLVMStructType>(type);
  if (!structure)
    return bitcast(LLVM::LoadOp::create(
                       *this, getMovedType(type),
                       getScratchAddress(scratch.offsets.at(memory) + bytes),
                       /*alignment=*/1),
                   type);
  SmallVector<Value> fields;
  for (Type field : structure.getBody()) {
    fields.push_back(unpack(memory, field, bytes));
    bytes += getAccessBytes(field);
  }
  return aggregate(fields);
}

Value CallBuilder::mapElements(Value value, Type elements,
                               function_ref<Value(Value)> convert) {
  auto vector = dyn_cast<VectorType>(value.getType());
  if (!vector)
    return convert(value);
  Value result = LLVM::PoisonOp::create(*this, vector.clone(elements));
  for (int64_t i : llvm::seq(vector.getNumElements())) {
    Value index = i32(i);
    Value element = LLVM::ExtractElementOp::create(*this, value, index);
    result =
        LLVM::InsertElementOp::create(*this, result, convert(element), index);
  }
  return result;
}

Value CallBuilder::decode(Value bits, simulator::Format format) {
  return callRuntime("sluiceSimDecode", {resize(bits, 32), code(format)},
                     getF64Type());
}

Value CallBuilder::encode(Value number, simulator::Format format,
                          bool saturates) {
  return resize(callRuntime("sluiceSimEncode",
                            {number, code(format), i32(saturates)},
                            getI32Type()),
                format <= simulator::Format::BF16 ? 16 : 8);
}
