//===- TextLimitsTest.cpp - Tests of the limits on text -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Limits.h"
#include "Support.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sluice;

static llvm::Error check(const std::string &text) {
  return checkTextLimits(llvm::MemoryBufferRef(text, "file"));
}

static std::string repeat(StringRef text, size_t count) {
  return llvm::join(SmallVector<StringRef>(count, text), "");
}

TEST(TextLimits, RefusesOneBracketTooMany) {
  for (StringRef bracket : {"(", "[", "{", "<"}) {
    EXPECT_EQ(toString(check(repeat(bracket, kMaxNesting))), "");
    EXPECT_TRUE(failsWith(check("\n" + repeat(bracket, kMaxNesting + 1)),
                          "file:2:513: the IR nests deeper"));
  }
}

TEST(TextLimits, TakesNoArrowOrComparisonForABracket) {
  EXPECT_TRUE(failsWith(check(repeat("tuple<() -> ", 600)), "nests deeper"));
  EXPECT_EQ(
      toString(check(repeat("affine_set<(d0) : (d0 <= 1, d0 >= 0)>", 600))),
      "");
}

TEST(TextLimits, SkipsStringsAndComments) {
  std::string brackets = repeat("(", 600);
  EXPECT_EQ(toString(check("// " + brackets + "\n\"\\\"" + brackets + "\"")),
            "");
  EXPECT_TRUE(failsWith(check(R"("\\" )" + brackets), "nests deeper"));
  EXPECT_TRUE(failsWith(check(repeat("[\"]\" // ]\n", 600)), "nests deeper"));
}

TEST(TextLimits, CountsOperatorsWithinOneExpression) {
  EXPECT_TRUE(failsWith(check("(" + repeat("d0 floordiv ", 600)), "nests"));
  std::string half = repeat(" + d0", 300);
  EXPECT_TRUE(failsWith(check("((d0" + half + ")" + half), "nests deeper"));
  EXPECT_EQ(toString(check("(d0" + half + ", d0" + half + ")")), "");
  EXPECT_EQ(toString(check("[" + repeat("-1.0e-3, ", 600))), "");
  EXPECT_EQ(toString(check("({" + repeat("arith.constant -1\n", 600))), "");
}

TEST(TextLimits, FollowsAliases) {
  std::string chain = "#a0 = 0\n", doubling = chain;
  for (int i = 1; i < 600; ++i) {
    chain += llvm::formatv("#a{0} = [#a{1}]\n", i, i - 1);
    doubling += llvm::formatv("#a{0} =\n[#a{1}, #a{1}] ", i, i - 1);
  }
  EXPECT_TRUE(failsWith(check(chain), "file:514:"));
  EXPECT_TRUE(failsWith(check(doubling), "alias '#a19' stands for more"));
}

TEST(TextLimits, RefusesEndlessNumbers) {
  EXPECT_TRUE(failsWith(check(repeat("9", kMaxDigits + 1)), "digits"));
}
