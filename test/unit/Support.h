//===- Support.h - Helpers for the unit tests -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TEST_UNIT_SUPPORT_H
#define SLUICE_TEST_UNIT_SUPPORT_H

#include "Runner/Tensor.h"

#include <gtest/gtest.h>

namespace mlir::sluice {

inline std::shared_ptr<llvm::MemoryBuffer> makeFile(StringRef bytes) {
  return llvm::MemoryBuffer::getMemBufferCopy(bytes, "file");
}

template <typename T>
std::string bytesOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char *>(values.begin()),
          values.size() * sizeof(T)};
}

template <typename T>
Tensor makeTensor(SluiceType type, std::initializer_list<T> values) {
  std::shared_ptr<llvm::MemoryBuffer> storage = makeFile(bytesOf(values));
  return {.name = "t",
          .type = ElementType::get(type),
          .shape = {static_cast<int64_t>(values.size())},
          .bytes = storage->getBuffer(),
          .storage = storage};
}

inline std::vector<double> valuesOf(const Tensor &tensor) {
  ElementReader elements(tensor);
  std::vector<double> values(tensor.size());
  for (auto [index, value] : llvm::enumerate(values))
    value = elements[index];
  return values;
}

inline testing::AssertionResult failsWith(llvm::Error error, StringRef part) {
  std::string message = toString(std::move(error));
  if (!message.empty() && StringRef(message).contains(part))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the error is '" << message << "'";
}

template <typename T>
testing::AssertionResult failsWith(llvm::Expected<T> result, StringRef part) {
  return failsWith(result.takeError(), part);
}

} // namespace mlir::sluice

#endif // SLUICE_TEST_UNIT_SUPPORT_H
