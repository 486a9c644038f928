//===- Folder.h - The files of a table ------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
//   FORMAT          the version, the shape and the type, as text
//   checkpoint-N/   a RocksDB database that never changes; the highest counts
//   work/           the open database, which is thrown away at each opening
//
// The databases share their sorted files through hard links. So a checkpoint
// copies no rows, and nothing that is written after it can reach it.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_ROCKSDB_FOLDER_H
#define SLUICE_LIB_RUNTIME_TABLES_ROCKSDB_FOLDER_H

#include "Runtime/Call.h"
#include "Runtime/Tables/Protocol.h"

#include <filesystem>
#include <functional>

namespace sluice::runtime {

/// In a table's FORMAT. A change of its files, keys or records needs another.
inline constexpr int kTableFormatVersion = 1;

class Folder {
public:
  Folder() = default;
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;
  ~Folder();

  /// Creates the folder if need be, and keeps other writers out. `getWork()`
  /// then holds the latest checkpoint, or is empty.
  SluiceStatus open(const std::string &name, const TableShape &shape);

  std::filesystem::path getWork() const { return path / "work"; }
  bool hasCheckpoint() const { return latest != 0; }

  /// Has `write` make a folder of the given name appear, whole or not at all.
  SluiceStatus
  addCheckpoint(const std::function<SluiceStatus(const std::string &)> &write);

private:
  std::filesystem::path getCheckpoint(uint64_t number) const;
  SluiceStatus lock();
  SluiceStatus writeFormat(const std::string &text) const;
  SluiceStatus checkFormat(const TableShape &shape) const;
  void restore();

  std::filesystem::path path;
  int descriptor = -1;
  bool ownsWork = false;
  uint64_t latest = 0;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_ROCKSDB_FOLDER_H
