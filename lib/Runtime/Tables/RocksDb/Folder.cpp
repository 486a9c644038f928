//===- Folder.cpp - The files of a table ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/RocksDb/Folder.h"

#include <charconv>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <sys/file.h>
#include <unistd.h>

using namespace sluice::runtime;
namespace fs = std::filesystem;

static constexpr std::string_view kCheckpoint = "checkpoint-",
                                  kPending = "pending-";
static constexpr const char *kFormat = "FORMAT", *kNewFormat = "FORMAT.new";

static SluiceStatus failOn(const fs::path &path, const char *action) {
  return fail(SLUICE_STORAGE_ERROR, "cannot %s '%s': %s", action, path.c_str(),
              std::strerror(errno));
}

static SluiceStatus synchronize(const fs::path &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  SluiceStatus status =
      file < 0 || fsync(file) != 0 ? failOn(path, "write") : SLUICE_OK;
  close(file);
  return status;
}

bool Lock::take(const fs::path &folder, bool isShared) {
  release();
  descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return descriptor >= 0 &&
         flock(descriptor, (isShared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
}

void Lock::release() {
  // To close is not enough, if a forked process has the descriptor too.
  flock(descriptor, LOCK_UN);
  close(descriptor);
}

//===----------------------------------------------------------------------===//
// Opening
//===----------------------------------------------------------------------===//

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(work, ignored);
}

fs::path Folder::getCheckpoint(uint64_t number) const {
  return path / (std::string(kCheckpoint) + std::to_string(number));
}

fs::path Folder::getPending(uint64_t number) const {
  return path / (std::string(kPending) + std::to_string(number));
}

/// The numbers in the names that start with `prefix`.
static std::set<uint64_t, std::greater<>> listNumbers(const fs::path &folder,
                                                      std::string_view prefix) {
  std::set<uint64_t, std::greater<>> numbers;
  for (const fs::path &entry : fs::directory_iterator(folder)) {
    std::string name = entry.filename();
    if (uint64_t number = 0; name.starts_with(prefix) &&
                             std::from_chars(name.data() + prefix.size(),
                                             name.data() + name.size(), number)
                                     .ec == std::errc())
      numbers.insert(number);
  }
  return numbers;
}

static std::string spell(const TableShape &shape) {
  return std::to_string(shape.rows) + "x" + std::to_string(shape.width) + "x" +
         describe(shape.type).name;
}

SluiceStatus Folder::create(const TableShape &shape) const {
  for (const fs::path &entry : fs::directory_iterator(path))
    if (entry.filename() != kNewFormat && entry.filename() != "lost+found" &&
        entry != getCheckpoint(0))
      return fail(SLUICE_STORAGE_ERROR, "'%s' holds files, but no table",
                  path.c_str());
  // This tells a new table from one that has lost its checkpoint.
  fs::create_directory(getCheckpoint(0));
  if (!(std::ofstream(path / kNewFormat)
        << "sluice-table " << std::to_string(kTableFormatVersion) << "\n"
        << spell(shape) << std::endl))
    return failOn(path / kNewFormat, "write");
  SLUICE_TRY(synchronize(path / kNewFormat));
  SLUICE_TRY(synchronize(path));
  fs::rename(path / kNewFormat, path / kFormat);
  SLUICE_TRY(synchronize(path));
  return synchronize(path.parent_path());
}

SluiceStatus Folder::checkFormat(const TableShape &shape) const {
  std::array<char, 256> start{};
  if (fs::is_regular_file(path / kFormat))
    std::ifstream(path / kFormat).read(start.data(), start.size() - 1);
  std::istringstream words(start.data());
  std::string magic, found;
  int version = 0;
  if (!(words >> magic >> version) || magic != "sluice-table")
    return fail(SLUICE_STORAGE_ERROR, "'%s' does not describe a table",
                (path / kFormat).c_str());
  if (version != kTableFormatVersion)
    return fail(SLUICE_STORAGE_ERROR,
                "the table in '%s' has format %d, but this Sluice reads %d",
                path.c_str(), version, kTableFormatVersion);
  if (words >> found; found != spell(shape))
    return fail(SLUICE_STORAGE_ERROR, "the table in '%s' is '%s', and not '%s'",
                path.c_str(), found.c_str(), spell(shape).c_str());
  return SLUICE_OK;
}

SluiceStatus Folder::findLatest() {
  for (uint64_t number : listNumbers(path, kCheckpoint)) {
    if (!fs::exists(getCheckpoint(number)))
      continue;
    std::error_code isNotPending;
    fs::path decision =
        path / fs::read_symlink(getPending(number), isNotPending);
    if (isNotPending || fs::exists(decision)) {
      latest = number;
      return SLUICE_OK;
    }
    if (!fs::exists(decision.parent_path() / kFormat))
      return fail(SLUICE_STORAGE_ERROR,
                  "the table in '%s' was being saved with the one in '%s', "
                  "which is missing",
                  path.c_str(), decision.parent_path().c_str());
  }
  return fail(SLUICE_STORAGE_ERROR, "the table in '%s' has lost its checkpoint",
              path.c_str());
}

void Folder::fillWork(bool isCopy) const {
  for (const fs::path &file : fs::directory_iterator(getCheckpoint(latest))) {
    fs::path own = work / file.filename();
    bool isSorted = file.extension() == ".sst";
    std::error_code hasNoLink;
    if (isSorted && isCopy)
      fs::create_symlink(file, own);
    else if (isSorted)
      fs::create_hard_link(file, own, hasNoLink);
    if (!isSorted || hasNoLink) {
      fs::copy_file(file, own);
      fs::permissions(own, fs::perms::owner_write, fs::perm_options::add);
    }
  }
}

SluiceStatus Folder::openToWrite(const TableShape &shape) {
  if (!held.take(path, /*isShared=*/false))
    return errno == EWOULDBLOCK
               ? fail(SLUICE_STORAGE_ERROR,
                      "the table in '%s' is open elsewhere", path.c_str())
               : failOn(path, "lock");
  if (!fs::exists(path / kFormat))
    SLUICE_TRY(create(shape));
  SLUICE_TRY(checkFormat(shape));
  SLUICE_TRY(findLatest());
  work = path / "work";
  fs::remove_all(work);
  fs::create_directory(work);
  return SLUICE_OK;
}

SluiceStatus Folder::openCopy(const TableShape &shape) {
  SLUICE_TRY(checkFormat(shape));
  // Until it is locked, a writer may remove it for a newer one.
  for (int attempts = 100; attempts-- > 0;) {
    SluiceStatus found = findLatest();
    if (found == SLUICE_OK &&
        held.take(getCheckpoint(latest), /*isShared=*/true) &&
        fs::exists(getCheckpoint(latest)))
      break;
    if (attempts == 0)
      return found ? found : failOn(getCheckpoint(latest), "lock");
  }
  std::string name = fs::temp_directory_path() / "sluice-table-XXXXXX";
  if (!mkdtemp(name.data()))
    return failOn(name, "create");
  work = name;
  return SLUICE_OK;
}

SluiceStatus Folder::open(const std::string &name, const TableShape &shape,
                          bool isCopy) {
  try {
    if (!isCopy)
      fs::create_directories(name);
    path = fs::canonical(name);
    SLUICE_TRY(isCopy ? openCopy(shape) : openToWrite(shape));
    fillWork(isCopy);
    return SLUICE_OK;
  } catch (const fs::filesystem_error &error) {
    return fail(SLUICE_STORAGE_ERROR, "cannot open a table in '%s': %s",
                name.c_str(), error.code().message().c_str());
  }
}

//===----------------------------------------------------------------------===//
// Saving
//===----------------------------------------------------------------------===//

SluiceStatus Folder::addCheckpoint(
    const fs::path &decision,
    const std::function<SluiceStatus(const std::string &)> &write) {
  ++latest;
  if (!decision.empty()) {
    if (symlink(decision.lexically_relative(path).c_str(),
                getPending(latest).c_str()) != 0)
      return failOn(getPending(latest), "write");
    SLUICE_TRY(synchronize(path));
  }
  SLUICE_TRY(write(getCheckpoint(latest)));
  return synchronize(path);
}

fs::path Folder::nameDecision() const {
  std::random_device random;
  return path /
         ("decision-" +
          std::to_string(std::uniform_int_distribution<uint64_t>()(random)));
}

SluiceStatus Folder::decide(const fs::path &decision) const {
  if (!std::ofstream(decision))
    return failOn(decision, "write");
  return synchronize(path);
}

SluiceStatus Folder::prune() const {
  try {
    for (uint64_t number : listNumbers(path, kCheckpoint)) {
      // RocksDB adds this suffix to one that is unfinished.
      fs::path checkpoint = getCheckpoint(number),
               unfinished = getCheckpoint(number).concat(".tmp");
      fs::remove_all(unfinished);
      if (Lock lock;
          number != latest && lock.take(checkpoint, /*isShared=*/false)) {
        // Half of it must never pass for a checkpoint.
        fs::rename(checkpoint, unfinished);
        fs::remove_all(unfinished);
      }
    }
    SLUICE_TRY(synchronize(path));
    for (uint64_t number : listNumbers(path, kPending)) {
      if (number > latest && fs::exists(getCheckpoint(number)))
        return failOn(getCheckpoint(number), "remove");
      fs::remove(getPending(number));
      SLUICE_TRY(synchronize(path));
    }
    return SLUICE_OK;
  } catch (const fs::filesystem_error &error) {
    return fail(SLUICE_STORAGE_ERROR, "cannot tidy the table in '%s': %s",
                path.c_str(), error.code().message().c_str());
  }
}
