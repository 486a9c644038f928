//===- Backend.cpp - From the LLVM dialect to machine code ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"
#include "Lower/Isolate.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <algorithm>
#include <mutex>

using namespace mlir;
using namespace mlir::sluice;

void mlir::sluice::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

std::unique_ptr<llvm::TargetMachine>
mlir::sluice::createMachine(Location loc, const BackendOptions &options) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  llvm::Triple triple(options.triple);
  std::string problem;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!target) {
    emitError(loc) << "this LLVM cannot generate code for " << options.triple
                   << ": " << problem;
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, options.cpu, options.features, llvm::TargetOptions(),
      llvm::Reloc::PIC_, std::nullopt, options.level));
}

/// LLVM's own handler would end the process.
static void collectError(const llvm::DiagnosticInfo *info, void *errors) {
  if (info->getSeverity() != llvm::DS_Error)
    return;
  llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  info->print(printer);
}

/// The C interface spares the build LLVM's heaviest header.
static llvm::Error optimize(llvm::Module &module,
                            llvm::TargetMachine &machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, true);
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  std::string pipeline =
      "default<O" + std::to_string(static_cast<int>(machine.getOptLevel())) +
      ">";
  // Unoptimised code generation is fast only for scalars.
  if (machine.getOptLevel() == llvm::CodeGenOptLevel::None)
    pipeline = "globaldce,function(scalarizer<load-store>,instsimplify,adce)";
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&module), pipeline.c_str(),
                    reinterpret_cast<LLVMTargetMachineRef>(&machine), options);
  LLVMDisposePassBuilderOptions(options);
  return llvm::unwrap(error);
}

static llvm::Expected<std::string> emitCode(llvm::Module &module,
                                            llvm::TargetMachine &machine,
                                            llvm::CodeGenFileType fileType) {
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(collectError, &errors);
  if (llvm::Error error = optimize(module, machine))
    return error;

  SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, fileType))
    return llvm::createStringError("it cannot write this kind of file");
  passes.run(module);
  if (!errors.empty())
    return llvm::createStringError(errors);
  return code.str().str();
}

/// Where the op is whose name is most like the intrinsic's that `reason` names:
/// `rocdl.s.waitcnt` for `%llvm.amdgcn.s.waitcnt`.
static Location locateFailure(Operation *module, StringRef reason) {
  StringRef intrinsic = reason.split("%llvm.").second.split('.').second;
  Location loc = module->getLoc();
  // At least the first word must agree.
  size_t longest = intrinsic.split('.').first.size();
  module->walk([&](Operation *op) {
    std::string name = op->getName().stripDialect().str() + '.';
    size_t shared = std::ranges::mismatch(name, intrinsic).in1 - name.begin();
    if (shared > longest) {
      loc = op->getLoc();
      longest = shared;
    }
  });
  return loc;
}

FailureOr<std::string>
mlir::sluice::generateCode(Operation *module, const BackendOptions &options,
                           function_ref<void(llvm::Module &)> adjust) {
  Location loc = module->getLoc();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(loc, options);
  if (!machine)
    return failure();

  // The translation takes default alignments from the layout.
  Builder b(module->getContext());
  module->setAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      b.getStringAttr(machine->createDataLayout().getStringRepresentation()));
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  b.getStringAttr(options.triple));
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "sluice");
  if (!translated)
    return emitError(loc, "cannot translate the module to LLVM IR");
  if (adjust)
    adjust(*translated);

  // LLVM ends the process at an instruction that a GPU lacks.
  auto emit = [&] { return emitCode(*translated, *machine, options.fileType); };
  llvm::Expected<std::string> code =
      machine->getTargetTriple().isGPU() ? runIsolated(emit) : emit();
  if (code)
    return std::move(*code);
  std::string reason = llvm::toString(code.takeError());
  return emitError(locateFailure(module, reason))
         << "LLVM cannot generate code for " << options.cpu << ": "
         << StringRef(reason).split('\n').first.str();
}
