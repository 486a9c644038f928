//===- Tensor.cpp - Tensors in host memory --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensor.h"

#include "Compiler/Files.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Format.h"

#include <bit>
#include <cmath>
#include <unistd.h>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Expected;

static_assert(std::endian::native == std::endian::little,
              "files are mapped and used as they are");

static constexpr ElementType kElementTypes[] = {
    {SLUICE_BOOL, "i1", "BOOL", 1},
    {SLUICE_I8, "i8", "I8", 1},
    {SLUICE_I16, "i16", "I16", 2},
    {SLUICE_I32, "i32", "I32", 4},
    {SLUICE_I64, "i64", "I64", 8},
    {SLUICE_F16, "f16", "F16", 2, APFloat::S_IEEEhalf},
    {SLUICE_BF16, "bf16", "BF16", 2, APFloat::S_BFloat},
    {SLUICE_F32, "f32", "F32", 4, APFloat::S_IEEEsingle},
    {SLUICE_F64, "f64", "F64", 8, APFloat::S_IEEEdouble},
    {SLUICE_F8E4M3FN, "f8E4M3FN", "F8_E4M3", 1, APFloat::S_Float8E4M3FN},
    {SLUICE_F8E5M2, "f8E5M2", "F8_E5M2", 1, APFloat::S_Float8E5M2},
    {SLUICE_F8E4M3FNUZ, "f8E4M3FNUZ", "F8_E4M3FNUZ", 1,
     APFloat::S_Float8E4M3FNUZ},
    {SLUICE_F8E5M2FNUZ, "f8E5M2FNUZ", "F8_E5M2FNUZ", 1,
     APFloat::S_Float8E5M2FNUZ},
    {SLUICE_F8E8M0FNU, "f8E8M0FNU", "F8_E8M0", 1, APFloat::S_Float8E8M0FNU},
};

const ElementType *ElementType::get(SluiceType id) {
  for (const ElementType &type : kElementTypes)
    if (type.id == id)
      return &type;
  return nullptr;
}

const ElementType *ElementType::fromDtype(StringRef dtype) {
  for (const ElementType &type : kElementTypes)
    if (type.dtype == dtype)
      return &type;
  return nullptr;
}

std::optional<int64_t> mlir::sluice::countBytes(ArrayRef<int64_t> shape,
                                                int64_t elementBytes) {
  // An empty tensor's other sizes still multiply into its strides.
  std::optional<int64_t> bytes = elementBytes;
  for (int64_t size : shape) {
    if (size < 0 || !bytes)
      return std::nullopt;
    bytes = llvm::checkedMul(*bytes, std::max<int64_t>(size, 1));
  }
  return bytes && llvm::is_contained(shape, 0) ? 0 : bytes;
}

std::string mlir::sluice::formatType(ArrayRef<int64_t> shape,
                                     StringRef elementType) {
  std::string text = "tensor<";
  for (int64_t size : shape)
    text += (size == SLUICE_DYNAMIC ? "?" : std::to_string(size)) + "x";
  return text + elementType.str() + ">";
}

std::string Tensor::formatType() const {
  return mlir::sluice::formatType(shape,
                                  type ? type->name.str() : quote(storedType));
}

Expected<MutableArrayRef<char>> Tensor::allocate(int64_t size) {
  // The kernel may grant more than it has, and kill the process on first use.
  int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::unique_ptr<llvm::WritableMemoryBuffer> buffer;
  if (size <= memory)
    buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(size, "",
                                                               llvm::Align(64));
  if (!buffer)
    return makeError("out of memory: {0} needs {1} bytes, and this machine has "
                     "{2}",
                     quote(name), size, memory);
  MutableArrayRef<char> result = buffer->getBuffer();
  bytes = StringRef(result.data(), result.size());
  storage = std::move(buffer);
  return result;
}

ElementReader::ElementReader(const Tensor &tensor) : tensor(tensor) {
  const ElementType &type = *tensor.type;
  if (!type.semantics || type.bytes > 2)
    return;
  unsigned width = 8 * type.bytes;
  for (unsigned bits = 0; bits < 1U << width; ++bits) {
    APFloat value(APFloat::EnumToSemantics(*type.semantics),
                  APInt(width, bits));
    values.push_back(value.isNaN() ? NAN : value.convertToDouble());
  }
}

double ElementReader::operator[](size_t index) const {
  const ElementType &type = *tensor.type;
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.data() + index * type.bytes, type.bytes);
  if (!values.empty())
    return values[bits];
  if (type.id == SLUICE_F32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.id == SLUICE_F64)
    return std::bit_cast<double>(bits);
  return static_cast<double>(llvm::SignExtend64(bits, 8 * type.bytes));
}

std::string mlir::sluice::summarize(const Tensor &tensor) {
  constexpr size_t kShown = 6;
  const char *style = tensor.type->semantics ? "%.6g" : "%.0f";
  ElementReader elements(tensor);
  std::string text;
  llvm::raw_string_ostream os(text);
  os << tensor.name << ": " << tensor.formatType() << " = [";
  for (size_t i = 0; i < std::min(tensor.size(), kShown); ++i)
    os << (i ? ", " : "") << llvm::format(style, elements[i]);
  if (tensor.size() <= kShown)
    return text + "]";

  double min = INFINITY, max = -INFINITY, sum = 0;
  size_t nans = 0;
  for (size_t i = 0; i < tensor.size(); ++i) {
    double value = elements[i];
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    min = std::min(min, value);
    max = std::max(max, value);
    sum += value;
  }
  os << ", ...]";
  if (nans < tensor.size())
    os << ", min " << llvm::format(style, min) << ", max "
       << llvm::format(style, max) << ", mean "
       << llvm::format("%.6g", sum / static_cast<double>(tensor.size() - nans));
  if (nans)
    os << ", " << nans << " NaN";
  return text;
}
