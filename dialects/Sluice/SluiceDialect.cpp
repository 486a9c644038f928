//===- SluiceDialect.cpp - The sluice dialect and its interfaces ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

#include "sluice/Dialect/Sluice/SluiceDialect.cpp.inc"

namespace {

struct SluiceInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Bytecode carries the dialect's version, so that a newer file is refused
/// instead of misread.
struct SluiceBytecode : BytecodeDialectInterface {
  explicit SluiceBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  /// Goes up when an op's operands, properties or meaning change.
  static constexpr uint64_t kVersion = 1;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version != kVersion) {
      reader.emitError() << "expected version " << kVersion
                         << " of the sluice dialect, but the file has version "
                         << version;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

} // namespace

void SluiceDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "sluice/Dialect/Sluice/SluiceOps.cpp.inc"
      >();
  addInterfaces<SluiceBytecode, SluiceInliner>();
}

Operation *SluiceDialect::materializeConstant(OpBuilder &builder,
                                              Attribute value, Type type,
                                              Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
