//===- NpyTest.cpp - Tests of the npy format ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Npy.h"
#include "Support.h"

using namespace mlir;
using namespace mlir::sluice;

static std::string npy(const std::string &header, const std::string &data) {
  return kNpyMagic.str() + bytesOf<uint8_t>({1, 0}) +
         bytesOf({static_cast<uint16_t>(header.size())}) + header + data;
}

static std::string header(const std::string &descr, const std::string &shape,
                          const std::string &order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + order +
         ", 'shape': " + shape + ", }  \n";
}

static auto read(const std::string &header, const std::string &data = "") {
  return readNpy(makeFile(npy(header, data)));
}

TEST(Npy, ReadsBigEndianInFortranOrder) {
  Tensor tensor =
      cantFail(read(header("'>i2'", "(2, 3)", "True"),
                    bytesOf<uint8_t>({0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0})));
  EXPECT_EQ(tensor.formatType(), "tensor<2x3xi16>");
  EXPECT_EQ(valuesOf(tensor), (std::vector<double>{1, 2, 3, 4, 5, 256}));
}

TEST(Npy, ReadsHeadersThatOtherWritersSpell) {
  Tensor tensor = cantFail(
      read(R"({"shape":(1L,2L),"fortran_order":False,"descr":"i1"})", "\1\2"));
  EXPECT_EQ(tensor.formatType(), "tensor<1x2xi8>");
}

TEST(Npy, ReadsScalarsAndEmptyArrays) {
  EXPECT_EQ(valuesOf(cantFail(read(header("'|i1'", "()", "True"), "\7"))),
            std::vector{7.0});
  EXPECT_EQ(cantFail(read(header("'>f4'", "(0, 2)", "True"))).size(), 0U);
}

TEST(Npy, RefusesEveryTruncation) {
  std::string bytes = npy(header("'<f4'", "(1,)"), "1234");
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(failsWith(readNpy(makeFile(bytes.substr(0, size))),
                          size < kNpyMagic.size() ? "magic" : "truncated"));
}

TEST(Npy, RefusesBadHeaders) {
  EXPECT_TRUE(failsWith(readNpy(makeFile("\x93NUMPY\4\1")), "found 4.1"));
  EXPECT_TRUE(failsWith(read(header("'|O'", "(1,)")), "the type '|O'"));
  EXPECT_TRUE(failsWith(read(header("[('a', '<f4')]", "()")), "structured"));
  EXPECT_TRUE(failsWith(read(header("'<f4'", "(-1,)")), "non-negative"));
  EXPECT_TRUE(failsWith(read(header("'<f4'", "()", "0")), "True or False"));
  EXPECT_TRUE(failsWith(read("{'descr': '<f4'}"), "once each"));
  EXPECT_TRUE(failsWith(read("{'shape': (), 'shape': ()}"), "once each"));
  EXPECT_TRUE(failsWith(read(header("'<f4'", "(4294967296, 4294967296)")),
                        "overflows"));
  EXPECT_TRUE(failsWith(read(header("'|i1'", "(1,)"), "12"), "found 2"));
}
