//===- Files.h - Read and write whole files -------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_FILES_H
#define SLUICE_LIB_COMPILER_FILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::sluice {

/// An error whose message is `llvm::formatv(format, values...)`.
template <typename... Values>
llvm::Error makeError(const char *format, Values &&...values) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Values>(values)...).str());
}

/// Users' text, in quotes, escaped and shortened to fit in a message.
std::string quote(StringRef text);

/// Maps or reads `path`, or standard input for `-`, into page-aligned memory.
/// Refuses more than `maxBytes`, and more than 2 GiB from a pipe. `endsInNul`
/// puts a NUL after the bytes, which may take a copy.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(StringRef path, uint64_t maxBytes, bool endsInNul);

/// Replaces `path` with all that `write` produces, or fails and leaves it as it
/// was. Standard output (`-`), pipes and devices are written directly.
llvm::Error writeFile(StringRef path, function_ref<void(raw_ostream &)> write);
/// The same, for a `write` that can fail.
llvm::Error tryToWriteFile(StringRef path,
                           function_ref<llvm::Error(raw_ostream &)> write);

/// Fails if it is plain beforehand that writeFile would.
llvm::Error checkWritable(StringRef path);

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_FILES_H
