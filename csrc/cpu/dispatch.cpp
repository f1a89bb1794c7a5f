#include "cpu/dispatch.h"

#include <stdexcept>

namespace ordfast::cpu {

extern const Kernels avx512_bf16, avx512, avx2, portable;

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> found;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (has_avx512 && __builtin_cpu_supports("avx512bf16")) found.push_back(&avx512_bf16);
  if (has_avx512) found.push_back(&avx512);
  if (has_avx2) found.push_back(&avx2);
#endif
  found.push_back(&portable);
  return found;
}

const Kernels& find_kernels(const std::string& name) {
  std::string names;
  for (const Kernels* kernels : available_kernels()) {
    if (name == kernels->name) return *kernels;
    names += std::string(names.empty() ? "" : ", ") + kernels->name;
  }
  throw std::invalid_argument("this CPU can't run " + name + "; it can run " + names);
}

}  // namespace ordfast::cpu
