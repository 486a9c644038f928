//===- DirectoryTest.cpp - Tests of where a table's rows are --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Directory.h"

#include <gtest/gtest.h>
#include <map>
#include <random>
#include <set>

using ::sluice::runtime::Directory, ::sluice::runtime::Moves;

namespace {
struct WithoutQueue : Directory {
  using Directory::Directory;
  int64_t findInScratch(int64_t) const override { return kNone; }
};
} // namespace

/// Each step raises its rows by one, and is admitted a step ahead. Gives
/// whether the disk ends with the right counts.
static bool countsRight(Directory &directory) {
  std::map<int64_t, int> disk, memory, expected;
  auto save = [&](const Moves &moves) {
    for (size_t i = 0; i < moves.rows.size(); ++i)
      disk[moves.rows[i]] = memory[moves.places[i]];
  };
  std::mt19937 random(directory.sets);
  std::vector<int64_t> current;
  for (int step = 0; step <= 200; ++step) {
    std::set<int64_t> rows;
    for (int i = 0; step < 200 && i < 60; ++i)
      rows.insert(random() % 150);
    Directory::Admission next =
        directory.admit(std::vector(rows.begin(), rows.end()));
    save(next.evictions);
    for (size_t i = 0; i < next.loads.rows.size(); ++i)
      memory[next.loads.places[i]] = disk[next.loads.rows[i]];
    for (int64_t row : rows)
      ++expected[row];

    for (int64_t place : current)
      ++memory[place];
    directory.markChanged(current);
    save(directory.release(current));
    current = next.places;
  }
  save(directory.takeChanges());
  return disk == expected;
}

TEST(Directory, LosesNoUpdate) {
  for (int64_t lines : {1, 32, 64, 150}) {
    Directory directory(lines);
    EXPECT_TRUE(countsRight(directory)) << lines;
    EXPECT_EQ(directory.getCounters().held, 0);
    EXPECT_EQ(directory.getCounters().scratchHits > 0, lines < 150);
    EXPECT_LE(directory.countPlaces(), 160);
  }
}

TEST(Directory, LosesUpdatesWithoutTheQueue) {
  WithoutQueue directory(32);
  EXPECT_FALSE(countsRight(directory));
}

TEST(Directory, EvictsTheLeastRecentAndWritesOnlyChanges) {
  Directory directory(3);
  auto touch = [&](int64_t row, bool changes) {
    Directory::Admission admission = directory.admit(std::array{row});
    if (changes)
      directory.markChanged(admission.places);
    directory.release(admission.places);
    return admission.evictions.rows;
  };
  touch(0, true);
  touch(1, false);
  touch(2, true);
  touch(0, false);
  EXPECT_EQ(touch(3, false), std::vector<int64_t>());
  EXPECT_EQ(touch(4, false), std::vector<int64_t>{2});
  EXPECT_EQ(touch(5, false), std::vector<int64_t>{0});
}
