//===- VersionedBytecode.h - A dialect's version in bytecode --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECTS_VERSIONEDBYTECODE_H
#define SLUICE_DIALECTS_VERSIONEDBYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::sluice {

/// Writes the dialect's version to bytecode, so that a newer file is refused
/// instead of misread. It goes up when an op's operands, properties or meaning
/// change.
template <uint64_t Version>
struct VersionedBytecode : BytecodeDialectInterface {
  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(Version);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version != Version) {
      reader.emitError() << "expected version " << Version << " of the "
                         << getDialect()->getNamespace()
                         << " dialect, but the file has version " << version;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

} // namespace mlir::sluice

#endif // SLUICE_DIALECTS_VERSIONEDBYTECODE_H
