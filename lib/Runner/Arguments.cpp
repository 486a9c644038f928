//===- Arguments.cpp - Give a function's arguments their values -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"

#include "Compiler/Files.h"
#include "Npy.h"
#include "Safetensors.h"
#include "llvm/Support/WithColor.h"

#include <numbers>
#include <random>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;

/// Says what a file is, if it is one that people mistake for ours.
static StringRef recognizeOtherFormat(StringRef bytes) {
  if (bytes.starts_with("PK\x03\x04"))
    return "a zip archive, such as an .npz or a PyTorch checkpoint";
  if (bytes.starts_with("version https://git-lfs"))
    return "a Git LFS pointer; `git lfs pull` fetches the data";
  return "";
}

Expected<InputFile> mlir::sluice::readInputFile(StringRef path) {
  auto buffer = readFile(path, std::numeric_limits<uint64_t>::max(),
                         /*endsInNul=*/false);
  if (!buffer)
    return buffer.takeError();
  std::shared_ptr<llvm::MemoryBuffer> file = std::move(*buffer);
  StringRef bytes = file->getBuffer();
  if (StringRef format = recognizeOtherFormat(bytes); !format.empty())
    return makeError("{0}: expected safetensors or npy, found {1}", path,
                     format);

  if (bytes.starts_with(kNpyMagic) || path.ends_with_insensitive(".npy")) {
    Expected<Tensor> tensor = readNpy(file);
    if (!tensor)
      return makeError("{0}: invalid npy: {1}", path,
                       toString(tensor.takeError()));
    return InputFile{path.str(), /*isPositional=*/true, {*tensor}};
  }
  bool isIndex = path.ends_with_insensitive(".json");
  Expected<std::vector<Tensor>> tensors =
      isIndex ? readSafetensorsIndex(path, bytes) : readSafetensors(file);
  if (!tensors)
    return makeError("{0}: invalid {1}: {2}", path,
                     isIndex ? "index of shards" : "safetensors",
                     toString(tensors.takeError()));
  return InputFile{path.str(), /*isPositional=*/false, std::move(*tensors)};
}

static bool holdsType(const Tensor &tensor, const ElementType &type) {
  if (tensor.storedType == "V1")
    return type.bytes == 1 && type.semantics && type.id != SLUICE_F8E5M2;
  // Checkpoints often keep these exponents as plain bytes.
  if (tensor.storedType == "U8" || tensor.storedType == "u1")
    return type.id == SLUICE_F8E8M0FNU;
  return tensor.type == &type;
}

/// Copies a tensor that compiled code cannot use where it lies.
static Error makeUsable(Tensor &tensor) {
  bool isBool = tensor.type->id == SLUICE_BOOL;
  if (!isBool && llvm::isAddrAligned(llvm::Align(16), tensor.bytes.data()))
    return Error::success();
  Tensor original = tensor;
  Expected<MutableArrayRef<char>> bytes =
      tensor.allocate(static_cast<int64_t>(original.bytes.size()));
  if (!bytes)
    return bytes.takeError();
  if (isBool)
    llvm::transform(original.bytes, bytes->begin(),
                    [](char byte) { return static_cast<char>(byte != 0); });
  else
    llvm::copy(original.bytes, bytes->begin());
  return Error::success();
}

/// Floats are normal with a variance of 1, E8M0 scales are from 1/8 to 1, and
/// 8-bit integers are uniform and symmetric.
static uint64_t drawBits(const ElementType &type, std::mt19937_64 &generator) {
  if (type.id == SLUICE_BOOL)
    return generator() % 2;
  if (type.id == SLUICE_F8E8M0FNU)
    return 127 - generator() % 4;
  if (!type.semantics)
    return generator() % 255 - 127;
  // Not std::normal_distribution, whose values differ between libraries.
  auto uniform = [&] {
    return std::ldexp(static_cast<double>((generator() >> 11) + 1), -53);
  };
  double radius = std::sqrt(-2 * std::log(uniform()));
  APFloat value(radius * std::cos(2 * std::numbers::pi * uniform()));
  bool isInexact = false;
  value.convert(APFloat::EnumToSemantics(*type.semantics),
                APFloat::rmNearestTiesToEven, &isInexact);
  return value.bitcastToAPInt().getZExtValue();
}

/// Converting a number is slow, so elements are picked from a pool of them.
static void fillRandomly(MutableArrayRef<char> bytes, const ElementType &type,
                         std::mt19937_64 &generator) {
  std::vector<uint64_t> pool(std::min<size_t>(bytes.size(), 1 << 16));
  for (uint64_t &bits : pool)
    bits = drawBits(type, generator);
  for (size_t at = 0; at < bytes.size(); at += type.bytes)
    std::memcpy(&bytes[at], &pool[generator() % pool.size()], type.bytes);
}

namespace {
struct Argument {
  size_t index;
  StringRef name;
  const ElementType &type;
  ArrayRef<int64_t> shape;
  std::optional<Tensor> value = std::nullopt;
  const InputFile *file = nullptr;

