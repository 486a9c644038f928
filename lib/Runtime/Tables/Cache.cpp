//===- Cache.cpp - A table's rows in the target's memory ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Cache.h"

#include <utility>

using namespace sluice::runtime;

SluiceStatus Cache::open() {
  SLUICE_TRY(space.enter());
  SLUICE_TRY(space.reserve(lines, sets * ways * shape.getStride()));
  SLUICE_TRY(space.reserve(tags, sets * ways * sizeof(int64_t)));
  SLUICE_TRY(reserveScratch(1));
  std::vector<int64_t> none(sets * ways, -1);
  return space.write(tags.at(), none.data(), tags.bytes);
}

bool Cache::hasScratch(int64_t places) const {
  return std::cmp_less_equal(places * shape.getStride(), scratch.bytes);
}

SluiceStatus Cache::reserveScratch(int64_t places) {
  return space.reserve(scratch, places * shape.getStride(), /*keeps=*/true);
}

SluiceStatus Cache::stage(std::initializer_list<std::span<const int64_t>> lists,
                          size_t moreBytes) {
  std::vector<int64_t> all;
  for (std::span<const int64_t> list : lists)
    all.insert(all.end(), list.begin(), list.end());
  size_t bytes = all.size() * sizeof(int64_t);
  SLUICE_TRY(space.reserve(staged, bytes + moreBytes));
  return space.write(staged.at(), all.data(), bytes);
}

/// `staged` has the rows, the places and the records.
SluiceStatus Cache::move(size_t count, bool loads) {
  std::array buffers = {lines.describe(), scratch.describe(), tags.describe(),
                        staged.describe()};
  return space.run(buffers, [&] {
    code.move(lines.at(), scratch.at(), sets * ways, shape.getStride(),
              tags.at<int64_t>(), staged.at<int64_t>(),
              staged.at<int64_t>(count), staged.at(2 * count * sizeof(int64_t)),
              static_cast<int64_t>(count), shape.getRecordBytes() / 4, loads);
  });
}

SluiceStatus Cache::load(std::span<const int64_t> rows,
                         std::span<const int64_t> places, const char *records) {
  size_t bytes = rows.size() * shape.getRecordBytes();
  SLUICE_TRY(stage({rows, places}, bytes));
  SLUICE_TRY(space.write(staged.at<int64_t>(2 * rows.size()), records, bytes));
  return move(rows.size(), /*loads=*/true);
}

SluiceStatus Cache::save(std::span<const int64_t> places, char *records) {
  size_t bytes = places.size() * shape.getRecordBytes();
  SLUICE_TRY(stage({places, places}, bytes));
  SLUICE_TRY(move(places.size(), /*loads=*/false));
  return space.read(records, staged.at<int64_t>(2 * places.size()), bytes,
                    space.getStream());
}

SluiceStatus Cache::lookUp(std::span<const int64_t> indices, const Batch &batch,
                           Block &lists) {
  Moves pad;
  for (size_t i = 0; i < batch.rows.size(); ++i)
    if (batch.places[i] >= sets * ways)
      pad.add(batch.rows[i], batch.places[i]);
  size_t count = indices.size(), padCount = pad.rows.size(),
         starts = batch.starts.size();
  SLUICE_TRY(stage({pad.rows, pad.places, indices}, sizeof(int64_t)));
  SLUICE_TRY(space.reserve(lists, (3 * count + starts) * sizeof(int64_t)));
  SLUICE_TRY(space.write(lists.at<int64_t>(count), batch.starts.data(),
                         starts * sizeof(int64_t)));
  SLUICE_TRY(space.write(lists.at<int64_t>(count + starts),
                         batch.positions.data(), count * sizeof(int64_t)));
  std::array buffers = {tags.describe(), staged.describe(), lists.describe()};
  return space.run(buffers, [&] {
    code.lookUp(tags.at<int64_t>(), sets, ways, staged.at<int64_t>(),
                staged.at<int64_t>(padCount), std::ssize(pad.rows),
                staged.at<int64_t>(2 * padCount), lists.at<int64_t>(),
                std::ssize(indices));
  });
}
