//===- Launches.cpp - Launch kernels through the runtime ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/HostCode.h"
#include "Support/Attributes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;

/// The size of a CUtensorMap, and the strictest alignment that any CUDA version
/// gives it.
static constexpr int64_t kTensorMapBytes = 128;

static StringRef getChip(gpu::ObjectAttr object) {
  return TypeSwitch<Attribute, StringRef>(object.getTarget())
      .Case<NVVM::NVVMTargetAttr, ROCDL::ROCDLTargetAttr>(
          [](auto target) { return target.getChip(); })
      .Default(StringRef());
}

static LogicalResult embed(gpu::BinaryOp binary, HostBuilder &b,
                           const Target &target, EmbeddedKernels &kernels) {
  if (kernels.ptx || kernels.binary)
    return emitError(binary.getLoc(), "a library holds only one 'gpu.binary'");

  LLVM::GlobalOp assembly;
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>()) {
    if (getChip(object) != target.getName())
      return emitError(binary.getLoc())
             << "these kernels were compiled for " << object.getTarget()
             << ", but the target is " << target.getName();
    StringRef bytes = object.getObject();
    if (object.getFormat() == gpu::CompilationTarget::Assembly)
      assembly = b.defineBytes(kAssemblyGlobal, bytes.str() + '\0');
    else if (object.getFormat() == gpu::CompilationTarget::Binary)
      kernels.binary = b.defineBytes(kBinaryGlobal, bytes);
  }

  // Only NVIDIA's driver takes assembly. AMD's is there for `--emit`, and
  // stays out of the library, since nothing refers to it.
  bool isAmd = target.kind == Target::Kind::Amd;
  kernels.ptx = isAmd ? nullptr : assembly;
  if (!(isAmd ? kernels.binary : kernels.ptx))
    return emitError(binary.getLoc()) << "expected an object that holds "
                                      << (isAmd ? "a code object" : "PTX");
  b.erase(binary);
  return success();
}

static Value toI64(HostBuilder &b, Value size) {
  size = b.toLLVM(size);
  if (size.getType().isInteger(64))
    return size;
  return LLVM::ZExtOp::create(b, b.getI64Type(), size);
}

/// The address of each parameter. A memref is several, as in the kernel.
static FailureOr<SmallVector<Value>> spillParameters(gpu::LaunchFuncOp launch,
                                                     HostBuilder &b) {
  auto byValue = launch->getAttrOfType<DenseI32ArrayAttr>(kByValueAttr);
  auto dropped = launch->getAttrOfType<DenseI32ArrayAttr>(kDroppedAttr);
  int32_t position = 0;
  auto isNextKept = [&] {
    return !dropped || !llvm::is_contained(dropped.asArrayRef(), position++);
  };
  SmallVector<Value> addresses;
  for (auto [index, operand] : llvm::enumerate(launch.getKernelOperands())) {
    if (!b.getConverter().convertType(operand.getType()))
      return emitError(launch.getLoc()) << "cannot pass a value of type "
                                        << operand.getType() << " to a kernel";
    if (byValue &&
        llvm::is_contained(byValue.asArrayRef(), static_cast<int32_t>(index))) {
      if (isNextKept())
        addresses.push_back(operand);
      continue;
    }
    Value converted = b.toLLVM(operand);
    for (Value part : b.getConverter().promoteOperands(
             b.getLoc(), ValueRange(operand), ValueRange(converted), b))
      if (isNextKept())
        addresses.push_back(b.spill(part));
  }
  return addresses;
}

