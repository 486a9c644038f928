//===- Cuda.h - The part of the CUDA driver that Sluice uses --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Declared here so that building Sluice needs no CUDA. A test compares these
// declarations with cuda.h. Handles and device addresses are `void *`.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_CUDA_H
#define SLUICE_LIB_RUNTIME_CUDA_H

#include "Runtime/Call.h"

/// X(name, exported symbol, parameter types...). Each returns a CUresult.
#define SLUICE_CUDA_FUNCTIONS(X)                                               \
  X(init, cuInit, unsigned)                                                    \
  X(getErrorName, cuGetErrorName, int, const char **)                          \
  X(getErrorString, cuGetErrorString, int, const char **)                      \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  X(getDeviceAttribute, cuDeviceGetAttribute, int *, int, int)                 \
  X(getDeviceMemory, cuDeviceTotalMem_v2, size_t *, int)                       \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, void **, int)              \
  X(getContext, cuCtxGetCurrent, void **)                                      \
  X(setContext, cuCtxSetCurrent, void *)                                       \
  X(getContextDevice, cuCtxGetDevice, int *)                                   \
  X(getContextId, cuCtxGetId, void *, unsigned long long *)                    \
  X(loadModule, cuModuleLoadData, void **, const void *)                       \
  X(unloadModule, cuModuleUnload, void *)                                      \
  X(getFunction, cuModuleGetFunction, void **, void *, const char *)           \
  X(setFunctionAttribute, cuFuncSetAttribute, void *, int, int)                \
  X(launchKernel, cuLaunchKernel, void *, unsigned, unsigned, unsigned,        \
    unsigned, unsigned, unsigned, unsigned, void *, void **, void **)          \
  X(encodeTensorMap, cuTensorMapEncodeTiled, void *, int, uint32_t, void *,    \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    int, int, int, int)                                                        \
  X(allocate, cuMemAlloc_v2, void **, size_t)                                  \
  X(free, cuMemFree_v2, void *)                                                \
  X(copyToDevice, cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)  \
  X(copyToHost, cuMemcpyDtoH_v2, void *, const void *, size_t)                 \
  X(createStream, cuStreamCreate, void **, unsigned)                           \
  X(destroyStream, cuStreamDestroy_v2, void *)                                 \
  X(synchronizeStream, cuStreamSynchronize, void *)                            \
  X(beginCapture, cuStreamBeginCapture_v2, void *, int)                        \
  X(endCapture, cuStreamEndCapture, void *, void **)                           \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)             \
  X(instantiateGraph, cuGraphInstantiateWithFlags, void **, void *,            \
    unsigned long long)                                                        \
  X(launchGraph, cuGraphLaunch, void *, void *)                                \
  X(destroyGraph, cuGraphDestroy, void *)                                      \
  X(destroyGraphInstance, cuGraphExecDestroy, void *)                          \
  X(createEvent, cuEventCreate, void **, unsigned)                             \
  X(destroyEvent, cuEventDestroy_v2, void *)                                   \
  X(recordEvent, cuEventRecord, void *, void *)                                \
  X(getElapsedTime, cuEventElapsedTime, float *, void *, void *)

/// X(name, name in cuda.h, value).
#define SLUICE_CUDA_CONSTANTS(X)                                               \
  X(kProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)             \
  X(kCacheBytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                        \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)        \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)        \
  X(kMaxSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)       \
  X(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                             \
  X(kGlobalCapture, CU_STREAM_CAPTURE_MODE_GLOBAL, 0)                          \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                        \
  X(kMapUint8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                               \
  X(kMapUint16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                             \
  X(kMapUint32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                             \
  X(kMapNoInterleave, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                        \
  X(kMapSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B, 1)                               \
  X(kMapSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B, 2)                               \
  X(kMapSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                             \
  X(kMapPromote256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3)                     \
  X(kMapFillZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)

namespace sluice::runtime::cuda {

#define SLUICE_DEFINE(name, original, value) inline constexpr int name = value;
SLUICE_CUDA_CONSTANTS(SLUICE_DEFINE)
#undef SLUICE_DEFINE

inline constexpr size_t kTensorMapBytes = 128;

/// Fails with the driver's words for `result`.
SluiceStatus report(const char *function, int result);

/// A function of the driver, which reports its failures.
template <typename... Parameters>
struct Function {
  SluiceStatus operator()(Parameters... arguments) const {
    int result = address(arguments...);
    return result == 0 ? SLUICE_OK : report(symbol, result);
  }

  const char *symbol;
  int (*address)(Parameters...) = nullptr;
};

#define SLUICE_DECLARE(name, symbol, ...)                                      \
  inline constinit Function<__VA_ARGS__> name{#symbol};
SLUICE_CUDA_FUNCTIONS(SLUICE_DECLARE)
#undef SLUICE_DECLARE

/// Opens the driver, after which the functions above work. If the thread has no
/// context, makes device 0's primary context current.
SluiceStatus enterContext();

/// Describes the current context's device.
SluiceStatus queryAttribute(int attribute, int &value);
SluiceStatus queryName(std::string &name);
/// Fails if no target runs on the device.
SluiceStatus queryTarget(std::string &target);

} // namespace sluice::runtime::cuda

#endif // SLUICE_LIB_RUNTIME_CUDA_H
