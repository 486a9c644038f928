//===- Matrices.cpp - ldmatrix, stmatrix and mma.sync ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Numbers.h"
#include "Runtime/Simulator/Nvidia/Nvidia.h"
#include "Runtime/Simulator/Workgroup.h"

#include <cstring>

using namespace sluice::simulator;
using namespace sluice::simulator::nvidia;

/// Loads or stores `count` matrices of 8x8 16-bit elements. Lane 8m + r gives
/// the address of row r of matrix m. That row is register m of the lanes 4r to
/// 4r + 3. If `transposes`, those lanes hold column r instead.
SLUICE_SIM_CALL void sluiceSimMoveMatrices(Site site, Address row,
                                           std::byte *registers, uint32_t count,
                                           Use use, uint32_t transposes) {
  struct Operands {
    Address row;
    std::byte *registers;
  };
  Lane &lane = Lane::current();
  SharedMemory &shared = lane.workgroup.shared;
  lane.meetWholeWarp(site, Operands{row, registers}, [&](auto all) {
    for (uint32_t i = 0; i < 8 * count; ++i) {
      std::byte *bytes =
          shared.access(site, lane.warp.lanes[i],
                        shared.locate(site, all[i].row, 16, 16, use), use);
      for (uint32_t column = 0; column < 8; ++column, bytes += 2) {
        uint32_t place = transposes ? column * 8 + i % 8 : i % 8 * 8 + column;
        std::byte *held = all[place / 2].registers + i / 8 * 4 + place % 2 * 2;
        if (use == Read)
          std::memcpy(held, bytes, 2);
        else
          std::memcpy(bytes, held, 2);
      }
    }
  });
}

namespace {
/// One lane's operands of a product of 16 rows, 8 columns and 32 bytes' depth.
struct Fragments {
  std::array<uint32_t, 4> a;
  std::array<uint32_t, 2> b;
  /// The accumulator, and then the result.
  std::array<uint32_t, 4> c;
};
} // namespace

static void multiplyFragments(Gathered<Fragments> all, Format formatA,
                              Format formatB) {
  constexpr uint32_t kRows = 16, kColumns = 8, kMostDepth = 32;
  Decoder decodeA(formatA), decodeB(formatB);
  uint32_t perRegister = 4 / decodeA.getBytes(), depth = 8 * perRegister;
  std::array<float, kRows * kMostDepth> a;
  std::array<float, kMostDepth * kColumns> b;
  for (uint32_t lane = 0; lane < kWarpLanes; ++lane) {
    uint32_t group = lane / 4, inGroup = lane % 4;
    for (uint32_t half = 0; half < 2; ++half) {
      for (uint32_t i = 0; i < perRegister; ++i) {
        uint32_t k = half * depth / 2 + inGroup * perRegister + i;
        a[group * depth + k] = decodeA(&all[lane].a[2 * half], i);
        a[(group + 8) * depth + k] = decodeA(&all[lane].a[2 * half + 1], i);
        b[k * kColumns + group] = decodeB(&all[lane].b[half], i);
      }
    }
  }

  std::array<float, kRows * kColumns> product;
  multiply(a.data(), b.data(), product.data(), kRows, kColumns, depth);
  for (uint32_t lane = 0; lane < kWarpLanes; ++lane) {
    for (uint32_t i = 0; i < 4; ++i) {
      auto [row, column] = AccumulatorElement(lane, i);
      float term = product[row * kColumns + column];
      accumulate(all[lane].c[i], term, formatA);
    }
  }
}

/// m16n8k16 for 16-bit elements and m16n8k32 for 8-bit ones, summed in 32 bits.
SLUICE_SIM_CALL void sluiceSimMma(Site site, void *fragments, Format formatA,
                                  Format formatB) {
  Lane::current().meetWholeWarp(
      site, *static_cast<Fragments *>(fragments),
      [&](auto all) { multiplyFragments(all, formatA, formatB); });
}
