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
#include <sstream>
#include <sys/file.h>
#include <unistd.h>
#include <vector>

using namespace sluice::runtime;
namespace fs = std::filesystem;

static constexpr std::string_view kCheckpoint = "checkpoint-";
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

Folder::~Folder() {
  std::error_code ignored;
  if (ownsWork)
    fs::remove_all(getWork(), ignored);
  close(descriptor);
}

fs::path Folder::getCheckpoint(uint64_t number) const {
  return path / (std::string(kCheckpoint) + std::to_string(number));
}

/// The lock ends with the process, however that ends.
SluiceStatus Folder::lock() {
  descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0)
    return failOn(path, "open");
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
    return SLUICE_OK;
  if (errno != EWOULDBLOCK)
    return failOn(path, "lock");
  return fail(SLUICE_STORAGE_ERROR, "the table in '%s' is open elsewhere",
              path.c_str());
}

SluiceStatus Folder::writeFormat(const std::string &text) const {
  for (const fs::path &entry : fs::directory_iterator(path))
    if (entry.filename() != kNewFormat && entry.filename() != "lost+found")
      return fail(SLUICE_STORAGE_ERROR, "'%s' holds files, but no table",
                  path.c_str());
  if (!(std::ofstream(path / kNewFormat) << text << std::flush))
    return failOn(path / kNewFormat, "write");
  SLUICE_TRY(synchronize(path / kNewFormat));
  fs::rename(path / kNewFormat, path / kFormat);
  SLUICE_TRY(synchronize(path));
  return synchronize(path.parent_path());
}

SluiceStatus Folder::checkFormat(const TableShape &shape) const {
  std::string wanted = std::to_string(shape.rows) + "x" +
                       std::to_string(shape.width) + "x" +
                       describe(shape.type).name;
  if (!fs::exists(path / kFormat))
    return writeFormat("sluice-table " + std::to_string(kTableFormatVersion) +
                       "\n" + wanted + "\n");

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
  if (words >> found; found != wanted)
    return fail(SLUICE_STORAGE_ERROR, "the table in '%s' is '%s', and not '%s'",
                path.c_str(), found.c_str(), wanted.c_str());
  return SLUICE_OK;
}

void Folder::restore() {
  std::vector<fs::path> checkpoints;
  for (const fs::path &entry : fs::directory_iterator(path)) {
    std::string name = entry.filename();
    if (!name.starts_with(kCheckpoint))
      continue;
    uint64_t number = 0;
    std::from_chars(name.data() + kCheckpoint.size(), name.data() + name.size(),
                    number);
    // RocksDB adds this suffix to one that is unfinished.
    if (entry == getCheckpoint(number))
      latest = std::max(latest, number);
    else if (entry != getCheckpoint(number).concat(".tmp"))
      continue;
    checkpoints.push_back(entry);
  }
  for (const fs::path &checkpoint : checkpoints)
    if (checkpoint != getCheckpoint(latest))
      fs::remove_all(checkpoint);

  ownsWork = true;
  fs::remove_all(getWork());
  fs::create_directory(getWork());
  if (!hasCheckpoint())
    return;
  for (const fs::path &file : fs::directory_iterator(getCheckpoint(latest))) {
    fs::path copy = getWork() / file.filename();
    std::error_code hasNoLink;
    if (file.extension() == ".sst")
      fs::create_hard_link(file, copy, hasNoLink);
    if (file.extension() != ".sst" || hasNoLink)
      fs::copy_file(file, copy);
  }
}

SluiceStatus Folder::open(const std::string &name, const TableShape &shape) {
  try {
    fs::create_directories(name);
    path = fs::canonical(name);
    SLUICE_TRY(lock());
    SLUICE_TRY(checkFormat(shape));
    restore();
    return SLUICE_OK;
  } catch (const fs::filesystem_error &error) {
    return fail(SLUICE_STORAGE_ERROR, "cannot open a table in '%s': %s",
                name.c_str(), error.code().message().c_str());
  }
}

SluiceStatus Folder::addCheckpoint(
    const std::function<SluiceStatus(const std::string &)> &write) {
  SLUICE_TRY(write(getCheckpoint(latest + 1)));
  // The old one may go only once the new one would outlast a power cut.
  SLUICE_TRY(synchronize(path));
  std::error_code isLeftForTheNextOpening;
  fs::remove_all(getCheckpoint(latest++), isLeftForTheNextOpening);
  return SLUICE_OK;
}
