//===- Registration.h - Make Sluice known to a host -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_COMPILER_REGISTRATION_H
#define SLUICE_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::sluice {

/// Adds Sluice's dialects, and the upstream dialects and interfaces that its
/// passes use, to `registry`. Registers its passes and pipelines with the
/// process, once however often it is called.
void registerSluice(DialectRegistry &registry);

} // namespace mlir::sluice

#endif // SLUICE_COMPILER_REGISTRATION_H
