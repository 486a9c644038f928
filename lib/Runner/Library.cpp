//===- Library.cpp - Load compiled libraries ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "Compiler/Files.h"
#include "Compiler/Tool.h"
#include "Tensor.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kDescriptorName = "sluice_library";

bool mlir::sluice::isLibraryFile(StringRef path) {
  // Looking at a pipe would take its bytes.
  llvm::file_magic magic;
  return path.ends_with(".so") ||
         (fs::is_regular_file(path) && !llvm::identify_magic(path, magic) &&
          magic == llvm::file_magic::elf_shared_object);
}

/// dlopen maps a truncated file without complaint and then faults, and it runs
/// the constructors of any library.
static Error checkElf(llvm::MemoryBufferRef file) {
  if (!file.getBuffer().starts_with("\x7F"
                                    "ELF\x02\x01"))
    return makeError("expected a 64-bit ELF shared library");
  auto corrupt = [](Error cause) {
    return makeError("the library is truncated or corrupt: {0}",
                     toString(std::move(cause)));
  };
  auto object = llvm::object::ELF64LEObjectFile::create(file);
  if (!object)
    return corrupt(object.takeError());
  auto segments = object->getELFFile().program_headers();
  if (!segments)
    return corrupt(segments.takeError());
  for (const auto &segment : *segments)
    if (auto bytes = object->getELFFile().getSegmentContents(segment); !bytes)
      return corrupt(bytes.takeError());

  for (const auto &symbol : object->getDynamicSymbolIterators()) {
    Expected<StringRef> name = symbol.getName();
    if (!name)
      return corrupt(name.takeError());
    if (*name == kDescriptorName)
      return Error::success();
  }
  return makeError("not a library from sluice-compile: it has no symbol '{0}'",
                   kDescriptorName);
}

static bool hasValidType(const SluiceParameter &parameter) {
  return ElementType::get(parameter.type) && parameter.rank >= 0 &&
         parameter.rank <= SLUICE_MAX_RANK;
}

static bool hasValidDonations(const SluiceFunction &function) {
  return llvm::all_of(ArrayRef(function.results, function.numResults),
                      [&](const SluiceParameter &result) {
                        return !(result.flags & SLUICE_PARAMETER_DONATED) ||
                               (result.partner >= 0 &&
                                result.partner < function.numArguments &&
                                function.arguments[result.partner].flags ==
                                    SLUICE_PARAMETER_DONATED);
                      });
}

static Error checkDescriptor(const SluiceLibrary &library) {
  if (library.abiVersion != SLUICE_ABI_VERSION)
    return makeError("expected ABI version {0}, found {1}; compile it again "
                     "with this version of Sluice",
                     SLUICE_ABI_VERSION, library.abiVersion);
  for (const SluiceFunction &function :
       ArrayRef(library.functions, library.numFunctions)) {
    if (!llvm::all_of(ArrayRef(function.arguments, function.numArguments),
                      hasValidType) ||
        !llvm::all_of(ArrayRef(function.results, function.numResults),
                      hasValidType) ||
        !hasValidDonations(function))
      return makeError("the signature of {0} is corrupt", quote(function.name));
  }
  return Error::success();
}

Expected<const SluiceLibrary &> mlir::sluice::loadLibrary(StringRef path) {
  Activity activity("loading " + quote(path));
  auto file = readFile(path, std::numeric_limits<uint64_t>::max(),
                       /*endsInNul=*/false);
  if (!file)
    return file.takeError();
  if (Error error = checkElf(**file))
    return makeError("{0}: {1}", path, toString(std::move(error)));

  // dlopen would look for a bare name on the library path.
  std::string place = (path.contains('/') ? "" : "./") + path.str();
  void *handle = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto *library = static_cast<const SluiceLibrary *>(
      handle ? dlsym(handle, kDescriptorName.data()) : nullptr);
  if (!library)
    return makeError("{0}: cannot load: {1}", path, std::string(dlerror()));
  if (Error error = checkDescriptor(*library))
    return makeError("{0}: {1}", path, toString(std::move(error)));
  return *library;
}

Expected<const SluiceFunction &>
mlir::sluice::findFunction(const SluiceLibrary &library, StringRef name) {
  ArrayRef functions(library.functions, library.numFunctions);
  if (functions.empty())
    return makeError("the program has no public function to run");
  if (name.empty())
    name = functions.size() == 1 ? functions.front().name : "main";
  SmallVector<std::string> names;
  for (const SluiceFunction &function : functions) {
    if (function.name == name)
      return function;
    names.push_back(quote(function.name));
  }
  return makeError("no function {0}; --entry takes one of {1}", quote(name),
                   llvm::join(names, ", "));
}

llvm::Error mlir::sluice::toError(SluiceStatus status) {
  return status == SLUICE_OK ? llvm::Error::success()
                             : makeError("{0}", sluiceLastError());
}

const SluiceLibrary *mlir::sluice::compileAndLoad(ModuleOp module,
                                                  const LowerOptions &options) {
  Activity activity("compiling for " + options.target);
  SmallString<128> folder;
  if (auto code = llvm::sys::fs::createUniqueDirectory("sluice-run", folder)) {
    std::ignore = report(makeError(
        "cannot make a temporary folder (see TMPDIR): {0}", code.message()));
    return nullptr;
  }
  llvm::scope_exit remove(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string path = (folder + "/program.so").str();
  if (failed(compileToFile(module, options, OutputKind::Library, path)))
    return nullptr;
  llvm::Expected<const SluiceLibrary &> library = loadLibrary(path);
  return failed(report(library.takeError())) ? nullptr : &*library;
}
