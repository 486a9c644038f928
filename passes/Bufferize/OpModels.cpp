//===- OpModels.cpp - Bufferize the sluice dialect's ops ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Support/Caches.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Passes/Bufferize.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::sluice;

static MutableOperandRange getOutputsMutable(QuantizeOp op) {
  return op.getBuffersMutable();
}

static MutableOperandRange getOutputsMutable(ScaledMatmulOp op) {
  return op.getBufferMutable();
}

static MutableOperandRange getOutputsMutable(PagedAttentionOp op) {
  return op.getBufferMutable();
}

static MutableOperandRange getOutputsMutable(EmbeddingBagOp op) {
  return op.getBufferMutable();
}

/// The buffer of `tensor` as kernels need it, contiguous and aligned, or else a
/// copy of it.
static FailureOr<Value> getContiguousBuffer(RewriterBase &rewriter,
                                            Location loc, Value tensor,
                                            const BufferizationOptions &options,
                                            BufferizationState &state) {
  FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
  if (failed(buffer))
    return failure();
  MemRefType type = getContiguousType(tensor.getType());
  if (buffer->getType() == type)
    return buffer;

  if (isUsableInPlace(*buffer))
    return RebaseOp::create(rewriter, loc, type, *buffer).getResult();
  SmallVector<Value> sizes;
  for (int64_t i = 0; i < type.getRank(); ++i)
    if (type.isDynamicDim(i))
      sizes.push_back(rewriter.createOrFold<memref::DimOp>(loc, *buffer, i));
  FailureOr<Value> copy = options.createAlloc(rewriter, loc, type, sizes);
  if (failed(copy) ||
      failed(options.createMemCpy(rewriter, loc, *buffer, *copy)))
    return failure();
  return copy;
}

static FailureOr<SmallVector<Value>>
getInputBuffers(RewriterBase &rewriter, Operation *op,
                const BufferizationOptions &options,
                BufferizationState &state) {
  SmallVector<Value> inputs;
  for (Value operand : op->getOperands()) {
    FailureOr<Value> buffer = isa<TensorType>(operand.getType())
                                  ? getContiguousBuffer(rewriter, op->getLoc(),
                                                        operand, options, state)
                                  : operand;
    if (failed(buffer))
      return failure();
    inputs.push_back(*buffer);
  }
  return inputs;
}

static FailureOr<SmallVector<Value>>
allocateResults(RewriterBase &rewriter, Operation *op,
                const BufferizationOptions &options) {
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(rewriter, op, shapes)))
    return failure();
  SmallVector<Value> buffers;
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes)) {
    MemRefType type = getContiguousType(result.getType());
    SmallVector<Value> sizes;
    for (auto [index, size] : llvm::enumerate(shape))
      if (type.isDynamicDim(index))
        sizes.push_back(
            getValueOrCreateConstantIndexOp(rewriter, op->getLoc(), size));
    FailureOr<Value> buffer =
        options.createAlloc(rewriter, op->getLoc(), type, sizes);
    if (failed(buffer))
      return failure();
    buffers.push_back(*buffer);
  }
  return buffers;
}

namespace {
/// An op that reads its operands and writes each result to a new buffer.
template <typename Model, typename OpT>
struct AllocatingModel : BufferizableOpInterface::ExternalModel<Model, OpT> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }

  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }

  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }

  FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                          const BufferizationOptions &,
                                          const BufferizationState &,
                                          SmallVector<Value> &) const {
    return cast<BufferLikeType>(getContiguousType(value.getType()));
  }
};

template <typename OpT>
struct IntoBuffersModel : AllocatingModel<IntoBuffersModel<OpT>, OpT> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<SmallVector<Value>> inputs =
        getInputBuffers(rewriter, op, options, state);
    FailureOr<SmallVector<Value>> outputs =
        allocateResults(rewriter, op, options);
    if (failed(inputs) || failed(outputs))
      return failure();

    OperationState copy(op->getLoc(), op->getName(), *inputs, TypeRange(),
                        op->getAttrDictionary().getValue());
    auto bufferized = cast<OpT>(rewriter.create(copy));
    rewriter.modifyOpInPlace(
        bufferized, [&] { getOutputsMutable(bufferized).assign(*outputs); });
    replaceOpWithBufferizedValues(rewriter, op, *outputs);
    return success();
  }
};

