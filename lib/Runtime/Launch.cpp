//===- Launch.cpp - Load a program's kernels and launch them --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda.h"
#include "Runtime/Observer.h"

#include <array>
#include <cinttypes>
#include <cstring>
#include <limits>
#include <mutex>
#include <vector>

using namespace sluice::runtime;

/// A program in one CUDA context or on one HIP device, which owns the module
/// and the memory. So nothing is released once loading has succeeded.
struct sluice::runtime::LoadedProgram {
  struct Kernel {
    const char *name = nullptr;
    void *function = nullptr;
    /// The dynamic shared memory that the driver has been told to allow.
    std::atomic<int64_t> sharedBytes = 0;
    std::atomic<bool> leavesSharedMemory = false;
  };

  const Driver *driver = nullptr;
  Device gpu;
  uint64_t contextId = 0;
  Handle module;
  std::vector<Kernel> kernels;
  DeviceBuffer constants;
  LoadedProgram *next = nullptr;
};

static constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
static constexpr int64_t kMaxGridHeight = 65535;

/// Guards what happens once: loading, and raising a kernel's shared memory.
static std::mutex setupMutex;

static SluiceStatus loadKernels(const Program &program, LoadedProgram &loaded) {
  if (program.numKernels == 0)
    return SLUICE_OK;
  // Where the cubin is for another generation, or too new for the driver, the
  // driver can still compile the PTX.
  const Driver &driver = *loaded.driver;
  void *module = nullptr;
  SluiceStatus status =
      driver.loadModule(&module, program.binary ? program.binary : program.ptx);
  if (status != SLUICE_OK && program.binary && program.ptx)
    status = driver.loadModule(&module, program.ptx);
  SLUICE_TRY(status);
  loaded.module = Handle(module, driver.unloadModule.address);

  loaded.kernels = std::vector<LoadedProgram::Kernel>(program.numKernels);
  const char *const *name = program.kernelNames;
  for (LoadedProgram::Kernel &kernel : loaded.kernels) {
    kernel.name = *name++;
    SLUICE_TRY(driver.getFunction(&kernel.function, module, kernel.name));
  }
  return SLUICE_OK;
}

static SluiceStatus load(Program &program, const Driver &driver,
                         uint64_t contextId) {
  auto loaded = std::make_unique<LoadedProgram>();
  loaded->driver = &driver;
  loaded->contextId = contextId;
  loaded->next = program.loaded;

  Device &device = loaded->gpu;
  SLUICE_TRY(device.open(getVendor(program.library->target)));
  SLUICE_TRY(device.checkTarget(program.library->target));
  SLUICE_TRY(loadKernels(program, *loaded));
  SLUICE_TRY(device.allocate(program.constantBytes, loaded->constants));
  SLUICE_TRY(device.copyToDevice(loaded->constants.get(), program.constants,
                                 program.constantBytes));
  std::atomic_ref(program.loaded).store(loaded.release());
  return SLUICE_OK;
}

static LoadedProgram *find(Program &program, uint64_t contextId) {
  LoadedProgram *loaded = std::atomic_ref(program.loaded).load();
  while (loaded && loaded->contextId != contextId)
    loaded = loaded->next;
  return loaded;
}

SluiceStatus sluice::runtime::loadOnDevice(Program &program,
                                           LoadedProgram *&loaded) {
  Driver &driver = Driver::get(getVendor(program.library->target));
  SLUICE_TRY(driver.enter());
  uint64_t contextId = 0;
  SLUICE_TRY(driver.identifyContext(contextId));
  loaded = find(program, contextId);
  if (loaded)
    return SLUICE_OK;

  std::scoped_lock lock(setupMutex);
  if (!find(program, contextId))
    SLUICE_TRY(driver.outsideCapture(
        [&] { return load(program, driver, contextId); }));
  loaded = find(program, contextId);
  return SLUICE_OK;
}

static SluiceStatus allowSharedMemory(const LoadedProgram &loaded,
                                      LoadedProgram::Kernel &kernel,
                                      int64_t bytes) {
  if (bytes <= kernel.sharedBytes)
    return SLUICE_OK;
  // A chip that runs a target's code can have less than the target.
  const Device &device = loaded.gpu;
  if (bytes > device.sharedBytes)
    return fail(
        SLUICE_INCOMPATIBLE_LIBRARY,
        "it needs %" PRId64 " bytes of shared memory, but %s (%s) has %d",
        bytes, device.name.c_str(), device.chip.c_str(), device.sharedBytes);
  std::scoped_lock lock(setupMutex);
  if (bytes > kernel.sharedBytes) {
    SLUICE_TRY(loaded.driver->allowSharedMemory(kernel.function,
                                                static_cast<int>(bytes)));
    kernel.sharedBytes = bytes;
  }
  return SLUICE_OK;
}

static bool fitsLaunch(const Dim3 &size) {
  return size[0] > 0 && size[1] > 0 && size[2] > 0 && size[0] <= kMaxInt32 &&
         size[1] <= kMaxGridHeight && size[2] <= kMaxGridHeight;
}

