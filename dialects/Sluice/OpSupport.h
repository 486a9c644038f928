//===- OpSupport.h - What the sluice ops' methods share -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECTS_SLUICE_OPSUPPORT_H
#define SLUICE_DIALECTS_SLUICE_OPSUPPORT_H

#include "mlir/IR/Builders.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::detail {

ArrayRef<int64_t> getShape(Value array);
std::string formatShape(ArrayRef<int64_t> shape);

/// None of an op's attributes is a misspelling of one that it takes.
LogicalResult verifySpelling(Operation *op);

/// The same, and it is wholly on tensors, or wholly on contiguous memrefs.
LogicalResult verifyForm(Operation *op);

LogicalResult verifyRank(Operation *op, const Twine &name, Value array,
                         size_t rank);

/// A dynamic size agrees with any other.
LogicalResult verifyShape(Operation *op, const Twine &name, Value array,
                          ArrayRef<int64_t> expected);

/// Like `verifyShape`, for `[tokens, heads, width]` with static heads and
/// width.
LogicalResult verifyRows(Operation *op, const Twine &name, Value array,
                         ArrayRef<int64_t> expected);

LogicalResult verifyStarts(Operation *op, Value starts, int64_t sequences);

LogicalResult verifyLayoutNames(Operation *op, ArrayAttr layouts);

/// Checks what `CacheShape::get` relies on.
LogicalResult verifyCache(Operation *op, const Twine &name, Value cache,
                          CacheLayout layout);

/// An entry of a verified `layouts` attribute, which may be absent.
CacheLayout getLayout(ArrayAttr layouts, size_t index);

/// An op writes its last `numOutputs` operands and reads its other buffers.
void getBufferEffects(Operation *op, unsigned numOutputs,
                      SmallVectorImpl<MemoryEffects::EffectInstance> &effects);

LogicalResult verifyStartOnGrid(StartOpInterface op,
                                SymbolTableCollection &symbols);
void getStartEffects(StartOpInterface op,
                     SmallVectorImpl<MemoryEffects::EffectInstance> &effects);

/// The sizes of `result`: its static ones, and `getSize(dim)` for the others.
SmallVector<OpFoldResult> reifyShape(OpBuilder &b, Value result,
                                     function_ref<Value(int64_t)> getSize);

} // namespace mlir::sluice::detail

#endif // SLUICE_DIALECTS_SLUICE_OPSUPPORT_H
