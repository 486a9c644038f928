//===- Emit.h - Compile a module to a file --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_COMPILER_EMIT_H
#define SLUICE_COMPILER_EMIT_H

#include "mlir/IR/BuiltinOps.h"
#include "sluice/Compiler/Pipelines.h"

namespace mlir::sluice {

enum class OutputKind : uint8_t {
  /// A shared library, and beside it a C header: the same name, ending in `.h`.
  Library,
  /// NVIDIA kernels alone, as text and as machine code.
  Ptx,
  Cubin,
  /// AMD kernels alone, as text and as a linked code object.
  Amdgcn,
  Hsaco,
};

/// Lowers `module` in place, from whatever stage it is at, and writes the
/// result to `path`. Errors and remarks are diagnostics of the module's
/// context. A failure leaves `path` as it was.
LogicalResult compileToFile(ModuleOp module, const LowerOptions &options,
                            OutputKind kind, StringRef path);

} // namespace mlir::sluice

#endif // SLUICE_COMPILER_EMIT_H
