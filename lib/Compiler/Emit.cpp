//===- Emit.cpp - Compile a module to a file ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Compiler/Emit.h"

#include "Files.h"
#include "Header.h"
#include "Link.h"
#include "Lower/Backend.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::sluice;
namespace fs = llvm::sys::fs;

/// An error that is about a file, not about a place in the IR.
static InFlightDiagnostic emitPlainError(ModuleOp module) {
  return emitError(UnknownLoc::get(module.getContext()));
}

static LogicalResult writeBytes(ModuleOp module, StringRef path,
                                StringRef bytes) {
  if (llvm::Error error =
          writeFile(path, [&](raw_ostream &os) { os << bytes; }))
    return emitPlainError(module) << llvm::toString(std::move(error));
  return success();
}

static std::optional<StringRef> findBytes(ModuleOp module, StringRef name) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(name);
  auto bytes = global ? dyn_cast_if_present<StringAttr>(global.getValueOrNull())
                      : nullptr;
  return bytes ? std::optional(bytes.getValue()) : std::nullopt;
}

static LogicalResult writeKernels(ModuleOp module, OutputKind kind,
                                  StringRef path) {
  std::optional<StringRef> assembly = findBytes(module, kAssemblyGlobal);
  std::optional<StringRef> binary = findBytes(module, kBinaryGlobal);
  if (!assembly && !binary)
    return emitError(module.getLoc(), "this program has no kernels");

  if (kind == OutputKind::Ptx || kind == OutputKind::Amdgcn) {
    if (!assembly)
      return emitError(module.getLoc(), "these kernels have no assembly");
    return writeBytes(module, path, assembly->rtrim('\0'));
  }
  if (!binary)
    return emitPlainError(module)
           << "a cubin needs ptxas, in $CUDA_HOME/bin or on the PATH";
  return writeBytes(module, path, *binary);
}

static LogicalResult checkKind(ModuleOp module, OutputKind kind,
                               const Target &target) {
  bool isAmd = kind == OutputKind::Amdgcn || kind == OutputKind::Hsaco;
  if (kind == OutputKind::Library ||
      (!target.isSimulated &&
       target.kind == (isAmd ? Target::Kind::Amd : Target::Kind::Nvidia)))
    return success();
  if (target.isSimulated)
    return emitPlainError(module)
           << "a simulated target gives only a library; "
           << "for the chip's own code, use --target=" << target.chip;
  return emitPlainError(module)
         << (isAmd ? "AMDGCN and code objects are for AMD GPUs"
                   : "PTX and cubins are for NVIDIA GPUs")
         << ", but the target is " << target.getName();
}

/// Writes both files or neither.
static LogicalResult writeWithHeader(ModuleOp module, StringRef path,
                                     StringRef library, StringRef header) {
  SmallString<128> headerPath = path;
  llvm::sys::path::replace_extension(headerPath, "h");
  if (headerPath == path)
    return emitPlainError(module)
           << "the library cannot be " << quote(path) << ", as its header is";

  std::optional<std::string> previous;
  if (fs::is_regular_file(headerPath))
    if (auto file = llvm::MemoryBuffer::getFile(headerPath))
      previous = (*file)->getBuffer().str();
  // The user did not name this file, and may not expect to lose it.
  if (fs::exists(headerPath) &&
      !(previous && (previous->empty() || previous->starts_with(kHeaderMark))))
    return emitPlainError(module)
           << "the library's header would replace " << quote(headerPath)
           << ", which Sluice did not write";

  if (failed(writeBytes(module, headerPath, header)))
    return failure();
  if (succeeded(writeBytes(module, path, library)))
    return success();
  if (previous)
    (void)writeBytes(module, headerPath, *previous);
  else
    std::ignore = fs::remove(headerPath);
  return failure();
}

static LogicalResult writeLibrary(ModuleOp module, const Target &target,
                                  StringRef path) {
  FailureOr<SmallVector<Export>> exports = readExports(module);
  if (failed(exports))
    return failure();
  if (exports->empty())
    return emitError(module.getLoc(), "there is no public function to compile");
  FailureOr<std::string> library = linkLibrary(module, target);
  if (failed(library))
    return failure();
  // A pipe or a device has no "beside it".
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path)))
    return writeBytes(module, path, *library);

  std::string header;
  llvm::raw_string_ostream stream(header);
  printHeader(stream, target.getName(), *exports,
              module->getAttrOfType<ArrayAttr>(kTablesAttr));
  return writeWithHeader(module, path, *library, header);
}

LogicalResult mlir::sluice::compileToFile(ModuleOp module,
                                          const LowerOptions &options,
                                          OutputKind kind, StringRef path) {
  auto emitError = [&] { return emitPlainError(module); };
  const Target *target = lookupTarget(options.target, emitError);
  if (!target || failed(checkKind(module, kind, *target)))
    return failure();

  DialectRegistry registry;
  registerTranslations(registry);
  module.getContext()->appendDialectRegistry(registry);
  PassManager pm(module->getName());
  if (failed(buildLowerPipeline(pm, options, emitError)) ||
      failed(pm.run(module)))
    return failure();
  return kind == OutputKind::Library ? writeLibrary(module, *target, path)
                                     : writeKernels(module, kind, path);
}
