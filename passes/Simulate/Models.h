//===- Models.h - The steps from a chip's function to the host's ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SIMULATE_MODELS_H
#define SLUICE_PASSES_SIMULATE_MODELS_H

#include "Simulate/CallBuilder.h"

namespace mlir::sluice {

/// Gives the variables in shared memory that `kernel` uses their addresses.
/// Returns the offset at which the launch's part of that memory starts.
int64_t placeSharedVariables(LLVM::LLVMFuncOp kernel, CallBuilder &b);

/// Erases a variable in shared memory, and makes any other the host's.
void moveVariableToHost(LLVM::GlobalOp global, CallBuilder &b);

/// Checks that the function's variables and calls fit a lane's stack.
LogicalResult checkPrivateMemory(LLVM::LLVMFuncOp function);

/// Each takes the current op of `b`, and leaves or replaces it.
LogicalResult modelMemory(Operation *op, CallBuilder &b);
LogicalResult modelAmdOp(Operation *op, CallBuilder &b);
LogicalResult modelNvidiaOp(Operation *op, CallBuilder &b);

/// Has the simulator see loops, traps and divisions that would end the process.
void guardControlFlow(LLVM::LLVMFuncOp function, CallBuilder &b);

/// Leaves no 16-bit float, for which the host's code would need a compiler's
/// support library, and only one address space.
void convertToHostTypes(LLVM::LLVMFuncOp function, CallBuilder &b);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SIMULATE_MODELS_H
