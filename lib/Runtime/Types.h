//===- Types.h - The ABI's element types ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TYPES_H
#define SLUICE_LIB_RUNTIME_TYPES_H

#include "sluice/Runtime/Abi.h"

#include <array>

namespace sluice::runtime {

struct TypeInfo {
  const char *name;
  int64_t bytes;
};

inline TypeInfo describe(SluiceType type) {
  static constexpr auto kTypes = std::to_array<TypeInfo>({{"unknown", 1},
                                                          {"i1", 1},
                                                          {"i8", 1},
                                                          {"i16", 2},
                                                          {"i32", 4},
                                                          {"i64", 8},
                                                          {"f16", 2},
                                                          {"bf16", 2},
                                                          {"f32", 4},
                                                          {"f64", 8},
                                                          {"f8E4M3FN", 1},
                                                          {"f8E5M2", 1},
                                                          {"f8E4M3FNUZ", 1},
                                                          {"f8E5M2FNUZ", 1},
                                                          {"f8E8M0FNU", 1}});
  static_assert(kTypes.size() == SLUICE_F8E8M0FNU + 1);
  return kTypes[type > 0 && type < std::ssize(kTypes) ? type : 0];
}

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TYPES_H
