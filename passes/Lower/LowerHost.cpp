//===- LowerHost.cpp - Convert host code to the LLVM dialect --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Lower/Conversion.h"
#include "Lower/HostCode.h"
#include "Support/PassUtils.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_LOWERHOSTPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Whether `op` reads or writes a buffer other than one on the host's stack.
static bool accessesBuffer(Operation *op) {
  auto interface = dyn_cast<MemoryEffectOpInterface>(op);
  if (!interface ||
      !isa<memref::MemRefDialect, vector::VectorDialect>(op->getDialect()))
    return false;
  SmallVector<MemoryEffects::EffectInstance> effects;
  interface.getEffects(effects);
  return llvm::any_of(effects, [](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Read, MemoryEffects::Write>(effect.getEffect()) &&
           effect.getValue() &&
           !effect.getValue().getDefiningOp<memref::AllocaOp>();
  });
}

/// Refuses what would convert, but to code that breaks the ABI's promises.
static LogicalResult checkHostOp(Operation *op, const Target &target) {
  if (isa<memref::AllocOp>(op))
    return emitError(op->getLoc(), "this buffer is not in the workspace, and "
                                   "compiled code does not allocate");
  if (isa<gpu::GPUModuleOp>(op))
    return emitError(op->getLoc(), "these kernels have not been compiled");
  if (isa<ModuleOp>(op))
    return emitError(op->getLoc(), "cannot compile a module within a module");
  if (target.isGpu() && accessesBuffer(op))
    return emitError(op->getLoc())
           << "the host cannot access this buffer, which on "
           << target.getName() << " is in device memory";
  return success();
}

static LogicalResult collectExports(ModuleOp module,
                                    SmallVectorImpl<Export> &exports,
                                    SmallVectorImpl<PlannedFunction> &planned) {
  SymbolTable symbols(module);
  for (auto body : module.getOps<func::FuncOp>()) {
    if (!isExported(body))
      continue;
    FailureOr<FunctionType> signature = readSignature(body);
    if (failed(signature))
      return failure();
    auto name = body->getAttrOfType<FlatSymbolRefAttr>(kShapesAttr);
    auto shapes = name ? symbols.lookup<func::FuncOp>(name.getAttr()) : nullptr;
    if (!shapes || shapes.isExternal() ||
        shapes.getFunctionType() != getShapesType(*signature))
      return emitError(body.getLoc())
             << "expected the attribute '" << kShapesAttr
             << "' to name a function of type " << getShapesType(*signature);

    planned.push_back({body, shapes});
    Export function{body.getName().str(), "", *signature, {}, {}};
    for (unsigned i : llvm::seq(signature->getNumInputs())) {
      function.argumentNames.push_back(getArgumentName(body, i));
      std::optional<int64_t> result = getDonatedResult(body, i);
      function.donations.push_back(result.value_or(-1));
    }
    if (auto ranks = body->getAttrOfType<IntegerAttr>(kRanksAttr))
      function.ranks = ranks.getValue().trySExtValue().value_or(0);
    exports.push_back(std::move(function));
  }
  chooseSymbols(exports);

  return success();
}

/// Frees the functions' names for the entry points and for libm.
static void hideFunctions(ModuleOp module) {
  Builder b(module);
  DenseMap<StringAttr, StringAttr> renamed;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    StringAttr name = b.getStringAttr("sluice." + Twine(renamed.size()) + "." +
                                      toIdentifier(function.getName()));
    renamed[function.getNameAttr()] = name;
    function.setName(name);
    function.setPrivate();
    function.removeArgAttrsAttr();
    function->setDiscardableAttrs(
        {b.getNamedAttr("llvm.linkage", b.getAttr<LLVM::LinkageAttr>(
                                            LLVM::Linkage::Internal))});
  }
  module.walk([&](func::CallOp call) {
    if (StringAttr name = renamed.lookup(call.getCalleeAttr().getAttr()))
      call.setCallee(name);
  });
}

/// Converting each argument numbers the ops of the entry block anew, which for
/// a model's weights would take quadratic time.
static void emptyEntryBlock(func::FuncOp function) {
  Block *entry = &function.front();
  Block *rest = entry->splitBlock(entry->begin());
  auto b = OpBuilder::atBlockEnd(entry);
  cf::BranchOp::create(b, function.getLoc(), rest);
}

/// An assertion that fails in a callee ends its caller too.
static void returnAfterFailedCalls(HostBuilder &b) {
  b.getModule().walk([&](func::CallOp call) {
    b.moveBefore(call->getNextNode());
    b.callRuntimeOrReturn("sluiceStatus", {});
  });
}

