//===- check_driver.cpp - Compares our declarations with a vendor's -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Nccl.h"
#include "Runtime/Cuda.h"
#include "Runtime/Hip.h"

#include <cstddef>
#include <type_traits>

using namespace sluice::runtime;

#ifdef __HIP_PLATFORM_AMD__
// Leaves out the overloads of hipMalloc.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
using Result = hipError_t;
using Address = hipDeviceptr_t;
using OurDriver = HipDriver;
#define CHOOSE(cuda, hip) hip
#else
#include <cuda.h>
using Result = CUresult;
using Address = CUdeviceptr;
using OurDriver = CudaDriver;
#define CHOOSE(cuda, hip) cuda
#endif

/// Whether the two are passed alike, and point to things that are alike.
template <typename Ours, typename Theirs>
constexpr bool isAlike() {
  if constexpr (std::is_same_v<Ours, void *> ||
                std::is_same_v<Ours, const void *>)
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, Address>;
  else if constexpr (std::is_pointer_v<Ours>)
    return std::is_pointer_v<Theirs> &&
           isAlike<std::remove_pointer_t<Ours>,
                   std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_class_v<Ours>)
    return std::is_class_v<Theirs> && sizeof(Ours) == sizeof(Theirs);
  else if constexpr (std::is_enum_v<Theirs>)
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  else
    return std::is_same_v<Ours, Theirs>;
}

template <typename Owner, typename... Ours, typename... Theirs>
constexpr bool matches(Driver::Function<Ours...> Owner::*,
                       Result (*)(Theirs...)) {
  return (isAlike<Ours, Theirs>() && ...);
}

#define CHECK_OWN(name, symbol, ...)                                           \
  static_assert(matches(&OurDriver::name, &symbol), #name);
#define CHECK_SHARED(name, cuda, hip, ...) CHECK_OWN(name, CHOOSE(cuda, hip))
#define CHECK_SHARED_CONSTANT(name, cuda, cudaValue, hip, hipValue)            \
  static_assert((CHOOSE(cuda, hip)) == CHOOSE(cudaValue, hipValue), #name);
#define CHECK_CONSTANT(name, original, value)                                  \
  static_assert((original) == (value), #name);

SLUICE_DRIVER_FUNCTIONS(CHECK_SHARED)
SLUICE_OPTIONAL_DRIVER_FUNCTIONS(CHECK_SHARED)
SLUICE_DRIVER_CONSTANTS(CHECK_SHARED_CONSTANT)
static_assert(sizeof(Result) == sizeof(int) &&
              CHOOSE(CUDA_SUCCESS, hipSuccess) == 0);

#ifdef __HIP_PLATFORM_AMD__
SLUICE_HIP_FUNCTIONS(CHECK_OWN)
SLUICE_HIP_CONSTANTS(CHECK_CONSTANT)
static_assert(sizeof(hipDeviceProp_tR0600) == sizeof(HipDeviceProperties));
static_assert(alignof(hipDeviceProp_tR0600) == alignof(HipDeviceProperties));
static_assert(offsetof(hipDeviceProp_tR0600, gcnArchName) ==
              offsetof(HipDeviceProperties, gcnArchName));
static_assert(sizeof(hipDeviceProp_tR0600::gcnArchName) ==
              sizeof(HipDeviceProperties::gcnArchName));
#else
SLUICE_CUDA_FUNCTIONS(CHECK_OWN)
SLUICE_CUDA_CONSTANTS(CHECK_CONSTANT)
#define CHECK_FIELD(ours, theirs)                                              \
  static_assert(offsetof(cuda::RowCopy, ours) ==                               \
                offsetof(CUDA_MEMCPY2D, theirs));
CHECK_FIELD(from.memory, srcMemoryType)
CHECK_FIELD(from.device, srcDevice)
CHECK_FIELD(from.pitch, srcPitch)
CHECK_FIELD(to.memory, dstMemoryType)
CHECK_FIELD(to.device, dstDevice)
CHECK_FIELD(to.pitch, dstPitch)
CHECK_FIELD(bytes, WidthInBytes)
CHECK_FIELD(rows, Height)
#define CHECK_LAUNCH(ours, theirs)                                             \
  static_assert(offsetof(cuda::Launch, ours) ==                                \
                offsetof(CUlaunchConfig, theirs));
CHECK_LAUNCH(block, blockDimX)
CHECK_LAUNCH(sharedBytes, sharedMemBytes)
CHECK_LAUNCH(stream, hStream)
CHECK_LAUNCH(flags, attrs)
CHECK_LAUNCH(numFlags, numAttrs)
static_assert(sizeof(cuda::LaunchFlag) == sizeof(CUlaunchAttribute) &&
              offsetof(cuda::LaunchFlag, value) ==
                  offsetof(CUlaunchAttribute, value));
static_assert(sizeof(CUtensorMap) == cuda::kTensorMapBytes);
static_assert(alignof(CUtensorMap) <= cuda::kTensorMapBytes);
#endif

#ifdef CHECK_NCCL
#include <nccl.h>

template <typename... Ours, typename... Theirs>
constexpr bool matches(Nccl::Function<Ours...> Nccl::*,
                       ncclResult_t (*)(Theirs...)) {
  return (isAlike<Ours, Theirs>() && ...);
}

#define CHECK_CALL(name, symbol, ...)                                          \
  static_assert(matches(&Nccl::name, &symbol), #name);
SLUICE_NCCL_FUNCTIONS(CHECK_CALL)
SLUICE_NCCL_CONSTANTS(CHECK_CONSTANT)
static_assert(sizeof(ncclResult_t) == sizeof(int) && ncclSuccess == 0);
#endif
