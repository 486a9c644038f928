//===- TuningFile.cpp - The tiles that sluice-tune has timed --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/TuningFile.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

static constexpr StringLiteral kTuningMark = "sluice-tuning ";
static constexpr int64_t kTuningVersion = 1;
static constexpr uint64_t kMaxTuningBytes = 16 << 20;

SmallVector<SmallVector<ScaledMatmulOp>>
tile::groupMatmulsByKernel(ModuleOp module) {
  llvm::MapVector<Operation *, SmallVector<ScaledMatmulOp>> kernels;
  module.walk([&](ScaledMatmulOp op) {
    kernels[isa<FusionOp>(op->getParentOp()) ? op->getParentOp() : op]
        .push_back(op);
  });
  return llvm::to_vector(llvm::make_second_range(kernels));
}

std::string tile::describeMatmul(ArrayRef<ScaledMatmulOp> ops,
                                 const Tiling &tiling) {
  const Matmul &matmul = tiling.matmul;
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printSize = [&](int64_t size) {
    os << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
  };
  os << tiling.target.chip << (tiling.isPortable() ? " portable " : " ");
  for (const auto &factor : ScaledMatmulOp(ops.front()).getFactors()) {
    os << getElementTypeOrSelf(factor.values);
    if (factor.scales)
      os << formatv("[{0},{1}]", factor.block[0], factor.block[1]);
    os << " ";
  }
  os << matmul.result.getElementType() << " n=";
  llvm::interleave(matmul.widths, os, printSize, "+");
  os << " k=";
  printSize(matmul.getDepth());
  if (matmul.groups) {
    os << " groups=";
    printSize(*matmul.groups);
  }
  if (ShapedType::isDynamic(matmul.getRows()))
    os << " dynamic";
  return text;
}

std::string tile::formatTile(const MatmulTile &tile) {
  SmallVector<int64_t> numbers = tile.getNumbers();
  return formatv("{0:$[x]}", llvm::iterator_range(numbers));
}

/// The words of a line, with one space between them and without its comment.
static std::string takeWords(StringRef line) {
  SmallVector<StringRef> words;
  llvm::SplitString(line.split('#').first, words);
  return llvm::join(words, " ");
}

static Obstacle checkTuningHeader(StringRef line) {
  std::string words = takeWords(line);
  StringRef rest = words;
  int64_t version = 0;
  if (!rest.consume_front(kTuningMark) || rest.getAsInteger(10, version))
    return formatv("not a tuning file: expected '{0}{1}'", kTuningMark,
                   kTuningVersion);
  if (version != kTuningVersion)
    return formatv("expected a tuning file of version {0}, found {1}",
                   kTuningVersion, version);
  return std::nullopt;
}

Obstacle TuningFile::parse(size_t line) {
  if (line == 0)
    return checkTuningHeader(lines[line]);
  static const llvm::Regex pattern(
      formatv("^({1}( portable)? {1}{2} {1}{2} {1} n={0}(\\+{0})* k={0}"
              "( groups={0})?( dynamic)?) m=({3}) "
              "tile=({3}x{3}x{3}(x{3}|x{3}x{3}x{3})?)$",
              "[1-9][0-9]*", "[a-z][A-Za-z0-9_]*", "(\\[-?[0-9]+,-?[0-9]+])?",
              "[1-9][0-9]{0,8}")
          .str());
  constexpr size_t kMaxEntryBytes = 1000;
  std::string words = takeWords(lines[line]);
  if (words.empty())
    return std::nullopt;
  SmallVector<StringRef> parts;
  if (words.size() > kMaxEntryBytes || !pattern.match(words, &parts))
    return "expected an entry like 'sm_90a f8E4M3FN[1,128] f8E4M3FN[128,128] "
           "bf16 n=4096 k=7168 m=64 tile=64x128x128'";
  auto toNumber = [](StringRef digits) -> int64_t {
    return std::stoll(digits.str());
  };
  StringRef rows = parts.end()[-3], sizes = parts.end()[-2];
  auto tile = MatmulTile::fromNumbers(
      llvm::map_to_vector(llvm::split(sizes, 'x'), toNumber));
  auto [known, isNew] =
      entries[parts[1]].try_emplace(toNumber(rows), Entry{tile, line});
  if (!isNew)
    return formatv("line {0} is for the same matmul and rows",
                   known->second.line + 1);
  return std::nullopt;
}