static void lowerRebase(RebaseOp op, HostBuilder &b) {
  b.moveBefore(op);
  auto type = cast<MemRefType>(op.getSource().getType());
  MemRefDescriptor source(b.toLLVM(op.getSource()));
  SmallVector<Value> sizes;
  for (unsigned dim : llvm::seq<unsigned>(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(source.size(b, op.getLoc(), dim));
  Value data = source.bufferPtr(b, op.getLoc(), b.getConverter(), type);
  op.replaceAllUsesWith(b.makeMemRef(op.getType(), data, sizes));
  op.erase();
}

/// A symbol that stays in the module must not hide an entry point.
static LogicalResult checkSymbolsAreFree(HostBuilder &b,
                                         ArrayRef<Export> exports) {
  SmallVector<std::string> symbols = {kLibrarySymbol.str()};
  for (const Export &function : exports)
    symbols.append({function.symbol, function.symbol + kShapesSuffix.str()});
  for (const std::string &symbol : symbols)
    if (Operation *other = b.lookup(symbol))
      return emitError(other->getLoc())
             << "the library needs the name '" << symbol << "' for itself";
  return success();
}

/// LLVM has no intrinsic for these, or MLIR's use of one loses precision.
static LogicalResult callLibm(ModuleOp module) {
  using namespace math;
  ConversionTarget target(*module.getContext());
  target.addIllegalOp<AcoshOp, AsinhOp, AtanhOp, CbrtOp, ErfOp, ErfcOp, ExpM1Op,
                      Log1pOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}

/// A failed assertion tells the runtime and leaves its function.
static void lowerAssertion(cf::AssertOp op, HostBuilder &b) {
  auto function = dyn_cast<LLVM::LLVMFuncOp>(op->getParentOp());
  if (!function)
    return;
  b.moveBefore(op);
  Block *before = op->getBlock();
  Block *passed = before->splitBlock(op);
  Block *failed = b.createBlock(passed);
  b.callRuntime("sluiceFail", b.string(op.getMsg()), Type());
  SmallVector<Value> results;
  for (Type type : function.getResultTypes())
    results.push_back(LLVM::ZeroOp::create(b, type));
  LLVM::ReturnOp::create(b, results);

  b.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(b, op.getArg(), passed, failed);
  op.erase();
}

static void lowerAssertions(ModuleOp module) {
  SmallVector<cf::AssertOp> assertions;
  module.walk([&](cf::AssertOp op) { assertions.push_back(op); });
  HostBuilder b(module);
  // From the end, each split moves only a few ops.
  for (cf::AssertOp op : llvm::reverse(assertions))
    lowerAssertion(op, b);
}

static bool describesTable(Attribute attribute) {
  auto table = dyn_cast<DictionaryAttr>(attribute);
  auto typeAttr = table ? table.getAs<TypeAttr>("type") : nullptr;
  auto type =
      typeAttr ? dyn_cast<RankedTensorType>(typeAttr.getValue()) : nullptr;
  return type && type.getRank() == 2 && isParameterType(type) &&
         table.getAs<StringAttr>("sym_name") &&
         table.getAs<IntegerAttr>("cache_rows");
}

static LogicalResult checkTables(ModuleOp module) {
  Attribute attribute = module->getAttr(kTablesAttr);
  auto tables = dyn_cast_if_present<ArrayAttr>(attribute);
  if (!attribute || (tables && llvm::all_of(tables, describesTable)))
    return success();
  return emitError(module.getLoc())
         << "the attribute '" << kTablesAttr << "' is malformed";
}

static LogicalResult lowerHost(ModuleOp module, const Target &target) {
  auto check = [&](Operation *op) {
    return WalkResult(op == module ? success() : checkHostOp(op, target));
  };
  SmallVector<Export> exports;
  SmallVector<PlannedFunction> functions;
  if (module.walk<WalkOrder::PreOrder>(check).wasInterrupted() ||
      failed(collectExports(module, exports, functions)))
    return failure();

  hideFunctions(module);
  HostBuilder b(module);
  returnAfterFailedCalls(b);
  module.walk([&](RebaseOp op) { lowerRebase(op, b); });
  FailureOr<EmbeddedKernels> kernels = lowerLaunches(b, target);
  if (failed(kernels))
    return failure();
  FailureOr<LLVM::GlobalOp> constants = lowerConstants(b, target);
  if (failed(constants) || failed(checkSymbolsAreFree(b, exports)))
    return failure();
  defineEntryPoints(b, target, exports, functions, *kernels, *constants);

  for (const PlannedFunction &function : functions)
    emptyEntryBlock(function.body);
  if (failed(callLibm(module)) ||
      failed(convertToLLVM(module, b.getConverter(),
                           RewritePatternSet(module.getContext()))))
    return failure();
  lowerAssertions(module);
  module->setAttr(kTargetAttr, b.getStringAttr(target.getName()));
  writeExports(module, exports);
  return success();
}

namespace {
struct LowerHostPass : sluice::impl::LowerHostPassBase<LowerHostPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    auto isLegal = [](Operation *op) {
      return isa_and_present<LLVM::LLVMDialect>(op->getDialect());
    };
    if (!chip || failed(checkTables(module)) ||
        (!isLowered(module) && failed(lowerHost(module, *chip))) ||
        failed(checkLowered(module, "host code", isLegal)))
      signalPassFailure();
  }
};
} // namespace
