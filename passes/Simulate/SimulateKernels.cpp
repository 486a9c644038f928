//===- SimulateKernels.cpp - Kernels as functions of the host -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/HostCode.h"
#include "Lower/Vendors.h"
#include "Simulate/Models.h"
#include "Support/PassUtils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_SIMULATEKERNELSPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Keeps what a `gpu.module` defines apart from the host's symbols.
static constexpr StringLiteral kPrefix = "sluice.simulated.";

/// What NVIDIA's `cf.assert` calls, with its message first.
static constexpr StringLiteral kAssertFail = "__assertfail";

/// Moves the definitions in `kernels` out of it, and returns them.
static SmallVector<Operation *> moveToHost(gpu::GPUModuleOp kernels) {
  auto rename = [&](StringRef name) {
    return StringAttr::get(kernels.getContext(), kPrefix + name);
  };
  kernels.walk([&](Operation *op) {
    if (auto use = dyn_cast<LLVM::AddressOfOp>(op))
      use.setGlobalName(rename(use.getGlobalName()));
    else if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
      call.setCallee(rename(*call.getCallee()));
  });
  SmallVector<Operation *> moved;
  for (auto symbol : llvm::to_vector(kernels.getOps<SymbolOpInterface>())) {
    auto function = dyn_cast<LLVM::LLVMFuncOp>(*symbol);
    if (function && function.isExternal())
      continue;
    symbol.setName(rename(symbol.getName()));
    symbol->moveBefore(kernels);
    moved.push_back(symbol);
  }
  return moved;
}

static LogicalResult modelCall(LLVM::CallOp call, CallBuilder &b) {
  StringRef callee = call.getCallee().value_or("");
  if (b.lookup(callee)) {
    call.setCConv(LLVM::CConv::C);
    return success();
  }
  callee.consume_front(kPrefix);
  if (callee == kAssertFail && call.getNumOperands() != 0)
    return b.replaceWithCall("sluiceSimFailAssertion", call.getOperand(0));
  return emitError(call.getLoc())
         << "the simulator has no model of the function '" << callee << "'";
}

/// An empty one that returns its operand only steers the chip's compiler.
static LogicalResult modelAssembly(LLVM::InlineAsmOp op, CallBuilder &b) {
  if (!op.getAsmString().empty() ||
      !llvm::equal(op->getOperandTypes(), op->getResultTypes()) ||
      (op->getNumResults() != 0 && !op.getConstraints().contains(",0")))
    return b.refuseAsUnmodelled();
  return b.replace(op->getOperands());
}

/// Whose instruction `op` is, or nothing if it is an ordinary op.
static std::optional<Target::Kind> findVendor(Operation *op,
                                              const Target &target) {
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  if (isa_and_present<NVVM::NVVMDialect>(op->getDialect()) ||
      getIntrinsicName(op).starts_with("llvm.nvvm.") ||
      (assembly && !assembly.getAsmString().empty() &&
       target.kind == Target::Kind::Nvidia))
    return Target::Kind::Nvidia;
  if (isa_and_present<ROCDL::ROCDLDialect>(op->getDialect()) ||
      getIntrinsicName(op).starts_with("llvm.amdgcn.") ||
      (isa<LLVM::FenceOp>(op) && target.kind == Target::Kind::Amd))
    return Target::Kind::Amd;
  return std::nullopt;
}

static LogicalResult modelOp(Operation *op, CallBuilder &b) {
  b.start(op);
  if (std::optional<Target::Kind> vendor = findVendor(op, b.getTarget()))
    return vendor == Target::Kind::Amd ? modelAmdOp(op, b)
                                       : modelNvidiaOp(op, b);
  if (getIntrinsicName(op) == "llvm.readsteadycounter" &&
      llvm::equal(op->getResultTypes(), ArrayRef<Type>(b.getI64Type())))
    return b.replace(b.call("sluiceSimClock", {}, b.getI64Type()));
  if (!isa_and_present<LLVM::LLVMDialect>(op->getDialect()) ||
      isa<LLVM::CallIntrinsicOp>(op))
    return b.refuseAsUnmodelled();
  if (auto call = dyn_cast<LLVM::CallOp>(op))
    return modelCall(call, b);
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op))
    return modelAssembly(assembly, b);
  return modelMemory(op, b);
}

static LogicalResult modelOps(LLVM::LLVMFuncOp function, CallBuilder &b) {
  if (failed(checkPrivateMemory(function)))
    return failure();
  // The chip's instructions come first, to see their results' users unchanged.
  SmallVector<Operation *> instructions, rest;
  for (Operation &op : function.getOps())
    (findVendor(&op, b.getTarget()) ? instructions : rest).push_back(&op);
  for (Operation *op : llvm::concat<Operation *>(instructions, rest))
    if (failed(modelOp(op, b)))
      return failure();
  guardControlFlow(function, b);
  return success();
}

/// simulator::Kernel::run.
static LLVM::LLVMFuncOp defineLaneEntry(LLVM::LLVMFuncOp kernel,
                                        CallBuilder &b) {
  Type pointer = b.getPointerType();
  auto loadArgument = [&](Value address, BlockArgument argument) -> Value {
    if (auto byValue = kernel.getArgAttrOfType<TypeAttr>(
            argument.getArgNumber(), LLVM::LLVMDialect::getByValAttrName()))
      return b.callRuntime("sluiceSimDeclare",
                           {address, b.i64(getAccessBytes(byValue.getValue())),
                            b.code(simulator::Read)},
                           pointer);
    Value value = LLVM::LoadOp::create(b, argument.getType(), address);
    if (isa<LLVM::LLVMPointerType>(value.getType()))
      return b.callWithoutSite("sluiceSimImport", value, pointer);
    return value;
  };
  b.setLoc(kernel.getLoc());
  return b.defineFunction(
      kernel.getName() + ".run", pointer, [&](ValueRange in) {
        SmallVector<Value> arguments;
        for (BlockArgument argument : kernel.getArguments()) {
          Value slot =
              b.offset(in[0], argument.getArgNumber() * sizeof(void *));
          arguments.push_back(
              loadArgument(LLVM::LoadOp::create(b, pointer, slot), argument));
        }
        LLVM::CallOp::create(b, kernel.getFunctionType(), kernel.getName(),
                             arguments);
        return Value();
      });
}