/// The start of a collective, which comes first, bufferizes its wait too.
template <typename OpT>
struct CollectiveModel : AllocatingModel<CollectiveModel<OpT>, OpT> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto start = dyn_cast<StartOpInterface>(op);
    if (!start)
      return op->emitOpError("cannot be bufferized without its start");
    WaitOp wait = start.getWait();
    FailureOr<SmallVector<Value>> inputs =
        getInputBuffers(rewriter, op, options, state);
    FailureOr<SmallVector<Value>> outputs =
        allocateResults(rewriter, wait, options);
    if (failed(inputs) || failed(outputs))
      return failure();

    auto copy = cast<StartOpInterface>(rewriter.clone(*op));
    rewriter.modifyOpInPlace(copy, [&] {
      copy.getInputsMutable().assign(*inputs);
      copy.getBuffersMutable().assign(*outputs);
      copy->getResult(0).setType(
          rewriter.getType<FutureType>(ArrayRef<Type>()));
    });
    rewriter.setInsertionPoint(wait);
    WaitOp::create(rewriter, wait.getLoc(), TypeRange(), copy->getResult(0),
                   copy->getOperands());
    replaceOpWithBufferizedValues(rewriter, wait, *outputs);
    rewriter.eraseOp(op);
    return success();
  }
};

template <typename... OpTs>
void attachCollectiveModels(MLIRContext &context) {
  (OpTs::template attachInterface<CollectiveModel<OpTs>>(context), ...);
}

/// An op on a table, which gives no tensor.
template <typename OpT>
struct TableModel : AllocatingModel<TableModel<OpT>, OpT> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<SmallVector<Value>> inputs =
        getInputBuffers(rewriter, op, options, state);
    if (failed(inputs))
      return failure();
    rewriter.modifyOpInPlace(op, [&] { op->setOperands(*inputs); });
    return success();
  }
};

template <typename... OpTs>
void attachTableModels(MLIRContext &context) {
  (OpTs::template attachInterface<TableModel<OpTs>>(context), ...);
}

/// An op that writes each result over an operand.
template <typename OpT>
struct InPlaceModel
    : DstBufferizableOpInterfaceExternalModel<InPlaceModel<OpT>, OpT> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer =
          getContiguousBuffer(rewriter, op->getLoc(), operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    auto typed = cast<OpT>(op);
    OpT::create(rewriter, op->getLoc(), TypeRange(), operands,
                typed.getProperties());

    SmallVector<Value> results;
    for (OpOperand &init : typed.getDpsInitsMutable()) {
      if (!isa<TensorType>(init.get().getType()))
        continue;
      Value written = operands[init.getOperandNumber()];
      FailureOr<Value> home = getBuffer(rewriter, init.get(), options, state);
      if (failed(home))
        return failure();
      if (!isUsableInPlace(*home) &&
          failed(options.createMemCpy(rewriter, op->getLoc(), written, *home)))
        return failure();
      results.push_back(*home);
    }
    replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};
} // namespace

void mlir::sluice::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SluiceDialect *) {
    PagedAttentionOp::attachInterface<IntoBuffersModel<PagedAttentionOp>>(
        *context);
    CacheUpdateOp::attachInterface<InPlaceModel<CacheUpdateOp>>(*context);
    attachCollectiveModels<AllGatherStartOp, AllReduceStartOp,
                           ReduceScatterStartOp, WaitOp>(*context);
    attachTableModels<EmbeddingUpdateOp, PrefetchOp, TableWriteOp>(*context);
    EmbeddingBagOp::attachInterface<IntoBuffersModel<EmbeddingBagOp>>(*context);
    QuantizeOp::attachInterface<IntoBuffersModel<QuantizeOp>>(*context);
    ScaledMatmulOp::attachInterface<IntoBuffersModel<ScaledMatmulOp>>(*context);
  });
  registry.addExtension(+[](MLIRContext *context, tile::TileDialect *) {
    tile::LaunchOp::attachInterface<InPlaceModel<tile::LaunchOp>>(*context);
    context->loadDialect<memref::MemRefDialect, SluiceDialect>();
  });
}
