//===- Outline.cpp - Give each op on memrefs a kernel ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Passes/Outline.h"
#include "Support/Caches.h"
#include "Support/GpuModules.h"

#include "Outline/CpuKernels.h"
#include "Outline/GpuKernels.h"
#include "Outline/HostAccess.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Passes/Decompose.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_OUTLINEPASS
#include "sluice/Passes/Outline.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::outline;

namespace {

/// A copy of some ops in a function of their own, which is in no module yet.
struct Isolated {
  explicit Isolated(ArrayRef<Operation *> ops);

  /// Equal for ops that differ only in their locations and in `arguments`.
  std::string getFingerprint();

  OwningOpRef<func::FuncOp> function;
  /// What the original ops used in place of the function's arguments.
  SmallVector<Value> arguments;
};

/// Replaces ops by calls or launches of kernels. Equal ops, such as those of a
/// model's layers, share one kernel, so it is compiled once.
class Outliner {
public:
  Outliner(ModuleOp module, const Target &target)
      : module(module), symbols(module), target(target) {}

  /// For a sluice or linalg op.
  void outline(Operation *op) {
    if (target.isGpu())
      launchPlainKernel(op);
    else
      callCpuKernel(op);
    op->erase();
  }

  /// Runs ops as they are, on one thread of the GPU.
  void outlineSerial(const OpRun &run);

private:
  void callCpuKernel(Operation *op);
  void launchPlainKernel(Operation *op);
  gpu::GPUFuncOp addGpuKernel(Isolated &isolated, StringRef name,
                              int64_t threads);

  ModuleOp module;
  SymbolTable symbols;
  const Target &target;
  gpu::GPUModuleOp gpuModule;
  llvm::StringMap<Operation *> kernels;
};

} // namespace

Isolated::Isolated(ArrayRef<Operation *> ops) {
  SetVector<Value> used;
  for (Operation *op : ops)
    used.insert_range(getUsedValues(op));
  DenseSet<Operation *> inside(llvm::from_range, ops);
  used.remove_if(
      [&](Value value) { return inside.contains(value.getDefiningOp()); });
  auto isConstant = [](Value value) {
    return matchPattern(value, m_Constant());
  };
  llvm::copy_if(used, std::back_inserter(arguments), std::not_fn(isConstant));

  ImplicitLocOpBuilder b(ops.front()->getLoc(), ops.front()->getContext());
  function = func::FuncOp::create(
      b, "kernel", b.getFunctionType(ValueRange(arguments).getTypes(), {}));
  b.setInsertionPointToStart(function->addEntryBlock());
  IRMapping mapping;
  mapping.map(arguments, function->getArguments());
  for (Value constant : llvm::make_filter_range(used, isConstant))
    b.clone(*constant.getDefiningOp(), mapping);
  for (Operation *op : ops)
    b.clone(*op, mapping);
}

std::string Isolated::getFingerprint() {
  std::string text;
  llvm::raw_string_ostream stream(text);
  // Unlike the default flags, these let no command-line option elide anything.
  function->print(stream, OpPrintingFlags()
                              .printGenericOpForm()
                              .useLocalScope()
                              .enableDebugInfo(false)
                              .elideLargeElementsAttrs(INT64_MAX));
  return text;
}

static std::string getKernelName(Operation *op) {
  return op->getName().stripDialect().str() + "_kernel";
}

/// Replaces the last op of a kernel's body by what `emit` builds.
static void
expandLastOp(Block &body,
             function_ref<void(KernelBuilder &, Operation *)> emit) {
  Operation *op = body.getTerminator()->getPrevNode();
  KernelBuilder b(op->getLoc(), op);
  emit(b, op);
  op->erase();
}

void Outliner::callCpuKernel(Operation *op) {
  Isolated isolated(op);
  Operation *&kernel = kernels[isolated.getFingerprint()];
  if (!kernel) {
    func::FuncOp function = isolated.function.release();
    auto b = OpBuilder::atBlockEnd(&function.front());
    func::ReturnOp::create(b, op->getLoc());
    function.setName(getKernelName(op));
    function.setPrivate();
    function.setNoInline(true);
    symbols.insert(function);
    expandLastOp(function.front(), emitCpuKernel);
    kernel = function;
  }
  OpBuilder b(op);
  func::CallOp::create(b, op->getLoc(), cast<func::FuncOp>(kernel),
                       isolated.arguments);
}

gpu::GPUFuncOp Outliner::addGpuKernel(Isolated &isolated, StringRef name,
                                      int64_t threads) {
  ImplicitLocOpBuilder b(isolated.function->getLoc(), module.getContext());
  if (!gpuModule)
    gpuModule = addGpuModule(symbols, b.getLoc(), "plain_kernels");
  gpu::GPUFuncOp kernel =
      addKernel(gpuModule, b.getLoc(), name + "_" + Twine(kernels.size() - 1),
                isolated.function->getArgumentTypes(), threads);
  kernel.getBody().takeBody(isolated.function->getBody());
  b.setInsertionPointToEnd(&kernel.front());
  gpu::ReturnOp::create(b);
  return kernel;
}

