//===- Reference.cpp - The unoptimised program that --check runs ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference.h"

#include "Call.h"
#include "Compiler/Files.h"
#include "Library.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;

/// Both tables are read into memory to be compared.
static constexpr int64_t kMostComparedElements = 1 << 26;

LogicalResult Reference::compile(ModuleOp module, bool isForGpu) {
  bound = findProgramBound(module, isForGpu);
  ScopedDiagnosticHandler handler(module.getContext(), [](Diagnostic &message) {
    if (message.getSeverity() != DiagnosticSeverity::Error)
      return success();
    message.attachNote(UnknownLoc::get(message.getLocation().getContext()))
        << "in the unoptimised program that --check runs on the CPU";
    return failure();
  });
  auto pm = PassManager::on<ModuleOp>(module.getContext());
  if (failed(parsePassPipeline("sluice-decompose", pm)) ||
      failed(pm.run(module)))
    return failure();
  library = compileAndLoad(
      module,
      {.target = "cpu", .disabled = {"raise", "fuse", "pipeline-prefetch"}});
  return success(library != nullptr);
}

Error Reference::run(StringRef entry, ArrayRef<Tensor> arguments, Ranks &ranks,
                     const TableOptions &tableOptions) {
  Expected<const SluiceFunction &> function = findFunction(*library, entry);
  if (!function)
    return function.takeError();
  Expected<SluiceCommunicator *> communicator =
      ranks.connect("cpu", SLUICE_ENGINE_AUTO);
  if (!communicator)
    return communicator.takeError();
  if (Error error = tables.open(*library, tableOptions, /*areCopies=*/true))
    return error;
  return Call::runOnce(*function, arguments, /*gpu=*/nullptr, *communicator)
      .moveInto(results);
}

Error Reference::check(const Tensor &actual, const Tensor &expected,
                       Printer print) const {
  Comparison comparison =
      compare(actual, expected, findResultBound(*actual.type, bound));
  if (!comparison.matches)
    return makeError("{0} does not match the unoptimised program: {1}",
                     actual.name, comparison.detail);
  return print("check: " + actual.name + " matches: " + comparison.detail);
}

Error Reference::check(ArrayRef<Tensor> actual, const Tables &actualTables,
                       Printer print) const {
  for (auto [result, expected] : llvm::zip_equal(actual, results))
    if (Error error = check(result, expected, print))
      return error;
  for (auto [index, info] :
       llvm::enumerate(ArrayRef(library->tables, library->numTables))) {
    std::string name = "table " + quote(info.name);
    if (info.rows > kMostComparedElements / info.width) {
      if (Error error = print("check: " + name + " is too large to compare"))
        return error;
      continue;
    }
    Tensor rows, expected;
    if (Error error = joinErrors(actualTables.read(index).moveInto(rows),
                                 tables.read(index).moveInto(expected)))
      return error;
    rows.name = name;
    if (Error error = check(rows, expected, print))
      return error;
  }
  return Error::success();
}
