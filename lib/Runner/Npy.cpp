//===- Npy.cpp - Read NumPy's array files ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file is a magic string, a version, a length, a header of that length, and
// the elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "Compiler/Files.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;

namespace {
struct Header {
  StringRef descr;
  bool isFortranOrder = false;
  Shape shape;
};

/// Each `parse` function returns false if the text is not what it expects.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}
  Expected<Header> parse();

private:
  bool parseToken(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  bool parseString(StringRef &string);
  bool parseBool(bool &value);
  bool parseShape(Shape &shape);
  Error expected(StringRef what) const {
    return makeError("in the header, expected {0}, found {1}", what,
                     quote(rest.trim()));
  }

  StringRef rest;
};
} // namespace

bool HeaderParser::parseString(StringRef &string) {
  for (StringRef mark : {"'", "\""}) {
    if (!parseToken(mark))
      continue;
    string = rest.take_front(rest.find(mark));
    rest = rest.drop_front(string.size());
    return parseToken(mark);
  }
  return false;
}

bool HeaderParser::parseBool(bool &value) {
  value = parseToken("True");
  return value || parseToken("False");
}

bool HeaderParser::parseShape(Shape &shape) {
  constexpr size_t kMaxRank = 64; // NumPy's own limit.
  if (!parseToken("("))
    return false;
  while (!parseToken(")")) {
    int64_t size = 0;
    if (shape.size() == kMaxRank || rest.starts_with("-") ||
        rest.consumeInteger(10, size))
      return false;
    shape.push_back(size);
    rest.consume_front("L"); // Python 2 wrote long integers so.
    if (!parseToken(","))
      return parseToken(")");
  }
  return true;
}

Expected<Header> HeaderParser::parse() {
  Header header;
  llvm::StringSet<> missing = {"descr", "fortran_order", "shape"};
  if (!parseToken("{"))
    return expected("'{'");
  while (!missing.empty()) {
    StringRef start = rest, key;
    if (!parseString(key) || !missing.erase(key) || !parseToken(":")) {
      rest = start;
      return expected("'descr', 'fortran_order' and 'shape', once each");
    }
    if (key == "descr" && !parseString(header.descr))
      return expected("the 'descr' of a plain, not a structured, array");
    if (key == "fortran_order" && !parseBool(header.isFortranOrder))
      return expected("True or False");
    if (key == "shape" && !parseShape(header.shape))
      return expected("a 'shape' of up to 64 non-negative integers");
    if (!parseToken(",") && !rest.starts_with("}"))
      return expected("',' or '}'");
  }
  if (!parseToken("}") || !rest.trim().empty())
    return expected("'}' and then only spaces");
  return header;
}

/// Takes all that precedes the elements off `file`.
static Expected<Header> takeHeader(StringRef &file) {
  if (!file.consume_front(kNpyMagic))
    return makeError("expected the magic string {0}, found {1}",
                     quote(kNpyMagic), quote(file.take_front(6)));
  if (file.size() < 2)
    return makeError("truncated before the version");
  unsigned major = file.bytes_begin()[0], minor = file.bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    return makeError("expected version 1.0, 2.0 or 3.0, found {0}.{1}", major,
                     minor);
  file = file.drop_front(2);

  size_t lengthBytes = major == 1 ? 2 : 4;
  if (file.size() < lengthBytes)
    return makeError("truncated before the header");
  uint32_t length = 0;
  std::memcpy(&length, file.data(), lengthBytes);
  file = file.drop_front(lengthBytes);
  if (length > file.size())
    return makeError("truncated: expected a header of {0} bytes, found {1}",
                     length, file.size());
  StringRef text = file.take_front(length);
  file = file.drop_front(length);
  return HeaderParser(text).parse();
}

static const ElementType *typeOf(StringRef code) {
  return ElementType::get(llvm::StringSwitch<SluiceType>(code)
                              .Case("b1", SLUICE_BOOL)
                              .Case("i1", SLUICE_I8)
                              .Case("i2", SLUICE_I16)
                              .Case("i4", SLUICE_I32)
                              .Case("i8", SLUICE_I64)
                              .Case("f2", SLUICE_F16)
                              .Case("f4", SLUICE_F32)
                              .Case("f8", SLUICE_F64)
                              // As NumPy saves these two types of ml_dtypes.
                              .Case("V2", SLUICE_BF16)
                              .Case("f1", SLUICE_F8E5M2)
                              .Default(0));
}

/// Copies elements whose first index varies fastest, into row-major order.
static void copyFromFortranOrder(const char *from, ArrayRef<int64_t> shape,
                                 int64_t elementBytes,
                                 MutableArrayRef<char> to) {
  Shape strides, index(shape.size(), 0);
  int64_t stride = elementBytes;
  for (int64_t size : shape)
    strides.push_back(std::exchange(stride, stride * size));

  for (; !to.empty(); to = to.drop_front(elementBytes)) {
    std::memcpy(to.data(), from, elementBytes);
    for (size_t dim = shape.size(); dim-- > 0;) {
      if (++index[dim] < shape[dim]) {
        from += strides[dim];
        break;
      }
      from -= strides[dim] * (shape[dim] - 1);
      index[dim] = 0;
    }
  }
}

Expected<Tensor>
mlir::sluice::readNpy(const std::shared_ptr<llvm::MemoryBuffer> &file) {
  StringRef data = file->getBuffer();
  Expected<Header> header = takeHeader(data);
  if (!header)
    return header.takeError();

  StringRef code = header->descr.ltrim("<>|=");
  Tensor tensor = {.name = file->getBufferIdentifier().str(),
                   .type = typeOf(code),
                   .storedType = code.str(),
                   .shape = header->shape,
                   .bytes = data,
                   .storage = file};
  if (!tensor.type && code != "V1" && code != "u1")
    return makeError("expected booleans, signed integers or floats, found the "
                     "type {0}",
                     quote(header->descr));
  int64_t elementBytes = tensor.type ? tensor.type->bytes : 1;
  std::optional<int64_t> bytes = countBytes(tensor.shape, elementBytes);
  if (!bytes)
    return makeError("the size of {0} overflows", tensor.formatType());
  if (std::cmp_not_equal(*bytes, data.size()))
    return makeError("{0}expected {1} bytes of data for {2}, found {3}",
                     std::cmp_greater(*bytes, data.size()) ? "truncated: " : "",
                     *bytes, tensor.formatType(), data.size());

  bool isBigEndian = header->descr.starts_with(">");
  if (!isBigEndian && !header->isFortranOrder)
    return tensor;
  Expected<MutableArrayRef<char>> copy = tensor.allocate(*bytes);
  if (!copy)
    return copy.takeError();
  if (header->isFortranOrder)
    copyFromFortranOrder(data.data(), tensor.shape, elementBytes, *copy);
  else
    llvm::copy(data, copy->begin());
  if (isBigEndian)
    for (char *at = copy->begin(); at != copy->end(); at += elementBytes)
      std::reverse(at, at + elementBytes);
  return tensor;
}
