//===- Tune.cpp - What sluice-tune does -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tune.h"

#include "Call.h"
#include "Check.h"
#include "Compiler/Files.h"
#include "Compiler/Source.h"
#include "Compiler/Stages.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "Machine.h"
#include "Tile/MatmulVariants.h"
#include "Trial.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::Error;
using llvm::Expected;

/// A tile must beat the default by this much twice, so that noise changes none.
static constexpr double kLeastTunedGain = 1.02;
/// A tuning file's numbers have nine digits.
static constexpr int64_t kMostTunedRows = 999'999'999;

namespace {
struct Candidate {
  MatmulTile tile;
  const SluiceFunction *function = nullptr;
  /// Of one launch.
  double microseconds = 0;
};

/// Tiles of one matmul at one number of rows. The first is the default.
class Race {
public:
  Race(const Trial &trial, const LowerOptions &options, const Machine &machine)
      : trial(trial), options(options), machine(machine) {}

  /// Compiles, checks and times a tile, or says why it does not take part.
  Error enter(const MatmulTile &tile);
  const Candidate &getDefault() const { return candidates.front(); }
  Expected<Candidate> findWinner();

private:
  /// `complaint` gets the first error or warning.
  const SluiceFunction *compile(const MatmulTile &tile, std::string &complaint);
  Error check(const MatmulTile &tile, ArrayRef<Tensor> results);
  Error measure(Candidate &candidate);

  const Trial &trial;
  const LowerOptions &options;
  const Machine &machine;
  SmallVector<Candidate> candidates;
  std::vector<Tensor> arguments, expected;
  Bound bound;
};

class Tuner {
public:
  explicit Tuner(const TuneOptions &options) : options(options) {}
  LogicalResult run();

private:
  Error checkOptions() const;
  LogicalResult chooseGpu();
  FailureOr<TuningFile> readOutput() const;
  LogicalResult tune(ArrayRef<ScaledMatmulOp> ops);
  LogicalResult tuneRows(ArrayRef<ScaledMatmulOp> ops, const Tiling &tiling,
                         int64_t rows);

  const TuneOptions &options;
  MLIRContext *context = nullptr;
  Machine machine;
  LowerOptions lowering;
  const Target *target = nullptr;
  /// The matmuls with their rows.
  llvm::StringSet<> done;
};
} // namespace

static Error say(const std::string &line) {
  return writeFile("-", [&](raw_ostream &os) { os << line << "\n"; });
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
  for (auto [ours, theirs] : llvm::zip_first(expected, results)) {
    if (ours.bytes == theirs.bytes)
      continue;
    Comparison comparison =
        compare(theirs, ours, findResultBound(*ours.type, bound));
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
  } else if (!candidate.function || !complaint.empty()) {
    return say(llvm::formatv("  {0,-12} left out: {1}", formatTile(tile),
                             StringRef(complaint).split('\n').first));
  }
  if (Error error = measure(candidate))
    return error;
  candidates.push_back(candidate);
  return say(llvm::formatv("  {0,-12} {1:F2} us", formatTile(tile),
                           candidate.microseconds));
}

Expected<Candidate> Race::findWinner() {
  Candidate &usual = candidates.front();
  Candidate &best =
      *std::ranges::min_element(candidates, {}, &Candidate::microseconds);
  auto isClear = [&] {
    return best.microseconds * kLeastTunedGain < usual.microseconds;
  };
  if (isClear())
    for (Candidate *finalist : {&best, &usual})
      if (Error error = measure(*finalist))
        return error;
  return isClear() ? best : usual;
}

FailureOr<TuningFile> Tuner::readOutput() const {
  // As `mktemp` leaves one.
  llvm::sys::fs::file_status status;
  bool isNew = llvm::sys::fs::status(options.output, status) ||
               (is_regular_file(status) && status.getSize() == 0);
  return TuningFile::read(isNew ? "" : options.output, context);
}

LogicalResult Tuner::tuneRows(ArrayRef<ScaledMatmulOp> ops,
                              const Tiling &tiling, int64_t rows) {
  std::string matmul = describeMatmul(ops, tiling);
  std::string title = llvm::formatv("{0} m={1}", matmul, rows);
  if (!done.insert(title).second)
    return success();
  if (failed(report(say(title))))
    return failure();

  Trial trial(ops, rows);
  LowerOptions trialOptions = lowering;
  if (tiling.isPortable())
    trialOptions.disabled.emplace_back("tma");
  Race race(trial, trialOptions, machine);
  SmallVector<MatmulTile> tiles = rankTiles(tiling, rows);
  for (const MatmulTile &tile : ArrayRef(tiles).take_front(options.candidates))
    if (failed(report(race.enter(tile))))
      return failure();
  Expected<Candidate> winner = race.findWinner();
  if (!winner)
    return report(winner.takeError());

  const Candidate &usual = race.getDefault();
  std::string comment = llvm::formatv(
      "{0:F2} us, {1}", winner->microseconds,
      winner->tile == usual.tile
          ? "the default"
          : llvm::formatv("{0:F2}x the default",
                          usual.microseconds / winner->microseconds)
                .str());
  // Saved at once, so that an interrupted run keeps what it has found.
  FailureOr<TuningFile> file = readOutput();
  if (failed(file))
    return failure();
  file->set(matmul, {rows, winner->tile}, comment);
  if (Error error =
          writeFile(options.output, [&](raw_ostream &os) { file->print(os); }))
    return report(std::move(error));
  return report(say("  chose " + formatTile(winner->tile) + ": " + comment));
}

