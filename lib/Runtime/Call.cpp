//===- Call.cpp - The call in progress, and how it fails ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Call.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <dlfcn.h>
#include <filesystem>

using namespace sluice::runtime;

static thread_local std::array<char, 4096> lastError;
static thread_local Call *currentCall;

[[gnu::visibility("default")]] const char *sluiceLastError() {
  return lastError.data();
}

SluiceStatus sluice::runtime::fail(SluiceStatus status, const char *format,
                                   ...) {
  // The arguments may point into the previous message.
  decltype(lastError) message;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message.data(), message.size(), format, arguments);
  va_end(arguments);
  lastError = message;
  return status;
}

Call::Scope::Scope(Call &call) : outer(currentCall) { currentCall = &call; }
Call::Scope::~Scope() { currentCall = outer; }

Call &Call::current() { return *currentCall; }

SluiceStatus Call::record(SluiceStatus outcome) {
  SluiceStatus expected = SLUICE_OK;
  if (outcome != SLUICE_OK && status.compare_exchange_strong(expected, outcome))
    message = lastError.data();
  return outcome;
}

SluiceStatus Call::finish(const char *function) const {
  if (status == SLUICE_OK)
    return SLUICE_OK;
  return fail(status, "%s: %s", function, message.c_str());
}

void *sluice::runtime::findInCompanion(const char *file, const char *symbol,
                                       int scope) {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void *>(&sluiceLastError), &runtime);
  auto path = std::filesystem::path(runtime.dli_fname).replace_filename(file);
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_NODELETE | scope);
  return library ? dlsym(library, symbol) : nullptr;
}

void sluice::runtime::sluiceFail(const char *message) {
  Call::current().record(fail(SLUICE_INVALID_ARGUMENT, "%s", message));
}

SluiceStatus sluice::runtime::sluiceStatus() {
  return Call::current().getStatus();
}
