//===- Cache.h - A table's rows in the target's memory --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_CACHE_H
#define SLUICE_LIB_RUNTIME_TABLES_CACHE_H

#include "Runtime/Tables/Space.h"
#include "Runtime/Tables/Table.h"

namespace sluice::runtime {

class Cache final : public RowMemory {
public:
  Cache(const Space &space, const TableCode &code, const TableShape &shape,
        const Directory &directory)
      : space(space), code(code), shape(shape), sets(directory.sets),
        ways(directory.ways) {}

  SluiceStatus open() override;
  SluiceStatus load(std::span<const int64_t> rows,
                    std::span<const int64_t> places,
                    const char *records) override;
  SluiceStatus save(std::span<const int64_t> places, char *records) override;

  /// Gives `lists` the places of `indices`, then the batch's starts and
  /// positions, and room for its bags.
  SluiceStatus lookUp(std::span<const int64_t> indices, const Batch &batch,
                      Block &lists);

  bool hasScratch(int64_t places) const;
  /// The scratch places move, so no kernel or thread may be using them.
  SluiceStatus reserveScratch(int64_t places);

  Places getPlaces() const { return {lines.at(), scratch.at(), sets * ways}; }
  std::vector<Buffer> getBuffers() const {
    return {lines.describe(), scratch.describe()};
  }

private:
  /// Lays lists of numbers end to end in `staged`, with room after them.
  SluiceStatus stage(std::initializer_list<std::span<const int64_t>> lists,
                     size_t moreBytes);
  SluiceStatus move(size_t count, bool loads);

  const Space &space;
  const TableCode code;
  const TableShape shape;
  const int64_t sets, ways;
  Block lines, scratch, tags, staged;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_CACHE_H
