//===- Operation.cpp - One call of a collective ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Operation.h"

#include "Runtime/Types.h"

#include <algorithm>
#include <utility>

using namespace sluice::runtime;

std::vector<int> sluice::runtime::findGroup(std::span<const GridAxis> axes,
                                            int rank) {
  std::vector<int> members = {rank};
  for (auto [size, stride] : axes) {
    std::vector<int> more;
    int64_t own = rank / stride % size;
    for (int member : members)
      for (int64_t index = 0; index < size; ++index)
        more.push_back(static_cast<int>(member + (index - own) * stride));
    members = std::move(more);
  }
  return members;
}

static uint32_t sign(const Collective &collective) {
  uint64_t hash = 0;
  auto add = [&](auto number) {
    // Fibonacci hashing, with the high half folded back into the low.
    hash = (hash + static_cast<uint64_t>(number) + 1) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  };
  add(collective.kind);
  add(collective.reduction);
  add(collective.dimension);
  add(collective.encoding);
  for (auto [size, stride] : std::span(collective.axes, collective.numAxes)) {
    add(size);
    add(stride);
  }
  for (const auto &[input, output] :
       std::span(collective.messages, collective.numMessages)) {
    add(input.type);
    add(input.rank);
    std::ranges::for_each(std::span(input.shape, input.rank), add);
  }
  return hash >> 32;
}

Operation::Operation(const Collective &collective, int rank)
    : collective(collective), axes(collective.axes, collective.numAxes),
      members(findGroup(axes, rank)),
      position(
          static_cast<int>(std::ranges::find(members, rank) - members.begin())),
      signature(sign(collective)) {
  for (const auto &[input, output] :
       std::span(collective.messages, collective.numMessages)) {
    Part part{static_cast<const char *>(input.data),
              static_cast<char *>(output), input.type, 1,
              runtime::describe(input.type).bytes};
    for (int64_t dim = 0; dim < input.rank; ++dim)
      (dim < collective.dimension ? part.rows : part.rowBytes) *=
          input.shape[dim];
    if (collective.kind == CollectiveKind::ReduceScatter)
      part.rowBytes /= std::ssize(members);
    parts.push_back(part);
  }
}

std::string Operation::describeInputs() const {
  std::string text;
  const char *separator = " on ";
  for (const auto &[input, output] :
       std::span(collective.messages, collective.numMessages)) {
    text.append(std::exchange(separator, " and "))
        .append(runtime::describe(input.type).name)
        .append(" [");
    for (int32_t dim = 0; dim < input.rank; ++dim)
      text.append(dim == 0 ? "" : ", ")
          .append(std::to_string(input.shape[dim]));
    text += "]";
  }
  return text;
}
