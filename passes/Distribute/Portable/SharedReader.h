//===- SharedReader.h - From shared memory to a product's operands --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDREADER_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDREADER_H

#include "Distribute/Portable/SharedShape.h"
#include "Distribute/Portable/Vendor.h"
#include <map>

namespace mlir::sluice::tile {

/// One lane, as far as reading shared memory depends on it.
struct ReadingLane {
  KernelBuilder &b;
  const Workgroup &workgroup;
  Vendor &vendor;
  Int warp;

  Value load(Type type, Value address) const;
};

/// Loads a tile's elements as they are asked for, by the widest loads that the
/// lanes' positions allow. Positions here are a row and a byte in it.
class SharedReader {
public:
  /// Lane 0 of warp 0 will ask for the elements at `wanted`, of which
  /// neighbours may be loaded together. Other lanes are moved by `lanes`, a
  /// digit for each bit, and by `warps`.
  SharedReader(const ReadingLane &lane, SharedShape shape, Value start,
               ArrayRef<Digit> lanes, ArrayRef<Digit> warps,
               ArrayRef<Position> wanted);

  /// The elements at `positions`, packed into 32-bit words.
  SmallVector<Value> getWords(ArrayRef<Position> positions);

private:
  enum class Method : uint8_t { Runs, Matrices, TransposedMatrices };

  Method chooseMethod(ArrayRef<Position> wanted) const;
  /// Where the load that holds `position` starts, and the byte of what it gives
  /// at which that element stands.
  std::pair<Position, int64_t> split(Position position) const;
  Value getAddress(ArrayRef<Digit> digits, Position position);
  void loadRun(Position first);
  void loadMatrices(Position first);

  ReadingLane lane;
  KernelBuilder &b;
  SharedShape shape;
  Value start;
  SmallVector<Digit> lanes, warps;
  Method method;
  int64_t runBytes;
  /// Where the loads still to come start.
  SmallVector<Position> unloaded;
  /// Words, or one narrower integer, by where their load starts.
  std::map<Position, SmallVector<Value>> loaded;
  /// What getAddress has derived from each set of digits.
  struct Origin {
    SmallVector<Digit> digits;
    Position usedBits;
    Value row, byte, offset;
  };
  SmallVector<Origin, 1> origins;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDREADER_H
