//===- Race.cpp - Timing the tiles of one matmul --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Race.h"

#include "Call.h"
#include "Compiler/Files.h"
#include "Library.h"
#include "Tile/TuningFile.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::Error;
using llvm::Expected;

/// A tile must beat the default by this much twice, so that noise changes none.
static constexpr double kLeastTunedGain = 1.02;

static Error printOutcome(const MatmulTile &tile, StringRef outcome) {
  return writeFile("-", [&](raw_ostream &os) {
    os << llvm::formatv("  {0,-17} {1}\n", formatTile(tile),
                        outcome.split('\n').first);
  });
}

const SluiceFunction *Race::compile(const MatmulTile &tile,
                                    std::string &complaint) {
  OwningOpRef<ModuleOp> module = trial.build(tile);
  bound = findProgramBound(*module, /*isOnGpu=*/true);
  ScopedDiagnosticHandler keep(module->getContext(), [&](Diagnostic &message) {
    if (complaint.empty() &&
        message.getSeverity() != DiagnosticSeverity::Remark)
      complaint = message.str();
    // The default's diagnostics are those that compiling the program gives.
    return success(!candidates.empty());
  });
  const SluiceLibrary *library = compileAndLoad(*module, options);
  return library ? library->functions : nullptr;
}

Error Race::check(const MatmulTile &tile, ArrayRef<Tensor> results) {
  if (expected.empty())
    expected = results.take_front(results.size() / trial.getCopies());
  for (auto [usual, actual] : llvm::zip_first(expected, results)) {
    if (actual.bytes == usual.bytes)
      continue;
    Comparison comparison =
        compare(actual, usual, findResultBound(*usual.type, bound));
    if (!comparison.matches)
      return makeError("the tile {0} and the default disagree, which is a bug "
                       "in Sluice: {1}",
                       formatTile(tile), comparison.detail);
  }
  return Error::success();
}

Error Race::measure(Candidate &candidate) {
  Expected<Call> call =
      Call::create(*candidate.function, arguments, machine.gpu.get(), nullptr);
  if (!call)
    return call.takeError();
  Expected<std::vector<Tensor>> results = call->run();
  if (!results)
    return results.takeError();
  if (Error error = check(candidate.tile, *results))
    return error;
  Expected<Timing> timing = call->benchmark(Ranks(), /*replays=*/true);
  if (!timing)
    return timing.takeError();
  candidate.microseconds =
      timing->medianSeconds * 1e6 / static_cast<double>(trial.getCopies());
  return Error::success();
}

Error Race::enter(const MatmulTile &tile) {
  std::string complaint;
  Candidate candidate = {tile, compile(tile, complaint)};
  if (candidates.empty()) {
    if (!candidate.function)
      return makeError("cannot compile the default tile, {0}",
                       formatTile(tile));
    if (Error error =
            trial.makeArguments(*candidate.function).moveInto(arguments))
      return error;
    defaultHasWarning = !complaint.empty();
  } else if (!candidate.function ||
             (!complaint.empty() && !defaultHasWarning)) {
    return printOutcome(tile, "left out: " + complaint);
  }
  if (Error error = measure(candidate))
    return error;
  candidates.push_back(candidate);
  return printOutcome(tile,
                      llvm::formatv("{0:F2} us", candidate.microseconds).str());
}

Expected<Race::Candidate> Race::findWinner(Veto veto) {
  Candidate &usual = candidates.front();
  MutableArrayRef<Candidate> rivals = MutableArrayRef(candidates).drop_front();
  std::ranges::sort(rivals, {}, &Candidate::microseconds);
  for (Candidate &rival : rivals) {
    auto isClear = [&] {
      return rival.microseconds * kLeastTunedGain < usual.microseconds;
    };
    if (!isClear())
      break;
    Expected<Obstacle> objection = veto(rival.tile);
    if (!objection)
      return objection.takeError();
    if (const Obstacle &reason = *objection) {
      if (Error error = printOutcome(rival.tile, "left out: " + *reason))
        return error;
      continue;
    }
    for (Candidate *finalist : {&rival, &usual})
      if (Error error = measure(*finalist))
        return error;
    if (isClear())
      return rival;
  }
  return usual;
}
