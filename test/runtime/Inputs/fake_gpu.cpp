//===- fake_gpu.cpp - A GPU behind mock_driver.cpp that runs nothing ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Its memory is the host's. FAKE_CAPABILITY and FAKE_GFX say what it is, and
// without its variable there is no device. It prints each call, and fails
// the one that FAKE_FAILURE names.
//
// Its clock is made up: a module's nth kernel takes n times 12.5 ms, a copy on
// the device 1 ms, and an event within a graph 3 ms. FAKE_TIMES gives other
// milliseconds for the first kernels. With FAKE_ODD_KERNEL, results are made up
// too, and that kernel's differ from the others'.
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

extern "C" int (*mockHandler)(const char *function, const uint64_t *arguments);

template <typename T = char>
static T *at(uint64_t address) {
  return reinterpret_cast<T *>(address);
}

static int getAttribute(uint64_t attribute, const char *chip) {
  switch (attribute) {
  case 75:
    return std::stoi(chip) / 10;
  case 76:
    return std::stoi(chip) % 10;
  case 16: // Multiprocessors, for CUDA and for HIP.
  case 63:
    return 2;
  case 13: // Their kilohertz.
  case 5:
    return 1000;
  case 36: // The memory's kilohertz, and its bits.
    return 2000;
  case 37:
    return 64;
  default:
    return 1 << 18;
  }
}

static double now;
static uint64_t numKernels, lastKernel;
static std::vector<double> events(1);
static std::vector<std::vector<std::function<void()>>> graphs(1);
static bool isCapturing;

/// Work that takes `milliseconds`, and then tells `event` the time.
static void enqueue(double milliseconds, uint64_t event = 0) {
  auto work = [=] { events[event] = now += milliseconds; };
  if (isCapturing)
    graphs.back().push_back(work);
  else
    work();
}

static double getMilliseconds(uint64_t kernel) {
  const char *given = std::getenv("FAKE_TIMES");
  std::istringstream times(given ? given : "");
  double milliseconds = 0;
  for (uint64_t i = 0; i < kernel; ++i)
    times >> milliseconds;
  return times ? milliseconds : 12.5 * kernel;
}

/// Whether the call is one of those that keep time.
static bool keepTime(const std::string &name, const uint64_t *a) {
  auto has = [&](const char *part) { return name.find(part) != name.npos; };
  if (has("GetFunction")) {
    *at<uint64_t>(a[0]) = ++numKernels;
  } else if (has("LaunchKernel")) {
    lastKernel = a[has("KernelEx") ? 1 : 0];
    enqueue(getMilliseconds(lastKernel));
  } else if (has("DtoD")) {
    enqueue(1);
  } else if (has("EventCreate")) {
    *at<uint64_t>(a[0]) = events.size();
    events.push_back(0);
  } else if (has("EventRecord")) {
    // Without the flag, a captured event only orders streams.
    if (!isCapturing || (has("WithFlags") && a[2] == 1))
      enqueue(isCapturing ? 3 : 0, a[0]);
  } else if (has("ElapsedTime")) {
    *at<float>(a[0]) = events[a[2]] - events[a[1]];
  } else if (has("BeginCapture")) {
    graphs.emplace_back();
    isCapturing = true;
  } else if (has("EndCapture")) {
    *at<uint64_t>(a[1]) = graphs.size() - 1;
    isCapturing = false;
  } else if (has("Instantiate")) {
    *at<uint64_t>(a[0]) = a[1];
  } else if (has("GraphLaunch")) {
    for (const auto &work : graphs[a[0]])
      work();
  } else {
    return false;
  }
  return true;
}

static int handle(const char *function, const uint64_t *a) {
  std::string name = function;
  auto has = [&](const char *part) { return name.find(part) != name.npos; };
  const char *chip =
      std::getenv(name.starts_with("hip") ? "FAKE_GFX" : "FAKE_CAPABILITY");
  std::fprintf(stderr, "call %s\n", function);
  const char *failing = std::getenv("FAKE_FAILURE");
  if (!chip || has("GetError") || (failing && name == failing))
    return 100;

  if (keepTime(name, a))
    return 0;
  if (has("DeviceGetName"))
    std::strcpy(at(a[0]), "Fake");
  else if (has("GetDeviceProperties"))
    std::strcpy(at(a[0] + 1160), chip);
  else if (has("DeviceGetAttribute"))
    *at<int>(a[0]) = getAttribute(a[1], chip);
  else if (has("MemAlloc") || has("Malloc"))
    *at<void *>(a[0]) = std::malloc(a[1]);
  else if (has("Free"))
    std::free(at(a[0]));
  else if (const char *odd = std::getenv("FAKE_ODD_KERNEL"); odd && has("DtoH"))
    std::memset(at(a[0]), std::to_string(lastKernel) == odd ? 0x40 : 0x3F,
                a[2]);
  else if (has("Memcpy"))
    std::memcpy(at(a[0]), at(a[1]), a[2]);
  else if (has("Create"))
    *at<uint64_t>(a[0]) = 1;
  return 0;
}

[[gnu::constructor]] static void install() { mockHandler = handle; }
