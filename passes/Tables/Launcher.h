//===- Launcher.h - Kernels of independent items, for any target ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TABLES_LAUNCHER_H
#define SLUICE_PASSES_TABLES_LAUNCHER_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tables {

class Launcher {
public:
  Launcher(ModuleOp module, const Target &target)
      : module(module), target(target) {}

  /// Runs what `body` builds for each item below `count`, an `i64`: on a GPU
  /// with a lane for each, and else in a parallel loop. It may use any value of
  /// the host's.
  void launch(KernelBuilder &b, StringRef name, Int count,
              function_ref<void(Int item)> body);

private:
  ModuleOp module;
  const Target &target;
  gpu::GPUModuleOp gpuModule;
  int64_t kernels = 0;
};

/// Access through pointers. Offsets are `i64`.
Value advance(KernelBuilder &b, Value pointer, Int::Operand bytes);
Value loadAt(KernelBuilder &b, Type type, Value pointer);
void storeAt(KernelBuilder &b, Value value, Value pointer);
/// An entry of a list of `i64`.
Int loadEntry(KernelBuilder &b, Value list, Int index);

/// How many of the `count` ascending entries that `get` gives are at most
/// `key`.
Int countUpTo(KernelBuilder &b, Int count, Int key, function_ref<Int(Int)> get);

/// The values of a runtime::Places.
struct PlaceMap {
  Value locate(KernelBuilder &b, Int place, Int::Operand stride) const;

  Value cache, scratch, lines;
};

} // namespace mlir::sluice::tables

#endif // SLUICE_PASSES_TABLES_LAUNCHER_H
