//===- TuningFile.h - The tiles that sluice-tune has timed ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_TUNINGFILE_H
#define SLUICE_PASSES_TILE_TUNINGFILE_H

#include "Tile/Matmul.h"

#include <map>

namespace mlir::sluice::tile {

/// The matmuls of each kernel.
SmallVector<SmallVector<ScaledMatmulOp>> groupMatmulsByKernel(ModuleOp module);

/// What a tuning file calls the kernel of `ops`, whatever its rows.
std::string describeMatmul(ArrayRef<ScaledMatmulOp> ops, const Tiling &tiling);

/// `128x64x256`.
std::string formatTile(const MatmulTile &tile);

/// The fastest tile for some number of rows.
struct TunedTile {
  int64_t rows;
  MatmulTile tile;
};

/// docs/tuning.md has the format.
class TuningFile {
public:
  TuningFile();
  /// Reports its own errors. An empty path gives a file without entries.
  static FailureOr<TuningFile> read(StringRef path, MLIRContext *context);

  /// Warns if the module has matmuls, and no entry is for any of them.
  void checkUse(ModuleOp module, const Target &target, bool portable) const;

  /// The entries for `ops`, by rising rows. Warns once of each that misfits.
  SmallVector<TunedTile> lookUp(ArrayRef<ScaledMatmulOp> ops,
                                const Tiling &tiling);

  /// Adds or replaces one line, and leaves the others as they are.
  void set(StringRef matmul, const TunedTile &tuned, StringRef comment);
  void print(raw_ostream &os) const;

private:
  struct Entry {
    MatmulTile tile;
    size_t line;
  };

  Location locate(size_t line, MLIRContext *context) const;
  /// Gives what is wrong with the line.
  Obstacle parse(size_t line);

  std::string path;
  std::vector<std::string> lines;
  /// By matmul, and then by rows.
  llvm::StringMap<std::map<int64_t, Entry>> entries;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_TUNINGFILE_H
