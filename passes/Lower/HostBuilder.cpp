//===- HostBuilder.cpp - Build LLVM ops amid host code --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/HostBuilder.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sluice;

/// A cache line, which suits vector loads and the driver's loader.
static constexpr uint64_t kBytesAlignment = 64;

HostBuilder::HostBuilder(ModuleOp module)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      module(module), symbols(module), converter(module.getContext()) {
  // The host only moves these. LLVM may do even that through a library call.
  converter.addConversion([](FloatType type) -> std::optional<Type> {
    if (type.getWidth() != 16)
      return std::nullopt;
    return IntegerType::get(type.getContext(), 16);
  });
  // Upstream would keep their vectors, which LLVM can represent.
  converter.addConversion([this](VectorType type) -> std::optional<Type> {
    if (!isa<Float16Type, BFloat16Type>(type.getElementType()))
      return std::nullopt;
    return converter.convertType(type.clone(getI16Type()));
  });
}

void HostBuilder::moveBefore(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Type HostBuilder::getPointerType() { return getType<LLVM::LLVMPointerType>(); }

Value HostBuilder::i32(int64_t number) {
  return LLVM::ConstantOp::create(*this, getI32Type(), number);
}

Value HostBuilder::i64(int64_t number) {
  return LLVM::ConstantOp::create(*this, getI64Type(), number);
}

Value HostBuilder::null() {
  return LLVM::ZeroOp::create(*this, getPointerType());
}

Value HostBuilder::toLLVM(Value value) {
  return fromLLVM(value, converter.convertType(value.getType()));
}

Value HostBuilder::fromLLVM(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value HostBuilder::offset(Value pointer, int64_t bytes) {
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), pointer,
                             ValueRange{i64(bytes)});
}

Value HostBuilder::aggregate(ValueRange fields) {
  Value whole = LLVM::ZeroOp::create(
      *this, LLVM::LLVMStructType::getLiteral(
                 getContext(), llvm::to_vector(fields.getTypes())));
  for (auto [index, field] : llvm::enumerate(fields))
    whole = LLVM::InsertValueOp::create(*this, whole, field,
                                        static_cast<int64_t>(index));
  return whole;
}

Value HostBuilder::spill(Value value) {
  Value address =
      LLVM::AllocaOp::create(*this, getPointerType(), value.getType(), i64(1));
  LLVM::StoreOp::create(*this, value, address);
  return address;
}

Value HostBuilder::allocate(int64_t bytes) {
  return LLVM::AllocaOp::create(*this, getPointerType(), getI64Type(),
                                i64(bytes / 8));
}

Value HostBuilder::getData(Value buffer) {
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, buffer);
  address = arith::IndexCastUIOp::create(*this, getI64Type(), address);
  return LLVM::IntToPtrOp::create(*this, getPointerType(), address);
}

Value HostBuilder::makeMemRef(MemRefType type, Value data,
                              ValueRange dynamicSizes) {
  Location loc = getLoc();
  auto memref =
      MemRefDescriptor::poison(*this, loc, converter.convertType(type));
  memref.setAllocatedPtr(*this, loc, data);
  memref.setAlignedPtr(*this, loc, data);
  memref.setConstantOffset(*this, loc, 0);
  Value stride = i64(1);
  for (int64_t i = type.getRank() - 1; i >= 0; --i) {
    Value size = type.isDynamicDim(i) ? dynamicSizes[type.getDynamicDimIndex(i)]
                                      : i64(type.getDimSize(i));
    memref.setSize(*this, loc, i, size);
    memref.setStride(*this, loc, i, stride);
    stride = LLVM::MulOp::create(*this, stride, size);
  }
  return fromLLVM(memref, type);
}

Value HostBuilder::callRuntime(StringRef name, ValueRange arguments,
                               Type resultType) {
  auto type = LLVM::LLVMFunctionType::get(
      resultType ? resultType : getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(arguments.getTypes()));
  if (!symbols.lookup(name)) {
    OpBuilder detached(getContext());
    symbols.insert(
        LLVM::LLVMFuncOp::create(detached, module.getLoc(), name, type));
  }
  return LLVM::CallOp::create(*this, type, name, arguments).getResult();
}

void HostBuilder::callRuntimeOrReturn(StringRef name, ValueRange arguments) {
  Value status = callRuntime(name, arguments, getI32Type());
  Value isOk =
      LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, status, i32(0));
  // The runtime keeps the first failure of a call, with its own message.
  cf::AssertOp::create(*this, isOk, "");
}

Value HostBuilder::string(StringRef text) {
  LLVM::GlobalOp &global = strings[text];
  if (!global)
    global =
        defineBytes("sluice.text." + Twine(strings.size()), text.str() + '\0');
  global.removeAlignmentAttr();
  return LLVM::AddressOfOp::create(*this, global);
}

Value HostBuilder::describe(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    name += llvm::formatv(" ({0}:{1}:{2})", place.getFilename().getValue(),
                          place.getLine(), place.getColumn());
  return string(name);
}

LLVM::GlobalOp HostBuilder::defineBytes(const Twine &name, StringRef bytes) {
  OpBuilder detached(getContext());
  auto global = LLVM::GlobalOp::create(
      detached, module.getLoc(),
      LLVM::LLVMArrayType::get(getI8Type(), bytes.size()), /*isConstant=*/true,
      LLVM::Linkage::Internal, name.str(), getStringAttr(bytes),
      kBytesAlignment);
  symbols.insert(global);
  return global;
}

LLVM::GlobalOp HostBuilder::defineGlobal(const Twine &name,
                                         function_ref<Value()> initialize) {
  InsertionGuard guard(*this);
  clearInsertionPoint();
  auto global =
      LLVM::GlobalOp::create(*this, getI8Type(), /*isConstant=*/true,
                             LLVM::Linkage::Internal, name.str(), Attribute());
  symbols.insert(global);
  createBlock(&global.getInitializerRegion());
  Value value = initialize();
  LLVM::ReturnOp::create(*this, value);
  global.setGlobalType(value.getType());
  return global;
}

LLVM::LLVMFuncOp
HostBuilder::defineFunction(const Twine &name, ArrayRef<Type> parameters,
                            function_ref<Value(ValueRange)> build) {
  InsertionGuard guard(*this);
  clearInsertionPoint();
  auto function = LLVM::LLVMFuncOp::create(
      *this, name.str(),
      LLVM::LLVMFunctionType::get(getType<LLVM::LLVMVoidType>(), parameters),
      LLVM::Linkage::Internal);
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock(*this));
  Value result = build(function.getArguments());
  LLVM::ReturnOp::create(*this, TypeRange(), result);
  if (result)
    function.setFunctionType(
        LLVM::LLVMFunctionType::get(result.getType(), parameters));
  return function;
}
