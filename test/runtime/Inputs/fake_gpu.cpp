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
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

extern "C" int (*mockHandler)(const char *function, const uint64_t *arguments);

template <typename T = char>
static T *at(uint64_t address) {
  return reinterpret_cast<T *>(address);
}

static int getAttribute(uint64_t attribute, const char *chip) {
  if (attribute == 75)
    return std::stoi(chip) / 10;
  return attribute == 76 ? std::stoi(chip) % 10 : 65536;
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
  else if (has("Memcpy"))
    std::memcpy(at(a[0]), at(a[1]), a[2]);
  else if (has("Create") || has("Instantiate"))
    *at<uint64_t>(a[0]) = 1;
  else if (has("EndCapture"))
    *at<uint64_t>(a[1]) = 1;
  else if (has("ElapsedTime"))
    *at<float>(a[0]) = 125;
  return 0;
}

[[gnu::constructor]] static void install() { mockHandler = handle; }
