//===- FilesTest.cpp - Tests of reading and writing files -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Files.h"
#include "Support.h"

#include <filesystem>
#include <fstream>

using namespace mlir;
using namespace mlir::sluice;
namespace fs = std::filesystem;

namespace {
class Files : public testing::Test {
protected:
  void SetUp() override {
    // A '%' is a wildcard to LLVM's temporary files.
    std::string name = testing::TempDir() + "/sluice 100% XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    path = folder / "file";
    std::ofstream(path) << "old";
  }
  void TearDown() override { fs::remove_all(folder); }

  std::string contents() const {
    return cantFail(readFile(path, 100, true))->getBuffer().str();
  }

  fs::path folder;
  std::string path;
};
} // namespace

TEST_F(Files, KeepsTheOldFileUntilTheNewIsWhole) {
  cantFail(writeFile(path, [&](raw_ostream &os) {
    (os << "new").flush();
    EXPECT_EQ(contents(), "old");
  }));
  EXPECT_EQ(contents(), "new");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(folder)), 1);
}

TEST_F(Files, KeepsLinksAndPermissions) {
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  cantFail(writeFile((folder / "link").string(),
                     [](raw_ostream &os) { os << "new"; }));
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(contents(), "new");
  EXPECT_EQ(fs::status(path).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Files, NamesTheCause) {
  auto write = [](raw_ostream &os) { os << "new"; };
  EXPECT_TRUE(failsWith(writeFile(path + "/below", write), "Not a directory"));
  EXPECT_TRUE(failsWith(writeFile(folder.string(), write), "Is a directory"));
  EXPECT_TRUE(failsWith(readFile(folder.string(), 9, true), "Is a directory"));
  EXPECT_TRUE(failsWith(readFile(path, 2, true), "the limit of 2 bytes"));
}

TEST(Quote, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(quote("é\x1B[0m\n"), "'é\\1B[0m\\0A'");
  EXPECT_EQ(quote("\xFF"), "'\\FF'");
}
