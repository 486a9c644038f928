//===- Fault.cpp - Reports of what a kernel did wrong ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Fault.h"

#include "Runtime/Simulator/Workgroup.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <map>

using namespace sluice;
using namespace sluice::simulator;

static std::string printList(const char *format, va_list arguments) {
  std::array<char, 4096> text;
  std::vsnprintf(text.data(), text.size(), format, arguments);
  return text.data();
}

std::string simulator::print(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = printList(format, arguments);
  va_end(arguments);
  return text;
}

void simulator::fault(Site site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string problem = printList(format, arguments);
  va_end(arguments);
  throw Fault{describe(site) + (" " + problem)};
}

const char *simulator::describe(Site site) {
  return Workgroup::current().launch.kernel.text + static_cast<uint32_t>(site);
}

std::string simulator::describeSet(const char *noun, uint64_t members) {
  std::string text = print("%s%s", noun, std::popcount(members) > 1 ? "s" : "");
  for (const char *separator = " "; members != 0; separator = ", ") {
    int first = std::countr_zero(members);
    int last = first + std::countr_one(members >> first) - 1;
    text += first == last ? print("%s%d", separator, first)
                          : print("%s%d-%d", separator, first, last);
    members &= ~uint64_t{1} << last;
  }
  return text;
}

std::string simulator::describeDeadlock(const Workgroup &workgroup) {
  // The warps in which the same lanes wait for the same thing share a line.
  using Wait = std::pair<Site, std::string>;
  std::map<std::pair<Wait, LaneMask>, uint64_t> lines;
  bool hasDiverged = false;
  for (const Warp &warp : workgroup.warps) {
    std::map<Wait, LaneMask> waits;
    forEachBit(warp.alive, [&](uint32_t index) {
      const Lane &lane = warp.lanes[index];
      waits[{lane.site, lane.awaited ? lane.awaited->describe()
                                     : "other lanes of the warp"}] |=
          lane.getBit();
    });
    for (const auto &wait : waits)
      lines[wait] |= uint64_t{1} << warp.index;
    hasDiverged |= warp.meeting != 0 && waits.size() > 1;
  }

  std::string text = hasDiverged ? "deadlock: a warp has diverged" : "deadlock";
  for (const auto &[line, warps] : lines) {
    const auto &[wait, lanes] = line;
    std::string who = describeSet("warp", warps);
    if (std::popcount(lanes) != workgroup.launch.kernel.warpSize)
      who = describeSet("lane", lanes).append(" of ").append(who);
    text += print("\n  %s in %s waits for %s", describe(wait.first),
                  who.c_str(), wait.second.c_str());
  }
  return text;
}
