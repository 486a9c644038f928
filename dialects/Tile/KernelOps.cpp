//===- KernelOps.cpp - Kernels, their roles and their launches ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static LogicalResult verifyLayouts(Operation *op, ArrayAttr layouts,
                                   int64_t warps) {
  for (auto layout : layouts.getAsRange<LayoutAttr>())
    if (getNumValues(layout.getWarps()) != warps)
      return op->emitOpError() << "has " << warps << " warps, but a layout for "
                               << getNumValues(layout.getWarps());
  return success();
}

//===----------------------------------------------------------------------===//
// KernelOp
//===----------------------------------------------------------------------===//

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  Properties &properties = result.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseArguments = [&](StringRef keyword) -> ParseResult {
    return failure(parser.parseKeyword(keyword) ||
                   parser.parseArgumentList(arguments,
                                            OpAsmParser::Delimiter::Paren,
                                            /*allowType=*/true));
  };
  if (parser.parseSymbolName(properties.sym_name))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("portable")))
    properties.portable = parser.getBuilder().getUnitAttr();
  if (succeeded(parser.parseOptionalKeyword("early")))
    properties.early = parser.getBuilder().getUnitAttr();
  if (parseArguments("ins"))
    return failure();
  size_t numInputs = arguments.size();
  int64_t warps = 0;
  if (parseArguments("outs") || parser.parseKeyword("warps") ||
      parser.parseLParen() || parser.parseInteger(warps) ||
      parser.parseRParen() || parser.parseKeyword("layouts") ||
      parser.parseAttribute(properties.layouts) ||
      parser.parseOptionalAttrDictWithKeyword(result.attributes))
    return failure();
  Builder &builder = parser.getBuilder();
  properties.warps = builder.getI64IntegerAttr(warps);
  properties.num_outputs = builder.getI64IntegerAttr(
      static_cast<int64_t>(arguments.size() - numInputs));

  Region *body = result.addRegion();
  if (parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  auto printArgument = [&](BlockArgument argument) {
    printer.printRegionArgument(argument);
  };
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << (getPortable() ? " portable" : "") << (getEarly() ? " early" : "")
          << " ins(";
  llvm::interleaveComma(getInputs(), printer, printArgument);
  printer << ") outs(";
  llvm::interleaveComma(getOutputs(), printer, printArgument);
  printer << ") warps(" << getWarps() << ") layouts " << getLayouts();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           getAttributeNames());
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

bool tile::isContiguousBuffer(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && memref.getLayout().isIdentity() &&
         !memref.getMemorySpace() && memref.getElementType().isIntOrFloat();
}

LogicalResult KernelOp::verify() {
  if (getNumOutputs() > getBody()->getNumArguments())
    return emitOpError("has more outputs than arguments");
  for (BlockArgument argument : getBody()->getArguments()) {
    bool isScalarInput = argument.getType().isIntOrIndexOrFloat() &&
                         argument.getArgNumber() < getInputs().size();
    if (!isScalarInput && !isContiguousBuffer(argument.getType()))
      return emitOpError() << "takes contiguous memrefs, and scalars as "
                           << "inputs, but argument " << argument.getArgNumber()
                           << " is " << argument.getType();
  }
  return verifyLayouts(*this, getLayouts(), getWarps());
}

