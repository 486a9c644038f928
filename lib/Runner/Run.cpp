//===- Run.cpp - What sluice-run does -------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Run.h"

#include "Call.h"
#include "Check.h"
#include "Compiler/Files.h"
#include "Compiler/Source.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "Lower/Exports.h"
#include "Machine.h"
#include "Ranks.h"
#include "Safetensors.h"
#include "mlir/Pass/PassRegistry.h"
#include "sluice/Compiler/Emit.h"
#include "sluice/Target/Target.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;

static constexpr StringLiteral kRankMark = "{rank}";
static constexpr int64_t kMostProcesses = 1024;

/// Returns null after printing why.
static const SluiceLibrary *compileAndLoad(ModuleOp module,
                                           const LowerOptions &options) {
  Activity activity("compiling for " + options.target);
  SmallString<128> folder;
  if (auto code = llvm::sys::fs::createUniqueDirectory("sluice-run", folder)) {
    std::ignore = report(makeError(
        "cannot make a temporary folder (see TMPDIR): {0}", code.message()));
    return nullptr;
  }
  llvm::scope_exit remove(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string path = (folder + "/program.so").str();
  if (failed(compileToFile(module, options, OutputKind::Library, path)))
    return nullptr;
  Expected<const SluiceLibrary &> library = loadLibrary(path);
  return failed(report(library.takeError())) ? nullptr : &*library;
}

/// Compiles `module` as it is written: nothing is raised, and each op of
/// Sluice's is its decomposition.
static const SluiceLibrary *compileUnoptimised(ModuleOp module) {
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
    return nullptr;
  return compileAndLoad(module,
                        {.target = "cpu", .disabled = {"raise", "fuse"}});
}

static Expected<std::vector<Tensor>> runOnce(const SluiceFunction &function,
                                             ArrayRef<Tensor> arguments,
                                             const Call::Device *gpu,
                                             SluiceCommunicator *communicator) {
  Expected<Call> call = Call::create(function, arguments, gpu, communicator);
  if (!call)
    return call.takeError();
  return call->run();
}

namespace {
/// One use of sluice-run, step by step.
class Runner {
public:
  explicit Runner(const RunOptions &options) : options(options) {}
  LogicalResult run();

private:
  Error checkOptions() const;
  Error checkRankOptions() const;
  Error joinRanks();
  std::string nameForRank(StringRef name) const;
  Error readInputs();
  Error chooseTarget(StringRef name);
  Error openLibrary();
  LogicalResult compileSource();
  LogicalResult compile(ModuleOp module);
  Error connect(const SluiceFunction &function);
  Expected<std::vector<Tensor>> runOnTables(const SluiceFunction &function,
                                            ArrayRef<Tensor> arguments);
  Error execute();
  Error finish(ArrayRef<Tensor> results);
  Error check(ArrayRef<Tensor> arguments, ArrayRef<Tensor> results);
  Error benchmark(const SluiceFunction &function, ArrayRef<Tensor> arguments);
  Error print(const std::string &line) const;
  std::string getSpeaker() const;
  LogicalResult report(Error error) const;

  const RunOptions &options;
  bool isCompiled = isLibraryFile(options.program);
  std::vector<InputFile> inputs;
  Ranks ranks;
  SluiceCommunicator *communicator = nullptr;
  Machine machine;
  const SluiceLibrary *library = nullptr;
  const SluiceLibrary *unoptimised = nullptr;
  Bound programBound;
};
} // namespace

Error Runner::checkOptions() const {
  if (isCompiled && (options.check || !options.disabled.empty()))
    return makeError("{0} needs the program's IR, but {1} is already compiled",
                     options.check ? "--check" : "--disable", options.program);
  if (StringRef(options.output).ends_with_insensitive(".npy"))
    return makeError("{0}: results are written as safetensors, not npy",
                     options.output);
  if (options.random && options.random->dynamicSize < 0)
    return makeError("expected a --dynamic-size of 0 or more, found {0}",
                     options.random->dynamicSize);
  return checkRankOptions();
}

Error Runner::checkRankOptions() const {
  if (options.ranks && (*options.ranks < 1 || *options.ranks > kMostProcesses))
    return makeError("expected --ranks from 1 to {0}, found {1}",
                     kMostProcesses, *options.ranks);
  if (!(options.timeoutSeconds > 0 &&
        options.timeoutSeconds <= ::sluice::runtime::kLongestTimeout))
    return makeError(
        "expected a --timeout above 0 and of at most {0:F0} s, found {1}",
        ::sluice::runtime::kLongestTimeout, options.timeoutSeconds);
  if (options.ranks.value_or(1) == 1 && !isOneOfSeveral())
    return Error::success();
  for (const std::string &path : llvm::concat<const std::string>(
           ArrayRef(options.program), options.inputs))
    if (bool isStream = false;
        path == "-" || (!llvm::sys::fs::is_other(path, isStream) && isStream))
      return makeError(
          "{0}: each rank reads this for itself, so it must be a file", path);
  return Error::success();
}

Error Runner::joinRanks() {
  if (Error error = ranks.join(options.timeoutSeconds))
    return error;
  if (options.ranks.value_or(ranks.count) != ranks.count)
    return makeError("--ranks is {0}, but {1} processes were started",
                     *options.ranks, ranks.count);
  return Error::success();
}

std::string Runner::nameForRank(StringRef name) const {
  if (!options.ranks && ranks.count == 1)
    return name.str();
  return llvm::join(llvm::split(name, kRankMark), std::to_string(ranks.rank));
}

std::string Runner::getSpeaker() const {
  return ranks.count == 1 ? "" : "rank " + std::to_string(ranks.rank) + ": ";
}

LogicalResult Runner::report(Error error) const {
  if (!error)
    return success();
  return mlir::sluice::report(
      makeError("{0}{1}", getSpeaker(), toString(std::move(error))));
}

Error Runner::readInputs() {
  for (const std::string &name : options.inputs) {
    std::string path = nameForRank(name);
    Activity activity("reading " + quote(path));
    if (Error error = readInputFile(path).moveInto(inputs.emplace_back()))
      return error;
  }
  return Error::success();
}

Error Runner::chooseTarget(StringRef name) {
  if (options.benchmark && name.starts_with("sim:"))
    return makeError("--benchmark cannot time {0}: the simulator's speed says "
                     "nothing of the chip's",
                     name);
  if (Error error = findMachine(name, ranks.rank).moveInto(machine))
    return error;
  if (ranks.rank == 0)
    llvm::errs() << "sluice-run: running on " + machine.target +
                        (machine.detail.empty() ? ""
                                                : " (" + machine.detail + ")") +
                        (ranks.count == 1
                             ? ""
                             : ", with " + std::to_string(ranks.count) +
                                   " ranks") +
                        "\n";
  return Error::success();
}

Error Runner::openLibrary() {
  Expected<const SluiceLibrary &> loaded = loadLibrary(options.program);
  if (!loaded)
    return loaded.takeError();
  library = &*loaded;
  if (!options.target.empty() && options.target != library->target)
    return makeError("{0}: expected a library for {1}, found one for {2}",
                     options.program, quote(options.target),
                     quote(library->target));
  return chooseTarget(library->target);
}

LogicalResult Runner::compileSource() {
  std::unique_ptr<Source> source = Source::load(options.program);
  if (!source)
    return failure();
  ModuleOp module = source->getModule();
  // Rank 0 says what all would.
  std::string withheld;
  ScopedDiagnosticHandler quiet(module.getContext(), [&](Diagnostic &message) {
    if (ranks.rank != 0 && message.getSeverity() == DiagnosticSeverity::Error)
      withheld = message.str();
    return success(ranks.rank != 0);
  });
  bool hasWorked = succeeded(compile(module)), hasWorkedOnFirst = hasWorked;
  if (ranks.agree(hasWorkedOnFirst) != SLUICE_OK)
    return report(makeError("{0}", sluiceLastError()));
  if (hasWorkedOnFirst && !withheld.empty())
    return report(makeError("{0}", withheld));
  return success(hasWorked && hasWorkedOnFirst);
}

LogicalResult Runner::compile(ModuleOp module) {
  auto emitError = [&] {
    return mlir::emitError(UnknownLoc::get(module.getContext()));
  };
  StringRef name = options.target;
  if (auto lowered = module->getAttrOfType<StringAttr>(kTargetAttr);
      lowered && name.empty())
    name = lowered;
  if (!name.empty() && !lookupTarget(name, emitError))
    return failure();
  if (failed(report(chooseTarget(name))))
    return failure();

  if (options.check && module->hasAttr(kTargetAttr))
    mlir::emitWarning(UnknownLoc::get(module.getContext()),
                      "this IR is lowered already, so --check can only compare "
                      "it with itself");
  OwningOpRef<ModuleOp> original = options.check ? module.clone() : nullptr;
  library = compileAndLoad(module, {machine.target, options.disabled});
  if (!library || !options.check)
    return success(library != nullptr);
  programBound = findProgramBound(*original, machine.gpu != nullptr);
  unoptimised = compileUnoptimised(*original);
  return success(unoptimised != nullptr);
}

Error Runner::print(const std::string &line) const {
  if (options.output != "-")
    return writeFile(
        "-", [&](raw_ostream &os) { os << getSpeaker() + line + "\n"; });
  llvm::errs() << getSpeaker() + line + "\n";
  return Error::success();
}

Error Runner::check(ArrayRef<Tensor> arguments, ArrayRef<Tensor> results) {
  Expected<const SluiceFunction &> function =
      findFunction(*unoptimised, options.entry);
  if (!function)
    return function.takeError();
  Expected<SluiceCommunicator *> onCpu =
      ranks.connect("cpu", SLUICE_ENGINE_AUTO);
  if (!onCpu)
    return onCpu.takeError();
  Expected<std::vector<Tensor>> references =
      runOnce(*function, arguments, /*gpu=*/nullptr, *onCpu);
  if (!references)
    return references.takeError();

  for (auto [result, reference] : llvm::zip_equal(results, *references)) {
    Comparison comparison =
        compare(result, reference, findResultBound(*result.type, programBound));
    if (!comparison.matches)
      return makeError("{0} does not match the unoptimised program: {1}",
                       result.name, comparison.detail);
    if (Error error =
            print("check: " + result.name + " matches: " + comparison.detail))
      return error;
  }
  return Error::success();
}

/// Has buffers of its own, as each call may change the donated ones.
Error Runner::benchmark(const SluiceFunction &function,
                        ArrayRef<Tensor> arguments) {
  Expected<Call> call =
      Call::create(function, arguments, machine.gpu.get(), communicator);
  if (!call)
    return call.takeError();
  Expected<Timing> timing = call->benchmark(ranks);
  if (!timing)
    return timing.takeError();
  return print(llvm::formatv("benchmark: {0:F2} us per call on {1}, the median "
                             "of {2} {3}",
                             timing->medianSeconds * 1e6, machine.target,
                             timing->samples,
                             machine.gpu ? "graph replays" : "calls"));
}

Error Runner::connect(const SluiceFunction &function) {
  if (function.ranks == 0)
    return Error::success();
  if (function.ranks != ranks.count)
    return makeError(
        "{0} runs on a grid of {1} ranks, not on {2}: give --ranks={1}",
        quote(function.name), function.ranks, ranks.count);
  return ranks.connect(machine.target, options.engine).moveInto(communicator);
}

/// What a call has changed before it fails is kept, as it would be in memory.
Expected<std::vector<Tensor>>
Runner::runOnTables(const SluiceFunction &function,
                    ArrayRef<Tensor> arguments) {
  Tables tables;
  TableOptions paths = options.tables;
  for (std::string &path :
       llvm::concat<std::string>(paths.folders, paths.imports, paths.exports))
    path = nameForRank(path);
  if (Error error = tables.open(*library, paths))
    return error;
  std::vector<Tensor> results;
  Error error = runOnce(function, arguments, machine.gpu.get(), communicator)
                    .moveInto(results);
  if (Error any = joinErrors(std::move(error), tables.save(getSpeaker())))
    return any;
  if (Error failure = tables.writeExports())
    return failure;
  return results;
}

Error Runner::execute() {
  if (library->numTables != 0 && (options.check || options.benchmark))
    return makeError("--check and --benchmark would run the program again, and "
                     "so change its tables");
  Expected<const SluiceFunction &> function =
      findFunction(*library, options.entry);
  if (!function)
    return function.takeError();
  std::optional<RandomFill> random = options.random;
  if (random)
    random->seed += ranks.rank;
  Expected<std::vector<Tensor>> arguments = bindArguments(
      ArrayRef(function->arguments, function->numArguments), inputs, random);
  if (!arguments)
    return arguments.takeError();
  if (Error error = connect(*function))
    return error;
  Expected<std::vector<Tensor>> results = runOnTables(*function, *arguments);
  if (!results)
    return results.takeError();

  if (options.output.empty())
    for (const Tensor &result : *results)
      if (Error error = print(summarize(result)))
        return error;
  if (options.check)
    if (Error error = check(*arguments, *results))
      return error;
  if (options.benchmark)
    if (Error error = benchmark(*function, *arguments))
      return error;
  return finish(*results);
}

Error Runner::finish(ArrayRef<Tensor> results) {
  if (Error error = ranks.leave())
    return error;
  if (options.output.empty())
    return Error::success();
  if (ranks.count > 1 && !StringRef(options.output).contains(kRankMark)) {
    if (ranks.rank != 0)
      return Error::success();
    llvm::errs() << "sluice-run: writing only rank 0's results, as the "
                    "output's name has no {rank}\n";
  }
  return writeFile(nameForRank(options.output),
                   [&](raw_ostream &os) { writeSafetensors(results, os); });
}

LogicalResult Runner::run() {
  if (failed(report(checkOptions())))
    return failure();
  if (options.ranks.value_or(1) > 1 && !isOneOfSeveral()) {
    // A mistake in the program is then reported once, and not by each rank.
    if (!isCompiled && !Source::load(options.program))
      return failure();
    return startRanks(options.ranks.value_or(1), options.commandLine);
  }
  if (failed(report(joinRanks())) || failed(report(readInputs())) ||
      failed(isCompiled ? report(openLibrary()) : compileSource()))
    return failure();
  return report(execute());
}

LogicalResult mlir::sluice::runProgram(const RunOptions &options) {
  return Runner(options).run();
}
