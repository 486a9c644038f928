//===- sluice-tune.cpp - Time a program's matmuls with several tiles ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tool.h"
#include "Runner/Tune.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir::sluice;
namespace cl = llvm::cl;

int main(int argc, char **argv) {
  initTool(argv[0]);
  cl::OptionCategory category("sluice-tune options");
  cl::cat ours(category);
  cl::opt<std::string> program(cl::Positional, cl::Required, ours,
                               cl::desc("<IR file>"));
  cl::opt<std::string> output("o", cl::Required, ours, cl::value_desc("file"),
                              cl::desc("The tuning file to make or add to"));
  cl::opt<std::string> target(
      "target", ours, cl::value_desc("name"),
      cl::desc("What to tune for (default: the GPU's newest target)"));
  cl::list<std::string> disabled("disable", ours, cl::CommaSeparated,
                                 cl::value_desc("pass,..."),
                                 cl::desc("Passes to leave out"));
  cl::list<int64_t> rows(
      "rows", ours, cl::CommaSeparated, cl::value_desc("M,..."),
      cl::list_init<int64_t>({1, 16, 64, 128, 512, 4096}),
      cl::desc("Those of a dynamic M (default: 1,16,64,128,512,4096)"));
  cl::opt<int64_t> candidates(
      "candidates", ours, cl::init(12), cl::value_desc("count"),
      cl::desc("The most tiles to time for each (default: 12)"));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Finds the fastest tiles on a GPU\n");
  return mlir::failed(tuneProgram({.program = program,
                                   .output = output,
                                   .target = target,
                                   .disabled = disabled,
                                   .rows = rows,
                                   .candidates = candidates}))
             ? EXIT_FAILURE
             : EXIT_SUCCESS;
}
