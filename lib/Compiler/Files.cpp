//===- Files.cpp - Read and write whole files -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;
namespace fs = llvm::sys::fs;

/// Bytecode asks that its buffer be as aligned as the resources in it.
static constexpr llvm::Align kAlignment = llvm::Align::Constant<4096>();

std::string mlir::sluice::quote(StringRef text) {
  constexpr size_t kMaxShown = 200;
  StringRef shown = text.take_front(kMaxShown);
  const llvm::UTF8 *begin = shown.bytes_begin();
  bool isUtf8 = llvm::isLegalUTF8String(&begin, shown.bytes_end());
  std::string result = "'";
  for (char c : shown) {
    if (llvm::isPrint(c) || (isUtf8 && !llvm::isASCII(c)))
      result += c;
    else
      result += "\\" + llvm::toHex(StringRef(&c, 1));
  }
  return result + (shown.size() < text.size() ? "...'" : "'");
}

static Error cannotRead(StringRef name, const std::string &cause) {
  return makeError("{0}: cannot read: {1}", name, cause);
}

static Error tooLarge(StringRef name, uint64_t maxBytes) {
  return makeError("{0}: the file is larger than the limit of {1} bytes", name,
                   maxBytes);
}

static Expected<std::unique_ptr<MemoryBuffer>>
readStream(fs::file_t file, StringRef name, uint64_t maxBytes) {
  constexpr size_t kChunkBytes = 1 << 16;
  // A stream may never end.
  maxBytes = std::min(maxBytes, uint64_t{2} << 30);
  SmallVector<char, 0> bytes;
  for (size_t size = 0;;) {
    bytes.resize_for_overwrite(size + kChunkBytes);
    Expected<size_t> count =
        fs::readNativeFile(file, MutableArrayRef(bytes).drop_front(size));
    if (!count)
      return cannotRead(name, toString(count.takeError()));
    size += *count;
    if (size > maxBytes)
      return tooLarge(name, maxBytes);
    if (*count == 0) {
      bytes.truncate(size);
      break;
    }
  }
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes.size(), name, kAlignment);
  if (!buffer)
    return cannotRead(name, "out of memory");
  llvm::copy(bytes, buffer->getBufferStart());
  return buffer;
}

Expected<std::unique_ptr<MemoryBuffer>>
mlir::sluice::readFile(StringRef path, uint64_t maxBytes, bool endsInNul) {
  if (path == "-")
    return readStream(fs::getStdinHandle(), "<stdin>", maxBytes);

  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return cannotRead(path, toString(file.takeError()));
  llvm::scope_exit close([&] { std::ignore = fs::closeFile(*file); });
  fs::file_status status;
  if (std::error_code code = fs::status(*file, status))
    return cannotRead(path, code.message());
  if (!fs::is_regular_file(status))
    return readStream(*file, path, maxBytes);
  if (status.getSize() > maxBytes)
    return tooLarge(path, maxBytes);

  auto buffer =
      MemoryBuffer::getOpenFile(*file, path, status.getSize(), endsInNul,
                                /*IsVolatile=*/false, kAlignment);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  return std::move(*buffer);
}

/// Takes the stream's error, which would otherwise end the process.
static Error writeAndFlush(llvm::raw_fd_ostream &os,
                           function_ref<Error(raw_ostream &)> write) {
  Error error = write(os);
  os.flush();
  std::error_code code = os.error();
  os.clear_error();
  return error ? std::move(error) : llvm::errorCodeToError(code);
}

static Error writeDirectly(StringRef path,
                           function_ref<Error(raw_ostream &)> write) {
  std::error_code code;
  llvm::raw_fd_ostream os(path, code);
  return code ? llvm::errorCodeToError(code) : writeAndFlush(os, write);
}

static Error writeByRenaming(StringRef path,
                             function_ref<Error(raw_ostream &)> write) {
  // Write through a symbolic link, not over it.
  SmallString<128> target;
  if (fs::real_path(path, target))
    target = path;
  // Not fs::TempFile, which takes a '%' in the folder's name for a wildcard.
  SmallString<128> temporary = llvm::sys::path::parent_path(target);
  llvm::sys::path::append(
      temporary,
      ".sluice-" + llvm::utohexstr(llvm::sys::Process::GetRandomNumber()));
  int descriptor = -1;
  if (std::error_code code =
          fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew))
    return llvm::errorCodeToError(code);
  llvm::FileRemover remover(temporary);
  llvm::sys::RemoveFileOnSignal(temporary);
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  if (llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(target))
    std::ignore = fs::setPermissions(descriptor, *permissions);
  if (Error error = writeAndFlush(os, write))
    return error;
  return llvm::errorCodeToError(fs::rename(temporary, target));
}

static bool isSpecial(StringRef path) {
  return path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
}

Error mlir::sluice::tryToWriteFile(StringRef path,
                                   function_ref<Error(raw_ostream &)> write) {
  Error error = isSpecial(path) ? writeDirectly(path, write)
                                : writeByRenaming(path, write);
  if (!error)
    return Error::success();
  return makeError("{0}: cannot write: {1}", path == "-" ? "<stdout>" : path,
                   toString(std::move(error)));
}

Error mlir::sluice::writeFile(StringRef path,
                              function_ref<void(raw_ostream &)> write) {
  return tryToWriteFile(path, [&](raw_ostream &os) {
    write(os);
    return Error::success();
  });
}

Error mlir::sluice::checkWritable(StringRef path) {
  if (isSpecial(path) && !fs::is_directory(path))
    return Error::success();
  bool wasOpened = false;
  Error error = tryToWriteFile(path, [&](raw_ostream &) {
    wasOpened = true;
    return makeError("this keeps the old file");
  });
  if (!wasOpened)
    return error;
  consumeError(std::move(error));
  return Error::success();
}
