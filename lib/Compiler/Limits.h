//===- Limits.h - Refuse IR that would overflow MLIR's stack --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MLIR parses, verifies and prints by recursion, and its bytecode reader trusts
// its input. These checks run first, and do not recurse.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_LIMITS_H
#define SLUICE_LIB_COMPILER_LIMITS_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::sluice {

constexpr uint64_t kMaxSourceBytes = uint64_t{2} << 30;
/// Of brackets, regions, attributes, types and affine operators together, with
/// aliases written out.
constexpr uint64_t kMaxNesting = 512;
/// How many aliases one alias may stand for. Thirty lines that each name the
/// line before twice would otherwise print as gigabytes.
constexpr uint64_t kMaxExpansion = 1'000'000;
/// A number takes time quadratic in its digits to parse.
constexpr uint64_t kMaxDigits = 4096;

/// Checks MLIR text against the limits, in one pass over its bytes.
llvm::Error checkTextLimits(llvm::MemoryBufferRef text);

/// Checks that bytecode is valid and within the limits, by reading it in a
/// child process that has bounded time and memory.
llvm::Error checkBytecode(llvm::MemoryBufferRef bytecode,
                          const DialectRegistry &registry);

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_LIMITS_H