static SluiceStatus launch(Call &call, LoadedProgram::Kernel &kernel,
                           const Dim3 &grid, const Dim3 &block,
                           int64_t sharedBytes, void **parameters,
                           bool isEarly) {
  const LoadedProgram &loaded = *call.device;
  void *stream = call.stream;
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return SLUICE_OK;
  if (!fitsLaunch(grid) || !fitsLaunch(block) ||
      !loaded.driver->fitsLaunch(grid, block))
    return fail(SLUICE_INVALID_ARGUMENT,
                "the GPU cannot run a grid of %" PRId64 "x%" PRId64 "x%" PRId64
                " blocks of %" PRId64 "x%" PRId64 "x%" PRId64 " threads",
                grid[0], grid[1], grid[2], block[0], block[1], block[2]);
  SLUICE_TRY(allowSharedMemory(loaded, kernel, sharedBytes));
  if (call.isBeside && !kernel.leavesSharedMemory.exchange(true))
    SLUICE_TRY(loaded.driver->leaveSharedMemory(kernel.function));
  call.hasLaunched |= !call.isBeside;
  auto enqueue = [&] {
    return (loaded.driver->*(isEarly ? &Driver::launchEarly : &Driver::launch))(
        kernel.function, grid, block, sharedBytes, stream, parameters);
  };
  Observer *observer = Observer::current();
  return observer ? observer->launch(kernel.name, stream, enqueue) : enqueue();
}

static SluiceStatus launchInCall(int64_t kernel, const Dim3 &grid,
                                 const Dim3 &block, int64_t sharedBytes,
                                 void **parameters, bool isEarly) {
  Call &call = Call::current();
  LoadedProgram::Kernel &loaded = call.device->kernels[kernel];
  SluiceStatus status =
      launch(call, loaded, grid, block, sharedBytes, parameters, isEarly);
  if (status == SLUICE_OK)
    return SLUICE_OK;
  return call.record(
      fail(status, "launching %s: %s", loaded.name, sluiceLastError()));
}

SluiceStatus sluice::runtime::sluiceLaunch(int64_t kernel, int64_t gridX,
                                           int64_t gridY, int64_t gridZ,
                                           int64_t blockX, int64_t blockY,
                                           int64_t blockZ, int64_t sharedBytes,
                                           void **parameters) {
  return launchInCall(kernel, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                      sharedBytes, parameters, /*isEarly=*/false);
}

SluiceStatus sluice::runtime::sluiceLaunchEarly(
    int64_t kernel, int64_t gridX, int64_t gridY, int64_t gridZ, int64_t blockX,
    int64_t blockY, int64_t blockZ, int64_t sharedBytes, void **parameters) {
  return launchInCall(kernel, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                      sharedBytes, parameters, /*isEarly=*/true);
}

SluiceStatus sluice::runtime::sluiceLaunchEarlyInCall(
    int64_t kernel, int64_t gridX, int64_t gridY, int64_t gridZ, int64_t blockX,
    int64_t blockY, int64_t blockZ, int64_t sharedBytes, void **parameters) {
  const Call &call = Call::current();
  return launchInCall(kernel, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                      sharedBytes, parameters,
                      /*isEarly=*/call.hasLaunched && !call.isBeside);
}

SluiceStatus sluice::runtime::sluiceEncodeTensorMap(
    void *map, void *data, int64_t elementBytes, int64_t rows, int64_t columns,
    int64_t boxRows, int64_t boxColumns) {
  // The driver refuses an empty matrix, for which no kernel is launched.
  if (rows == 0 || columns == 0) {
    std::memset(map, 0, cuda::kTensorMapBytes);
    return SLUICE_OK;
  }
  Call &call = Call::current();
  // Kernels address a matrix with signed 32-bit coordinates.
  if (rows > kMaxInt32 || columns > kMaxInt32)
    return call.record(fail(SLUICE_INVALID_ARGUMENT,
                            "a matrix of %" PRId64 "x%" PRId64
                            " has a dimension of 2^31 or more",
                            rows, columns));

  int type = elementBytes == 1   ? cuda::kMapUint8
             : elementBytes == 2 ? cuda::kMapUint16
                                 : cuda::kMapUint32;
  int64_t boxRowBytes = boxColumns * elementBytes;
  int swizzle = boxRowBytes == 32   ? cuda::kMapSwizzle32
                : boxRowBytes == 64 ? cuda::kMapSwizzle64
                                    : cuda::kMapSwizzle128;
  // The driver counts dimensions from the innermost.
  std::array sizes{static_cast<uint64_t>(columns), static_cast<uint64_t>(rows)};
  auto rowBytes = static_cast<uint64_t>(columns * elementBytes);
  std::array box{static_cast<uint32_t>(boxColumns),
                 static_cast<uint32_t>(boxRows)};
  std::array<uint32_t, 2> steps{1, 1};
  return call.record(CudaDriver::get().encodeTensorMap(
      map, type, sizes.size(), data, sizes.data(), &rowBytes, box.data(),
      steps.data(), cuda::kMapNoInterleave, swizzle, cuda::kMapPromote256,
      cuda::kMapFillZeros));
}

int64_t sluice::runtime::sluiceProcessorCount() {
  return Call::current().device->gpu.processorCount;
}

void *sluice::runtime::sluiceDeviceConstants() {
  return Call::current().device->constants.get();
}
