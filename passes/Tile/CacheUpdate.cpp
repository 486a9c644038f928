//===- CacheUpdate.cpp - The tile kernel of a cache update ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A workgroup takes a few tokens of one cache:
//
//   slots = the tokens' slots, without those that later tokens have too
//   for each of its parts of a row:
//     scatter(read(tokens, part), slots)
//
// A part is a head, or some columns of a wide one. With few tokens each part
// has a workgroup, whose loads are then all under way at once. With many, a
// workgroup takes more parts, which share one search of the later tokens.
//
//===----------------------------------------------------------------------===//

#include "Tile/CacheUpdate.h"

#include "Bufferize/Signature.h"
#include "Tile/CacheRows.h"
#include "Tile/ChipModel.h"
#include "Tile/KernelInputs.h"
#include "Tile/OwnSlots.h"
#include "Tile/PassDetail.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// A warp's tokens. Each lane holds columns of only one, so it needs only one
/// slot. Tokens that search do so together, while fewer have longer runs.
static constexpr int64_t kSearchingTokens = 8;
static constexpr int64_t kUniqueTokens = 4;
/// Fewer, larger workgroups start sooner. But each warp would search for all of
/// its workgroup's tokens, so this holds only for unique slots.
static constexpr int64_t kWarpsTogether = 4;
/// Rows are shared out until each multiprocessor has this many warps: as
/// many as hide the memory's latency, or more if they need not search.
static constexpr int64_t kSearchingWarps = 16;
static constexpr int64_t kUniqueWarps = 64;

//===----------------------------------------------------------------------===//
// UpdateSource
//===----------------------------------------------------------------------===//

Value UpdateSource::getInput(Value outside) {
  return getOrAddArgument(region.front(), inputs, outside);
}

Int UpdateSource::getSize(KernelBuilder &b, Value array, int64_t dimension) {
  return b.dim(getInput(array), dimension);
}

Int UpdateSource::lookUp(KernelBuilder &b, Value array, ArrayRef<Int> indices,
                         Int mask) {
  return IndexReader::lookUp(b, getInput(array), indices, mask);
}

Value UpdateSource::getRows(KernelBuilder &b, Value rows, VectorType tile,
                            Int token, Int head, Int column) {
  int64_t width = cast<ShapedType>(rows.getType()).getDimSize(2);
  Value padding =
      arith::ConstantOp::create(b, b.getZeroAttr(tile.getElementType()));
  return vector::TransferReadOp::create(
      b, tile, getInput(rows), ValueRange{token, head, column}, padding,
      AffineMap::getMultiDimMapWithTargets(3, {0, 2}, b.getContext()),
      ArrayRef<bool>{false, width % tile.getDimSize(1) == 0});
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

namespace {
/// How the rows of one cache are cut into parts.
struct Cut {
  int64_t getPartsOfHead() const {
    return llvm::divideCeilSigned(shape.width, columns);
  }
  int64_t getParts() const { return shape.heads * getPartsOfHead(); }

  Value source;
  CacheShape shape;
  int64_t columns;
};

struct UpdateTiling {
  UpdateTiling(CacheUpdateOp op, ValueRange others, UpdateSource &source,
               const Target &target);

  /// The logarithm of the workgroups that give each fine part its own.
  int64_t getFineShift() const;

  int64_t getTokens() const { return warps * warpTokens; }

  int64_t warps, warpTokens;
  /// By cache: for few tokens, and for many.
  SmallVector<Cut> fine, coarse;
  /// Every tile's layout is a crop of this.
  LayoutAttr layout;
};
} // namespace

static int64_t roundUpToPowerOfTwo(int64_t number) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
}

/// Rows that are written as they stand are like a cache with pages of one.
static CacheShape getDenseShape(Value rows) {
  auto type = cast<ShapedType>(rows.getType());
  return CacheShape::get(type.clone({type.getDimSize(0), 1, type.getDimSize(1),
                                     type.getDimSize(2)}),
                         CacheLayout::Nhd);
}