/// Drops all that only the chip's back end would understand.
static void makeOrdinary(LLVM::LLVMFuncOp function) {
  function->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  function.removeArgAttrsAttr();
  function.setCConv(LLVM::CConv::C);
  function.setLinkage(LLVM::Linkage::Internal);
}

namespace {
struct SimulatedKernel {
  StringRef name;
  LLVM::LLVMFuncOp entry;
  int64_t dynamicSharedStart, clusterSize;
};
} // namespace

/// Defines a simulator::Kernel for each kernel, and has launches pass that.
static LogicalResult lowerKernelLaunches(ArrayRef<SimulatedKernel> kernels,
                                         CallBuilder &b) {
  LLVM::GlobalOp text = b.defineBytes("sluice.sites", b.getText());
  llvm::StringMap<LLVM::GlobalOp> descriptions;
  for (const SimulatedKernel &kernel : kernels)
    descriptions[kernel.name] =
        b.defineGlobal(kPrefix + kernel.name + ".kernel", [&] {
          return b.aggregate({b.string(kernel.name),
                              LLVM::AddressOfOp::create(b, kernel.entry),
                              LLVM::AddressOfOp::create(b, text),
                              b.i64(b.getTarget().warpSize),
                              b.i64(kernel.dynamicSharedStart),
                              b.i64(b.getTarget().sharedMemoryBytes),
                              b.i64(kernel.clusterSize)});
        });
  WalkResult walk =
      b.getModule().walk([&](gpu::LaunchFuncOp launch) -> WalkResult {
        LLVM::GlobalOp kernel = descriptions.lookup(launch.getKernelName());
        if (!kernel)
          return emitError(launch.getLoc(), "this kernel has been compiled for "
                                            "a chip, and cannot be simulated");
        b.moveBefore(launch);
        return lowerLaunch(launch, b, "sluiceSimLaunch",
                           LLVM::AddressOfOp::create(b, kernel));
      });
  return failure(walk.wasInterrupted());
}

/// Moving values through structures is slow to compile, and mostly folds away.
static void foldStructures(LLVM::LLVMFuncOp function) {
  (void)applyPatternsGreedily(
      function, FrozenRewritePatternSet(),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
}

static FailureOr<int64_t> getClusterSize(LLVM::LLVMFuncOp kernel) {
  auto sizes = kernel->getAttrOfType<DenseI32ArrayAttr>(
      NVVM::NVVMDialect::getClusterDimAttrName());
  if (!sizes)
    return 1;
  if (sizes.empty() || !llvm::is_contained({1, 2}, sizes[0]) ||
      llvm::product_of(sizes.asArrayRef().drop_front()) != 1)
    return emitError(
        kernel.getLoc(),
        "the simulator has no clusters but of two workgroups along x");
  return sizes[0];
}

static LogicalResult simulate(ModuleOp module, gpu::GPUModuleOp source,
                              const Target &target) {
  SmallVector<Operation *> symbols = moveToHost(source);
  CallBuilder b(module, target);
  SmallVector<SimulatedKernel> kernels;
  for (Operation *symbol : symbols) {
    auto function = dyn_cast<LLVM::LLVMFuncOp>(symbol);
    if (!function)
      continue;
    if (function->hasAttr(gpu::GPUDialect::getKernelFuncAttrName())) {
      FailureOr<int64_t> clusterSize = getClusterSize(function);
      if (failed(clusterSize))
        return failure();
      kernels.push_back({function.getName().drop_front(kPrefix.size()),
                         defineLaneEntry(function, b),
                         placeSharedVariables(function, b), *clusterSize});
      convertToHostTypes(kernels.back().entry, b);
    }
    if (failed(modelOps(function, b)))
      return failure();
    makeOrdinary(function);
    convertToHostTypes(function, b);
    foldStructures(function);
  }
  for (Operation *symbol : symbols)
    if (auto global = dyn_cast<LLVM::GlobalOp>(symbol))
      moveVariableToHost(global, b);
  return lowerKernelLaunches(kernels, b);
}

namespace {
struct SimulateKernelsPass
    : mlir::sluice::impl::SimulateKernelsPassBase<SimulateKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    if (!chip)
      return signalPassFailure();
    if (!chip->isSimulated) {
      emitError(module.getLoc()) << chip->getName() << " is not simulated";
      return signalPassFailure();
    }
    auto sources = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
    if (sources.empty())
      return;
    if (sources.size() > 1 || !sources[0].getOps<gpu::GPUFuncOp>().empty()) {
      emitError(sources.back().getLoc(),
                "these kernels have not been through --sluice-lower-kernels");
      return signalPassFailure();
    }
    if (failed(checkKernelsSuit(module, *chip)) ||
        failed(simulate(module, sources[0], *chip)))
      return signalPassFailure();
    sources[0].erase();
    module->setAttr(kSimulatedAttr,
                    StringAttr::get(&getContext(), chip->getName()));
  }
};
} // namespace
