//===- Parameters.cpp - Kernels take only the parameters that they use ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Most of a memref's descriptor is known from its type. The fields that remain
// would lie far apart, and each 64 bytes of parameters that a kernel touches
// cost it a miss in the constant cache before its first load can start.
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::sluice;

/// Reads of descriptors' fields become uses of the parameters themselves.
static void foldDescriptors(LLVM::LLVMFuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isa<LLVM::InsertValueOp, LLVM::ExtractValueOp>(op))
      ops.push_back(op);
  });
  (void)applyOpPatternsGreedily(ops, FrozenRewritePatternSet(),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
  // The sizes of a reshaped memref are often computed and never read.
  IRRewriter rewriter(kernel.getContext());
  (void)runRegionDCE(rewriter, kernel.getBody());
}

/// `eraseArguments` fails on a function that returns nothing.
static void eraseParameters(LLVM::LLVMFuncOp kernel, const BitVector &unused) {
  SmallVector<DictionaryAttr> attributes;
  for (unsigned i : llvm::seq(unused.size()))
    if (!unused[i])
      attributes.push_back(kernel.getArgAttrDict(i));
  kernel.front().eraseArguments(unused);
  kernel.setFunctionType(LLVM::LLVMFunctionType::get(
      kernel.getFunctionType().getReturnType(),
      llvm::to_vector(kernel.front().getArgumentTypes())));
  kernel.setAllArgAttrs(attributes);
}

void mlir::sluice::dropUnusedParameters(Operation *kernels,
                                        ArrayRef<Operation *> launches) {
  llvm::MapVector<LLVM::LLVMFuncOp, SmallVector<Operation *>> byKernel;
  SymbolTable symbols(kernels);
  for (Operation *launch : launches)
    if (auto kernel = symbols.lookup<LLVM::LLVMFuncOp>(
            cast<gpu::LaunchFuncOp>(launch).getKernelName()))
      byKernel[kernel].push_back(launch);

  for (auto &[kernel, callers] : byKernel) {
    if (kernel.isExternal() || !kernel.symbolKnownUseEmpty(kernels) ||
        llvm::any_of(callers, [](Operation *launch) {
          return launch->hasAttr(kDroppedAttr);
        }))
      continue;
    foldDescriptors(kernel);
    BitVector unused(kernel.getNumArguments());
    for (BlockArgument argument : kernel.getArguments())
      unused[argument.getArgNumber()] = argument.use_empty();
    if (unused.none())
      continue;
    eraseParameters(kernel, unused);
    auto positions = DenseI32ArrayAttr::get(
        kernels->getContext(), llvm::to_vector_of<int32_t>(unused.set_bits()));
    for (Operation *launch : callers)
      launch->setAttr(kDroppedAttr, positions);
  }
}
