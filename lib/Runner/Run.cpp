//===- Run.cpp - What sluice-run does -------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Run.h"

#include "Call.h"
#include "Compiler/Files.h"
#include "Compiler/Source.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "Lower/Exports.h"
#include "Machine.h"
#include "ProfileFormats.h"
#include "Ranks.h"
#include "Reference.h"
#include "Safetensors.h"
#include "sluice/Target/Target.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;

namespace {
/// One use of sluice-run, step by step.
class Runner {
public:
  explicit Runner(const RunOptions &options) : options(options) {}
  LogicalResult run();

private:
  Error joinRanks();
  std::string nameForRank(StringRef name) const;
  Error readInputs();
  Error chooseTarget(StringRef name);
  Error openLibrary();
  LogicalResult compileSource();
  LogicalResult compile(ModuleOp module);
  Error connect(const SluiceFunction &function);
  TableOptions nameTables() const;
  Expected<std::vector<Tensor>> runAndCheck(const SluiceFunction &function,
                                            ArrayRef<Tensor> arguments);
  Error execute();
  Error finish(ArrayRef<Tensor> results);
  Error benchmark(const SluiceFunction &function, ArrayRef<Tensor> arguments);
  Error describe(const Profile &profile) const;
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
  Reference reference;
};
} // namespace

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
  library = compileAndLoad(module,
                           {machine.target, options.disabled, options.tuning});
  if (!library || !options.check)
    return success(library != nullptr);
  return reference.compile(*original, machine.gpu != nullptr);
}

Error Runner::print(const std::string &line) const {
  if (options.output != "-" && options.trace != "-")
    return writeFile(
        "-", [&](raw_ostream &os) { os << getSpeaker() + line + "\n"; });
  llvm::errs() << getSpeaker() + line + "\n";
  return Error::success();
}

/// Has buffers and tables of its own, as each call may change them.
Error Runner::benchmark(const SluiceFunction &function,
                        ArrayRef<Tensor> arguments) {
  Tables copies;
  if (Error error = copies.open(*library, {.folders = nameTables().folders},
                                /*areCopies=*/true))
    return error;
  bool replays = machine.gpu && library->numTables == 0;
  Expected<Call> call =
      Call::create(function, arguments, machine.gpu.get(), communicator);
  if (!call)
    return call.takeError();
  Expected<Timing> timing = call->benchmark(ranks, replays);
  if (!timing)
    return timing.takeError();
  if (Error error = print(
          llvm::formatv("benchmark: {0:F2} us per call on {1}, the median "
                        "of {2} {3}",
                        timing->medianSeconds * 1e6, machine.target,
                        timing->samples, replays ? "graph replays" : "calls")))
    return error;
  Expected<Profile> profile = call->profile(ranks, replays, *timing);
  return profile ? describe(*profile) : profile.takeError();
}

/// Rank 0 speaks for all, but each may have a trace of its own.
Error Runner::describe(const Profile &profile) const {
  if (ranks.rank == 0 && !profile.spans.empty()) {
    Expected<Ceilings> ceilings = Ceilings::find(machine);
    if (!ceilings)
      return ceilings.takeError();
    for (const std::string &line : formatProfile(profile, *ceilings))
      if (Error error = print(line))
        return error;
  }
  if (options.trace.empty() ||
      (ranks.rank != 0 && !StringRef(options.trace).contains(kRankMark)))
    return Error::success();
  return writeFile(nameForRank(options.trace), [&](raw_ostream &os) {
    writeTrace(profile, machine, ranks.rank, os);
  });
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

TableOptions Runner::nameTables() const {
  TableOptions paths = options.tables;
  for (std::string &path :
       llvm::concat<std::string>(paths.folders, paths.imports, paths.exports))
    path = nameForRank(path);
  return paths;
}

Expected<std::vector<Tensor>>
Runner::runAndCheck(const SluiceFunction &function,
                    ArrayRef<Tensor> arguments) {
  // Whoever mends the name and runs again would update the tables twice.
  if (library->numTables != 0 && !options.output.empty())
    if (Error error = checkWritable(nameForRank(options.output)))
      return error;
  if (!options.trace.empty())
    if (Error error = checkWritable(nameForRank(options.trace)))
      return error;
  Tables tables;
  if (Error error = tables.open(*library, nameTables(), /*areCopies=*/false))
    return error;
  std::vector<Tensor> results;
  // What a call has changed before it fails is kept, as it would be in memory.
  if (Error error =
          Call::runOnce(function, arguments, machine.gpu.get(), communicator)
              .moveInto(results))
    return joinErrors(std::move(error), tables.save(getSpeaker()));
  if (options.output.empty())
    for (const Tensor &result : results)
      if (Error error = print(summarize(result)))
        return error;
  if (options.check) {
    if (Error error =
            reference.run(options.entry, arguments, ranks, nameTables()))
      return error;
    if (Error error =
            reference.check(results, tables, [&](const std::string &line) {
              return print(line);
            }))
      return error;
    reference = {};
  }
  if (Error error = tables.save(getSpeaker()))
    return error;
  if (Error error = tables.writeExports())
    return error;
  return results;
}

Error Runner::execute() {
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
  Expected<std::vector<Tensor>> results = runAndCheck(*function, *arguments);
  if (!results)
    return results.takeError();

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
  if (failed(report(checkOptions(options))))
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
