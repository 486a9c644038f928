//===- Subprocess.h - Run the assembler and the linker --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_SUBPROCESS_H
#define SLUICE_PASSES_LOWER_SUBPROCESS_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/SmallString.h"

namespace mlir::sluice {

/// A run of another program, with a temporary folder for its files. Failures
/// are diagnostics at `loc`.
class Subprocess {
public:
  explicit Subprocess(Location loc) : loc(loc) {}
  Subprocess(const Subprocess &) = delete;
  Subprocess &operator=(const Subprocess &) = delete;
  ~Subprocess();

  /// Finds `name` in `preferredFolder`, if that is given, or else on the PATH.
  static std::optional<std::string> find(StringRef name,
                                         StringRef preferredFolder);

  /// Finds `name` among the programs of the LLVM that Sluice was built with, or
  /// else on the PATH.
  static std::optional<std::string> findLlvmTool(StringRef name);

  /// Runs `program arguments... -o OUTPUT INPUT` with no shell, where the file
  /// INPUT holds `input`. Returns the bytes of OUTPUT.
  FailureOr<std::string> run(StringRef program, ArrayRef<std::string> arguments,
                             StringRef inputName, StringRef input);

  /// What the program printed.
  StringRef getLog() const { return log; }

private:
  std::string getPath(StringRef name) const;

  Location loc;
  SmallString<128> folder;
  std::string log;
};

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_SUBPROCESS_H
