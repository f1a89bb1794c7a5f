#pragma once

#include <string>
#include <vector>

#include "cpu/kernels.h"

namespace ordfast::cpu {

// The instruction sets that were compiled and that this CPU has, the default first.
std::vector<const Kernels*> available_kernels();

// Throws std::invalid_argument if this CPU can't run the set of that name.
const Kernels& find_kernels(const std::string& name);

}  // namespace ordfast::cpu
