//===- mock_driver.cpp - A driver that hands every call to a test ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It is a libamdhip64 if MOCK_HIP is defined, a libnccl if MOCK_NCCL is, and
// else a libcuda. With MOCK_OLD, it lacks the optional functions.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Nccl.h"
#include "Runtime/Cuda.h"
#include "Runtime/Hip.h"

extern "C" {
/// Each argument is widened to a word, and a structure is its address.
int (*mockHandler)(const char *function, const uint64_t *arguments);
}

using namespace sluice::runtime;

template <typename T>
static uint64_t toWord(const T &argument) {
  if constexpr (std::is_class_v<T>)
    return (uint64_t)&argument;
  else
    return (uint64_t)argument;
}

template <typename... Parameters>
static int forward(const char *function, Parameters... arguments) {
  std::array<uint64_t, sizeof...(Parameters)> words{toWord(arguments)...};
  return mockHandler(function, words.data());
}

// The loader resolves each symbol to a function with the driver's parameters.
#define DEFINE(name, symbol, ...)                                              \
  extern "C" void *resolve_##symbol() {                                        \
    int (*function)(__VA_ARGS__) = [](auto... arguments) {                     \
      return forward(#symbol, arguments...);                                   \
    };                                                                         \
    return reinterpret_cast<void *>(function);                                 \
  }                                                                            \
  extern "C" [[gnu::ifunc("resolve_" #symbol)]] int symbol(__VA_ARGS__);

#if defined(MOCK_NCCL)
#define DEFINE_SHARED(...)
SLUICE_NCCL_FUNCTIONS(DEFINE)
extern "C" const char *ncclGetErrorString(int) { return "a mock's error"; }
#elif defined(MOCK_HIP)
#define DEFINE_SHARED(name, cuda, hip, ...) DEFINE(name, hip, __VA_ARGS__)
SLUICE_HIP_FUNCTIONS(DEFINE)
#else
#define DEFINE_SHARED(name, cuda, hip, ...) DEFINE(name, cuda, __VA_ARGS__)
SLUICE_CUDA_FUNCTIONS(DEFINE)
#endif
SLUICE_DRIVER_FUNCTIONS(DEFINE_SHARED)
#ifndef MOCK_OLD
SLUICE_OPTIONAL_DRIVER_FUNCTIONS(DEFINE_SHARED)
#endif
