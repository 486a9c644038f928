//===- CompileROCDL.cpp - Make a code object for AMD's chips --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// LLVM's "User Guide for AMDGPU Backend" defines the layouts used here.
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"
#include "Lower/Subprocess.h"
#include "Lower/Vendors.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Frontend/Offloading/Utility.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

using namespace mlir;
using namespace mlir::sluice;
using ROCDL::ROCDLDialect;

static constexpr StringLiteral kTriple = "amdgcn-amd-amdhsa";

/// Version 5, the oldest with these hidden arguments, suits the most drivers.
static constexpr uint32_t kCodeObjectVersion = 500;

namespace {
/// An array that the driver puts after a kernel's own arguments.
struct HiddenArgument {
  int32_t offset;
  unsigned elementBits;
};
} // namespace

static constexpr HiddenArgument kBlockCount = {0, 32};
static constexpr HiddenArgument kGroupSize = {12, 16};

static void replaceWithLoad(Operation *op, HiddenArgument argument, int dim) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto pointer = LLVM::LLVMPointerType::get(b.getContext(),
                                            llvm::AMDGPUAS::CONSTANT_ADDRESS);
  Value hidden = LLVM::CallIntrinsicOp::create(
                     b, pointer, b.getStringAttr("llvm.amdgcn.implicitarg.ptr"),
                     ValueRange())
                     .getResult(0);
  Value array = LLVM::GEPOp::create(b, pointer, b.getI8Type(), hidden,
                                    LLVM::GEPArg(argument.offset));
  Type element = b.getIntegerType(argument.elementBits);
  Value size = LLVM::LoadOp::create(
      b, element,
      LLVM::GEPOp::create(b, pointer, element, array, LLVM::GEPArg(dim)));
  if (Type type = op->getResult(0).getType(); type != element)
    size = LLVM::ZExtOp::create(b, type, size);
  op->getResult(0).replaceAllUsesWith(size);
  op->erase();
}

/// The stack has an address space of its own.
static void moveToPrivateMemory(LLVM::AllocaOp alloca) {
  LLVM::LLVMPointerType flat = alloca.getType();
  if (flat.getAddressSpace() != 0)
    return;
  OpBuilder b(alloca->getNextNode());
  alloca.getRes().setType(LLVM::LLVMPointerType::get(
      b.getContext(), ROCDLDialect::kPrivateMemoryAddressSpace));
  auto cast = LLVM::AddrSpaceCastOp::create(b, alloca.getLoc(), flat, alloca);
  alloca.getRes().replaceAllUsesExcept(cast, cast);
}

/// Shared memory that the launch sizes must be a mere declaration.
static void declareIfDynamic(LLVM::GlobalOp global) {
  auto array = dyn_cast<LLVM::LLVMArrayType>(global.getGlobalType());
  if (global.getAddrSpace() == ROCDLDialect::kSharedMemoryAddressSpace &&
      array && array.getNumElements() == 0)
    global.setLinkage(LLVM::Linkage::External);
}

/// Rewrites what the back end would refuse, or what would call `__ockl_*`.
static void prepareForBackend(Operation *op) {
  using namespace ROCDL;
  TypeSwitch<Operation *>(op)
      .Case([&](GridDimXOp) { replaceWithLoad(op, kBlockCount, 0); })
      .Case([&](GridDimYOp) { replaceWithLoad(op, kBlockCount, 1); })
      .Case([&](GridDimZOp) { replaceWithLoad(op, kBlockCount, 2); })
      .Case([&](BlockDimXOp) { replaceWithLoad(op, kGroupSize, 0); })
      .Case([&](BlockDimYOp) { replaceWithLoad(op, kGroupSize, 1); })
      .Case([&](BlockDimZOp) { replaceWithLoad(op, kGroupSize, 2); })
      .Case<LLVM::AllocaOp>(moveToPrivateMemory)
      .Case<LLVM::GlobalOp>(declareIfDynamic);
}

static LogicalResult checkNothingToLink(gpu::GPUModuleOp kernels) {
  SymbolTable symbols(kernels);
  WalkResult walk = kernels.walk([&](LLVM::CallOp call) -> WalkResult {
    auto callee =
        symbols.lookup<LLVM::LLVMFuncOp>(call.getCallee().value_or(""));
    if (!callee || !callee.isExternal() ||
        callee.getName().starts_with("llvm."))
      return success();
    return emitError(call.getLoc())
           << "cannot call '" << callee.getName()
           << "': AMD kernels are linked with no library";
  });
  return failure(walk.wasInterrupted());
}

static FailureOr<std::string> linkCodeObject(Location loc, StringRef object) {
  std::optional<std::string> lld = Subprocess::findLlvmTool("ld.lld");
  if (!lld)
    return emitError(loc, "an AMD code object needs ld.lld, beside LLVM's "
                          "other programs or on the PATH");
  return Subprocess(loc).run(*lld, {"-shared", "--no-undefined"}, "kernels.o",
                             object);
}

/// Notes each kernel's shared memory, and warns of its scratch memory.
static LogicalResult readMetadata(gpu::GPUModuleOp kernels, StringRef binary,
                                  llvm::StringMap<int64_t> &sharedBytes) {
  using namespace llvm::offloading::amdgpu;
  llvm::StringMap<AMDGPUKernelMetaData> metadata;
  uint16_t version = 0;
  if (llvm::Error error =
          getAMDGPUMetaDataFromImage({binary, "kernels"}, metadata, version))
    return emitError(kernels.getLoc()) << "cannot read the code object: "
                                       << llvm::toString(std::move(error));

  for (auto kernel : kernels.getOps<LLVM::LLVMFuncOp>()) {
    auto found = metadata.find(kernel.getName());
    if (found == metadata.end())
      continue;
    const AMDGPUKernelMetaData &uses = found->second;
    sharedBytes[kernel.getName()] = uses.GroupSegmentList;
    if (uses.PrivateSegmentSize > 0 || uses.VGPRSpillCount > 0)
      emitWarning(kernel.getLoc())
          << "'" << kernel.getName() << "' spills " << uses.VGPRSpillCount
          << " registers, and uses " << uses.PrivateSegmentSize
          << " bytes of scratch memory per lane";
  }
  return success();
}

FailureOr<KernelCode> mlir::sluice::compileROCDL(gpu::GPUModuleOp kernels,
                                                 const Target &target) {
  if (failed(checkNothingToLink(kernels)))
    return failure();
  kernels.walk(prepareForBackend);

  BackendOptions options = {kTriple.str(), target.chip.str(),
                            "+wavefrontsize" + std::to_string(target.warpSize),
                            llvm::CodeGenFileType::AssemblyFile};
  FailureOr<std::string> assembly =
      generateCode(kernels, options, [](llvm::Module &module) {
        module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                             kCodeObjectVersion);
      });
  if (failed(assembly))
    return failure();
  Location loc = kernels.getLoc();
  FailureOr<std::string> object = assemble(loc, *assembly, options);
  if (failed(object))
    return failure();
  FailureOr<std::string> binary = linkCodeObject(loc, *object);
  llvm::StringMap<int64_t> sharedBytes;
  if (failed(binary) || failed(readMetadata(kernels, *binary, sharedBytes)))
    return failure();

  auto chip = ROCDL::ROCDLTargetAttr::get(
      loc.getContext(), /*optLevel=*/3, kTriple, target.chip, options.features,
      std::to_string(kCodeObjectVersion));
  return KernelCode{chip, *assembly, std::move(binary), std::move(sharedBytes)};
}
