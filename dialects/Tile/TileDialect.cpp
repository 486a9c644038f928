//===- TileDialect.cpp - The sluice_tile dialect and its syntax -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../VersionedBytecode.h"
#include "mlir/IR/DialectImplementation.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Far more than shared memory holds, and far from overflow.
static constexpr int64_t kMaxExtent = 1 << 16;

static ParseResult parseTile(AsmParser &parser, VectorType &tile) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element))
    return failure();
  auto isExtent = [](int64_t size) { return size > 0 && size <= kMaxExtent; };
  if (shape.size() != 2 || !llvm::all_of(shape, isExtent))
    return parser.emitError(loc, "expected rows and columns from 1 to ")
           << kMaxExtent;
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({8u, 16u, 32u}, element.getIntOrFloatBitWidth()))
    return parser.emitError(loc, "expected elements of 8, 16 or 32 bits, got ")
           << element;
  tile = VectorType::get(shape, element);
  return success();
}

static void printTile(AsmPrinter &printer, VectorType tile) {
  printer.printDimensionList(tile.getShape());
  printer << 'x' << tile.getElementType();
}

static ParseResult parseDigits(AsmParser &parser, SmallVector<Digit> &digits) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    Digit &digit = digits.emplace_back();
    return failure(parser.parseInteger(digit.size) ||
                   parser.parseKeyword("by") || parser.parseLSquare() ||
                   parser.parseInteger(digit.step[0]) || parser.parseComma() ||
                   parser.parseInteger(digit.step[1]) || parser.parseRSquare());
  });
}

static void printDigits(AsmPrinter &printer, ArrayRef<Digit> digits) {
  printer << '[';
  llvm::interleaveComma(digits, printer, [&](const Digit &digit) {
    printer << digit.size << " by [" << digit.step[0] << ", " << digit.step[1]
            << ']';
  });
  printer << ']';
}

static ParseResult
parseIndices(OpAsmParser &parser,
             SmallVectorImpl<OpAsmParser::UnresolvedOperand> &indices,
             SmallVectorImpl<Type> &types, DenseI64ArrayAttr &wholeDims) {
  SmallVector<int64_t> dims;
  auto parseIndex = [&]() -> ParseResult {
    if (succeeded(parser.parseOptionalColon())) {
      dims.push_back(std::ssize(dims) + std::ssize(indices));
      return success();
    }
    Type &type = types.emplace_back(parser.getBuilder().getIndexType());
    return failure(
        parser.parseOperand(indices.emplace_back()) ||
        (succeeded(parser.parseOptionalColon()) && parser.parseType(type)));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseIndex))
    return failure();
  wholeDims = parser.getBuilder().getDenseI64ArrayAttr(dims);
  return success();
}

static void printIndices(OpAsmPrinter &printer, Operation *, ValueRange indices,
                         TypeRange, ArrayRef<int64_t> wholeDims) {
  printer << '[';
  llvm::interleaveComma(RowAccess(Value(), indices, wholeDims).indices, printer,
                        [&](Value index) {
                          if (!index)
                            printer << ':';
                          else if (index.getType().isIndex())
                            printer << index;
                          else
                            printer << index << " : " << index.getType();
                        });
  printer << ']';
}

#include "sluice/Dialect/Tile/TileDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "sluice/Dialect/Tile/TileAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "sluice/Dialect/Tile/TileTypes.cpp.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Tile/TileOps.cpp.inc"

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "sluice/Dialect/Tile/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "sluice/Dialect/Tile/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "sluice/Dialect/Tile/TileOps.cpp.inc"
      >();
  addInterfaces<VersionedBytecode<1>>();
}