LogicalResult mlir::sluice::lowerLaunch(gpu::LaunchFuncOp launch,
                                        HostBuilder &b, StringRef launcher,
                                        Value kernel) {
  if (launch.getAsyncToken() || launch.getAsyncObject() ||
      !launch.getAsyncDependencies().empty())
    return emitError(launch.getLoc(), "a launch cannot have a token or a "
                                      "stream: it runs on the caller's stream");
  if (launch.hasClusterSize())
    return emitError(launch.getLoc(),
                     "a launch cannot set a cluster size: give the kernel the "
                     "attribute 'nvvm.cluster_dim'");
  FailureOr<SmallVector<Value>> parameters = spillParameters(launch, b);
  if (failed(parameters))
    return failure();

  SmallVector<Value> arguments = {kernel};
  for (gpu::KernelDim3 size :
       {launch.getGridSizeOperandValues(), launch.getBlockSizeOperandValues()})
    arguments.append({toI64(b, size.x), toI64(b, size.y), toI64(b, size.z)});
  Value sharedBytes = launch.getDynamicSharedMemorySize();
  arguments.push_back(sharedBytes ? toI64(b, sharedBytes) : b.i64(0));
  arguments.push_back(b.spill(b.aggregate(*parameters)));
  b.callRuntimeOrReturn(launcher, arguments);
  launch.erase();
  return success();
}

static LogicalResult lower(tile::TensorMapOp op, HostBuilder &b,
                           const Target &target) {
  MemRefType type = op.getMatrix().getType();
  ArrayRef<int64_t> box = op.getBox();
  int64_t bits =
      type.getElementType().isIntOrFloat() ? type.getElementTypeBitWidth() : 0;
  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !llvm::is_contained({8, 16, 32}, bits) || box.size() != 2 ||
      !llvm::is_contained({256 / bits, 512 / bits, 1024 / bits}, box[1]))
    return emitError(op.getLoc(),
                     "a tensor map needs a contiguous matrix of 1, 2 or 4-byte "
                     "elements, and a box with rows of 32, 64 or 128 bytes");

  Location loc = op.getLoc();
  MemRefDescriptor matrix(b.toLLVM(op.getMatrix()));
  Value map = LLVM::AllocaOp::create(b, b.getPointerType(), b.getI8Type(),
                                     b.i64(kTensorMapBytes), kTensorMapBytes);
  b.callRuntimeOrReturn(
      target.isSimulated ? "sluiceSimEncodeTensorMap" : "sluiceEncodeTensorMap",
      {map, matrix.alignedPtr(b, loc), b.i64(bits / 8), matrix.size(b, loc, 0),
       matrix.size(b, loc, 1), b.i64(box[0]), b.i64(box[1])});
  op.replaceAllUsesWith(map);
  op.erase();
  return success();
}

static LogicalResult lower(tile::ProcessorCountOp op, HostBuilder &b,
                           const Target &target) {
  Value count = b.callRuntime(target.isSimulated ? "sluiceSimProcessorCount"
                                                 : "sluiceProcessorCount",
                              {}, b.getI64Type());
  op.replaceAllUsesWith(b.fromLLVM(count, op.getType()));
  op.erase();
  return success();
}

static StringRef getLauncher(gpu::LaunchFuncOp launch) {
  if (launch->hasAttr(kReadsEarlyAttr))
    return "sluiceLaunchEarlyInCall";
  return launch->hasAttr(kEarlyAttr) ? "sluiceLaunchEarly" : "sluiceLaunch";
}

FailureOr<EmbeddedKernels> mlir::sluice::lowerLaunches(HostBuilder &b,
                                                       const Target &target) {
  EmbeddedKernels kernels;
  if (!target.isGpu())
    return kernels;
  for (auto binary : llvm::to_vector(b.getModule().getOps<gpu::BinaryOp>()))
    if (failed(embed(binary, b, target, kernels)))
      return failure();

  DenseMap<StringAttr, int64_t> places;
  WalkResult walk = b.getModule().walk([&](Operation *op) -> WalkResult {
    b.moveBefore(op);
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](gpu::LaunchFuncOp launch) {
          auto [place, isNew] =
              places.try_emplace(launch.getKernelName(), places.size());
          if (isNew)
            kernels.names.push_back(place->first);
          return lowerLaunch(launch, b, getLauncher(launch),
                             b.i64(place->second));
        })
        .Case<tile::TensorMapOp, tile::ProcessorCountOp>(
            [&](auto known) { return lower(known, b, target); })
        .Default([](Operation *) { return success(); });
  });
  if (walk.wasInterrupted())
    return failure();
  b.getModule()->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  return kernels;
}
