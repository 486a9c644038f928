//===- sluice-opt.cpp - The opt driver ------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Files.h"
#include "Compiler/Source.h"
#include "Compiler/Tool.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "sluice/Compiler/Registration.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace mlir::sluice;

/// Upstream's driver, between Sluice's loader and an all-or-nothing write.
static LogicalResult optimize(StringRef input, StringRef output,
                              DialectRegistry &registry,
                              const MlirOptMainConfig &config) {
  if (input == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading standard input; end it with Ctrl-D)\n";
  Activity activity("processing " + quote(input));
  auto source = readSource(input, registry);
  if (!source)
    return report(source.takeError());

  std::string result;
  llvm::raw_string_ostream os(result);
  if (failed(MlirOptMain(os, std::move(*source), registry, config)))
    return failure();
  return report(writeFile(output, [&](raw_ostream &file) { file << result; }));
}

int main(int argc, char **argv) {
  initTool(argv[0]);
  DialectRegistry registry;
  registerAllPasses();
  registerSluice(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Sluice optimizer driver\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return asMainReturnCode(optimize(input, output, registry, config));
}
