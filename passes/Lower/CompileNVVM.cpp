//===- CompileNVVM.cpp - Make PTX and a cubin for NVIDIA's chips ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"
#include "Lower/Subprocess.h"
#include "Lower/Vendors.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringExtras.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::sluice;

static constexpr StringLiteral kNvidiaTriple = "nvptx64-nvidia-cuda";

static std::optional<std::string> findPtxas() {
  const char *home = std::getenv("CUDA_HOME");
  return Subprocess::find("ptxas",
                          home && *home ? std::string(home) + "/bin" : "");
}

/// Notes each kernel's shared memory, and turns what `ptxas -v` says about
/// lost speed into warnings.
static void readLog(gpu::GPUModuleOp kernels, StringRef log,
                    llvm::StringMap<int64_t> &sharedBytes) {
  StringRef function;
  for (StringRef line : llvm::split(log, '\n')) {
    if (line.contains("Function properties for "))
      function = line.rsplit(' ').second;
    else if (line.contains(" bytes smem"))
      llvm::to_integer(line.split(" bytes smem").first.rsplit(' ').second,
                       sharedBytes[function]);
    else if (line.contains(" bytes spill stores") &&
             !line.contains(" 0 bytes spill stores"))
      emitWarning(locateKernel(kernels, function))
          << "'" << function << "' spills registers: " << line.trim();
    else if (line.contains("Performance Loss") || line.contains("serialized") ||
             line.starts_with("ptxas warning"))
      emitWarning(
          locateKernel(kernels, line.split('\'').second.split('\'').first))
          << "ptxas: " << line.split(':').second.trim();
  }
}

FailureOr<KernelCode> mlir::sluice::compileNVVM(gpu::GPUModuleOp kernels,
                                                const Target &target) {
  FailureOr<std::string> ptx = generateCode(
      kernels, {kNvidiaTriple.str(), target.chip.str(), target.features.str(),
                llvm::CodeGenFileType::AssemblyFile});
  if (failed(ptx))
    return failure();
  KernelCode code;
  code.chip =
      NVVM::NVVMTargetAttr::get(kernels.getContext(), /*optLevel=*/3,
                                kNvidiaTriple, target.chip, target.features);
  code.assembly = *ptx;

  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas) {
    emitRemark(kernels.getLoc(),
               "found no ptxas in $CUDA_HOME/bin or on the PATH; the kernels "
               "stay PTX, which the driver compiles when it loads them");
    return code;
  }
  Subprocess assembler(kernels.getLoc());
  FailureOr<std::string> cubin =
      assembler.run(*ptxas, {"-v", "-O3", "--gpu-name", target.chip.str()},
                    "kernels.ptx", *ptx);
  if (failed(cubin))
    return failure();
  code.binary = *cubin;
  readLog(kernels, assembler.getLog(), code.sharedBytes);
  return code;
}
