//===- CheckTest.cpp - Tests of comparing results -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Check.h"
#include "Support.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;

static Comparison compareFloats(std::initializer_list<float> actual,
                                std::initializer_list<float> expected) {
  return compare(makeTensor(SLUICE_F32, actual),
                 makeTensor(SLUICE_F32, expected), {0.1, "a test"});
}

TEST(Check, MeasuresRelativeL2) {
  EXPECT_TRUE(compareFloats({3, 4.25}, {3, 4}).matches);
  Comparison far = compareFloats({3, 5}, {3, 4});
  EXPECT_FALSE(far.matches);
  EXPECT_EQ(far.detail, "relative L2 error 2.00e-01, bound 0.1 for a test; at "
                        "[1] expected 4, found 5");
}

TEST(Check, HandlesZerosAndEmptyResults) {
  EXPECT_TRUE(compareFloats({}, {}).matches);
  EXPECT_TRUE(compareFloats({-0.0F}, {0}).matches);
  EXPECT_FALSE(compareFloats({1e-30F}, {0}).matches);
  EXPECT_FALSE(compareFloats({0}, {1e-30F}).matches);
  EXPECT_FALSE(compareFloats({1}, {1, 1}).matches);
}

TEST(Check, AllowsNanOnlyWhereTheSourceGivesIt) {
  EXPECT_TRUE(compareFloats({NAN, 1}, {NAN, 1}).matches);
  EXPECT_TRUE(compareFloats({0, 1}, {NAN, 1}).matches);
  EXPECT_FALSE(compareFloats({NAN, 1}, {0, 1}).matches);
  EXPECT_FALSE(compareFloats({NAN, 2}, {NAN, 1}).matches);
}

TEST(Check, LetsNoInfinityHideAnError) {
  EXPECT_TRUE(compareFloats({INFINITY, 1}, {INFINITY, 1}).matches);
  EXPECT_FALSE(compareFloats({INFINITY, 2}, {INFINITY, 1}).matches);
  EXPECT_FALSE(compareFloats({-INFINITY}, {INFINITY}).matches);
  EXPECT_FALSE(compareFloats({INFINITY}, {1}).matches);
  EXPECT_FALSE(compare(makeTensor(SLUICE_F64, {2e300}),
                       makeTensor(SLUICE_F64, {1e300}), {0.1, ""})
                   .matches);
}

TEST(Check, ComparesWideIntegersExactly) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  Tensor a = makeTensor(SLUICE_I64, {kLarge});
  Bound bound = findResultBound(*a.type, {0.5, "a loose program"});
  EXPECT_TRUE(compare(a, a, bound).matches);
  EXPECT_FALSE(compare(a, makeTensor(SLUICE_I64, {kLarge + 1}), bound).matches);
}
