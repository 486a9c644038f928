//===- Backend.h - From the LLVM dialect to machine code ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_BACKEND_H
#define SLUICE_PASSES_LOWER_BACKEND_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/CodeGen.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::sluice {

struct BackendOptions {
  std::string triple;
  std::string cpu;
  std::string features;
  llvm::CodeGenFileType fileType;
  llvm::CodeGenOptLevel level = llvm::CodeGenOptLevel::Aggressive;
};

/// Adds what `generateCode` needs of a context.
void registerTranslations(DialectRegistry &registry);

/// Null after an error.
std::unique_ptr<llvm::TargetMachine>
createMachine(Location loc, const BackendOptions &options);

/// Translates `module`, lets `adjust` change it, optimises it and returns
/// an object file or assembly.
FailureOr<std::string>
generateCode(Operation *module, const BackendOptions &options,
             function_ref<void(llvm::Module &)> adjust = nullptr);

/// Turns what `generateCode` wrote as assembly into an object file.
FailureOr<std::string> assemble(Location loc, StringRef assembly,
                                const BackendOptions &options);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_BACKEND_H
