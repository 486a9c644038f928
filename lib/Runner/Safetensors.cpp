//===- Safetensors.cpp - Read and write safetensors files -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file is a 64-bit length, a JSON header of that length, and data that the
// header's tensors must cover exactly:
//
//   {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
//
//===----------------------------------------------------------------------===//

#include "Safetensors.h"

#include "Compiler/Files.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include <map>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;
namespace json = llvm::json;

static constexpr size_t kLengthBytes = 8;
/// The format's own limit.
static constexpr uint64_t kMaxHeaderBytes = 100'000'000;
static constexpr size_t kMaxHeaderNesting = 16;
static constexpr size_t kMaxRank = 64;

/// Takes the JSON string that starts `text`, with its quotes.
static StringRef takeString(StringRef &text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  StringRef string = text.take_front(end + 1);
  text = text.drop_front(string.size());
  return string;
}

/// LLVM's JSON parser recurses without limit, and keeps one of two equal keys.
static Error checkNestingAndKeys(StringRef header) {
  SmallVector<llvm::StringSet<>> keys(1);
  while (!header.empty()) {
    char c = header.front();
    if (c == '"') {
      StringRef string = takeString(header);
      if (!header.ltrim().starts_with(":"))
        continue;
      Expected<std::string> key = json::parse<std::string>(string);
      if (!key)
        llvm::consumeError(key.takeError()); // The parser will say where.
      else if (!keys.back().insert(*key).second)
        return makeError("the header has the key {0} twice", quote(*key));
      continue;
    }
    header = header.drop_front();
    if (c == '{' || c == '[')
      keys.emplace_back();
    else if ((c == '}' || c == ']') && keys.size() > 1)
      keys.pop_back();
    if (keys.size() - 1 > kMaxHeaderNesting)
      return makeError("the header nests deeper than the limit of {0}",
                       kMaxHeaderNesting);
  }
  return Error::success();
}

static Expected<StringRef> findHeader(StringRef file) {
  if (file.size() < kLengthBytes)
    return makeError("truncated: expected at least {0} bytes, found {1}",
                     kLengthBytes, file.size());
  uint64_t length = llvm::support::endian::read64le(file.data());
  if (length > kMaxHeaderBytes)
    return makeError("the header's length, {0} bytes, is over the limit of {1}",
                     length, kMaxHeaderBytes);
  if (length > file.size() - kLengthBytes)
    return makeError("truncated: expected a header of {0} bytes, found {1}",
                     length, file.size() - kLengthBytes);
  return file.substr(kLengthBytes, length);
}

