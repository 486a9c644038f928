//===- EntryPoints.cpp - Define a library's C interface -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tables mirror the structures of sluice/Runtime/Abi.h and
// Runtime/Program.h, field by field.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Lower/HostCode.h"

using namespace mlir;
using namespace mlir::sluice;

static constexpr StringLiteral kProgramGlobal = "sluice.program";

/// The addresses of the dynamic sizes of `tensors[index]`.
static SmallVector<Value> locateDynamicSizes(HostBuilder &b, Value tensors,
                                             size_t index, Type type) {
  SmallVector<Value> addresses;
  for (auto [dimension, size] : llvm::enumerate(getParameterShape(type)))
    if (ShapedType::isDynamic(size))
      addresses.push_back(b.offset(tensors, index * sizeof(SluiceTensor) +
                                                offsetof(SluiceTensor, shape) +
                                                dimension * sizeof(int64_t)));
  return addresses;
}

static SmallVector<Value> loadDynamicSizes(HostBuilder &b, Value tensors,
                                           size_t index, Type type) {
  return llvm::map_to_vector(
      locateDynamicSizes(b, tensors, index, type), [&](Value address) -> Value {
        return LLVM::LoadOp::create(b, b.getI64Type(), address);
      });
}

/// `tensors[index]` as a memref or scalar of `type`.
static Value loadParameter(HostBuilder &b, Value tensors, size_t index,
                           Type type) {
  Value data =
      LLVM::LoadOp::create(b, b.getPointerType(),
                           b.offset(tensors, index * sizeof(SluiceTensor) +
                                                 offsetof(SluiceTensor, data)));
  if (auto memref = dyn_cast<MemRefType>(type))
    return b.makeMemRef(memref, data,
                        loadDynamicSizes(b, tensors, index, type));
  return b.fromLLVM(
      LLVM::LoadOp::create(b, b.getConverter().convertType(type), data), type);
}

/// FunctionCode::shapes.
static LLVM::LLVMFuncOp defineShapesCode(HostBuilder &b, const Export &function,
                                         func::FuncOp shapes) {
  Type pointer = b.getPointerType();
  auto build = [&](ValueRange parameters) {
    SmallVector<Value> sizes;
    for (auto [index, type] : llvm::enumerate(function.signature.getInputs()))
      for (Value size : loadDynamicSizes(b, parameters[0], index, type))
        sizes.push_back(b.fromLLVM(size, b.getIndexType()));
    SmallVector<Value> outputs;
    for (auto [index, type] : llvm::enumerate(function.signature.getResults()))
      outputs.append(locateDynamicSizes(b, parameters[1], index, type));
    outputs.push_back(parameters[2]);

    auto call = func::CallOp::create(b, shapes, sizes);
    for (auto [size, address] : llvm::zip_equal(call.getResults(), outputs))
      LLVM::StoreOp::create(b, b.toLLVM(size), address);
    return Value();
  };
  return b.defineFunction("sluice.shapes." + function.symbol,
                          {pointer, pointer, pointer}, build);
}

/// FunctionCode::run.
static LLVM::LLVMFuncOp defineRunCode(HostBuilder &b, const Export &function,
                                      func::FuncOp body) {
  Type pointer = b.getPointerType();
  auto build = [&](ValueRange parameters) {
    FunctionType bufferized = getBufferizedType(function.signature);
    SmallVector<Value> operands;
    for (auto [index, type] : llvm::enumerate(bufferized.getInputs()))
      operands.push_back(loadParameter(b, parameters[0], index, type));
    for (auto [index, type] : llvm::enumerate(bufferized.getResults()))
      operands.push_back(loadParameter(b, parameters[1], index, type));
    operands.push_back(
        b.makeMemRef(cast<MemRefType>(body.getArgumentTypes().back()),
                     parameters[2], parameters[3]));
    func::CallOp::create(b, body, operands);
    return Value();
  };
  return b.defineFunction("sluice.run." + function.symbol,
                          {pointer, pointer, pointer, b.getI64Type()}, build);
}

/// An exported function, which forwards to `runtimeFunction`.
static Value defineEntry(HostBuilder &b, const Twine &symbol,
                         StringRef runtimeFunction, size_t index,
                         ArrayRef<Type> parameterTypes) {
  auto build = [&](ValueRange parameters) {
    SmallVector<Value> arguments = {
        LLVM::AddressOfOp::create(b, b.getPointerType(), kProgramGlobal),
        b.i64(index)};
    llvm::append_range(arguments, parameters);
    return b.callRuntime(runtimeFunction, arguments, b.getI32Type());
  };
  LLVM::LLVMFuncOp entry = b.defineFunction(symbol, parameterTypes, build);
  entry.setLinkage(LLVM::Linkage::External);
  return LLVM::AddressOfOp::create(b, entry);
}

/// The address of a constant array.
static Value defineTable(HostBuilder &b, const Twine &name, size_t count,
                         function_ref<Value(size_t)> buildElement) {
  if (count == 0)
    return b.null();
  auto build = [&] {
    auto elements = llvm::map_to_vector(llvm::seq(count), buildElement);
    Value table = LLVM::ZeroOp::create(
        b, LLVM::LLVMArrayType::get(elements[0].getType(), count));
    for (auto [index, element] : llvm::enumerate(elements))
      table = LLVM::InsertValueOp::create(b, table, element,
                                          static_cast<int64_t>(index));
    return table;
  };
  return LLVM::AddressOfOp::create(b, b.defineGlobal(name, build));
}