static void launch(KernelBuilder &b, Operation *kernel, Value workgroups,
                   int64_t threads, ValueRange arguments) {
  Value one = b.index(1);
  gpu::LaunchFuncOp::create(b, cast<gpu::GPUFuncOp>(kernel),
                            gpu::KernelDim3{workgroups, one, one},
                            gpu::KernelDim3{b.index(threads), one, one},
                            /*dynamicSharedMemorySize=*/nullptr, arguments);
}

void Outliner::launchPlainKernel(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (isa<QuantizeOp>(op) ||
      (structured && linalg::isaContractionOpInterface(structured)))
    emitRemark(op->getLoc())
        << "'" << op->getName() << "' has no tuned kernel for "
        << target.getName() << "; using a plain one";

  Isolated isolated(op);
  int64_t threads = getWorkgroupSize(op, target);
  Operation *&kernel = kernels[isolated.getFingerprint()];
  if (!kernel) {
    gpu::GPUFuncOp function =
        addGpuKernel(isolated, getKernelName(op), threads);
    expandLastOp(function.front(), [&](KernelBuilder &b, Operation *copy) {
      emitGpuKernel(b, copy, target);
    });
    kernel = function;
  }
  KernelBuilder b(op->getLoc(), op);
  launch(b, kernel, countWorkgroups(b, op, target), threads,
         isolated.arguments);
}

void Outliner::outlineSerial(const OpRun &run) {
  for (Operation *op : run)
    if (isa<LoopLikeOpInterface>(op))
      emitRemark(op->getLoc(),
                 "this loop over elements runs on one GPU thread");
  Isolated isolated(run);
  Operation *&kernel = kernels[isolated.getFingerprint()];
  if (!kernel)
    kernel = addGpuKernel(isolated, "serial_kernel", 1);
  KernelBuilder b(run.front()->getLoc(), run.front());
  launch(b, kernel, b.index(1), 1, isolated.arguments);
  for (Operation *op : llvm::reverse(run))
    op->erase();
}

static Operation *convertToLinalg(memref::CopyOp copy) {
  OpBuilder b(copy);
  Operation *generic = linalg::makeMemRefCopyOp(
      b, copy.getLoc(), copy.getSource(), copy.getTarget());
  copy.erase();
  return generic;
}

static bool needsKernel(Operation *op) {
  if (!isa<CacheUpdateOp, PagedAttentionOp, QuantizeOp, ScaledMatmulOp,
           linalg::LinalgOp, memref::CopyOp>(op))
    return false;
  return llvm::none_of(op->getOperandTypes(),
                       llvm::IsaPred<TensorType, UnrankedMemRefType>);
}

static LogicalResult checkLimits(Operation *op) {
  auto attention = dyn_cast<PagedAttentionOp>(op);
  int64_t width = attention ? attention.getCaches()[0].shape.width : 0;
  if (width <= kWidestHead)
    return success();
  return op->emitOpError("can be compiled for a width of at most ")
         << kWidestHead << ", but got " << width;
}

/// The plain kernel of a grouped product is that of its decomposition.
static void decomposeGroupedProducts(func::FuncOp function) {
  SmallVector<Operation *> products;
  function.walk([&](ScaledMatmulOp op) {
    if (op.getGroups() && op.getBuffer())
      products.push_back(op);
  });
  if (products.empty())
    return;
  RewritePatternSet patterns(function.getContext());
  populateDecomposePatterns(patterns);
  (void)applyOpPatternsGreedily(products, std::move(patterns),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
}

static LogicalResult outlineFunction(func::FuncOp function, Outliner &outliner,
                                     const Target &target) {
  if (target.isGpu())
    decomposeGroupedProducts(function);
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (needsKernel(op))
      ops.push_back(op);
    return isa<linalg::LinalgOp, gpu::LaunchOp>(op) ? WalkResult::skip()
                                                    : WalkResult::advance();
  });
  for (Operation *op : ops) {
    if (failed(checkLimits(op)))
      return failure();
    auto copy = dyn_cast<memref::CopyOp>(op);
    outliner.outline(copy ? convertToLinalg(copy) : op);
  }
  if (!target.isGpu())
    return success();

  SmallVector<OpRun> runs;
  if (failed(gatherDeviceAccesses(function.getBody(), runs)))
    return failure();
  for (const OpRun &run : runs)
    outliner.outlineSerial(run);
  return success();
}

namespace {

struct OutlinePass : sluice::impl::OutlinePassBase<OutlinePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    if (!chip)
      return signalPassFailure();
    Outliner outliner(module, *chip);
    for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (failed(outlineFunction(function, outliner, *chip)))
        return signalPassFailure();
  }
};

} // namespace