static std::optional<Shape> parseNaturals(const json::Array *array) {
  if (!array)
    return std::nullopt;
  Shape numbers;
  for (const json::Value &element : *array) {
    std::optional<int64_t> number = element.getAsInteger();
    if (!number || *number < 0)
      return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

static Error parseEntry(const json::Value &value, StringRef data,
                        Tensor &tensor) {
  const json::Object *entry = value.getAsObject();
  if (!entry)
    return makeError("expected an object");
  std::optional<StringRef> dtype = entry->getString("dtype");
  if (!dtype)
    return makeError("expected a string for 'dtype'");
  std::optional<Shape> shape = parseNaturals(entry->getArray("shape"));
  if (!shape || shape->size() > kMaxRank)
    return makeError("expected up to {0} non-negative integers for 'shape'",
                     kMaxRank);
  std::optional<Shape> offsets = parseNaturals(entry->getArray("data_offsets"));
  if (!offsets || offsets->size() != 2 || offsets->front() > offsets->back())
    return makeError("expected [begin, end] with 0 <= begin <= end for "
                     "'data_offsets'");
  size_t begin = offsets->front(), end = offsets->back();
  if (end > data.size())
    return makeError("truncated: expected data up to byte {0}, found {1} bytes",
                     end, data.size());

  tensor.type = ElementType::fromDtype(*dtype);
  tensor.storedType = *dtype;
  tensor.shape = *shape;
  tensor.bytes = data.slice(begin, end);
  // A checkpoint may hold tensors of other types, as long as none is used.
  if (!tensor.type && *dtype != "U8")
    return Error::success();
  std::optional<int64_t> bytes =
      countBytes(*shape, tensor.type ? tensor.type->bytes : 1);
  if (!bytes)
    return makeError("the size of {0} overflows", tensor.formatType());
  if (std::cmp_not_equal(*bytes, end - begin))
    return makeError("expected {0} bytes for {1}, but its offsets span {2}",
                     *bytes, tensor.formatType(), end - begin);
  return Error::success();
}

static Error checkCoverage(ArrayRef<Tensor> sorted, StringRef data) {
  const char *next = data.begin();
  for (const Tensor &tensor : sorted) {
    if (tensor.bytes.begin() != next)
      return makeError(
          "tensor {0} {1}: expected it to begin at byte {2}, "
          "found {3}",
          quote(tensor.name),
          tensor.bytes.begin() < next ? "overlaps another" : "follows a gap",
          next - data.begin(), tensor.bytes.begin() - data.begin());
    next = tensor.bytes.end();
  }
  if (next != data.end())
    return makeError("expected {0} bytes of data, found {1}",
                     next - data.begin(), data.size());
  return Error::success();
}

Expected<std::vector<Tensor>>
mlir::sluice::readSafetensors(const std::shared_ptr<llvm::MemoryBuffer> &file) {
  Expected<StringRef> header = findHeader(file->getBuffer());
  if (!header)
    return header.takeError();
  if (Error error = checkNestingAndKeys(*header))
    return error;
  Expected<json::Value> root = json::parse(*header);
  if (!root)
    return makeError("the header is not JSON: {0}", toString(root.takeError()));
  if (!root->getAsObject())
    return makeError("the header is not a JSON object");

  StringRef data = file->getBuffer().drop_front(kLengthBytes + header->size());
  std::vector<Tensor> tensors;
  for (const auto &[name, entry] : *root->getAsObject())
    if (name != "__metadata__")
      tensors.push_back({.name = name.str(), .storage = file});
  // Sorted, so that a file with several faults always gives the same message.
  std::ranges::sort(tensors, {}, &Tensor::name);
  for (Tensor &tensor : tensors)
    if (Error error =
            parseEntry(*root->getAsObject()->get(tensor.name), data, tensor))
      return makeError("tensor {0}: {1}", quote(tensor.name),
                       toString(std::move(error)));

  std::ranges::sort(tensors, {}, [](const Tensor &tensor) {
    return std::tuple(tensor.bytes.begin(), tensor.bytes.end(),
                      StringRef(tensor.name));
  });
  if (Error error = checkCoverage(tensors, data))
    return error;
  return tensors;
}

/// The names of each shard's tensors.
using WeightMap = std::map<std::string, std::vector<std::string>>;

static Expected<WeightMap> parseWeightMap(StringRef text) {
  if (Error error = checkNestingAndKeys(text))
    return error;
  Expected<json::Value> root = json::parse(text);
  if (!root)
    return makeError("it is not JSON: {0}", toString(root.takeError()));
  std::map<std::string, std::string> shardOf;
  json::Path::Root where;
  if (json::ObjectMapper mapper(*root, where);
      !mapper || !mapper.map("weight_map", shardOf))
    return where.getError();
  WeightMap shards;
  for (const auto &[name, shard] : shardOf) {
    if (shard.find_first_of("/\0", 0, 2) != std::string::npos)
      return makeError("the shard {0} is not a file beside it", quote(shard));
    shards[shard].push_back(name);
  }
  return shards;
}

Expected<std::vector<Tensor>>
mlir::sluice::readSafetensorsIndex(StringRef path, StringRef text) {
  Expected<WeightMap> shards = parseWeightMap(text);
  if (!shards)
    return shards.takeError();
  StringRef folder = llvm::sys::path::parent_path(path);
  std::vector<Tensor> named;
  for (const auto &[shard, names] : *shards) {
    std::string file = (folder.empty() ? "." : folder.str()) + "/" + shard;
    auto buffer = readFile(file, std::numeric_limits<uint64_t>::max(),
                           /*endsInNul=*/false);
    if (!buffer)
      return buffer.takeError();
    Expected<std::vector<Tensor>> tensors = readSafetensors(std::move(*buffer));
    if (!tensors)
      return makeError("{0}: invalid safetensors: {1}", quote(shard),
                       toString(tensors.takeError()));
    for (const std::string &name : names) {
      auto tensor = std::ranges::find(*tensors, name, &Tensor::name);
      if (tensor == tensors->end())
        return makeError("{0} has no tensor {1}", quote(shard), quote(name));
      named.push_back(*tensor);
    }
  }
  return named;
}

void mlir::sluice::writeSafetensorsHeader(ArrayRef<const Tensor *> tensors,
                                          raw_ostream &os) {
  json::Object root;
  uint64_t offset = 0;
  for (const Tensor *tensor : tensors) {
    uint64_t end =
        offset + countBytes(tensor->shape, tensor->type->bytes).value_or(0);
    root[tensor->name] =
        json::Object{{"dtype", tensor->type->dtype},
                     {"shape", json::Array(tensor->shape)},
                     {"data_offsets", json::Array{offset, end}}};
    offset = end;
  }
  std::string header = llvm::formatv("{0}", json::Value(std::move(root)));
  header.resize(llvm::alignTo(kLengthBytes + header.size(), 16) - kLengthBytes,
                ' ');

  llvm::support::endian::write<uint64_t>(os, header.size(),
                                         llvm::endianness::little);
  os << header;
}

void mlir::sluice::writeSafetensors(ArrayRef<Tensor> tensors, raw_ostream &os) {
  // The format allows no padding between tensors. With the widest elements
  // first, each is aligned without any.
  auto sorted = llvm::to_vector(llvm::make_pointer_range(tensors));
  llvm::sort(sorted, [](const Tensor *a, const Tensor *b) {
    return std::pair(b->type->bytes, a) < std::pair(a->type->bytes, b);
  });

  writeSafetensorsHeader(sorted, os);
  for (const Tensor *tensor : sorted)
    os << tensor->bytes;
}