  std::string describe() const {
    return llvm::formatv("argument {0} ({1})", index, quote(name));
  }
  Error bind(const Tensor &tensor, const InputFile &source);
  Error bindByName(ArrayRef<InputFile> files, StringRef tensorName);
  Error bindRandomly(const RandomFill &random);
};
} // namespace

Error Argument::bind(const Tensor &tensor, const InputFile &source) {
  bool hasShape = llvm::all_of_zip(shape, tensor.shape, [](auto a, auto b) {
    return a == SLUICE_DYNAMIC || a == b;
  });
  if (!hasShape || !holdsType(tensor, type))
    return makeError("{0}: wrong {1} for {2}: expected {3}, found {4}",
                     source.path, hasShape ? "element type" : "shape",
                     describe(), formatType(shape, type.name),
                     tensor.formatType());
  file = &source;
  value = tensor;
  value->type = &type;
  return makeUsable(*value);
}

Error Argument::bindByName(ArrayRef<InputFile> files, StringRef tensorName) {
  if (value)
    return Error::success();
  for (const InputFile &source : files) {
    auto tensor =
        std::ranges::find(source.tensors, tensorName.str(), &Tensor::name);
    if (source.isPositional || tensor == source.tensors.end())
      continue;
    if (value)
      return makeError("{0} and {1} both have a tensor {2}", file->path,
                       source.path, quote(tensorName));
    if (Error error = bind(*tensor, source))
      return error;
  }
  return Error::success();
}

Error Argument::bindRandomly(const RandomFill &random) {
  if (!type.semantics && type.bytes > 1)
    return makeError("--random does not fill {0}: its {1} elements may be "
                     "indices; give it with --input",
                     describe(), type.name);
  value = {.name = name.str(), .type = &type, .shape = Shape(shape)};
  llvm::replace(value->shape, int64_t{SLUICE_DYNAMIC}, random.dynamicSize);
  std::optional<int64_t> size = countBytes(value->shape, type.bytes);
  if (!size)
    return makeError("the size of {0}, {1}, overflows", describe(),
                     value->formatType());
  Expected<MutableArrayRef<char>> bytes = value->allocate(*size);
  if (!bytes)
    return bytes.takeError();
  std::seed_seq seeds = {random.seed, random.seed >> 32, uint64_t{index}};
  std::mt19937_64 generator(seeds);
  fillRandomly(*bytes, type, generator);
  return Error::success();
}

static Error reportMissing(const Argument &argument,
                           ArrayRef<InputFile> files) {
  constexpr size_t kShown = 8;
  std::string found;
  for (const InputFile &file : files) {
    if (file.isPositional)
      continue;
    SmallVector<std::string> names;
    for (const Tensor &tensor : ArrayRef(file.tensors).take_front(kShown))
      names.push_back(quote(tensor.name));
    if (file.tensors.size() > kShown)
      names.push_back("...");
    found += llvm::formatv(" ({0} has {1})", file.path,
                           names.empty() ? "none" : llvm::join(names, ", "));
  }
  return makeError(
      "no input for {0}, a {1}: expected a tensor of that name, an "
      "npy file, or --random{2}",
      argument.describe(), formatType(argument.shape, argument.type.name),
      found);
}

static Error bindFiles(MutableArrayRef<Argument> arguments,
                       ArrayRef<InputFile> files) {
  for (Argument &argument : arguments)
    for (const std::string &name :
         {argument.name.str(), "arg" + std::to_string(argument.index)})
      if (Error error = argument.bindByName(files, name))
        return error;

  for (const InputFile &file : files) {
    if (!file.isPositional)
      continue;
    Argument *next = std::ranges::find(arguments, nullptr, &Argument::file);
    if (next == arguments.end())
      return makeError(
          "{0}: one input too many: all {1} arguments have a value", file.path,
          arguments.size());
    if (Error error = next->bind(file.tensors.front(), file))
      return error;
  }
  return Error::success();
}

Expected<std::vector<Tensor>>
mlir::sluice::bindArguments(ArrayRef<SluiceParameter> parameters,
                            ArrayRef<InputFile> files,
                            std::optional<RandomFill> random) {
  std::vector<Argument> arguments;
  for (const SluiceParameter &parameter : parameters)
    arguments.push_back({arguments.size(), parameter.name,
                         *ElementType::get(parameter.type),
                         ArrayRef(parameter.shape, parameter.rank)});
  if (Error error = bindFiles(arguments, files))
    return error;

  std::vector<Tensor> values;
  for (Argument &argument : arguments) {
    if (!argument.value)
      if (Error error = random ? argument.bindRandomly(*random)
                               : reportMissing(argument, files))
        return error;
    values.push_back(*argument.value);
  }
  for (const InputFile &file : files)
    if (std::ranges::count(arguments, &file, &Argument::file) == 0)
      llvm::WithColor::warning(llvm::errs(), file.path)
          << "none of its tensors is an argument\n";
  return values;
}
