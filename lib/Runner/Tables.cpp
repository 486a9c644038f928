//===- Tables.cpp - The embedding tables of a run -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tables.h"

#include "Arguments.h"
#include "Compiler/Files.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "Safetensors.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;

/// After a table's name: the tensor of its sums for Adagrad.
static constexpr StringLiteral kSumsSuffix = ".adagrad_sums";

//===----------------------------------------------------------------------===//
// Importing and exporting
//===----------------------------------------------------------------------===//

static Tensor describeRows(const SluiceTableInfo &info) {
  return {.name = info.name,
          .type = ElementType::get(info.type),
          .shape = {info.rows, info.width}};
}

static Tensor describeSums(const SluiceTableInfo &info) {
  return {.name = info.name + kSumsSuffix.str(),
          .type = ElementType::get(SLUICE_F32),
          .shape = {info.rows}};
}

static Error importTable(SluiceTable *table, const SluiceTableInfo &info,
                         StringRef path) {
  Activity activity("importing " + quote(path));
  llvm::Expected<InputFile> file = readInputFile(path);
  if (!file)
    return file.takeError();
  Tensor wanted = describeRows(info), wantedSums = describeSums(info);
  auto isLike = [](const Tensor &a, const Tensor &b) {
    return a.type == b.type && a.shape == b.shape;
  };
  const Tensor *rows = nullptr, *sums = nullptr;
  SmallVector<const Tensor *> alike;
  for (const Tensor &tensor : file->tensors) {
    if (tensor.name == wanted.name)
      rows = &tensor;
    if (tensor.name == wantedSums.name)
      sums = &tensor;
    if (isLike(tensor, wanted))
      alike.push_back(&tensor);
  }
  if (!rows && alike.size() != 1)
    return makeError("{0}: expected a tensor named {1}, or just one of type "
                     "{2}, but found {3}",
                     path, quote(info.name), wanted.formatType(), alike.size());
  rows = rows ? rows : alike.front();
  for (auto [found, like] :
       {std::pair(rows, &wanted), std::pair(sums, &wantedSums)})
    if (found && !isLike(*found, *like))
      return makeError("{0}: expected {1} to be {2}, but it is {3}", path,
                       quote(found->name), like->formatType(),
                       found->formatType());
  return toError(sluiceWriteRows(
      table, 0, info.rows, rows->bytes.data(),
      sums ? reinterpret_cast<const float *>(sums->bytes.data()) : nullptr));
}

/// Reads the table twice, for its sums and for its rows, and holds neither.
static SluiceStatus writeTable(SluiceTable *table, const SluiceTableInfo &info,
                               raw_ostream &os) {
  Tensor rows = describeRows(info), sums = describeSums(info);
  writeSafetensorsHeader({&sums, &rows}, os);
  int64_t rowBytes = info.width * rows.type->bytes,
          most = (8 << 20) / std::max<int64_t>(rowBytes, sizeof(float));
  std::vector<char> elements(most * rowBytes);
  std::vector<float> numbers(most);
  for (bool writesSums : {true, false}) {
    for (int64_t first = 0; first < info.rows; first += most) {
      int64_t count = std::min(most, info.rows - first);
      if (SluiceStatus status = sluiceReadRows(table, first, count,
                                               elements.data(), numbers.data()))
        return status;
      if (writesSums)
        os.write(reinterpret_cast<char *>(numbers.data()),
                 count * sizeof(float));
      else
        os.write(elements.data(), count * rowBytes);
    }
  }
  return SLUICE_OK;
}

llvm::Expected<Tensor> Tables::read(size_t index) const {
  const SluiceTableInfo *info = entries[index].info;
  Tensor rows = describeRows(*info);
  llvm::Expected<MutableArrayRef<char>> bytes =
      rows.allocate(info->rows * info->width * rows.type->bytes);
  if (!bytes)
    return bytes.takeError();
  if (Error error =
          toError(sluiceReadRows(entries[index].table.get(), 0, info->rows,
                                 bytes->data(), /*sums=*/nullptr)))
    return error;
  return rows;
}

Error Tables::writeExports() {
  for (const Entry &entry : entries) {
    if (entry.destination.empty())
      continue;
    Activity activity("exporting " + quote(entry.destination));
    if (Error error = tryToWriteFile(entry.destination, [&](raw_ostream &os) {
          return toError(writeTable(entry.table.get(), *entry.info, os));
        }))
      return error;
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Opening and saving
//===----------------------------------------------------------------------===//

Error Tables::assign(StringRef option, ArrayRef<std::string> values,
                     std::string Entry::*field) {
  for (StringRef given : values) {
    auto [name, path] = given.split('=');
    if (path.empty())
      return makeError("expected --{0}=NAME=PATH, found {1}", option,
                       quote(given));
    auto entry = llvm::find_if(
        entries, [&](const Entry &other) { return other.info->name == name; });
    if (entry == entries.end())
      return makeError("the program has no table {0}", quote(name));
    if (field != &Entry::source &&
        llvm::any_of(entries, [&](const Entry &other) {
          return &other != &*entry && other.*field == path;
        }))
      return makeError("--{0} has {1} for two tables", option, quote(path));
    if (!std::exchange(*entry.*field, path).empty())
      return makeError("--{0} is given twice for {1}", option, quote(name));
  }
  return Error::success();
}

Error Tables::open(const SluiceLibrary &library, const TableOptions &options,
                   bool areCopies) {
  for (const SluiceTableInfo &info :
       ArrayRef(library.tables, library.numTables))
    entries.push_back({&info});
  for (auto [option, values, field] :
       {std::tuple("table", &options.folders, &Entry::folder),
        std::tuple("import", &options.imports, &Entry::source),
        std::tuple("export", &options.exports, &Entry::destination)})
    if (Error error = assign(option, *values, field))
      return error;
  for (const Entry &entry : entries) {
    if (entry.folder.empty())
      return makeError("the table {0} needs a folder: give --table=NAME=PATH",
                       quote(entry.info->name));
    if (!entry.destination.empty())
      if (Error error = checkWritable(entry.destination))
        return error;
  }
  SluiceTableOptions how{
      .size = sizeof(how), .cacheRows = 0, .isCopy = areCopies};
  for (Entry &entry : entries) {
    SluiceTable *table = nullptr;
    if (Error error = toError(sluiceOpenTable(
            &library, entry.info->name, entry.folder.c_str(), &how, &table)))
      return error;
    entry.table.reset(table);
  }
  for (const Entry &entry : entries)
    if (!entry.source.empty())
      if (Error error =
              importTable(entry.table.get(), *entry.info, entry.source))
        return error;
  return Error::success();
}

Error Tables::save(StringRef prefix) {
  Activity activity("saving the tables");
  auto all = llvm::map_to_vector(
      entries, [](const Entry &entry) { return entry.table.get(); });
  if (Error error = toError(sluiceFlushTables(all.data(), all.size())))
    return error;
  for (const Entry &entry : entries) {
    SluiceTableCounters rows{};
    sluiceGetTableCounters(entry.table.get(), &rows, sizeof(rows));
    llvm::errs()
        << llvm::formatv(
               "sluice-run: {0}table {1}: {2} cache hits, {3} scratch-pad "
               "hits, {4} disk reads, {5} conflict misses, {6} disk writes\n",
               prefix, quote(entry.info->name), rows.cacheHits,
               rows.scratchHits, rows.diskReads, rows.conflictMisses,
               rows.diskWrites)
               .str();
  }
  return Error::success();
}
