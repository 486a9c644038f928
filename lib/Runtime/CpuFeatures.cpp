//===- CpuFeatures.cpp - The instruction sets that compiled code may use --===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Call.h"

#include <algorithm>
#include <string_view>
#include <vector>

using namespace sluice::runtime;

/// The compiler enables nothing but these, so whatever a library uses can be
/// checked on the machine that runs it.
static const std::vector<std::string_view> &getFeatures() {
  // Like the list below, never destroyed: a library may be called at exit.
  static const auto &features = *new std::vector<std::string_view>([] {
    std::vector<std::string_view> found;
#ifdef __x86_64__
#define DETECT(name)                                                           \
  if (__builtin_cpu_supports(name))                                            \
  found.emplace_back("+" name)
    DETECT("sse3");
    DETECT("ssse3");
    DETECT("sse4.1");
    DETECT("sse4.2");
    DETECT("popcnt");
    DETECT("bmi");
    DETECT("bmi2");
    DETECT("avx");
    DETECT("avx2");
    DETECT("fma");
    DETECT("f16c");
    DETECT("avx512f");
    DETECT("avx512bw");
    DETECT("avx512cd");
    DETECT("avx512dq");
    DETECT("avx512vl");
#undef DETECT
#endif
    return found;
  }());
  return features;
}

const char *sluice::runtime::sluiceCpuFeatures() {
  static const auto &list = *new std::string([] {
    std::string joined;
    for (std::string_view feature : getFeatures())
      joined.append(joined.empty() ? "" : ",").append(feature);
    return joined;
  }());
  return list.c_str();
}

SluiceStatus sluice::runtime::checkCpuFeatures(const char *features) {
  std::string_view rest = features;
  if (rest == sluiceCpuFeatures())
    return SLUICE_OK;
  while (!rest.empty()) {
    std::string_view feature = rest.substr(0, rest.find(','));
    if (std::ranges::count(getFeatures(), feature) == 0)
      return fail(SLUICE_INCOMPATIBLE_LIBRARY,
                  "the library was compiled for a CPU with %s, which this one "
                  "lacks; compile it again on this machine",
                  std::string(feature).c_str());
    rest.remove_prefix(std::min(feature.size() + 1, rest.size()));
  }
  return SLUICE_OK;
}
