//===- Wgmma.cpp - wgmma and its groups -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each warp of a warpgroup multiplies its own 16 of the 64 rows. The product is
// computed at once, but its operands count as being read, and its result as
// missing, until the wait. So a kernel that could tell the difference faults.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/AsyncCopies.h"
#include "Runtime/Simulator/Numbers.h"
#include "Runtime/Simulator/Nvidia/Nvidia.h"

#include <cinttypes>

using namespace sluice::simulator;
using namespace sluice::simulator::nvidia;

static constexpr uint32_t kWarpRows = 16;
static constexpr uint32_t kDepthBytes = 32;

namespace {
/// Where a matrix is in shared memory.
class Descriptor {
public:
  Descriptor(Site site, uint64_t bits)
      : start(getField(bits, 0)), leading(getField(bits, 16)),
        stride(getField(bits, 32)),
        width(bits >> 62 ? 256 >> (bits >> 62) : 0) {
    if (bits >> 49 & 7)
      fault(site,
            "has a descriptor with a base offset, %#" PRIx64
            ", which the simulator does not model",
            bits);
  }

  /// The first or the second 16 bytes of a row, which runs along K.
  Address locate(uint32_t row, uint32_t half) const {
    uint32_t group = start + row / 8 * stride;
    return getSharedAddress(
        width ? swizzle(group + row % 8 * width + half * 16, width)
              : group + row % 8 * 16 + half * leading);
  }

  /// A piece of 16 bytes of the line `k`, which runs along M or N. These are
  /// the canonical layouts of CUTLASS's `make_gmma_desc<Major::MN>`.
  Address locateTransposed(uint32_t k, uint32_t piece) const {
    if (!width)
      return getSharedAddress(start + piece * stride + k / 8 * leading +
                              k % 8 * 16);
    uint32_t group = start + piece * 16 / width * leading + k / 8 * stride;
    return getSharedAddress(
        swizzle(group + k % 8 * width + piece * 16 % width, width));
  }

private:
  static uint32_t getField(uint64_t bits, int first) {
    return (bits >> first & 0x3FFF) * 16;
  }

  uint32_t start, leading, stride;
  /// That of the swizzle, or 0.
  uint32_t width;
};

struct Product {
  Site site;
  /// Counts the warp's products from 1.
  uint32_t number;
  std::vector<SharedMemory::Flight> reads;
};

struct MatrixUnit : Unit {
  struct OfWarp {
    GroupQueue<Product> products;
    uint32_t issued = 0;
    bool hasFenced = false;
  };

  explicit MatrixUnit(Workgroup &workgroup) : ofWarp(workgroup.warps.size()) {}

  static OfWarp &of(Lane &lane) {
    return lane.workgroup.get<MatrixUnit>().ofWarp[lane.warp.index];
  }

  void finish() override {
    for (const OfWarp &warp : ofWarp)
      if (const Product *product = warp.products.getOldest())
        fault(product->site,
              "is still in flight when the workgroup ends: a wait is missing");
  }

  std::vector<OfWarp> ofWarp;
  /// The operands and the result of the latest product.
  std::vector<float> a, b, result;
};

struct WgmmaOperands {
  const uint32_t *words;
  uint64_t a, b;
  float *sums;
  uint32_t number;
};
} // namespace

/// Begins to read `rows` of a matrix, and gives `take` each (row, k, element).
template <typename Take>
static void readRows(Product &product, Lane &lane, Descriptor matrix,
                     bool isTransposed, uint32_t firstRow, uint32_t rows,
                     Decoder decode, Take take) {
  SharedMemory &shared = lane.workgroup.shared;
  auto read = [&](Address piece) {
    SharedMemory::Range range =
        shared.locate(product.site, piece, 16, 16, Read);
    product.reads.push_back(
        shared.begin(product.site, lane, range, Read, Async));
    return shared.at(range.offset);
  };
  uint32_t perPiece = 16 / decode.getBytes();
  uint32_t rowStep = isTransposed ? perPiece : 1, kStep = perPiece / rowStep;
  for (uint32_t row = 0; row < rows; row += rowStep) {
    for (uint32_t k = 0; k < 2 * perPiece; k += kStep) {
      const std::byte *piece = read(
          isTransposed ? matrix.locateTransposed(k, (firstRow + row) / perPiece)
                       : matrix.locate(firstRow + row, k / perPiece));
      for (uint32_t i = 0; i < perPiece; ++i)
        take(row + i % rowStep, k + i / rowStep, decode(piece, i));
    }
  }
}

