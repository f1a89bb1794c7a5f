// The names that Python has for the CPU's precisions.
#pragma once

#include <stdexcept>
#include <string>

#include "cpu/kernels.h"

namespace ordfast {

constexpr const char* kPrecisionNames[] = {"fp32", "bf16", "int16", "int8"};  // In the enum's order.

inline cpu::Precision precision_named(const std::string& name) {
  for (int index = 0; index < 4; ++index) {
    if (name == kPrecisionNames[index]) return static_cast<cpu::Precision>(index);
  }
  throw std::invalid_argument("there is no precision " + name);
}

// That of attention's own products.
inline cpu::Precision attention_precision(const std::string& name) {
  if (name == "int8") throw std::invalid_argument("attention's own products can't be in int8");
  return precision_named(name);
}

}  // namespace ordfast
