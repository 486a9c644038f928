//===- Assembler.cpp - Assemble text with LLVM ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::sluice;

static void keepFirstError(const llvm::SMDiagnostic &diagnostic, void *error) {
  auto &text = *static_cast<std::string *>(error);
  if (text.empty() && diagnostic.getKind() == llvm::SourceMgr::DK_Error)
    text =
        (diagnostic.getMessage() + ": " + diagnostic.getLineContents().trim())
            .str();
}

static std::unique_ptr<llvm::MCStreamer>
createObjectStreamer(const llvm::TargetMachine &machine,
                     llvm::MCContext &context, llvm::raw_pwrite_stream &os) {
  const llvm::Target &target = machine.getTarget();
  const llvm::MCSubtargetInfo &chip = *machine.getMCSubtargetInfo();
  std::unique_ptr<llvm::MCAsmBackend> backend(target.createMCAsmBackend(
      chip, *machine.getMCRegisterInfo(), machine.Options.MCOptions));
  std::unique_ptr<llvm::MCObjectWriter> writer =
      backend->createObjectWriter(os);
  std::unique_ptr<llvm::MCCodeEmitter> emitter(
      target.createMCCodeEmitter(*machine.getMCInstrInfo(), context));
  return std::unique_ptr<llvm::MCStreamer>(target.createMCObjectStreamer(
      machine.getTargetTriple(), context, std::move(backend), std::move(writer),
      std::move(emitter), chip));
}

// `ROCDL::assembleIsa` prints an error and goes on without that instruction.
FailureOr<std::string> mlir::sluice::assemble(Location loc, StringRef assembly,
                                              const BackendOptions &options) {
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(loc, options);
  if (!machine)
    return failure();
  const llvm::Target &target = machine->getTarget();

  std::string error;
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(assembly), {});
  source.setDiagHandler(keepFirstError, &error);
  llvm::MCContext context(machine->getTargetTriple(), machine->getMCAsmInfo(),
                          machine->getMCRegisterInfo(),
                          machine->getMCSubtargetInfo(), &source,
                          &machine->Options.MCOptions);
  context.setDiagnosticHandler(
      [&](const llvm::SMDiagnostic &diagnostic, auto &&...) {
        keepFirstError(diagnostic, &error);
      });
  std::unique_ptr<llvm::MCObjectFileInfo> format(
      target.createMCObjectFileInfo(context, /*PIC=*/true));
  context.setObjectFileInfo(format.get());

  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  std::unique_ptr<llvm::MCStreamer> streamer =
      createObjectStreamer(*machine, context, stream);
  std::unique_ptr<llvm::MCAsmParser> parser(llvm::createMCAsmParser(
      source, context, *streamer, *machine->getMCAsmInfo()));
  std::unique_ptr<llvm::MCTargetAsmParser> instructions(
      target.createMCAsmParser(*machine->getMCSubtargetInfo(), *parser,
                               *machine->getMCInstrInfo(),
                               machine->Options.MCOptions));
  parser->setTargetParser(*instructions);
  if (parser->Run(/*NoInitialTextSection=*/false))
    return emitError(loc) << "cannot assemble for " << options.cpu << ": "
                          << error;
  return object.str().str();
}
