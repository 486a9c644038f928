//===- OpSupport.cpp - What the sluice ops' methods share -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;

ArrayRef<int64_t> sluice::detail::getShape(Value array) {
  return cast<ShapedType>(array.getType()).getShape();
}

std::string sluice::detail::formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return "[" + llvm::join(llvm::map_to_vector(shape, format), ", ") + "]";
}

// MLIR would keep such an attribute, and nothing would read it.
LogicalResult sluice::detail::verifySpelling(Operation *op) {
  constexpr unsigned kMostTypos = 2;
  for (NamedAttribute given : op->getDiscardableAttrs())
    for (StringAttr known : op->getName().getAttributeNames())
      if (given.getName().strref().edit_distance(known) <=
          std::min<size_t>(kMostTypos, known.size() / 3))
        return op->emitOpError() << "has no attribute " << given.getName()
                                 << "; did you mean " << known << "?";
  return success();
}

LogicalResult sluice::detail::verifyForm(Operation *op) {
  if (failed(verifySpelling(op)))
    return failure();
  bool onTensors = op->getNumResults() != 0;
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes())) {
    auto buffer = dyn_cast<MemRefType>(type);
    if (onTensors && buffer)
      return op->emitOpError("has results, so expected operand #")
             << index << " to be a tensor, but got " << type;
    if (!onTensors && !buffer)
      return op->emitOpError("has no results, so expected operand #")
             << index << " to be a memref, but got " << type;
    if (buffer && !buffer.getLayout().isIdentity())
      return op->emitOpError("expected operand #")
             << index << " to have the identity layout, but got " << type;
  }
  return success();
}

LogicalResult sluice::detail::verifyShape(Operation *op, const Twine &name,
                                          Value array,
                                          ArrayRef<int64_t> expected) {
  if (succeeded(verifyCompatibleShape(getShape(array), expected)))
    return success();
  return op->emitOpError("expected ")
         << name << " to have shape " << formatShape(expected) << ", but got "
         << formatShape(getShape(array));
}

void sluice::detail::getBufferEffects(
    Operation *op, unsigned numOutputs,
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (operand.getOperandNumber() + numOutputs < op->getNumOperands())
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

SmallVector<OpFoldResult>
sluice::detail::reifyShape(OpBuilder &b, Value result,
                           function_ref<Value(int64_t)> getSize) {
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(getShape(result))) {
    if (ShapedType::isDynamic(size))
      sizes.push_back(getSize(static_cast<int64_t>(dim)));
    else
      sizes.push_back(b.getIndexAttr(size));
  }
  return sizes;
}

LogicalResult sluice::detail::verifyRank(Operation *op, const Twine &name,
                                         Value array, size_t rank) {
  if (getShape(array).size() == rank)
    return success();
  return op->emitOpError("expected ") << name << " to have rank " << rank
                                      << ", but got " << getShape(array).size();
}

LogicalResult sluice::detail::verifyRows(Operation *op, const Twine &name,
                                         Value array,
                                         ArrayRef<int64_t> expected) {
  if (failed(verifyShape(op, name, array, expected)))
    return failure();
  if (ShapedType::isStaticShape(getShape(array).drop_front()))
    return success();
  return op->emitOpError("expected ")
         << name << " to have static heads and width, but got "
         << formatShape(getShape(array));
}

LogicalResult sluice::detail::verifyStarts(Operation *op, Value starts,
                                           int64_t sequences) {
  if (failed(verifyRank(op, "starts", starts, 1)))
    return failure();
  int64_t entries = getShape(starts)[0];
  if (ShapedType::isDynamic(entries) ||
      (entries != 0 &&
       succeeded(verifyCompatibleDims({entries - 1, sequences}))))
    return success();
  return op->emitOpError("expected starts to have one entry more than there "
                         "are sequences, but got ")
         << formatShape(entries) << " for " << formatShape(sequences);
}

LogicalResult sluice::detail::verifyLayoutNames(Operation *op,
                                                ArrayAttr layouts) {
  for (StringRef name : layouts.getAsValueRange<StringAttr>())
    if (!parseCacheLayout(name))
      return op->emitOpError("expected a layout of nhd, hnd, shuffled_k or "
                             "shuffled_v, but got '")
             << name << "'";
  return success();
}

CacheLayout sluice::detail::getLayout(ArrayAttr layouts, size_t index) {
  if (!layouts)
    return CacheLayout::Nhd;
  return parseCacheLayout(cast<StringAttr>(layouts[index]).getValue())
      .value_or(CacheLayout::Nhd);
}

LogicalResult sluice::detail::verifyCache(Operation *op, const Twine &name,
                                          Value cache, CacheLayout layout) {
  auto complain = [&] {
    return op->emitOpError("expected ")
           << name << ", in layout " << getName(layout) << ", to have ";
  };
  ArrayRef<int64_t> shape = getShape(cache);
  size_t rank = isShuffled(layout) ? 5 : 4;
  if (shape.size() != rank)
    return complain() << "rank " << rank << ", but got " << shape.size();
  int64_t pageElements = 1;
  for (int64_t size : shape.drop_front()) {
    if (size <= 0)
      return complain() << "static, positive sizes after its pages, but got "
                        << formatShape(shape);
    if (llvm::MulOverflow(pageElements, size, pageElements))
      return complain() << "pages of fewer than 2^63 elements, but got "
                        << formatShape(shape);
  }
  int64_t x = CacheShape::get(cache.getType(), layout).x;
  if (isShuffled(layout) && shape.back() != x)
    return complain() << "a last size of " << x
                      << ", the elements in 16 bytes, but got " << shape.back();
  return success();
}
