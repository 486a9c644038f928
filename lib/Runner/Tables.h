//===- Tables.h - The embedding tables of a run ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_TABLES_H
#define SLUICE_LIB_RUNNER_TABLES_H

#include "Tensor.h"

namespace mlir::sluice {

/// Each entry is NAME=PATH.
struct TableOptions {
  std::vector<std::string> folders, imports = {}, exports = {};
};

/// What is not saved is forgotten.
class Tables {
public:
  /// Opens all of the library's tables, and imports into them.
  llvm::Error open(const SluiceLibrary &library, const TableOptions &options,
                   bool areCopies);

  /// All rows of the library's table of this number.
  llvm::Expected<Tensor> read(size_t index) const;

  /// Saves all at once, and prints their counters after `prefix`.
  llvm::Error save(StringRef prefix);

  llvm::Error writeExports();

private:
  struct Closer {
    void operator()(SluiceTable *table) const { sluiceDiscardTable(table); }
  };
  struct Entry {
    const SluiceTableInfo *info;
    std::string folder = {}, source = {}, destination = {};
    std::unique_ptr<SluiceTable, Closer> table = nullptr;
  };

  llvm::Error assign(StringRef option, ArrayRef<std::string> values,
                     std::string Entry::*field);

  std::vector<Entry> entries;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_TABLES_H