UpdateTiling::UpdateTiling(CacheUpdateOp op, ValueRange others,
                           UpdateSource &source, const Target &target)
    : warps(op.getUnique() ? kWarpsTogether : 1),
      warpTokens(op.getUnique() ? kUniqueTokens : kSearchingTokens) {
  // The lanes that share a row, and the columns that each holds end to end: 16
  // bytes of the narrowest elements, if the tiles have room for that.
  int64_t lanes = target.warpSize / warpTokens, run = 1;
  for (auto [index, rows] :
       llvm::enumerate(llvm::concat<Value>(op.getRows(), others))) {
    CacheShape shape = index < op.getRows().size() ? op.getCacheShape(index)
                                                   : getDenseShape(rows);
    auto [few, many] = source.getWidths(rows);
    int64_t whole = roundUpToPowerOfTwo(shape.width);
    fine.push_back({rows, shape, std::min(few, whole)});
    coarse.push_back({rows, shape, std::min(many, whole)});
    run = std::max(run, std::min({shape.x, fine.back().columns, few / lanes}));
  }
  int64_t step = run * lanes;
  for (Cut &cut : llvm::concat<Cut>(fine, coarse))
    cut.columns = std::min(
        cut.columns, llvm::divideCeilSigned(cut.shape.width, step) * step);
  layout = LayoutAttr::get(
      op.getContext(),
      {{run, {0, 1}}, {UpdateSource::kMostColumns / step, {0, step}}},
      {{lanes, {0, run}}, {warpTokens, {1, 0}}}, Digit{warps, {warpTokens, 0}});
}

int64_t UpdateTiling::getFineShift() const {
  int64_t parts = 1;
  for (const Cut &cut : fine)
    parts = std::max(parts, cut.getParts());
  return llvm::Log2_64_Ceil(parts);
}

//===----------------------------------------------------------------------===//
// The kernel
//===----------------------------------------------------------------------===//

namespace {
class UpdateBuilder {
public:
  UpdateBuilder(KernelBuilder &b, CacheUpdateOp op, UpdateSource &source,
                const UpdateTiling &tiling, const Target &target)
      : b(b), op(op), source(source), tiling(tiling), target(target) {}

