//===- Matrices.cpp - MFMA and WMMA, for products of 16 by 16 -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All of these instructions have one form of layout. Lane 16g + i holds a part
// of row i of A, of column i of B, and of column i of the sums. The groups g,
// four in a wave of 64 and two in one of 32, divide each among them:
//
//   sums      group g has the g-th share of the rows, a register for each;
//   A and B   the groups take turns along K, `run` elements at a time.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Numbers.h"
#include "Runtime/Simulator/Workgroup.h"

using namespace sluice::simulator;

static constexpr uint32_t kSide = 16, kMostAmdDepth = 128;

namespace {
struct WaveOperands {
  const void *a, *b;
  /// The accumulator, and then the result.
  uint32_t *sums;
};
} // namespace

static void multiplyInWave(Gathered<WaveOperands> all, uint32_t depth,
                           uint32_t run, Format formatA, Format formatB) {
  uint32_t lanes = all.warp.lanes.size(), groups = lanes / kSide;
  Decoder decodeA(formatA), decodeB(formatB);
  std::array<float, kSide * kMostAmdDepth> a, b;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    uint32_t group = lane / kSide, i = lane % kSide, element = 0;
    for (uint32_t first = group * run; first < depth; first += groups * run) {
      for (uint32_t k = first; k < first + run; ++k, ++element) {
        a[i * depth + k] = decodeA(all[lane].a, element);
        b[k * kSide + i] = decodeB(all[lane].b, element);
      }
    }
  }

  std::array<float, kSide * kSide> product;
  multiply(a.data(), b.data(), product.data(), kSide, kSide, depth);

  uint32_t share = kSide / groups;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    for (uint32_t i = 0; i < share; ++i) {
      float term = product[(lane / kSide * share + i) * kSide + lane % kSide];
      accumulate(all[lane].sums[i], term, formatA);
    }
  }
}

SLUICE_SIM_CALL void sluiceSimMultiplyInWave(Site site, const void *a,
                                             const void *b, uint32_t *sums,
                                             uint32_t depth, uint32_t run,
                                             Format formatA, Format formatB) {
  Lane::current().meetWholeWarp(site, WaveOperands{a, b, sums}, [&](auto all) {
    multiplyInWave(all, depth, run, formatA, formatB);
  });
}
