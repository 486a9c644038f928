//===- Distributor.h - A tile kernel's function and launches --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_DISTRIBUTOR_H
#define SLUICE_PASSES_DISTRIBUTE_DISTRIBUTOR_H

#include "Distribute/Lanes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::sluice::tile {

/// Replaces a kernel and its launches. Each schedule fills in the body.
class Distributor {
public:
  Distributor(KernelOp kernel, const Target &target)
      : kernel(kernel), target(target), b(kernel.getLoc(), kernel),
        warps(kernel.getWarpsAttr().getInt()) {}
  virtual ~Distributor() = default;

  void run();

protected:
  virtual int64_t getSharedBytes() = 0;
  /// Adds the schedule's own arguments after the kernel's, and its attributes.
  virtual void extendFunction(gpu::GPUFuncOp function) {}
  /// Adds the operands for those arguments.
  virtual void extendLaunch(LaunchOp launch, SmallVector<Value> &operands) {}
  virtual void buildBody(const Workgroup &workgroup, Int warp,
                         const IRMapping &arguments) = 0;

  KernelOp kernel;
  const Target &target;
  KernelBuilder b;
  /// The warps to launch.
  int64_t warps;

private:
  gpu::GPUFuncOp createFunction();
  Value declareSharedMemory(gpu::GPUFuncOp function);
  void rewriteLaunch(LaunchOp launch, gpu::GPUFuncOp function);
};

void distributeForHopper(KernelOp kernel, const Target &target);
void distributePortably(KernelOp kernel, const Target &target);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_DISTRIBUTOR_H
