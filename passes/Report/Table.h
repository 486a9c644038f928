//===- Table.h - Tables and figures as text -------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_TABLE_H
#define SLUICE_PASSES_REPORT_TABLE_H

#include "mlir/IR/Location.h"

namespace mlir::sluice::reporting {

/// Columns that are as wide as their cells.
class Table {
public:
  /// `alignments` has an `l` or an `r` for each column.
  explicit Table(StringRef alignments) : alignments(alignments) {}

  void add(ArrayRef<std::string> cells);
  SmallVector<std::string> getLines() const;

private:
  StringRef alignments;
  SmallVector<SmallVector<std::string>, 0> rows;
};

/// Escapes what could end a line or control a terminal.
std::string makePrintable(StringRef text);

/// Three digits, a decimal prefix and `unit`: `4.19 MB`.
std::string formatAmount(double amount, StringRef unit);
/// The same for a cell: `-` for nothing, and `~` before an estimate.
std::string formatCost(double amount, StringRef unit, bool isEstimate);

/// `file:line:column` without the file's folder, and `+N` for `others`.
std::string formatPlace(StringRef file, int64_t line, int64_t column,
                        size_t others);
/// The same for the first of `places`.
std::string formatPlaces(ArrayRef<Location> places);

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_TABLE_H
