//===- Store.h - A table's rows on disk -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// The store is in a library of its own, with RocksDB, which is loaded when the
// first table is opened.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_STORE_H
#define SLUICE_LIB_RUNTIME_TABLES_STORE_H

#include "Runtime/Call.h"
#include "Runtime/Tables/Protocol.h"

#include <memory>

namespace sluice::runtime {

/// What is written lasts only if a checkpoint follows. After a write has
/// failed, none can.
class Store {
public:
  [[gnu::visibility("default")]] static SluiceStatus
  create(std::unique_ptr<Store> &store);

  virtual ~Store() = default;

  /// A copy has the latest checkpoint, and makes none.
  virtual SluiceStatus open(const std::string &name, const TableShape &shape,
                            bool isCopy) = 0;

  /// `rows` ascend. Their records lie end to end, and are zeros until written.
  virtual SluiceStatus read(std::span<const int64_t> rows,
                            char *records) const = 0;
  virtual SluiceStatus write(std::span<const int64_t> rows,
                             const char *records) = 0;

  /// In all of `stores` or in none. This is one of them.
  virtual SluiceStatus checkpoint(std::span<Store *const> stores) = 0;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_STORE_H
