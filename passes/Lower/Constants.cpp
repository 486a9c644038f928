//===- Constants.cpp - Embed constant tensors -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/HostCode.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::sluice;

static constexpr size_t kConstantAlignment = 64;

static void appendDense(DenseElementsAttr dense, std::string &bytes) {
  // MLIR packs booleans into bits, and stores a splat once.
  if (dense.getElementType().isInteger(1)) {
    llvm::append_range(bytes, dense.getValues<bool>());
    return;
  }
  ArrayRef<char> raw = dense.getRawData();
  for (int64_t i = dense.isSplat() ? dense.size() : 1; i > 0; --i)
    bytes.append(raw.data(), raw.size());
}

static LogicalResult append(memref::GlobalOp global, std::string &bytes) {
  auto refuse = [&] {
    return emitError(global.getLoc()) << "cannot compile this constant: ";
  };
  MemRefType type = global.getType();
  Attribute value = global.getConstantInitValue();
  if (!value)
    return emitError(global.getLoc(),
                     "cannot compile a global that is mutable or has no value");
  if (!type.getLayout().isIdentity() || type.getMemorySpace())
    return refuse() << "it is not contiguous, or has a memory space";

  size_t start = bytes.size();
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value)) {
    appendDense(dense, bytes);
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob)
      return refuse() << "the file has no data for the resource '"
                      << resource.getRawHandle().getKey() << "'";
    bytes.append(blob->getData().data(), blob->getData().size());
  } else {
    return refuse() << "it is neither 'dense' nor 'dense_resource'";
  }

  uint64_t expected =
      type.getNumElements() *
      llvm::PowerOf2Ceil(
          DataLayout::closest(global).getTypeSize(type.getElementType()));
  if (bytes.size() - start != expected)
    return refuse() << "its type takes " << expected << " bytes, but it has "
                    << bytes.size() - start;
  return success();
}

FailureOr<LLVM::GlobalOp> mlir::sluice::lowerConstants(HostBuilder &b,
                                                       const Target &target) {
  std::string bytes;
  DenseMap<Operation *, int64_t> offsets;
  SmallVector<std::pair<memref::GetGlobalOp, int64_t>> uses;
  WalkResult walk = b.getModule().walk([&](memref::GetGlobalOp use) {
    auto global = cast<memref::GlobalOp>(b.lookup(use.getName()));
    if (!offsets.contains(global)) {
      bytes.resize(llvm::alignTo(bytes.size(), kConstantAlignment));
      offsets[global] = std::ssize(bytes);
      if (failed(append(global, bytes)))
        return WalkResult::interrupt();
    }
    uses.emplace_back(use, offsets[global]);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();

  LLVM::GlobalOp constants = b.defineBytes("sluice.constants", bytes);
  for (auto [use, offset] : uses) {
    b.moveBefore(use);
    Value base =
        target.isGpu() && !target.isSimulated
            ? b.callRuntime("sluiceDeviceConstants", {}, b.getPointerType())
            : LLVM::AddressOfOp::create(b, constants).getResult();
    use.replaceAllUsesWith(
        b.makeMemRef(use.getType(), b.offset(base, offset), {}));
    use.erase();
  }
  for (auto global : llvm::to_vector(b.getModule().getOps<memref::GlobalOp>()))
    b.erase(global);
  return constants;
}
