//===- Ptx.h - Inline PTX that both distribution and the simulator know ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SUPPORT_PTX_H
#define SLUICE_PASSES_SUPPORT_PTX_H

#include "llvm/ADT/StringRef.h"

namespace mlir::sluice {

/// A `cp.async` of 16 bytes whose lines the L2 cache evicts first. It takes the
/// address in shared memory as an `i32`, the source, and the bytes to read.
///
/// The `prmt` only clears the address's top byte. Without it, ptxas 13.0 may
/// fold a uniform register into the address, and then emits an illegal
/// instruction.
inline constexpr llvm::StringLiteral kNontemporalCopy =
    "{ .reg .b32 to; .reg .b64 policy; prmt.b32 to, $0, 0, 0x4210; "
    "createpolicy.fractional.L2::evict_first.b64 policy, 1.0; "
    "cp.async.cg.shared.global.L2::cache_hint [to], [$1], 16, $2, policy; }";

/// Gives the `i64` with which a copy has the L2 cache evict its lines first.
inline constexpr llvm::StringLiteral kEvictFirst =
    "createpolicy.fractional.L2::evict_first.b64 $0, 1.0;";

/// LLVM declares that its intrinsic touches no memory, and so may move loads
/// ahead of it.
inline constexpr llvm::StringLiteral kAwaitPreviousKernel =
    "griddepcontrol.wait;";

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_PTX_H
