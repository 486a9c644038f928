//===- Subprocess.cpp - Run the assembler and the linker ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Subprocess.h"
#include "LLVMFolder.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::sluice;

static std::optional<std::string> readBytes(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  return file ? std::optional((*file)->getBuffer().str()) : std::nullopt;
}

Subprocess::~Subprocess() {
  if (!folder.empty())
    std::ignore = llvm::sys::fs::remove_directories(folder);
}

std::optional<std::string> Subprocess::find(StringRef name,
                                            StringRef preferredFolder) {
  if (!preferredFolder.empty())
    if (auto path = llvm::sys::findProgramByName(name, preferredFolder))
      return *path;
  if (auto path = llvm::sys::findProgramByName(name))
    return *path;
  return std::nullopt;
}

std::optional<std::string> Subprocess::findLlvmTool(StringRef name) {
  return find(name, kLLVMToolsFolder);
}

std::string Subprocess::getPath(StringRef name) const {
  return (folder + "/" + name).str();
}

FailureOr<std::string> Subprocess::run(StringRef program,
                                       ArrayRef<std::string> arguments,
                                       StringRef inputName, StringRef input) {
  SmallString<128> created;
  if (std::error_code error =
          llvm::sys::fs::createUniqueDirectory("sluice", created))
    return emitError(loc) << "cannot create the temporary folder "
                          << created.str().str() << ": " << error.message();
  folder = created;

  std::string inputPath = getPath(inputName);
  std::string outputPath = getPath("output");
  std::string logPath = getPath("log");
  if (llvm::Error error = llvm::writeToOutput(inputPath, [&](raw_ostream &os) {
        os << input;
        return llvm::Error::success();
      }))
    return emitError(loc) << "cannot write "
                          << llvm::toString(std::move(error));

  SmallVector<StringRef> command = {program};
  llvm::append_range(command, arguments);
  command.append({"-o", outputPath, inputPath});
  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      program, command, /*Env=*/std::nullopt,
      {StringRef(""), StringRef(logPath), StringRef(logPath)},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  log = readBytes(logPath).value_or("");
  std::optional<std::string> output = readBytes(outputPath);
  if (status != 0 || !output)
    return emitError(loc) << program << " failed: " << problem
                          << StringRef(log).trim();
  return std::move(*output);
}
