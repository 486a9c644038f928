//===- Store.cpp - A table's rows in RocksDB ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A key is a row's number, as 8 bytes with the highest first, and its value is
// the row's record.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Store.h"

#include "Runtime/Tables/RocksDb/Folder.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <utility>

using namespace sluice::runtime;

/// The rows of one MultiGet, and the threads that make such calls.
static constexpr size_t kReadBatch = 512, kReaders = 8;

namespace {
struct Key {
  explicit Key(int64_t row) {
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, row >>= 8)
      *byte = static_cast<char>(row);
  }
  rocksdb::Slice getSlice() const { return {bytes.data(), bytes.size()}; }

  std::array<char, sizeof(int64_t)> bytes;
};

/// Keeps RocksDB from writing a log file that only grows.
struct NoLog final : rocksdb::Logger {
  using Logger::Logv;
  void Logv(const char *, va_list) override {}
};

class RocksStore final : public Store {
public:
  SluiceStatus open(const std::string &folderName, const TableShape &shape,
                    bool isCopy) override;
  SluiceStatus read(std::span<const int64_t> rows,
                    char *records) const override;
  SluiceStatus write(std::span<const int64_t> rows,
                     const char *records) override;
  SluiceStatus checkpoint(std::span<Store *const> stores) override;

private:
  SluiceStatus readBatch(std::span<const int64_t> rows, char *records) const;

  SluiceStatus prepare(const std::filesystem::path &decision);

  enum class State : uint8_t { Saved, Changed, Broken };

  std::string name;
  size_t recordBytes = 0;
  State state = State::Saved;
  Folder folder;
  std::unique_ptr<rocksdb::DB> database;
};
} // namespace

static SluiceStatus check(const rocksdb::Status &status, const char *action,
                          const std::string &name) {
  if (status.ok())
    return SLUICE_OK;
  return fail(SLUICE_STORAGE_ERROR, "cannot %s the table in '%s': %s", action,
              name.c_str(), status.ToString().c_str());
}

static rocksdb::Options makeOptions() {
  rocksdb::BlockBasedTableOptions files;
  // Left to itself, RocksDB would choose a format that older ones cannot read.
  files.format_version = 5;
  files.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indices and filters are cached in parts, so memory does not grow with the
  // table.
  files.block_cache = rocksdb::NewLRUCache(32 << 20);
  files.cache_index_and_filter_blocks = true;
  files.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  files.partition_filters = true;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(files));
  options.info_log = std::make_shared<NoLog>();
  options.compression = rocksdb::kNoCompression;
  options.write_buffer_size = 32 << 20;
  options.max_open_files = 256;
  options.max_background_jobs = 4;
  options.avoid_flush_during_shutdown = true;
  return options;
}

SluiceStatus RocksStore::open(const std::string &folderName,
                              const TableShape &shape, bool isCopy) {
  name = folderName;
  recordBytes = shape.getRecordBytes();
  SLUICE_TRY(folder.open(name, shape, isCopy));
  rocksdb::Options options = makeOptions();
  // A checkpoint that has lost its files must not pass for an empty table.
  options.create_if_missing = folder.isEmpty();
  rocksdb::DB *opened = nullptr;
  SLUICE_TRY(check(rocksdb::DB::Open(options, folder.getWork(), &opened),
                   "open", name));
  database.reset(opened);
  return isCopy ? SLUICE_OK : folder.prune();
}

