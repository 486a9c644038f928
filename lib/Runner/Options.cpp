//===- Options.cpp - What sluice-run is asked to do -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "Compiler/Files.h"
#include "Library.h"
#include "Ranks.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;

static constexpr int64_t kMostProcesses = 1024;

static Error checkRankOptions(const RunOptions &options) {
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

Error mlir::sluice::checkOptions(const RunOptions &options) {
  for (auto [name, isGiven] : {std::pair("--check", options.check),
                               {"--disable", !options.disabled.empty()},
                               {"--tuning", !options.tuning.empty()}})
    if (isGiven && isLibraryFile(options.program))
      return makeError(
          "{0} needs the program's IR, but {1} is already compiled", name,
          options.program);
  if (StringRef(options.output).ends_with_insensitive(".npy"))
    return makeError("{0}: results are written as safetensors, not npy",
                     options.output);
  if (!options.trace.empty() && !options.benchmark)
    return makeError("--trace needs --benchmark");
  if (!options.trace.empty() && options.trace == options.output)
    return makeError("{0}: --trace and --output need a file each",
                     options.trace);
  if (options.random && options.random->dynamicSize < 0)
    return makeError("expected a --dynamic-size of 0 or more, found {0}",
                     options.random->dynamicSize);
  return checkRankOptions(options);
}
