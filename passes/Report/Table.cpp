//===- Table.cpp - Tables and figures as text -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Table.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Unicode.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;
using llvm::sys::unicode::columnWidthUTF8;

std::string reporting::makePrintable(StringRef text) {
  if (columnWidthUTF8(text) >= 0)
    return text.str();
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printEscapedString(text, stream);
  return escaped;
}

void Table::add(ArrayRef<std::string> cells) {
  rows.push_back(llvm::to_vector(llvm::map_range(cells, makePrintable)));
}

SmallVector<std::string> Table::getLines() const {
  SmallVector<int> widths(alignments.size());
  for (ArrayRef<std::string> row : rows)
    for (auto [width, cell] : llvm::zip(widths, row))
      width = std::max(width, columnWidthUTF8(cell));

  SmallVector<std::string> lines;
  for (ArrayRef<std::string> row : rows) {
    std::string line;
    for (auto [alignment, width, cell] : llvm::zip(alignments, widths, row)) {
      std::string padding(width - columnWidthUTF8(cell), ' ');
      line += "  " + (alignment == 'l' ? cell + padding : padding + cell);
    }
    lines.push_back(StringRef(line).rtrim().str());
  }
  return lines;
}

std::string reporting::formatAmount(double amount, StringRef unit) {
  static constexpr StringLiteral kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < std::size(kPrefixes); ++prefix)
    amount /= 1000;
  int decimals = prefix == 0 ? 0 : (amount < 99.95) + (amount < 9.995);
  return llvm::formatv("{0} {1}{2}", llvm::format("%.*f", decimals, amount),
                       kPrefixes[prefix], unit);
}

std::string reporting::formatCost(double amount, StringRef unit,
                                  bool isEstimate) {
  return amount == 0 ? "-"
                     : (isEstimate ? "~" : "") + formatAmount(amount, unit);
}

std::string reporting::formatPlace(StringRef file, int64_t line, int64_t column,
                                   size_t others) {
  std::string place =
      file.empty()
          ? "?"
          : llvm::formatv("{0}:{1}:{2}", llvm::sys::path::filename(file), line,
                          column)
                .str();
  return others == 0 ? place : place + " +" + std::to_string(others);
}

std::string reporting::formatPlaces(ArrayRef<Location> places) {
  size_t others = DenseSet<Location>(llvm::from_range, places).size() - 1;
  auto first = LocationAttr(places.front()).findInstanceOf<FileLineColLoc>();
  return first ? formatPlace(first.getFilename(), first.getLine(),
                             first.getColumn(), others)
               : formatPlace("", 0, 0, others);
}
