//===- Protocol.h - What generated code for tables relies on --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// passes/Tables generates these structures and calls. Libraries on disk depend
// on them, so a change here needs a new SLUICE_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_PROTOCOL_H
#define SLUICE_LIB_RUNTIME_TABLES_PROTOCOL_H

#include "Runtime/Types.h"

namespace sluice::runtime {

/// A row's *record* is its elements and then, aligned, its `f32` sum for
/// Adagrad.
struct TableShape {
  int64_t getRowBytes() const { return width * describe(type).bytes; }
  int64_t getSumOffset() const { return (getRowBytes() + 3) / 4 * 4; }
  int64_t getRecordBytes() const { return getSumOffset() + 4; }
  /// Records in memory start on sectors of a GPU's cache.
  int64_t getStride() const { return (getRecordBytes() + 31) / 32 * 32; }

  int64_t rows, width;
  SluiceType type;
};

/// A table's records in the target's memory, by their *places*.
struct Places {
  char *cache, *scratch;
  /// The first place in `scratch`.
  int64_t lines;
};

/// The rows of one list of indices. All pointers are to the target's memory.
struct BatchView {
  Places memory;
  /// One for each index.
  const int64_t *places;
  int64_t count;
  /// Those of a `Batch`, which has this many different rows.
  const int64_t *starts, *positions;
  int64_t rows;
  /// Room for a number for each of `positions`.
  int64_t *bags;
  /// An `f32` for each element of those, if it was asked for.
  float *gradients;
};

/// The runtime calls these, on a stream of its own.
struct TableCode {
  /// Copies records of `words` words from `packed` to their places, and gives
  /// lines their rows as tags. Without `loads`, copies the other way.
  void (*move)(char *cache, char *scratch, int64_t lines, int64_t stride,
               int64_t *tags, const int64_t *rows, const int64_t *places,
               char *packed, int64_t count, int64_t words, int64_t loads);
  /// Finds each index among its set's tags, or else in the batch's scratch
  /// pad, whose rows ascend.
  void (*lookUp)(const int64_t *tags, int64_t sets, int64_t ways,
                 const int64_t *padRows, const int64_t *padPlaces,
                 int64_t padCount, const int64_t *indices, int64_t *places,
                 int64_t count);
};

/// What an op does with a batch.
enum class BatchUse : int64_t { Read, Change, ChangeWithGradients };

#pragma GCC visibility push(default)
extern "C" {

/// `table` is a number in SluiceLibrary::tables. The indices have been read by
/// the time that this returns.
SluiceStatus sluiceStartBatch(int64_t table, const void *indices, int64_t count,
                              int64_t indexBytes, int64_t *ticket);

/// Waits for the disk. `op` is the name and location of the op that asks.
SluiceStatus sluiceUseBatch(const char *op, int64_t table, int64_t ticket,
                            BatchUse use, BatchView *view);

SluiceStatus sluiceReleaseBatch(int64_t ticket);

} // extern "C"
#pragma GCC visibility pop

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_PROTOCOL_H
