//===- Tables.h - The embedding tables of a run ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_TABLES_H
#define SLUICE_LIB_RUNNER_TABLES_H

#include "mlir/Support/LLVM.h"
#include "sluice/Runtime/Abi.h"
#include "llvm/Support/Error.h"

namespace mlir::sluice {

/// Each entry is NAME=PATH.
struct TableOptions {
  std::vector<std::string> folders, imports, exports;
};

class Tables {
public:
  /// Opens all of the library's tables, and imports into them.
  llvm::Error open(const SluiceLibrary &library, const TableOptions &options);

  /// Saves each, and prints its counters after `prefix`.
  llvm::Error save(StringRef prefix);

  llvm::Error writeExports();

private:
  struct Closer {
    void operator()(SluiceTable *table) const { sluiceCloseTable(table); }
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
