//===- check_cuda.cpp - Compares the runtime's declarations with cuda.h ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda.h"

#include <cuda.h>
#include <type_traits>

/// Whether the two are passed alike, and point to things that are alike.
template <typename Ours, typename Theirs>
constexpr bool isAlike() {
  if constexpr (std::is_same_v<Ours, void *> ||
                std::is_same_v<Ours, const void *>)
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, CUdeviceptr>;
  else if constexpr (std::is_pointer_v<Ours>)
    return std::is_pointer_v<Theirs> &&
           isAlike<std::remove_pointer_t<Ours>,
                   std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_enum_v<Theirs>)
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  else
    return std::is_same_v<Ours, Theirs>;
}

template <typename... Ours, typename... Theirs>
constexpr bool matches(const sluice::runtime::cuda::Function<Ours...> *,
                       CUresult (*)(Theirs...)) {
  return (isAlike<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(name, symbol, ...)                                      \
  static_assert(matches(&sluice::runtime::cuda::name, &symbol), #symbol);
SLUICE_CUDA_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, original, value)                                  \
  static_assert((original) == (value), #original);
SLUICE_CUDA_CONSTANTS(CHECK_CONSTANT)

static_assert(sizeof(CUtensorMap) == sluice::runtime::cuda::kTensorMapBytes);
static_assert(alignof(CUtensorMap) <= sluice::runtime::cuda::kTensorMapBytes);
