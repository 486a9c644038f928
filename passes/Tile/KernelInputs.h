//===- KernelInputs.h - What a fused kernel takes from its host -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_KERNELINPUTS_H
#define SLUICE_PASSES_TILE_KERNELINPUTS_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

#include <functional>

namespace mlir::sluice::tile {

/// The argument of `body` that stands for the host's `value`. Its first ones
/// stand for `operands`, and both grow if `value` is new.
Value getOrAddArgument(Block &body, SmallVectorImpl<Value> &operands,
                       Value value);

/// Lets a kernel that is being built use the tensors and scalars of its host.
class KernelInputs {
public:
  /// `getArgument` gives the kernel's argument for a value of the host's, and
  /// adds it if it is new.
  explicit KernelInputs(std::function<Value(Value)> getArgument)
      : getArgument(std::move(getArgument)) {}

  /// The scalar, or the memref that stands for the tensor. Kernels take no
  /// memrefs of `index`, so such a tensor comes as `i64`.
  Value get(Value hostValue);
  /// A dynamic size of a tensor, which need not be an input itself.
  Value getSize(Value tensor, int64_t dim);

  /// Whether the host could compute `scalar` only by reading a tensor, which is
  /// on the GPU.
  bool needsElements(Value scalar);

private:
  std::function<Value(Value)> getArgument;
  DenseMap<Value, Value> converted;
  DenseMap<std::pair<Value, int64_t>, Value> sizes;
  DenseMap<Value, bool> scalarsFromElements;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_KERNELINPUTS_H
