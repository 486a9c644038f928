//===- Bufferization.cpp - Launches on tensors to launches on memrefs -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::sluice::tile;

namespace {
struct LaunchModel
    : DstBufferizableOpInterfaceExternalModel<LaunchModel, LaunchOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto launch = cast<LaunchOp>(op);
    Location loc = op->getLoc();
    SmallVector<Value> operands = op->getOperands(), results;
    SmallVector<std::pair<Value, Value>> copiesBack;
    for (OpOperand &operand : op->getOpOperands()) {
      auto tensor = dyn_cast<RankedTensorType>(operand.get().getType());
      if (!tensor)
        continue;
      FailureOr<Value> buffer =
          getBuffer(rewriter, operand.get(), options, state);
      if (failed(buffer))
        return failure();

      // Kernels take contiguous buffers, so a slice goes through a copy.
      auto type = MemRefType::get(tensor.getShape(), tensor.getElementType());
      FailureOr<Value> contiguous = *buffer;
      if (buffer->getType() != type) {
        SmallVector<Value> sizes;
        for (int64_t dim = 0; dim < type.getRank(); ++dim)
          if (type.isDynamicDim(dim))
            sizes.push_back(memref::DimOp::create(rewriter, loc, *buffer, dim));
        contiguous = options.createAlloc(rewriter, loc, type, sizes);
        if (failed(contiguous) ||
            failed(options.createMemCpy(rewriter, loc, *buffer, *contiguous)))
          return failure();
        if (launch.isDpsInit(&operand))
          copiesBack.emplace_back(*contiguous, *buffer);
      }
      operands[operand.getOperandNumber()] = *contiguous;
      if (launch.isDpsInit(&operand))
        results.push_back(*buffer);
    }

    LaunchOp::create(rewriter, loc, TypeRange(), operands,
                     launch.getProperties());
    for (auto [from, to] : copiesBack)
      if (failed(options.createMemCpy(rewriter, loc, from, to)))
        return failure();
    replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};
} // namespace

void mlir::sluice::tile::registerBufferizationModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TileDialect *) {
    LaunchOp::attachInterface<LaunchModel>(*context);
    context->loadDialect<memref::MemRefDialect, tensor::TensorDialect>();
  });
}
