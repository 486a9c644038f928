//===- Directory.h - Where a table's rows are in memory -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A *place* holds one row. The first places are the cache's lines, in sets of
// up to 32 ways, and row r belongs to set r % sets. The rest are scratch.
//
// A batch holds its rows' places for as long as it is in flight. A row that
// finds all ways of its set held goes to the batch's scratch pad. A later batch
// that needs it meanwhile holds that same place:
//
//   batch 1 admitted   row 7 finds no way      scratch, read from disk
//   batch 2 admitted   row 7 is in flight      the same place
//   batch 1 updates and is released            nothing is written yet
//   batch 2 reads the update and is released   row 7 is written back
//
// So a row is never in two places, and no copy of it can be stale.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_DIRECTORY_H
#define SLUICE_LIB_RUNTIME_TABLES_DIRECTORY_H

#include "sluice/Runtime/Abi.h"

#include <span>
#include <unordered_map>
#include <vector>

namespace sluice::runtime {

/// Rows, each with its place.
struct Moves {
  void add(int64_t row, int64_t place) {
    rows.push_back(row);
    places.push_back(place);
  }

  std::vector<int64_t> rows, places;
};

/// Only decides. Its caller moves the rows.
class [[gnu::visibility("default")]] Directory {
public:
  static constexpr int64_t kMostWays = 32;

  /// The cache has `cacheRows` lines, rounded up to whole sets.
  explicit Directory(int64_t cacheRows);
  Directory(const Directory &) = delete;
  Directory &operator=(const Directory &) = delete;
  virtual ~Directory() = default;

  struct Admission {
    /// Of each row.
    std::vector<int64_t> places;
    /// Must reach the store before the loads overwrite them.
    Moves evictions;
    Moves loads;
  };
  /// Holds a place for each of `rows`, which are all different.
  Admission admit(std::span<const int64_t> rows);

  void markChanged(std::span<const int64_t> places);

  /// Gives the changed rows that leave the scratch pads. They must reach the
  /// store before the next admission.
  Moves release(std::span<const int64_t> places);

  /// Those of `rows` that are in memory.
  Moves findResident(std::span<const int64_t> rows) const;

  /// Gives all changed rows, which then count as unchanged.
  Moves takeChanges();

  /// The lines, and the most scratch places that were ever in use.
  int64_t countPlaces() const { return std::ssize(entries); }
  const SluiceTableCounters &getCounters() const { return counters; }

  const int64_t ways, sets;

protected:
  static constexpr int64_t kNone = -1;

  /// Looks among the conflict misses of the batches in flight.
  virtual int64_t findInScratch(int64_t row) const;

private:
  struct Entry {
    /// The number of the latest admission that needed it.
    int64_t lastUse = 0;
    int32_t holders = 0;
    bool isChanged = false;
  };

  int64_t findInCache(int64_t row) const;
  int64_t findVictim(int64_t row) const;
  int64_t addToScratch(int64_t row);
  void hold(int64_t place);
  void saveIfChanged(int64_t place, Moves &writes);

  /// By place. The rows are apart, so that a set's are read at once.
  std::vector<int64_t> tags;
  std::vector<Entry> entries;
  /// The scratch places of all batches in flight, by row.
  std::unordered_map<int64_t, int64_t> scratch;
  std::vector<int64_t> freeScratch;
  int64_t admissions = 0;
  SluiceTableCounters counters{};
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_DIRECTORY_H
