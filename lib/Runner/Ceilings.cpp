//===- Ceilings.cpp - How fast a machine can move bytes and multiply ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ceilings.h"

#include "Library.h"
#include "Runtime/Call.h"
#include "Tensor.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <cstring>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;
namespace device = ::sluice::runtime;

/// More than nearly any cache holds.
static constexpr int64_t kProbeBytes = 256 << 20;
/// A probe on the CPU is a parallel loop of this many steps.
static constexpr int64_t kProbeSteps = 1024;
static constexpr int64_t kRoundsPerStep = 4096;
static constexpr int64_t kFmasPerRound = 12;

/// The least of a few timings, of which the first warms up.
static SluiceStatus takeBest(function_ref<SluiceStatus(double &)> measure,
                             double &best) {
  best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 3; ++attempt) {
    double seconds = 0;
    SLUICE_TRY(measure(seconds));
    best = std::min(best, seconds);
  }
  return SLUICE_OK;
}

/// On the threads that compiled code has.
static SluiceStatus timeLoop(device::LoopBody body, void *data, double &best) {
  device::Call call;
  device::Call::Scope scope(call);
  auto measure = [&](double &seconds) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    SluiceStatus status = device::sluiceParallelFor(body, data, kProbeSteps);
    seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return status;
  };
  return takeBest(measure, best);
}

/// libc's search is as fast as loads can be, whatever Sluice was built with.
static void readSteps(void *data, int64_t begin, int64_t end) {
  constexpr int64_t kStepBytes = kProbeBytes / kProbeSteps;
  const void *found =
      std::memchr(static_cast<char *>(data) + begin * kStepBytes, 0,
                  (end - begin) * kStepBytes);
  asm volatile("" : : "r"(found));
}

/// Independent FMAs on zeros, in registers of 256 (`y`) or 512 (`z`) bits.
template <char Width>
static void multiplySteps(void *, int64_t begin, int64_t end) {
  int64_t rounds = (end - begin) * kRoundsPerStep;
#define SLUICE_MULTIPLY(R)                                                     \
  asm volatile("vzeroall\n"                                                    \
               "1:\n"                                                          \
               ".irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n"                \
               "vfmadd231ps %%" R "12, %%" R "12, %%" R "\\i\n"                \
               ".endr\n"                                                       \
               "dec %0\n"                                                      \
               "jg 1b\n"                                                       \
               "vzeroupper"                                                    \
               : "+r"(rounds)                                                  \
               :                                                               \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
                 "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",   \
                 "xmm14", "xmm15")
  if constexpr (Width == 'z')
    SLUICE_MULTIPLY("zmm");
  else
    SLUICE_MULTIPLY("ymm");
#undef SLUICE_MULTIPLY
}

static Error measureCpu(Ceilings &ceilings) {
  Tensor probe = {.name = "the probe of memory"};
  Expected<MutableArrayRef<char>> memory = probe.allocate(kProbeBytes);
  if (!memory)
    return memory.takeError();
  std::memset(memory->data(), 1, memory->size());
  double seconds = 0;
  if (Error error = toError(timeLoop(readSteps, memory->data(), seconds)))
    return error;
  ceilings.bytes = {kProbeBytes / seconds, "measured by reading 256 MiB"};

  if (!__builtin_cpu_supports("fma"))
    return Error::success();
  bool isWide = __builtin_cpu_supports("avx512f");
  if (Error error = toError(timeLoop(
          isWide ? multiplySteps<'z'> : multiplySteps<'y'>, nullptr, seconds)))
    return error;
  constexpr double kFmas = kProbeSteps * kRoundsPerStep * kFmasPerRound;
  ceilings.flops = {kFmas * (isWide ? 32 : 16) / seconds,
                    "measured with a loop of f32 FMAs"};
  return Error::success();
}

static SluiceStatus measureCopy(const device::Device &gpu, Ceiling &ceiling) {
  device::DeviceBuffer from, to;
  device::Stream stream;
  SLUICE_TRY(gpu.allocate(kProbeBytes, from));
  SLUICE_TRY(gpu.allocate(kProbeBytes, to));
  SLUICE_TRY(gpu.createStream(stream));
  auto copy = [&] {
    return gpu.startCopy(to.get(), from.get(), kProbeBytes, stream);
  };
  double best = 0;
  SLUICE_TRY(takeBest(
      [&](double &seconds) { return gpu.measure(stream, copy, seconds); },
      best));
  ceiling = {2 * kProbeBytes / best, "measured by copying 256 MiB"};
  return SLUICE_OK;
}

/// Dense 16-bit FLOPs of one multiprocessor in a cycle. Other chips' depend on
/// the product that they are in.
static int getFlopsPerCycle(StringRef chip) {
  return llvm::StringSwitch<int>(chip)
      .Cases({"sm_80", "gfx942"}, 2048)
      .Cases({"sm_90", "gfx950"}, 4096)
      .Case("sm_100", 8192)
      .Default(0);
}

static SluiceStatus askGpu(const device::Device &gpu, Ceilings &ceilings) {
  device::Clocks clocks;
  SLUICE_TRY(gpu.queryClocks(clocks));
  if (int flops = getFlopsPerCycle(gpu.chip))
    ceilings.flops = {
        1e3 * clocks.kilohertz * gpu.processorCount * flops,
        llvm::formatv("from {0} multiprocessors x {1} MHz x {2} for 16 bits, "
                      "and twice that for 8",
                      gpu.processorCount, clocks.kilohertz / 1000, flops)};
  // How many transfers there are in a cycle of HIP's clock varies by product.
  if (device::getVendor(gpu.chip) == device::Vendor::Amd)
    return measureCopy(gpu, ceilings.bytes);
  ceilings.bytes = {2e3 * clocks.memoryKilohertz * clocks.busBits / 8,
                    llvm::formatv("from the driver's {0} bits x {1} MHz x 2",
                                  clocks.busBits,
                                  clocks.memoryKilohertz / 1000)};
  return SLUICE_OK;
}

Expected<Ceilings> Ceilings::find(const Machine &machine) {
  Ceilings ceilings;
  ceilings.isGpu = machine.gpu != nullptr;
  if (Error error = machine.gpu ? toError(askGpu(*machine.gpu, ceilings))
                                : measureCpu(ceilings))
    return error;
  return ceilings;
}

double Ceilings::getFlopRate(int64_t bits) const {
  if (!isGpu || bits == 16)
    return flops.rate;
  return bits == 8 ? 2 * flops.rate : 0;
}