/// A SluiceParameter. `partner` is negative unless it is donated.
static Value describeParameter(HostBuilder &b, StringRef name, Type type,
                               int64_t flags, int64_t partner) {
  if (partner >= 0)
    flags |= SLUICE_PARAMETER_DONATED;
  SmallVector<Value> shape;
  for (int64_t size : getParameterShape(type))
    shape.push_back(b.i64(ShapedType::isDynamic(size) ? SLUICE_DYNAMIC : size));
  Value rank = b.i32(std::ssize(shape));
  shape.resize(SLUICE_MAX_RANK, b.i64(0));
  return b.aggregate({b.string(name), b.i32(getAbiType(type).code), rank,
                      b.aggregate(shape), b.i32(flags), b.i32(partner)});
}

/// A SluiceFunction.
static Value describeFunction(HostBuilder &b, const Export &function,
                              size_t index) {
  TypeRange inputs = function.signature.getInputs();
  TypeRange outputs = function.signature.getResults();
  Value arguments = defineTable(
      b, "sluice.arguments." + function.symbol, inputs.size(), [&](size_t i) {
        return describeParameter(
            b, function.argumentNames[i], inputs[i],
            isa<ShapedType>(inputs[i]) ? 0 : SLUICE_PARAMETER_ON_HOST,
            function.donations[i]);
      });
  Value results = defineTable(
      b, "sluice.results." + function.symbol, outputs.size(), [&](size_t i) {
        return describeParameter(b, "result" + std::to_string(i), outputs[i], 0,
                                 function.getDonor(i));
      });

  Type pointer = b.getPointerType();
  Value shapes =
      defineEntry(b, function.symbol + kShapesSuffix, "sluiceCallShapes", index,
                  {pointer, pointer, pointer});
  Value run = defineEntry(b, function.symbol, "sluiceCallRun", index,
                          {pointer, pointer, pointer, pointer, b.getI64Type()});
  return b.aggregate({b.string(function.name), b.i32(inputs.size()),
                      b.i32(outputs.size()), arguments, results, shapes, run,
                      b.i32(function.ranks)});
}

/// A SluiceTableInfo.
static Value describeTable(HostBuilder &b, Attribute attributes) {
  auto table = cast<DictionaryAttr>(attributes);
  auto type = cast<ShapedType>(table.getAs<TypeAttr>("type").getValue());
  return b.aggregate({b.string(table.getAs<StringAttr>("sym_name")),
                      b.i64(type.getDimSize(0)), b.i64(type.getDimSize(1)),
                      b.i64(table.getAs<IntegerAttr>("cache_rows").getInt()),
                      b.i32(getAbiType(type).code)});
}

static ArrayRef<Attribute> getTables(HostBuilder &b) {
  auto tables = b.getModule()->getAttrOfType<ArrayAttr>(kTablesAttr);
  return tables ? tables.getValue() : ArrayRef<Attribute>();
}

static LLVM::GlobalOp defineLibrary(HostBuilder &b, const Target &target,
                                    ArrayRef<Export> exports) {
  ArrayRef<Attribute> tables = getTables(b);
  LLVM::GlobalOp library = b.defineGlobal(kLibrarySymbol, [&] {
    Value functions =
        defineTable(b, "sluice.functions", exports.size(), [&](size_t i) {
          return describeFunction(b, exports[i], i);
        });
    return b.aggregate(
        {b.i32(SLUICE_ABI_VERSION), b.i32(std::ssize(exports)),
         b.string(target.getName()), functions, b.i32(std::ssize(tables)),
         defineTable(b, "sluice.tables", tables.size(),
                     [&](size_t i) { return describeTable(b, tables[i]); }),
         LLVM::AddressOfOp::create(b, b.getPointerType(), kProgramGlobal)});
  });
  library.setLinkage(LLVM::Linkage::External);
  return library;
}

void mlir::sluice::defineEntryPoints(HostBuilder &b, const Target &target,
                                     ArrayRef<Export> exports,
                                     ArrayRef<PlannedFunction> functions,
                                     const EmbeddedKernels &kernels,
                                     LLVM::GlobalOp constants) {
  b.setLoc(b.getModule().getLoc());
  auto addressOf = [&](auto symbol) {
    return symbol ? Value(LLVM::AddressOfOp::create(b, symbol)) : b.null();
  };
  auto describeCode = [&](size_t i) {
    return b.aggregate(
        {addressOf(defineShapesCode(b, exports[i], functions[i].shapes)),
         addressOf(defineRunCode(b, exports[i], functions[i].body))});
  };
  auto nameKernel = [&](size_t i) { return b.string(kernels.names[i]); };

  auto findTableCode = [&](size_t i) -> Value {
    return LLVM::AddressOfOp::create(b, b.getPointerType(),
                                     i == 0 ? kTableMoveFunction
                                            : kTableLookUpFunction);
  };
  LLVM::GlobalOp program = b.defineGlobal(kProgramGlobal, [&] {
    return b.aggregate(
        {addressOf(defineLibrary(b, target, exports)),
         defineTable(b, "sluice.code", exports.size(), describeCode),
         addressOf(b.defineBytes(kCpuFeaturesGlobal, StringRef("\0", 1))),
         addressOf(kernels.binary), addressOf(kernels.ptx),
         defineTable(b, "sluice.kernels", kernels.names.size(), nameKernel),
         b.i64(std::ssize(kernels.names)), addressOf(constants),
         b.i64(cast<LLVM::LLVMArrayType>(constants.getType()).getNumElements()),
         b.null(),
         defineTable(b, "sluice.table_code", getTables(b).empty() ? 0 : 2,
                     findTableCode)});
  });
  program.setConstant(false);
}
