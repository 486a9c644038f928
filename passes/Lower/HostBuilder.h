//===- HostBuilder.h - Build LLVM ops amid host code ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_HOSTBUILDER_H
#define SLUICE_PASSES_LOWER_HOSTBUILDER_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::sluice {

/// Builds LLVM ops in a module whose other ops are converted later.
class HostBuilder : public ImplicitLocOpBuilder {
public:
  explicit HostBuilder(ModuleOp module);

  ModuleOp getModule() const { return module; }
  LLVMTypeConverter &getConverter() { return converter; }

  /// Erases an op at the top of the module.
  void erase(Operation *symbol) { symbols.erase(symbol); }
  Operation *lookup(StringRef name) const { return symbols.lookup(name); }

  /// Continues before `op`, at its location.
  void moveBefore(Operation *op);

  Type getPointerType();
  Value i32(int64_t number);
  Value i64(int64_t number);
  Value null();

  /// Casts that the conversion resolves.
  Value toLLVM(Value value);
  Value fromLLVM(Value value, Type type);

  Value offset(Value pointer, int64_t bytes);
  /// A structure of `fields`, which has C's layout.
  Value aggregate(ValueRange fields);
  /// The address of a copy of `value` on the stack.
  Value spill(Value value);
  /// The address of whole words on the stack.
  Value allocate(int64_t bytes);

  /// The address of a contiguous memref's first element.
  Value getData(Value buffer);

  /// The contiguous memref at `data`.
  Value makeMemRef(MemRefType type, Value data, ValueRange dynamicSizes);

  /// Calls a function of Runtime/Program.h. `resultType` is null for `void`.
  Value callRuntime(StringRef name, ValueRange arguments, Type resultType);
  /// The same for one that gives a status, returning early if it fails.
  void callRuntimeOrReturn(StringRef name, ValueRange arguments);

  /// The address of a constant C string.
  Value string(StringRef text);
  /// The same, of an op's name and location, for the runtime's messages.
  Value describe(Operation *op);
  /// Each of these makes its name unique in the module if it must.
  LLVM::GlobalOp defineBytes(const Twine &name, StringRef bytes);
  LLVM::GlobalOp defineGlobal(const Twine &name,
                              function_ref<Value()> initialize);
  /// `build` gives the value to return, or null for `void`.
  LLVM::LLVMFuncOp defineFunction(const Twine &name, ArrayRef<Type> parameters,
                                  function_ref<Value(ValueRange)> build);

private:
  ModuleOp module;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  llvm::StringMap<LLVM::GlobalOp> strings;
};

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_HOSTBUILDER_H