  /// `2 ^ shift` workgroups share the parts of the same rows.
  void build(ValueRange caches, Int shift) {
    // Early tokens come first, as they have the most to search.
    Int id =
        b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(b.getI32Type());
    Int sharers = b.wrap(arith::ShLIOp::create(b, b.i32(1), shift));
    Int share = b.wrap(arith::ShRUIOp::create(b, id, shift));
    Int firstPart = (id & (sharers - 1)).to(b.getIndexType());
    Int token =
        (share / caches.size()).to(b.getIndexType()) * tiling.getTokens();
    auto forOwnCache = [&](ArrayRef<Cut> cuts, bool hasOnePart) {
      OpBuilder::InsertionGuard guard(b);
      for (auto [index, cut] : llvm::enumerate(cuts)) {
        Int isOwn = (share % caches.size()).equals(index) &
                    (firstPart < cut.getParts());
        bool isCache = index < op.getRows().size();
        // The grid covers the most tokens that any has.
        if (cuts.size() > op.getRows().size())
          isOwn =
              isOwn &
              (token < source.getSize(
                           b, isCache ? Value(op.getPlaces()) : cut.source, 0));
        auto branch = scf::IfOp::create(b, isOwn, /*withElseRegion=*/true);
        b.setInsertionPointToStart(branch.thenBlock());
        Rows rows{caches[index], cut, token};
        if (isCache)
          updateParts(rows, firstPart, sharers.to(b.getIndexType()),
                      hasOnePart);
        else
          copyParts(rows, firstPart, sharers.to(b.getIndexType()));
        b.setInsertionPointToStart(branch.elseBlock());
      }
    };
    // In an `else`, the other cases cost a warp no jump to far code at its end.
    auto branch = scf::IfOp::create(b, shift.equals(tiling.getFineShift()),
                                    /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    forOwnCache(tiling.fine, /*hasOnePart=*/true);
    b.setInsertionPointToStart(branch.elseBlock());
    forOwnCache(tiling.coarse, /*hasOnePart=*/false);
  }

private:
  /// A workgroup's tokens of one cache.
  struct Rows {
    Value cache;
    const Cut &cut;
    Int token;
  };

  Value read(const Rows &rows, Int part) {
    auto tile = VectorType::get({tiling.getTokens(), rows.cut.columns},
                                getElementTypeOrSelf(rows.cache));
    int64_t partsOfHead = rows.cut.getPartsOfHead();
    return source.getRows(b, rows.cut.source, tile, rows.token,
                          part / partsOfHead,
                          part % partsOfHead * rows.cut.columns);
  }

  void write(const Rows &rows, Int part, Value tile, Value slots) {
    int64_t partsOfHead = rows.cut.getPartsOfHead();
    const CacheShape &shape = rows.cut.shape;
    Int pages = b.wrap(slots) / shape.pageSize;
    Int inPages = b.wrap(slots) % shape.pageSize;
    ScatterOp::create(
        b, tile,
        locateRows(rows.cache, shape, pages, inPages, part / partsOfHead),
        partsOfHead > 1 ? Value(part % partsOfHead * rows.cut.columns)
                        : Value());
  }

  void copyParts(const Rows &rows, Int firstPart, Int stride) {
    int64_t partsOfHead = rows.cut.getPartsOfHead();
    b.loop(firstPart, b.index(rows.cut.getParts()), stride, [&](Int part) {
      Value tile = read(rows, part), head = part / partsOfHead;
      vector::TransferWriteOp::create(
          b, tile, rows.cache,
          ValueRange{rows.token, head, part % partsOfHead * rows.cut.columns},
          AffineMap::getMultiDimMapWithTargets(3, {0, 2}, b.getContext()));
    });
  }

  OwnSlots loadSlots(const Rows &rows) {
    return {b,          op,
            source,     rows.cut.shape.pageSize,
            rows.token, tiling.getTokens(),
            target};
  }

  /// Each step reads the next one's rows, and the first step compares the
  /// slots. That keeps ptxas from putting the first rows' loads behind the wait
  /// for the slots.
  void updateParts(const Rows &rows, Int firstPart, Int stride,
                   bool hasOnePart) {
    OwnSlots own = loadSlots(rows);
    Int parts = b.index(rows.cut.getParts());
    auto step = [&](Int part, ValueRange carried) -> SmallVector<Value> {
      Value slots = b.choose(
          part.equals(firstPart), [&] { return own.dropOverwritten(); },
          [&] { return carried[1]; });
      write(rows, part, carried[0], slots);
      if (hasOnePart)
        return {carried[0], slots};
      Int next = part + stride;
      return {b.choose(
                  next < parts, [&] { return read(rows, next); },
                  [&] { return carried[0]; }),
              slots};
    };
    b.loop(firstPart, parts, stride, {read(rows, firstPart), own.getAll()},
           step);
  }

  KernelBuilder &b;
  CacheUpdateOp op;
  UpdateSource &source;
  const UpdateTiling &tiling;
  const Target &target;
};
} // namespace

/// The logarithm of how many workgroups share each of `shares` sets of rows. As
/// that is a power of two, the kernel starts without a division.
static Int chooseShift(KernelBuilder &b, CacheUpdateOp op,
                       const UpdateTiling &tiling, Int shares) {
  Int wanted =
      b.wrap(ProcessorCountOp::create(b)) *
      ((op.getUnique() ? kUniqueWarps : kSearchingWarps) / tiling.warps);
  Int sharers =
      (wanted / shares.max(1)).min(int64_t{1} << tiling.getFineShift()).max(1);
  return b.i32(31) - b.createOrFold<math::CountLeadingZerosOp>(
                         Value(sharers.to(b.getI32Type())));
}

LaunchOp tile::launchCacheUpdate(KernelBuilder &b, CacheUpdateOp op,
                                 ValueRange caches, Int tokens,
                                 UpdateSource &source, const Target &target,
                                 SymbolTable &symbols, ValueRange others) {
  UpdateTiling tiling(op, others, source, target);
  Int shares = tokens.ceilDiv(tiling.getTokens()) * caches.size();
  Int shift = chooseShift(b, op, tiling, shares);

  KernelBuilder inside(b.getLoc(), b.getContext());
  auto kernel =
      KernelOp::create(inside, "cache_update", caches.size(), tiling.warps,
                       b.getArrayAttr(tiling.layout), /*portable=*/true);
  Block *body = &source.getRegion().emplaceBlock();
  inside.setInsertionPointToStart(body);
  SmallVector<Value> outputs;
  for (Value cache : caches)
    outputs.push_back(
        body->addArgument(getContiguousType(cache.getType()), b.getLoc()));
  UpdateBuilder(inside, op, source, tiling, target)
      .build(outputs, inside.wrap(source.getInput(shift)));
  kernel.getRegion().takeBody(source.getRegion());

  bool onTensors = isa<TensorType>(caches.front().getType());
  return LaunchOp::create(
      b, onTensors ? TypeRange(caches) : TypeRange(),
      addOrReuse(kernel, symbols).getSymName(),
      arith::ShLIOp::create(b, shares, shift.to(b.getIndexType())),
      source.getInputs(), caches);
}
