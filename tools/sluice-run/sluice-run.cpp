//===- sluice-run.cpp - Run a function on tensors from files --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tool.h"
#include "Runner/Run.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir::sluice;
namespace cl = llvm::cl;

int main(int argc, char **argv) {
  initTool(argv[0]);
  cl::OptionCategory category("sluice-run options");
  cl::cat ours(category);
  cl::opt<std::string> program(cl::Positional, cl::Required, ours,
                               cl::desc("<IR or compiled library>"));
  cl::opt<std::string> entry(
      "entry", ours, cl::value_desc("name"),
      cl::desc("The function to run (default: main, or the only one)"));
  cl::opt<std::string> target(
      "target", ours, cl::value_desc("name"),
      cl::desc("Where to run (default: the GPU if there is one, else cpu)"));
  cl::list<std::string> disabled("disable", ours, cl::CommaSeparated,
                                 cl::value_desc("pass,..."),
                                 cl::desc("Passes to leave out"));
  cl::opt<std::string> tuning(
      "tuning", ours, cl::value_desc("file"),
      cl::desc("Take tiles from this file of sluice-tune's"));
  cl::list<std::string> inputs(
      "input", ours, cl::value_desc("file"),
      cl::desc("Arguments: safetensors by name, or npy in order"));
  cl::opt<bool> random("random", ours,
                       cl::desc("Fill the other arguments with random values"));
  cl::opt<uint64_t> seed("seed", ours,
                         cl::desc("The seed for --random (default: 0)"));
  cl::opt<int64_t> dynamicSize(
      "dynamic-size", ours, cl::init(16),
      cl::desc("Each dynamic size of a random argument (default: 16)"));
  cl::opt<std::string> output(
      "output", ours, cl::value_desc("file"),
      cl::desc("Write the results as safetensors (default: summarise them)"));
  cl::opt<bool> check(
      "check", ours,
      cl::desc("Compare with the unoptimised program on the CPU"));
  cl::opt<bool> benchmark(
      "benchmark", ours,
      cl::desc("Print the time of a call and of each kernel"));
  cl::opt<std::string> trace(
      "trace", ours, cl::value_desc("file"),
      cl::desc("Write the benchmark's kernels as a trace for Perfetto"));
  cl::list<std::string> tables("table", ours, cl::value_desc("NAME=PATH"),
                               cl::desc("The folder of an embedding table"));
  cl::list<std::string> imports(
      "import", ours, cl::value_desc("NAME=PATH"),
      cl::desc("Fill a table from a safetensors file first"));
  cl::list<std::string> exports(
      "export", ours, cl::value_desc("NAME=PATH"),
      cl::desc("Write a table to a safetensors file afterwards"));
  cl::opt<int64_t> ranks("ranks", ours,
                         cl::desc("Start this many processes, with {rank} in "
                                  "file names for each one's number"));
  cl::opt<double> timeout(
      "timeout", ours, cl::init(60), cl::value_desc("seconds"),
      cl::desc("How long a rank waits for another (default: 60)"));
  cl::opt<decltype(SLUICE_ENGINE_AUTO)> engine(
      "engine", ours, cl::desc("What carries a GPU's collectives"),
      cl::init(SLUICE_ENGINE_AUTO),
      cl::values(clEnumValN(SLUICE_ENGINE_AUTO, "auto",
                            "Whichever suits each (default)"),
                 clEnumValN(SLUICE_ENGINE_KERNELS, "kernels",
                            "Generated kernels, on one node"),
                 clEnumValN(SLUICE_ENGINE_NCCL, "nccl", "NCCL or RCCL")));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Runs a function with Sluice\n");

  RunOptions options = {.program = program,
                        .entry = entry,
                        .target = target,
                        .disabled = disabled,
                        .tuning = tuning,
                        .inputs = inputs,
                        .random = std::nullopt,
                        .tables = {{tables.begin(), tables.end()},
                                   {imports.begin(), imports.end()},
                                   {exports.begin(), exports.end()}},
                        .output = output,
                        .check = check,
                        .benchmark = benchmark,
                        .trace = trace,
                        .ranks = std::nullopt,
                        .timeoutSeconds = timeout,
                        .engine = engine,
                        .commandLine = {argv, argv + argc}};
  if (ranks.getNumOccurrences() != 0)
    options.ranks = ranks;
  if (random)
    options.random = {.seed = seed, .dynamicSize = dynamicSize};
  return mlir::failed(runProgram(options)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