SluiceStatus RocksStore::readBatch(std::span<const int64_t> rows,
                                   char *records) const {
  std::vector<Key> keys(rows.begin(), rows.end());
  std::vector<rocksdb::Slice> slices(rows.size());
  std::ranges::transform(keys, slices.begin(), &Key::getSlice);
  std::vector<rocksdb::PinnableSlice> values(rows.size());
  std::vector<rocksdb::Status> outcomes(rows.size());
  database->MultiGet({}, database->DefaultColumnFamily(), rows.size(),
                     slices.data(), values.data(), outcomes.data(),
                     /*sorted_input=*/true);
  for (size_t i = 0; i < rows.size(); ++i, records += recordBytes) {
    if (outcomes[i].IsNotFound()) {
      std::memset(records, 0, recordBytes);
      continue;
    }
    SLUICE_TRY(check(outcomes[i], "read", name));
    if (values[i].size() != recordBytes)
      return fail(SLUICE_STORAGE_ERROR,
                  "row %ld of the table in '%s' has %zu bytes, and not %zu",
                  rows[i], name.c_str(), values[i].size(), recordBytes);
    std::memcpy(records, values[i].data(), recordBytes);
  }
  return SLUICE_OK;
}

SluiceStatus RocksStore::read(std::span<const int64_t> rows,
                              char *records) const {
  std::atomic<size_t> next = 0;
  auto work = [&]() -> std::string {
    for (size_t at = 0; (at = next.fetch_add(kReadBatch)) < rows.size();)
      if (readBatch(rows.subspan(at, std::min(kReadBatch, rows.size() - at)),
                    records + at * recordBytes) != SLUICE_OK)
        return sluiceLastError();
    return "";
  };
  std::vector<std::future<std::string>> others;
  for (size_t i = 1; i < std::min(kReaders, rows.size() / kReadBatch); ++i)
    others.push_back(std::async(work));
  std::string problem = work();
  for (std::future<std::string> &other : others)
    if (std::string theirs = other.get(); problem.empty())
      problem = theirs;
  return problem.empty() ? SLUICE_OK
                         : fail(SLUICE_STORAGE_ERROR, "%s", problem.c_str());
}

SluiceStatus RocksStore::write(std::span<const int64_t> rows,
                               const char *records) {
  if (rows.empty())
    return SLUICE_OK;
  State before = std::exchange(state, State::Broken);
  rocksdb::WriteBatch batch;
  for (size_t i = 0; i < rows.size(); ++i)
    SLUICE_TRY(check(batch.Put(Key(rows[i]).getSlice(),
                               {records + i * recordBytes, recordBytes}),
                     "write", name));
  // A log would only bring back what the next opening must forget.
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  SLUICE_TRY(check(database->Write(options, &batch), "write", name));
  state = std::max(before, State::Changed);
  return SLUICE_OK;
}

SluiceStatus RocksStore::prepare(const std::filesystem::path &decision) {
  if (std::exchange(state, State::Broken) == State::Broken)
    return fail(SLUICE_STORAGE_ERROR,
                "cannot save the table in '%s' after a write has failed",
                name.c_str());
  SLUICE_TRY(check(database->Flush({}), "save", name));
  rocksdb::Checkpoint *created = nullptr;
  SLUICE_TRY(check(rocksdb::Checkpoint::Create(database.get(), &created),
                   "save", name));
  std::unique_ptr<rocksdb::Checkpoint> writer(created);
  return folder.addCheckpoint(decision, [&](const std::string &path) {
    return check(writer->CreateCheckpoint(path), "save", name);
  });
}

SluiceStatus RocksStore::checkpoint(std::span<Store *const> stores) {
  std::vector<RocksStore *> changed;
  for (Store *store : stores)
    if (auto *own = static_cast<RocksStore *>(store);
        own->state != State::Saved)
      changed.push_back(own);
  std::filesystem::path decision;
  if (changed.size() > 1)
    decision = folder.nameDecision();
  for (RocksStore *store : changed)
    SLUICE_TRY(store->prepare(decision));
  if (!decision.empty())
    SLUICE_TRY(folder.decide(decision));
  for (RocksStore *store : changed) {
    SLUICE_TRY(store->folder.prune());
    store->state = State::Saved;
  }
  std::error_code isHarmless;
  std::filesystem::remove(decision, isHarmless);
  return SLUICE_OK;
}

extern "C" [[gnu::visibility("default")]] Store *sluiceCreateStore() {
  return new RocksStore;
}
