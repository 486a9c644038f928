//===- Report.h - Passes that say what a program does and costs -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_H
#define SLUICE_PASSES_REPORT_H

#include "mlir/Pass/Pass.h"

namespace mlir::sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "sluice/Passes/Report.h.inc"

} // namespace mlir::sluice

#endif // SLUICE_PASSES_REPORT_H