/// The warp's 16 rows of A, from registers that are laid out as for `mma.sync`.
static void readRegisters(Gathered<WgmmaOperands> all, Decoder decode,
                          float *rows) {
  uint32_t perWord = 4 / decode.getBytes(), depth = 8 * perWord;
  for (uint32_t holder = 0; holder < kWarpLanes; ++holder) {
    for (uint32_t word = 0; word < 4; ++word) {
      uint32_t row = holder / 4 + word % 2 * 8;
      uint32_t k = word / 2 * depth / 2 + holder % 4 * perWord;
      for (uint32_t i = 0; i < perWord; ++i)
        rows[row * depth + k + i] = decode(&all[holder].words[word], i);
    }
  }
}

static void checkIssue(Site site, Lane &lane, Gathered<WgmmaOperands> all) {
  if ((lane.warp.index | (kWarpsPerGroup - 1)) >= lane.workgroup.warps.size())
    fault(site, "needs a warpgroup of four warps");
  if (!MatrixUnit::of(lane).hasFenced)
    fault(site, "comes before the warp's first wgmma.fence");
  for (uint32_t i = 1; i < kWarpLanes; ++i)
    if (all[i].a != all[0].a || all[i].b != all[0].b)
      fault(site, "has other descriptors in lane %u than in lane 0", i);
}

/// Sets or adds to `sums`, the lane's `columns / 2` registers. A is the lane's
/// four `words`, or if that is null is described by `a`. Gives the number for
/// sluiceSimUseProduct.
SLUICE_SIM_CALL uint32_t sluiceSimWgmma(Site site, const uint32_t *words,
                                        uint64_t a, uint64_t b, float *sums,
                                        uint32_t columns, Format formatA,
                                        Format formatB, uint32_t transposesA,
                                        uint32_t transposesB, uint32_t adds) {
  Lane &lane = Lane::current();
  WgmmaOperands own{words, a, b, sums, 0};
  lane.meetWholeWarp(site, own, [&](auto all) {
    checkIssue(site, lane, all);
    auto &unit = lane.workgroup.get<MatrixUnit>();
    uint32_t depth = kDepthBytes / Decoder(formatA).getBytes();
    unit.a.resize(kWarpRows * depth);
    unit.b.resize(depth * columns);
    unit.result.resize(kWarpRows * columns);
    Product product{site, ++MatrixUnit::of(lane).issued, {}};
    if (words)
      readRegisters(all, Decoder(formatA), unit.a.data());
    else
      readRows(product, lane, Descriptor(site, a), transposesA,
               lane.warp.index % kWarpsPerGroup * kWarpRows, kWarpRows,
               Decoder(formatA), [&](uint32_t m, uint32_t k, float value) {
                 unit.a[m * depth + k] = value;
               });
    readRows(product, lane, Descriptor(site, b), transposesB, 0, columns,
             Decoder(formatB), [&](uint32_t n, uint32_t k, float value) {
               unit.b[k * columns + n] = value;
             });
    multiply(unit.a.data(), unit.b.data(), unit.result.data(), kWarpRows,
             columns, depth);

    for (uint32_t holder = 0; holder < kWarpLanes; ++holder) {
      all[holder].number = product.number;
      for (uint32_t i = 0; i < columns / 2; ++i) {
        auto [row, column] = AccumulatorElement(holder, i);
        float &sum = all[holder].sums[i];
        sum = (adds ? sum : 0) + unit.result[row * columns + column];
      }
    }
    MatrixUnit::of(lane).products.push(std::move(product));
  });
  return own.number;
}

/// Comes before an op that computes with the result of a product.
SLUICE_SIM_CALL void sluiceSimUseProduct(Site site, uint32_t number) {
  const Product *oldest = MatrixUnit::of(Lane::current()).products.getOldest();
  if (oldest && oldest->number <= number)
    fault(site,
          "uses the result of %s, which is still in flight: a wait is missing",
          describe(oldest->site));
}

SLUICE_SIM_CALL void sluiceSimFenceProducts(Site site) {
  Lane &lane = Lane::current();
  lane.meetWholeWarp(site, 0,
                     [&](auto) { MatrixUnit::of(lane).hasFenced = true; });
}

SLUICE_SIM_CALL void sluiceSimCommitProducts(Site site) {
  Lane &lane = Lane::current();
  lane.meetWholeWarp(site, 0,
                     [&](auto) { MatrixUnit::of(lane).products.commit(); });
}

SLUICE_SIM_CALL void sluiceSimWaitForProducts(Site site, uint32_t keep) {
  Lane &lane = Lane::current();
  lane.meetWholeWarp(site, 0, [&](auto all) {
    MatrixUnit::of(lane).products.drain(keep, [&](const Product &product) {
      for (SharedMemory::Flight read : product.reads)
        lane.workgroup.shared.land(read, lane.clock.now());
    });
    // Each lane now knows that the reads are over, and may tell others.
    all.warp.synchronize(all.lanes);
  });
}
