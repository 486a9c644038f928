//===- Tensor.h - Tensors in host memory ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_TENSOR_H
#define SLUICE_LIB_RUNNER_TENSOR_H

#include "mlir/Support/LLVM.h"
#include "sluice/Runtime/Abi.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::sluice {

struct ElementType {
  SluiceType id;
  /// As MLIR spells it.
  StringLiteral name;
  /// As safetensors spells it.
  StringLiteral dtype;
  unsigned bytes;
  /// None for integers.
  std::optional<llvm::APFloatBase::Semantics> semantics = std::nullopt;

  /// These return null for a type that compiled functions do not take.
  static const ElementType *get(SluiceType id);
  static const ElementType *fromDtype(StringRef dtype);
};

using Shape = SmallVector<int64_t, 4>;

/// Returns nothing if a size is negative or the product overflows.
std::optional<int64_t> countBytes(ArrayRef<int64_t> shape,
                                  int64_t elementBytes);

/// Spells a type as MLIR does: `tensor<?x4xf32>`.
std::string formatType(ArrayRef<int64_t> shape, StringRef elementType);

/// Contiguous, row-major, little-endian elements. Copies share them.
struct Tensor {
  std::string name;
  /// Null if a file holds a type that compiled functions do not take, or does
  /// not say which it holds. `storedType` is then the file's word for it.
  const ElementType *type = nullptr;
  std::string storedType = "";
  Shape shape = {};
  StringRef bytes = "";
  /// Owns `bytes`.
  std::shared_ptr<llvm::MemoryBuffer> storage = nullptr;

  /// Gives the tensor new, aligned and uninitialised bytes, and returns them.
  llvm::Expected<MutableArrayRef<char>> allocate(int64_t size);

  std::string formatType() const;
  size_t size() const { return bytes.size() / type->bytes; }
};

/// Reads a tensor's elements as numbers.
class ElementReader {
public:
  explicit ElementReader(const Tensor &tensor);
  double operator[](size_t index) const;

private:
  const Tensor &tensor;
  /// The value of each bit pattern, for floats of 16 bits or fewer.
  std::vector<double> values;
};

/// One line: the type, the range, the mean and the first few elements.
std::string summarize(const Tensor &tensor);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_TENSOR_H
