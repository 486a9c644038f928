//===- Source.h - Load IR from a file -------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_SOURCE_H
#define SLUICE_LIB_COMPILER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::sluice {

/// Reads `path`, or standard input for `-`, and returns what MLIR's parser can
/// safely be given: bytecode, or UTF-8 text with LF line ends, within the
/// limits of Limits.h.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(StringRef path, const DialectRegistry &registry);

/// A verified module, in a context of its own that has Sluice registered,
/// allows foreign ops, and prints diagnostics with their source lines.
class Source {
public:
  /// Returns null after printing why.
  static std::unique_ptr<Source> load(StringRef path);

  ModuleOp getModule() { return *module; }

private:
  explicit Source(const DialectRegistry &registry);

  /// Shared with the resources that point into a bytecode file.
  std::shared_ptr<llvm::SourceMgr> files;
  MLIRContext context;
  SourceMgrDiagnosticHandler handler;
  OwningOpRef<ModuleOp> module;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_SOURCE_H
