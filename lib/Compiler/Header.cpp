//===- Header.cpp - The C header of a compiled library --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Header.h"

#include "Bufferize/Signature.h"
#include "Config.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sluice;

/// Quotes users' text, so that no line break, backslash or trigraph can carry
/// it out of a `//` comment.
static std::string quoteInComment(StringRef text) {
  std::string quoted = "\"";
  for (char c : text)
    if (llvm::isPrint(c) && !StringRef("\"\\?*").contains(c))
      quoted += c;
    else
      quoted += "\\x" + llvm::toHex(StringRef(&c, 1));
  return quoted + "\"";
}

static void printParameter(raw_ostream &os, Type type) {
  os << getAbiType(type).name << " [";
  llvm::interleaveComma(getParameterShape(type), os, [&](int64_t size) {
    os << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
  });
  os << "]";
}

static void printFunction(raw_ostream &os, const Export &function) {
  os << "/// The function " << quoteInComment(function.name) << ".\n///\n";
  for (auto [index, type] : llvm::enumerate(function.signature.getInputs())) {
    os << "///   arguments[" << index
       << "]: " << quoteInComment(function.argumentNames[index]) << ", ";
    printParameter(os, type);
    if (function.donations[index] >= 0)
      os << ", donated: updated in place";
    os << (isa<ShapedType>(type) ? "\n" : ", in host memory\n");
  }
  for (auto [index, type] : llvm::enumerate(function.signature.getResults())) {
    os << "///   results[" << index << "]: ";
    printParameter(os, type);
    if (int64_t donor = function.getDonor(index); donor >= 0)
      os << ", at the address of arguments[" << donor << "]";
    os << "\n";
  }
  if (function.ranks != 0)
    os << "///\n/// It needs a communicator of " << function.ranks
       << " ranks, which all call it together.\n";
  bool donates =
      llvm::any_of(function.donations, [](int64_t to) { return to >= 0; });
  os << llvm::formatv(R"(///
/// No {2}argument is written.
SluiceStatus {0}(
    void *stream, const SluiceTensor *arguments, const SluiceTensor *results,
    void *workspace, size_t workspaceBytes);
SluiceStatus {0}{1}(
    const SluiceTensor *arguments, SluiceTensor *results,
    size_t *workspaceBytes);

)",
                      function.symbol, kShapesSuffix, donates ? "other " : "");
}

static void printTables(raw_ostream &os, ArrayAttr tables) {
  os << "// Before any call, sluiceOpenTable must open:\n";
  for (auto table : tables.getAsRange<DictionaryAttr>()) {
    os << "//   " << quoteInComment(table.getAs<StringAttr>("sym_name"))
       << ", ";
    printParameter(os, table.getAs<TypeAttr>("type").getValue());
    os << "\n";
  }
  os << "\n";
}

void mlir::sluice::printHeader(raw_ostream &os, StringRef target,
                               ArrayRef<Export> exports, ArrayAttr tables) {
  os << kHeaderMark << " for the target " << target << ". Do not edit.\n\n"
     << kAbiHeader;
  os << llvm::formatv(R"(
#if SLUICE_ABI_VERSION != {0}
#error "another header is for another version of Sluice's ABI"
#endif

#ifdef __cplusplus
extern "C" {{
#endif

extern const SluiceLibrary {1};

)",
                      SLUICE_ABI_VERSION, kLibrarySymbol);
  if (tables)
    printTables(os, tables);
  for (const Export &function : exports)
    printFunction(os, function);
  os << "#ifdef __cplusplus\n}\n#endif\n";
}
