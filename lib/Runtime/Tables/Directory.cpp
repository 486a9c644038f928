//===- Directory.cpp - Where a table's rows are in memory -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Directory.h"

#include <algorithm>
#include <utility>

using namespace sluice::runtime;

Directory::Directory(int64_t cacheRows)
    : ways(std::min(cacheRows, kMostWays)), sets((cacheRows + ways - 1) / ways),
      tags(ways * sets, kNone), entries(ways * sets) {}

int64_t Directory::findInCache(int64_t row) const {
  for (int64_t line = row % sets * ways, end = line + ways; line < end; ++line)
    if (tags[line] == row)
      return line;
  return kNone;
}

int64_t Directory::findInScratch(int64_t row) const {
  auto found = scratch.find(row);
  return found == scratch.end() ? kNone : found->second;
}

/// The line of the row's set that has been unused for longest, and is not held.
int64_t Directory::findVictim(int64_t row) const {
  int64_t victim = kNone;
  for (int64_t line = row % sets * ways, end = line + ways; line < end; ++line)
    if (entries[line].holders == 0 &&
        (victim == kNone || entries[line].lastUse < entries[victim].lastUse))
      victim = line;
  return victim;
}

int64_t Directory::addToScratch(int64_t row) {
  if (freeScratch.empty()) {
    freeScratch.push_back(countPlaces());
    tags.emplace_back();
    entries.emplace_back();
  }
  int64_t place = scratch[row] = freeScratch.back();
  freeScratch.pop_back();
  ++counters.conflictMisses;
  return place;
}

void Directory::hold(int64_t place) {
  counters.held += entries[place].holders++ == 0;
  entries[place].lastUse = admissions;
}

void Directory::saveIfChanged(int64_t place, Moves &writes) {
  if (!std::exchange(entries[place].isChanged, false))
    return;
  writes.add(tags[place], place);
  ++counters.diskWrites;
}

Directory::Admission Directory::admit(std::span<const int64_t> rows) {
  ++admissions;
  Admission admission;
  // All hits are held first, so that no miss evicts one.
  for (int64_t row : rows) {
    int64_t place = findInCache(row);
    if (place != kNone)
      ++counters.cacheHits;
    else if (place = findInScratch(row); place != kNone)
      ++counters.scratchHits;
    if (admission.places.emplace_back(place) != kNone)
      hold(place);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    int64_t &place = admission.places[i];
    if (place != kNone)
      continue;
    if (place = findVictim(rows[i]); place == kNone)
      place = addToScratch(rows[i]);
    saveIfChanged(place, admission.evictions);
    tags[place] = rows[i];
    hold(place);
    admission.loads.add(rows[i], place);
    ++counters.diskReads;
  }
  return admission;
}

void Directory::markChanged(std::span<const int64_t> places) {
  for (int64_t place : places)
    entries[place].isChanged = true;
}

Moves Directory::release(std::span<const int64_t> places) {
  Moves writes;
  for (int64_t place : places) {
    if (--entries[place].holders != 0)
      continue;
    --counters.held;
    if (place < ways * sets)
      continue;
    saveIfChanged(place, writes);
    scratch.erase(tags[place]);
    freeScratch.push_back(place);
  }
  return writes;
}

Moves Directory::findResident(std::span<const int64_t> rows) const {
  Moves found;
  for (int64_t row : rows)
    if (int64_t place = std::max(findInCache(row), findInScratch(row));
        place != kNone)
      found.add(row, place);
  return found;
}

Moves Directory::takeChanges() {
  Moves writes;
  for (int64_t place = 0; place < countPlaces(); ++place)
    saveIfChanged(place, writes);
  return writes;
}
