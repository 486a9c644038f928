//===- Machine.cpp - Choose where a program runs --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"
#include "Compiler/Files.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "sluice/Target/Target.h"

using namespace mlir;
using namespace mlir::sluice;
using ::sluice::runtime::Device;
using ::sluice::runtime::Vendor;

static Machine onGpu(StringRef target, const Device &gpu) {
  return {target.str(), std::make_unique<Device>(gpu), gpu.name};
}

static Machine findBestMachine(int rank) {
  SmallVector<std::string> reasons;
  for (Vendor vendor : {Vendor::Nvidia, Vendor::Amd}) {
    Device gpu;
    if (gpu.open(vendor, rank) != SLUICE_OK) {
      StringRef reason = sluiceLastError();
      reason.consume_front("no usable GPU: ");
      reasons.push_back(reason.str());
      continue;
    }
    for (const Target &target : llvm::reverse(getTargets()))
      if (gpu.checkTarget(target.getName()) == SLUICE_OK)
        return onGpu(target.getName(), gpu);
    reasons.push_back("no target runs on " + gpu.name + " (" + gpu.chip + ")");
  }
  return {.target = "cpu",
          .detail = "no usable GPU: " + llvm::join(reasons, "; ")};
}

llvm::Expected<Machine> mlir::sluice::findMachine(StringRef target, int rank) {
  if (target.empty())
    return findBestMachine(rank);
  if (!::sluice::runtime::isOnGpu(target))
    return Machine{.target = target.str()};

  Device gpu;
  if (gpu.open(::sluice::runtime::getVendor(target), rank) != SLUICE_OK)
    return makeError("cannot run code for {0}: {1}", quote(target),
                     sluiceLastError());
  if (llvm::Error error = toError(gpu.checkTarget(target.str())))
    return error;
  return onGpu(target, gpu);
}
