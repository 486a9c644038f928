//===- SharedReader.cpp - From shared memory to a product's operands ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `ldmatrix` loads up to four matrices of eight rows of 16 bytes, whose
// addresses eight lanes each give. Lane `4g + t` gets word `t` of row `g`, or,
// transposed, the 16 bits `g` of the rows `2t` and `2t + 1`.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/SharedReader.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include <numeric>
#include <set>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kLoadedRows = 8;
/// The bits of a row's number that its swizzle depends on.
static constexpr int64_t kSwizzledRows = 31;

Value ReadingLane::load(Type type, Value address) const {
  auto loaded = LLVM::LoadOp::create(b, type, address);
  vendor.markArrived(loaded);
  return loaded;
}

SharedReader::SharedReader(const ReadingLane &lane, SharedShape shape,
                           Value start, ArrayRef<Digit> lanes,
                           ArrayRef<Digit> warps, ArrayRef<Position> wanted)
    : lane(lane), b(lane.b), shape(shape), start(start), lanes(lanes),
      warps(warps), method(chooseMethod(wanted)), runBytes(kWidestAccess) {
  for (const Digit &digit : llvm::concat<const Digit>(lanes, warps))
    runBytes = std::gcd(runBytes, digit.step[1]);
  std::set<Position> seen;
  for (Position position : wanted)
    if (Position first = split(position).first; seen.insert(first).second)
      unloaded.push_back(first);
}

SharedReader::Method
SharedReader::chooseMethod(ArrayRef<Position> wanted) const {
  if (lane.workgroup.target.matrixUnit->family != MatrixUnit::Family::MmaSync)
    return Method::Runs;
  // Whether `count` bits from `first` on share out 16 bytes, `bytes` to a lane.
  auto sharesOutRows = [&](size_t first, size_t count, int64_t bytes) {
    for (auto [i, digit] : llvm::enumerate(lanes)) {
      bool isAcross = i >= first && i < first + count;
      if (isAcross ? digit.step != Position{0, bytes << (i - first)}
                   : digit.step[1] % kWidestAccess != 0)
        return false;
    }
    return llvm::all_of(
               warps, [](Digit d) { return d.step[1] % kWidestAccess == 0; }) &&
           llvm::all_of(wanted, [&](Position position) {
             return position[1] % kWidestAccess < bytes;
           });
  };
  if (sharesOutRows(0, 2, kWordBytes))
    return Method::Matrices;
  bool hasPairs = llvm::all_of(llvm::concat<const Digit>(lanes, warps),
                               [](Digit d) { return d.step[0] % 2 == 0; });
  return hasPairs && sharesOutRows(2, 3, 2) ? Method::TransposedMatrices
                                            : Method::Runs;
}

std::pair<Position, int64_t> SharedReader::split(Position position) const {
  auto [row, byte] = position;
  int64_t within = byte % (method == Method::Runs ? runBytes : kWidestAccess);
  int64_t half = method == Method::TransposedMatrices ? row % 2 : 0;
  return {{row - half, byte - within}, 2 * half + within};
}

Value SharedReader::getAddress(ArrayRef<Digit> digits, Position position) {
  auto *origin = llvm::find_if(origins, [&](const Origin &known) {
    return digits.equals(known.digits);
  });
  if (origin == origins.end()) {
    auto inWarp = getPosition(b, digits, b.wrap(lane.workgroup.lane));
    auto ofWarp = getPosition(b, warps, lane.warp);
    Int row = inWarp[0] + ofWarp[0], byte = inWarp[1] + ofWarp[1];
    Position used = {0, 0};
    for (Position at : getPositions(llvm::to_vector_of<Digit>(
             llvm::concat<const Digit>(digits, warps))))
      used = {used[0] | at[0], used[1] | at[1]};
    origin = &origins.emplace_back(Origin{llvm::to_vector(digits), used, row,
                                          byte, shape.getOffset(row, byte)});
  }

  auto [row, byte] = position;
  int64_t width = getRowBytes(shape.panel);
  if ((row & origin->usedBits[0] & kSwizzledRows) != 0 ||
      (byte % width & origin->usedBits[1]) != 0)
    return advance(b, start,
                   shape.getOffset(b.wrap(origin->row) + row,
                                   b.wrap(origin->byte) + byte));
  // Without a carry, the constant part can be swizzled by itself. That leaves a
  // few offsets for each lane to keep, and the rest as immediates.
  Int own = b.wrap(origin->offset) ^ (byte % width ^ shape.getSwizzle(row));
  return advance(b, advance(b, start, own),
                 b.i32(byte / width * getTileBytes(shape.panel) + row * width));
}