bool tile::canRunEarly(Operation *op) {
  WalkResult walk = op->walk([](Operation *nested) {
    bool onlyHoldsOps =
        nested->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
        !isa<MemoryEffectOpInterface>(nested);
    return isa<PreloadOp, RingOp>(nested) || onlyHoldsOps ||
                   isMemoryEffectFree(nested)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return !walk.wasInterrupted();
}

static LogicalResult verifyRoles(KernelOp kernel) {
  if (kernel.getOps<RoleOp>().empty())
    return success();
  int64_t warps = 0;
  for (Operation &op : *kernel.getBody()) {
    if (auto role = dyn_cast<RoleOp>(op))
      warps += role.getWarps();
    else if (warps != 0 || !canRunEarly(&op))
      return op.emitOpError(
          "must be inside a role: only rings, preloads and ops without "
          "effects may come before the roles, and none after");
  }
  if (std::cmp_not_equal(warps, kernel.getWarps()))
    return kernel.emitOpError() << "has " << kernel.getWarps()
                                << " warps, but its roles have " << warps;
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  WalkResult writes = walk([&](MemoryEffectOpInterface op) {
    SmallVector<MemoryEffects::EffectInstance> effects;
    op.getEffects<MemoryEffects::Write>(effects);
    for (const auto &effect : effects) {
      Value target = effect.getValue();
      if (auto view = target && isa<vector::TransferWriteOp>(op)
                          ? target.getDefiningOp<memref::ReinterpretCastOp>()
                          : nullptr)
        target = view.getSource();
      if (target && !llvm::is_contained(getOutputs(), target)) {
        op.emitOpError("must write straight to one of the kernel's `outs`");
        return WalkResult::interrupt();
      }
    }
    return WalkResult::advance();
  });
  return failure(writes.wasInterrupted() || failed(verifyRoles(*this)));
}

LogicalResult RoleOp::verify() {
  auto writesMemory = [](MemoryEffectOpInterface op) -> WalkResult {
    SmallVector<MemoryEffects::EffectInstance> effects;
    op.getEffects<MemoryEffects::Write>(effects);
    return failure(llvm::any_of(effects, [](const auto &effect) {
      return effect.getResource() != SharedTiles::get();
    }));
  };
  if (getEarly() && getBody()->walk(writesMemory).wasInterrupted())
    return emitOpError("is early, so it must write no memory");
  auto kernel = (*this)->getParentOfType<KernelOp>();
  if (getEarly() &&
      (!kernel.getEarly() || *kernel.getOps<RoleOp>().begin() == *this))
    return emitOpError(
        "is early, so its kernel must be, and it must not be the "
        "first role");
  return verifyLayouts(*this, getLayouts(), getWarps());
}

//===----------------------------------------------------------------------===//
// LaunchOp
//===----------------------------------------------------------------------===//

void LaunchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : (*this)->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

LogicalResult LaunchOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  for (Value output : getOutputs())
    if (isa<TensorType>(output.getType()))
      shapes.push_back(tensor::getMixedSizes(builder, getLoc(), output));
  return success();
}

/// Canonicalization may find sizes that a kernel leaves open.
static bool knowsMoreSizes(Type given, Type wanted) {
  auto from = dyn_cast<MemRefType>(given), to = dyn_cast<MemRefType>(wanted);
  return from && to && from.getRank() == to.getRank() &&
         isContiguousBuffer(from) &&
         from.getElementType() == to.getElementType() &&
         llvm::all_of_zip(from.getShape(), to.getShape(),
                          [](int64_t known, int64_t size) {
                            return known == size || ShapedType::isDynamic(size);
                          });
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "finds no sluice_tile.kernel " << getKernelAttr();
  if (getInputs().size() != kernel.getInputs().size() ||
      getOutputs().size() != kernel.getOutputs().size())
    return emitOpError() << "expected " << kernel.getInputs().size()
                         << " ins and " << kernel.getOutputs().size()
                         << " outs, got " << getInputs().size() << " and "
                         << getOutputs().size();
  for (auto [operand, argument] :
       llvm::zip_equal(getKernelOperands(), kernel.getBody()->getArguments())) {
    Type type = operand.getType();
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && tensor.getElementType().isIntOrFloat())
      type = MemRefType::get(tensor.getShape(), tensor.getElementType());
    if (type != argument.getType() && !knowsMoreSizes(type, argument.getType()))
      return emitOpError() << "expected " << argument.getType()
                           << " for argument " << argument.getArgNumber()
                           << ", got " << operand.getType();
  }
  return success();
}
