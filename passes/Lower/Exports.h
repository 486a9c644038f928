//===- Exports.h - What a lowered module offers its callers ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_EXPORTS_H
#define SLUICE_PASSES_LOWER_EXPORTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::sluice {

/// On a lowered module: the name of its target.
inline constexpr StringLiteral kTargetAttr = "sluice.target";

/// Globals of a lowered module. The first two are there if it has kernels, and
/// the last is empty until the module is compiled for a particular CPU.
inline constexpr StringLiteral kAssemblyGlobal = "sluice.assembly";
inline constexpr StringLiteral kBinaryGlobal = "sluice.binary";
inline constexpr StringLiteral kCpuFeaturesGlobal = "sluice.cpu_features";

/// On a module whose tables have been lowered: the attributes of each
/// `sluice.table`. It then has the functions of a runtime::TableCode.
inline constexpr StringLiteral kTablesAttr = "sluice.tables";
inline constexpr StringLiteral kTableMoveFunction = "sluice.table.move";
inline constexpr StringLiteral kTableLookUpFunction = "sluice.table.look_up";

inline constexpr StringLiteral kLibrarySymbol = "sluice_library";
inline constexpr StringLiteral kShapesSuffix = "_shapes";

/// One function of a library.
struct Export {
  /// In the IR.
  std::string name;
  /// In C.
  std::string symbol;
  FunctionType signature;
  SmallVector<std::string> argumentNames;
  /// For each argument, the result that it is donated to, or -1.
  SmallVector<int64_t> donations;
  /// How many ranks run it together, or 0 if it needs no communicator.
  int64_t ranks = 0;

  /// The argument that is donated to `result`, or -1.
  int64_t getDonor(size_t result) const {
    const auto *found = llvm::find(donations, static_cast<int64_t>(result));
    return found == donations.end() ? -1 : found - donations.begin();
  }
};

/// Gives each function a symbol: its name, unless C or the library has another
/// use for that.
void chooseSymbols(MutableArrayRef<Export> exports);

/// Replaces all but letters and digits with underscores.
std::string toIdentifier(StringRef text);

/// Keeps `exports` in an attribute of `module`.
void writeExports(ModuleOp module, ArrayRef<Export> exports);
FailureOr<SmallVector<Export>> readExports(ModuleOp module);

/// Whether `module` has been through `-sluice-lower-host`.
bool isLowered(ModuleOp module);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_EXPORTS_H