void SharedReader::loadRun(Position first) {
  Value address = getAddress(lanes, first);
  if (runBytes <= kWordBytes) {
    loaded[first] = {lane.load(b.getIntegerType(8 * runBytes), address)};
    return;
  }
  auto type = VectorType::get(runBytes / kWordBytes, b.getI32Type());
  loaded[first] =
      vector::ToElementsOp::create(b, lane.load(type, address)).getResults();
}

void SharedReader::loadMatrices(Position first) {
  bool transposes = method == Method::TransposedMatrices;
  auto digits = llvm::to_vector(ArrayRef(lanes).take_back(3));
  if (transposes)
    digits = {{2, {1, 0}}, lanes[0], lanes[1]};

  // The matrices that follow come along, if further digits reach them.
  auto *begin = llvm::find(unloaded, first);
  SmallVector<Position> firsts = {first};
  while (firsts.size() < 4 &&
         unloaded.end() - begin >= 2 * std::ssize(firsts)) {
    ArrayRef<Position> next(begin + firsts.size(), firsts.size());
    Position step = {next[0][0] - first[0], next[0][1] - first[1]};
    auto moved = llvm::map_range(firsts, [&](Position at) {
      return Position{at[0] + step[0], at[1] + step[1]};
    });
    if (std::min(step[0], step[1]) < 0 || !llvm::equal(next, moved))
      break;
    digits.push_back({2, step});
    llvm::append_range(firsts, next);
  }
  unloaded.erase(begin, begin + firsts.size());

  Type type = b.getI32Type();
  if (firsts.size() > 1)
    type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), SmallVector<Type>(firsts.size(), type));
  Value matrices = NVVM::LdMatrixOp::create(
      b, type, getAddress(digits, first), firsts.size(),
      transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(kLoadedRows, kLoadedRows),
      NVVM::LdStMatrixEltType::B16);
  for (int64_t i = 0; i < std::ssize(firsts); ++i)
    loaded[firsts[i]] = {firsts.size() == 1
                             ? matrices
                             : LLVM::ExtractValueOp::create(b, matrices, i)};
}

SmallVector<Value> SharedReader::getWords(ArrayRef<Position> positions) {
  int64_t bytes = getElementBytes(shape.tile), count = kWordBytes / bytes;
  Type element = b.getIntegerType(8 * bytes);
  SmallVector<Value> words;
  for (; !positions.empty(); positions = positions.drop_front(count)) {
    SmallVector<std::pair<Value, int64_t>> parts;
    for (Position position : positions.take_front(count)) {
      auto [first, byte] = split(position);
      if (!loaded.contains(first))
        method == Method::Runs ? loadRun(first) : loadMatrices(first);
      parts.emplace_back(loaded[first][byte / kWordBytes],
                         byte % kWordBytes / bytes);
    }
    if (llvm::all_of(llvm::seq(count), [&](int64_t i) {
          return parts[i] == std::pair(parts[0].first, i);
        })) {
      words.push_back(parts[0].first);
      continue;
    }
    auto elements = llvm::map_to_vector(parts, [&](auto part) -> Value {
      auto [holder, index] = part;
      int64_t size = holder.getType().getIntOrFloatBitWidth() / (8 * bytes);
      return vector::ExtractOp::create(
          b, LLVM::BitcastOp::create(b, VectorType::get(size, element), holder),
          index);
    });
    words.append(packWords(b, elements));
  }
  return words;
}
