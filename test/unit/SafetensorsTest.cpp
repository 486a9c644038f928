//===- SafetensorsTest.cpp - Tests of the safetensors format --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Safetensors.h"
#include "Support.h"

using namespace mlir;
using namespace mlir::sluice;

static auto read(const std::string &header, size_t dataBytes) {
  return readSafetensors(makeFile(bytesOf<uint64_t>({header.size()}) + header +
                                  std::string(dataBytes, '\0')));
}

static std::string entry(const std::string &name, const std::string &shape,
                         const std::string &offsets,
                         const std::string &dtype = "F32") {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape +
         R"(,"data_offsets":)" + offsets + "}";
}

static std::string write(ArrayRef<Tensor> tensors) {
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  writeSafetensors(tensors, os);
  return bytes;
}

TEST(Safetensors, WritesAlignedTensorsThatAreReadInPlace) {
  Tensor narrow = makeTensor<int8_t>(SLUICE_I8, {1, -2, 3});
  Tensor wide = makeTensor<double>(SLUICE_F64, {0.5});
  wide.name = "a \"quoted\": {name}";
  auto file = makeFile(write({narrow, wide}));
  std::vector<Tensor> tensors = cantFail(readSafetensors(file));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[0].name, wide.name);
  EXPECT_EQ(valuesOf(tensors[0]), std::vector{0.5});
  EXPECT_EQ(valuesOf(tensors[1]), (std::vector{1.0, -2.0, 3.0}));
  EXPECT_EQ((tensors[0].bytes.begin() - file->getBufferStart()) % 16, 0);
  EXPECT_EQ(tensors[1].bytes.end(), file->getBufferEnd());
}

TEST(Safetensors, TellsTheFp8TypesApart) {
  for (auto [dtype, value] : {std::pair{"F8_E4M3", 2.0},
                              {"F8_E4M3FNUZ", 1.0},
                              {"F8_E5M2", 2.0},
                              {"F8_E5M2FNUZ", 1.0},
                              {"F8_E8M0", 0x1p-63}}) {
    std::string header = "{" + entry("a", "[]", "[0,1]", dtype) + "}";
    auto file = makeFile(bytesOf<uint64_t>({header.size()}) + header + "\x40");
    EXPECT_EQ(valuesOf(cantFail(readSafetensors(file))[0])[0], value) << dtype;
  }
}

TEST(Safetensors, AllowsMetadataEmptyTensorsAndUnusedTypes) {
  std::string header = R"({"__metadata__":{"a":"b"},)" +
                       entry("a", "[0,3]", "[0,0]") + "," +
                       entry("b", "[4]", "[0,2]", "F4") + "}  ";
  std::vector<Tensor> tensors = cantFail(read(header, 2));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[0].formatType(), "tensor<0x3xf32>");
  EXPECT_EQ(tensors[1].type, nullptr);
}

TEST(Safetensors, RefusesEveryTruncation) {
  std::string bytes = write({makeTensor<float>(SLUICE_F32, {1, 2})});
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(failsWith(readSafetensors(makeFile(bytes.substr(0, size))),
                          "truncated"));
}

TEST(Safetensors, RefusesBadHeaders) {
  EXPECT_TRUE(failsWith(readSafetensors(makeFile(bytesOf<int64_t>({-1}))),
                        "over the limit"));
  EXPECT_TRUE(failsWith(read(R"({"a\)", 0), "not JSON"));
  EXPECT_TRUE(failsWith(read("[]", 0), "not a JSON object"));
  EXPECT_TRUE(failsWith(read(std::string(100000, '['), 0), "nests deeper"));
  EXPECT_TRUE(failsWith(read(R"({"a":1})", 0), "'a': expected an object"));
  EXPECT_TRUE(failsWith(read(R"({"a":{}})", 0), "'dtype'"));
}

TEST(Safetensors, RefusesDuplicatesHoweverSpelled) {
  std::string header = "{" + entry("a", "[1]", "[0,4]") + "," +
                       entry("\\u0061", "[1]", "[0,4]") + "}";
  EXPECT_TRUE(failsWith(read(header, 4), "the key 'a' twice"));
}

TEST(Safetensors, RefusesBadShapesAndOffsets) {
  auto one = [](const char *shape, const char *offsets) {
    return read("{" + entry("a", shape, offsets) + "}", 8);
  };
  EXPECT_TRUE(failsWith(one("[-2]", "[0,8]"), "'shape'"));
  EXPECT_TRUE(failsWith(one("[1.5]", "[0,8]"), "'shape'"));
  EXPECT_TRUE(failsWith(one("[4611686018427387906]", "[0,8]"), "overflows"));
  EXPECT_TRUE(failsWith(one("[3]", "[0,8]"), "expected 12 bytes"));
  EXPECT_TRUE(failsWith(one("[2]", "[8,0]"), "'data_offsets'"));
  EXPECT_TRUE(failsWith(one("[2]", "[0,18446744073709551615]"), "'data_off"));
  EXPECT_TRUE(failsWith(one("[1]", "[4,8]"), "follows a gap"));
  EXPECT_TRUE(failsWith(one("[1]", "[0,4]"), "expected 4 bytes of data"));
  std::string both =
      "{" + entry("a", "[2]", "[0,8]") + "," + entry("b", "[1]", "[4,8]") + "}";
  EXPECT_TRUE(failsWith(read(both, 8), "'b' overlaps"));
}