Location TuningFile::locate(size_t line, MLIRContext *context) const {
  return FileLineColLoc::get(context, path, line + 1, 1);
}

static llvm::Expected<std::string> readTuningText(StringRef path) {
  llvm::sys::fs::file_status status;
  if (std::error_code code = llvm::sys::fs::status(path, status))
    return llvm::errorCodeToError(code);
  // More than one pass reads it, which a pipe would not survive.
  if (!llvm::sys::fs::is_regular_file(status) ||
      status.getSize() > kMaxTuningBytes)
    return llvm::createStringError(
        formatv("expected a regular file of up to {0} bytes", kMaxTuningBytes));
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::errorCodeToError(file.getError());
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  text.consume_back("\n");
  return text.str();
}

TuningFile::TuningFile()
    : lines{formatv("{0}{1}", kTuningMark, kTuningVersion).str()} {}

FailureOr<TuningFile> TuningFile::read(StringRef path, MLIRContext *context) {
  TuningFile file;
  if (path.empty())
    return file;
  file.path = path.str();
  file.lines.clear();
  llvm::Expected<std::string> text = readTuningText(path);
  if (!text)
    return emitError(UnknownLoc::get(context))
           << path << ": cannot read: " << toString(text.takeError());
  for (StringRef line : llvm::split(
           *text, text->find('\n') == std::string::npos ? '\r' : '\n')) {
    size_t number = file.lines.size();
    file.lines.push_back(line.str());
    if (Obstacle fault = file.parse(number))
      return emitError(file.locate(number, context), *fault);
  }
  return file;
}

void TuningFile::checkUse(ModuleOp module, const Target &target,
                          bool portable) const {
  if (path.empty())
    return;
  std::optional<std::pair<Location, std::string>> example;
  for (ArrayRef<ScaledMatmulOp> ops : groupMatmulsByKernel(module)) {
    Matmul matmul(ops);
    std::string name =
        describeMatmul(ops, *chooseTiling(matmul, target, portable));
    auto found = entries.find(name);
    if (found != entries.end() && (ShapedType::isDynamic(matmul.getRows()) ||
                                   found->second.contains(matmul.getRows())))
      return;
    if (ShapedType::isStatic(matmul.getRows()))
      name += " m=" + std::to_string(matmul.getRows());
    if (!example)
      example = {ops.front()->getLoc(), name};
  }
  if (example)
    emitWarning(example->first)
        << path << " has no entry for any matmul, such as this one: "
        << example->second;
}

SmallVector<TunedTile> TuningFile::lookUp(ArrayRef<ScaledMatmulOp> ops,
                                          const Tiling &tiling) {
  SmallVector<TunedTile> tiles;
  auto found = entries.find(describeMatmul(ops, tiling));
  if (found == entries.end())
    return tiles;
  std::erase_if(found->second, [&](const auto &item) {
    const auto &[rows, entry] = item;
    Obstacle misfit = tiling.checkTile(entry.tile);
    if (misfit)
      emitWarning(locate(entry.line, ops.front()->getContext()),
                  "ignoring this tile: " + *misfit);
    else
      tiles.push_back({rows, entry.tile});
    return misfit.has_value();
  });
  return tiles;
}

void TuningFile::set(StringRef matmul, const TunedTile &tuned,
                     StringRef comment) {
  auto [place, isNew] =
      entries[matmul].try_emplace(tuned.rows, Entry{{}, lines.size()});
  if (isNew)
    lines.emplace_back();
  place->second.tile = tuned.tile;
  lines[place->second.line] =
      formatv("{0} m={1} tile={2}  # {3}", matmul, tuned.rows,
              formatTile(tuned.tile), comment);
}

void TuningFile::print(raw_ostream &os) const {
  for (const std::string &line : lines)
    os << line << "\n";
}
