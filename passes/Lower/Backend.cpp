//===- Backend.cpp - From the LLVM dialect to machine code ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::sluice;

void mlir::sluice::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

static std::unique_ptr<llvm::TargetMachine>
createMachine(Location loc, const BackendOptions &options) {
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
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&module), pipeline.c_str(),
                    reinterpret_cast<LLVMTargetMachineRef>(&machine), options);
  LLVMDisposePassBuilderOptions(options);
  return llvm::unwrap(error);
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
  std::string errors;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(collectError, &errors);
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "sluice");
  if (!translated)
    return emitError(loc, "cannot translate the module to LLVM IR");
  if (adjust)
    adjust(*translated);
  if (llvm::Error error = optimize(*translated, *machine))
    return emitError(loc) << llvm::toString(std::move(error));

  SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, options.fileType))
    return emitError(loc) << "LLVM cannot emit code for " << options.triple;
  passes.run(*translated);
  if (!errors.empty())
    return emitError(loc) << "LLVM cannot generate code: " << errors;
  return code.str().str();
}
