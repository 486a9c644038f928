//===- Reduce.cpp - Reductions on the CPU ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// They give the bits that the generated kernels give, but for a NaN's payload.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Operation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

using namespace sluice::runtime;

namespace {
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    // To the nearest, and from a tie to the even one.
    bits = std::isnan(value) ? wide >> 16 | 0x40
                             : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

struct Job {
  /// Elements are `Stored`, and are combined as `Wide`.
  template <typename Stored, typename Wide, typename Combine>
  void fold(Combine combine, int64_t divisor = 1) const {
    for (int64_t at = 0; at < bytes; at += sizeof(Stored)) {
      auto load = [&](const char *piece) {
        Stored element;
        std::memcpy(&element, piece + at, sizeof(element));
        return static_cast<Wide>(element);
      };
      Wide total = load(pieces.front());
      for (const char *piece : pieces.subspan(1))
        total = combine(total, load(piece));
      if (divisor != 1)
        total /= static_cast<Wide>(divisor);
      auto result = static_cast<Stored>(total);
      std::memcpy(output + at, &result, sizeof(result));
    }
  }

  template <typename Stored, typename Wide = Stored>
  void onFloats() const {
    // A NaN wins, and -0 is below +0.
    auto isBelow = [](Wide a, Wide b) {
      return a < b || (a == b && std::signbit(a));
    };
    if (reduction == Reduction::Max)
      fold<Stored, Wide>([&](Wide a, Wide b) {
        return std::isnan(b) || isBelow(a, b) ? b : a;
      });
    else if (reduction == Reduction::Min)
      fold<Stored, Wide>([&](Wide a, Wide b) {
        return std::isnan(b) || isBelow(b, a) ? b : a;
      });
    else if (reduction == Reduction::Product)
      fold<Stored, Wide>(std::multiplies());
    else
      fold<Stored, Wide>(std::plus(), getDivisor());
  }

  template <typename T>
  void onIntegers() const {
    // Unsigned arithmetic wraps around.
    auto wrapping = [](auto combine) {
      return [=](int64_t a, int64_t b) -> int64_t {
        return static_cast<T>(
            combine(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
      };
    };
    switch (reduction) {
    case Reduction::Max:
      return fold<T, T>(std::ranges::max);
    case Reduction::Min:
      return fold<T, T>(std::ranges::min);
    case Reduction::Product:
      return fold<T, int64_t>(wrapping(std::multiplies()));
    case Reduction::And:
      return fold<T, T>(std::bit_and<T>());
    case Reduction::Or:
      return fold<T, T>(std::bit_or<T>());
    case Reduction::Xor:
      return fold<T, T>(std::bit_xor<T>());
    case Reduction::Sum:
    case Reduction::Average:
      return fold<T, int64_t>(wrapping(std::plus()), getDivisor());
    }
  }

  int64_t getDivisor() const {
    return reduction == Reduction::Average ? std::ssize(pieces) : 1;
  }

  Reduction reduction;
  std::span<const char *const> pieces;
  char *output;
  int64_t bytes;
};
} // namespace

void sluice::runtime::reduce(Reduction reduction, SluiceType type,
                             std::span<const char *const> pieces, char *output,
                             int64_t bytes) {
  Job job{reduction, pieces, output, bytes};
  switch (type) {
  case SLUICE_F16:
    return job.onFloats<_Float16, float>();
  case SLUICE_BF16:
    return job.onFloats<BFloat16, float>();
  case SLUICE_F32:
    return job.onFloats<float>();
  case SLUICE_F64:
    return job.onFloats<double>();
  case SLUICE_I16:
    return job.onIntegers<int16_t>();
  case SLUICE_I32:
    return job.onIntegers<int32_t>();
  case SLUICE_I64:
    return job.onIntegers<int64_t>();
  default:
    return job.onIntegers<int8_t>();
  }
}
