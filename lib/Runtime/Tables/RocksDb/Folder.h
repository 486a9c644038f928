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
//   pending-N       a link: checkpoint-N counts only if its target exists
//   work/           the open database, which is thrown away at each opening
//
// The databases share their sorted files through hard links. So a checkpoint
// copies no rows, and nothing that is written after it can reach it.
//
// Tables that are saved together first write pending checkpoints, with links to
// one *decision*, a file. Its creation makes all of them count at once.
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

/// On a folder. It ends with the process, however that ends.
class Lock {
public:
  Lock() = default;
  Lock(const Lock &) = delete;
  Lock &operator=(const Lock &) = delete;
  ~Lock() { release(); }

  /// Does not wait. After a failure, errno says why.
  bool take(const std::filesystem::path &folder, bool isShared);

private:
  void release();

  int descriptor = -1;
};

class Folder {
public:
  Folder() = default;
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;
  ~Folder();

  /// Creates the folder if need be, and keeps other writers out, unless this is
  /// a copy. `getWork()` then holds the latest checkpoint.
  SluiceStatus open(const std::string &name, const TableShape &shape,
                    bool isCopy);

  const std::filesystem::path &getWork() const { return work; }

  /// Whether no rows were ever saved.
  bool isEmpty() const { return latest == 0; }

  /// Has `write` make a folder of the given name appear, whole or not at all.
  /// It counts at once if `decision` is empty.
  SluiceStatus
  addCheckpoint(const std::filesystem::path &decision,
                const std::function<SluiceStatus(const std::string &)> &write);

  std::filesystem::path nameDecision() const;
  SluiceStatus decide(const std::filesystem::path &decision) const;

  /// Removes all checkpoints but the latest, which must count and be sound, and
  /// those that copies use.
  SluiceStatus prune() const;

private:
  std::filesystem::path getCheckpoint(uint64_t number) const;
  std::filesystem::path getPending(uint64_t number) const;
  SluiceStatus create(const TableShape &shape) const;
  SluiceStatus checkFormat(const TableShape &shape) const;
  SluiceStatus findLatest();
  void fillWork(bool isCopy) const;
  SluiceStatus openToWrite(const TableShape &shape);
  SluiceStatus openCopy(const TableShape &shape);

  std::filesystem::path path, work;
  /// A writer's is on the folder, and a copy's on its checkpoint.
  Lock held;
  uint64_t latest = 0;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_ROCKSDB_FOLDER_H
