//===- CompileKernels.cpp - Compile NVVM to PTX and a cubin ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"
#include "Lower/Conversion.h"
#include "Lower/Subprocess.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "sluice/Passes/Lower.h"
#include "llvm/ADT/StringExtras.h"

#include <cstdlib>

namespace mlir::sluice {
#define GEN_PASS_DEF_COMPILEKERNELSPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

static std::optional<std::string> findPtxas() {
  const char *home = std::getenv("CUDA_HOME");
  return Subprocess::find("ptxas",
                          home && *home ? std::string(home) + "/bin" : "");
}

/// Turns what `ptxas -v` says about lost speed into warnings.
static void reportSlowCode(gpu::GPUModuleOp kernels, StringRef log) {
  auto locate = [&](StringRef name) {
    Operation *kernel = kernels.lookupSymbol(name);
    return kernel ? kernel->getLoc() : kernels.getLoc();
  };
  StringRef function;
  for (StringRef line : llvm::split(log, '\n')) {
    if (line.contains("Function properties for "))
      function = line.rsplit(' ').second;
    else if (line.contains(" bytes spill stores") &&
             !line.contains(" 0 bytes spill stores"))
      emitWarning(locate(function))
          << "'" << function << "' spills registers: " << line.trim();
    else if (line.contains("Performance Loss") || line.contains("serialized") ||
             line.starts_with("ptxas warning"))
      emitWarning(locate(line.split('\'').second.split('\'').first))
          << "ptxas: " << line.split(':').second.trim();
  }
}

static LogicalResult compile(gpu::GPUModuleOp kernels, const Target &target) {
  FailureOr<std::string> ptx = generateCode(
      kernels, {"nvptx64-nvidia-cuda", target.chip.str(), target.features.str(),
                llvm::CodeGenFileType::AssemblyFile});
  if (failed(ptx))
    return failure();

  ImplicitLocOpBuilder b(kernels.getLoc(), kernels);
  auto chip = NVVM::NVVMTargetAttr::get(b.getContext(), /*optLevel=*/3,
                                        "nvptx64-nvidia-cuda", target.chip,
                                        target.features);
  SmallVector<Attribute> objects = {gpu::ObjectAttr::get(
      chip, gpu::CompilationTarget::Assembly, b.getStringAttr(*ptx))};
  if (std::optional<std::string> ptxas = findPtxas()) {
    Subprocess assembler(kernels.getLoc());
    FailureOr<std::string> cubin =
        assembler.run(*ptxas, {"-v", "-O3", "--gpu-name", target.chip.str()},
                      "kernels.ptx", *ptx);
    if (failed(cubin))
      return failure();
    reportSlowCode(kernels, assembler.getLog());
    objects.push_back(gpu::ObjectAttr::get(chip, gpu::CompilationTarget::Binary,
                                           b.getStringAttr(*cubin)));
  } else {
    emitRemark(kernels.getLoc(),
               "found no ptxas in $CUDA_HOME/bin or on the PATH; the kernels "
               "stay PTX, which the driver compiles when it loads them");
  }
  gpu::BinaryOp::create(b, kernels.getName(), /*offloadingHandler=*/nullptr,
                        objects);
  kernels.erase();
  return success();
}

namespace {
struct CompileKernelsPass
    : sluice::impl::CompileKernelsPassBase<CompileKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect>();
    registerTranslations(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    if (!chip)
      return signalPassFailure();
    if (!chip->isGpu()) {
      emitError(module.getLoc()) << chip->getName() << " is not a GPU";
      return signalPassFailure();
    }
    for (auto kernels :
         llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>()))
      if (failed(compile(kernels, *chip)))
        return signalPassFailure();
  }
};
} // namespace
