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
                                             const Call::Device *gpu) {
  Expected<Call> call = Call::create(function, arguments, gpu);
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
  Error readInputs();
  Error chooseTarget(StringRef name);
  Error openLibrary();
  LogicalResult compileSource();
  Error execute();
  Error check(ArrayRef<Tensor> arguments, ArrayRef<Tensor> results);
  Error benchmark(const SluiceFunction &function, ArrayRef<Tensor> arguments);
  Error print(const std::string &line) const;

  const RunOptions &options;
  bool isCompiled = isLibraryFile(options.program);
  std::vector<InputFile> inputs;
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
  return Error::success();
}

Error Runner::readInputs() {
  for (const std::string &path : options.inputs) {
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
  if (Error error = findMachine(name).moveInto(machine))
    return error;
  llvm::errs() << "sluice-run: running on " << machine.target
               << (machine.detail.empty() ? "" : " (" + machine.detail + ")")
               << "\n";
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
    return writeFile("-", [&](raw_ostream &os) { os << line << "\n"; });
  llvm::errs() << line << "\n";
  return Error::success();
}

Error Runner::check(ArrayRef<Tensor> arguments, ArrayRef<Tensor> results) {
  Expected<const SluiceFunction &> function =
      findFunction(*unoptimised, options.entry);
  if (!function)
    return function.takeError();
  Expected<std::vector<Tensor>> references =
      runOnce(*function, arguments, /*gpu=*/nullptr);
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
  Expected<Call> call = Call::create(function, arguments, machine.gpu.get());
  if (!call)
    return call.takeError();
  Expected<Timing> timing = call->benchmark();
  if (!timing)
    return timing.takeError();
  return print(llvm::formatv("benchmark: {0:F2} us per call on {1}, the median "
                             "of {2} {3}",
                             timing->medianSeconds * 1e6, machine.target,
                             timing->samples,
                             machine.gpu ? "graph replays" : "calls"));
}

Error Runner::execute() {
  Expected<const SluiceFunction &> function =
      findFunction(*library, options.entry);
  if (!function)
    return function.takeError();
  Expected<std::vector<Tensor>> arguments =
      bindArguments(ArrayRef(function->arguments, function->numArguments),
                    inputs, options.random);
  if (!arguments)
    return arguments.takeError();
  Expected<std::vector<Tensor>> results =
      runOnce(*function, *arguments, machine.gpu.get());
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
  if (options.output.empty())
    return Error::success();
  return writeFile(options.output,
                   [&](raw_ostream &os) { writeSafetensors(*results, os); });
}

LogicalResult Runner::run() {
  if (failed(report(checkOptions())) || failed(report(readInputs())) ||
      failed(isCompiled ? report(openLibrary()) : compileSource()))
    return failure();
  return report(execute());
}

LogicalResult mlir::sluice::runProgram(const RunOptions &options) {
  return Runner(options).run();
}