static Obstacle findTuningObstacle(ScaledMatmulOp op, const Tiling &tiling) {
  const Matmul &matmul = tiling.matmul;
  if (op.getTile())
    return "it names its own tile";
  if (ShapedType::isDynamic(matmul.getColumns()) ||
      ShapedType::isDynamic(matmul.getDepth()))
    return "N or K is dynamic";
  if (matmul.getRows() == 0 || matmul.getRows() > kMostTunedRows)
    return llvm::formatv("it has {0} rows", matmul.getRows());
  return tiling.findObstacle();
}

LogicalResult Tuner::tune(ArrayRef<ScaledMatmulOp> ops) {
  Matmul matmul(ops);
  std::unique_ptr<Tiling> tiling = chooseTiling(
      matmul, *target, llvm::is_contained(options.disabled, "tma"));
  if (Obstacle obstacle = findTuningObstacle(ops.front(), *tiling)) {
    emitRemark(ops.front()->getLoc(), "this matmul is not tuned: " + *obstacle);
    return success();
  }
  if (ShapedType::isStatic(matmul.getRows()))
    return tuneRows(ops, *tiling, matmul.getRows());
  return success(llvm::all_of(options.rows, [&](int64_t rows) {
    return succeeded(tuneRows(ops, *tiling, rows));
  }));
}

/// The matmuls of each kernel.
static SmallVector<SmallVector<ScaledMatmulOp>> findSiblings(ModuleOp module) {
  llvm::MapVector<Operation *, SmallVector<ScaledMatmulOp>> kernels;
  module.walk([&](ScaledMatmulOp op) {
    kernels[isa<FusionOp>(op->getParentOp()) ? op->getParentOp() : op]
        .push_back(op);
  });
  return llvm::to_vector(llvm::make_second_range(kernels));
}

Error Tuner::checkOptions() const {
  for (int64_t rows : options.rows)
    if (rows < 1 || rows > kMostTunedRows)
      return makeError("expected --rows from 1 to {0}, found {1}",
                       kMostTunedRows, rows);
  if (options.candidates < 1)
    return makeError("expected --candidates of 1 or more, found {0}",
                     options.candidates);
  if (llvm::is_contained(options.disabled, "outline-tiles"))
    return makeError("with --disable=outline-tiles there are no tiles to tune");
  if (isLibraryFile(options.program))
    return makeError("tuning needs the program's IR, but {0} is compiled",
                     options.program);
  if (options.output.empty() || options.output == "-")
    return makeError("expected a file's name for -o");
  return checkWritable(options.output);
}

LogicalResult Tuner::chooseGpu() {
  auto emitError = [&] { return mlir::emitError(UnknownLoc::get(context)); };
  if (!options.target.empty() && !lookupTarget(options.target, emitError))
    return failure();
  if (failed(report(findMachine(options.target, 0).moveInto(machine))))
    return failure();
  if (!machine.gpu)
    return report(
        makeError("tuning needs a real GPU, not {0}{1}", machine.target,
                  machine.detail.empty() ? "" : "; " + machine.detail));
  llvm::errs() << llvm::formatv("sluice-tune: running on {0} ({1})\n",
                                machine.target, machine.detail);
  lowering = {machine.target, options.disabled};
  target = checkLowerOptions(lowering, emitError);
  return success(target != nullptr);
}

LogicalResult Tuner::run() {
  if (failed(report(checkOptions())))
    return failure();
  std::unique_ptr<Source> source = Source::load(options.program);
  if (!source)
    return failure();
  ModuleOp module = source->getModule();
  context = module.getContext();
  if (failed(readOutput()) || failed(chooseGpu()))
    return failure();

  PassManager pm(module->getName());
  addRaisingStages(pm, lowering);
  addOptimizingStages(pm, lowering);
  if (failed(pm.run(module)))
    return failure();
  context->loadDialect<func::FuncDialect, TileDialect>();
  for (ArrayRef<ScaledMatmulOp> ops : findSiblings(module))
    if (failed(tune(ops)))
      return failure();
  if (done.empty())
    return report(makeError("{0} has no matmul to tune", options.program));
  return success();
}

LogicalResult mlir::sluice::tuneProgram(const TuneOptions &options) {
  return Tuner(options).run();
}
