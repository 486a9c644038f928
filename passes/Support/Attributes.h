//===- Attributes.h - Attributes that one stage leaves for a later one ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SUPPORT_ATTRIBUTES_H
#define SLUICE_PASSES_SUPPORT_ATTRIBUTES_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::sluice {

/// On a `gpu.module`: the one chip that its code is right for.
inline constexpr StringLiteral kChipAttr = "sluice.chip";

/// On a `gpu.launch_func`: the kernel may start before the previous one has
/// ended, and waits for that itself.
inline constexpr StringLiteral kEarlyAttr = "sluice.early";

/// Beside that: the kernel reads arguments before it waits. Only a kernel of
/// the same call is known not to write those.
inline constexpr StringLiteral kReadsEarlyAttr = "sluice.reads_early";

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_ATTRIBUTES_H
