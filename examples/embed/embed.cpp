//===- embed.cpp - A host compiler that embeds Sluice, in C++ -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// usage: embed-cpp FILE [TARGET]
//
// Prints FILE optimised or, given a target, lowered for it.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"
#include "sluice/Compiler/Pipelines.h"
#include "sluice/Compiler/Registration.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;

namespace {
/// A pass of the host's own, which looks at what Sluice has raised.
struct CountMatmuls : PassWrapper<CountMatmuls, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CountMatmuls)

  void runOnOperation() override {
    int count = 0;
    getOperation().walk([&](sluice::ScaledMatmulOp) { ++count; });
    llvm::outs() << "// scaled matmuls: " << count << "\n";
    markAllAnalysesPreserved();
  }
};
} // namespace

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3) {
    llvm::errs() << "usage: embed-cpp FILE [TARGET]\n";
    return 1;
  }
  DialectRegistry registry;
  sluice::registerSluice(registry);
  MLIRContext context(registry);
  auto module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  auto pm = PassManager::on<ModuleOp>(&context);
  pm.addPass(createCSEPass());
  sluice::buildOptimizePipeline(pm);
  pm.addPass(std::make_unique<CountMatmuls>());
  if (argc == 3) {
    sluice::LowerOptions options;
    options.target = argv[2];
    auto emitError = [&] { return mlir::emitError(module->getLoc()); };
    if (failed(sluice::buildLowerPipeline(pm, options, emitError)))
      return 1;
  }
  if (failed(pm.run(*module)))
    return 1;
  module->print(llvm::outs());
  return 0;
}
