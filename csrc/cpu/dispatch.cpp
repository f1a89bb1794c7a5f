#include "cpu/dispatch.h"

#include <stdexcept>

#if defined(ORDFAST_AMX) && !defined(ORDFAST_SANITIZE)
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace ordfast::cpu {

extern const Kernels avx512_bf16, amx, avx512_vnni, avx512, avx2_vnni, avx2, portable;

// The sanitized build has the tests' host model in place of AVX-512, VNNI and AMX, so it runs them all.
#if defined(ORDFAST_SANITIZE)
#define ORDFAST_HAS(feature) true
#else
#define ORDFAST_HAS(feature) __builtin_cpu_supports(feature)
#endif

// Linux gives a process the tiles only if it asks, since they make its signals' frames larger.
[[maybe_unused]] static bool has_tiles() {
#if defined(ORDFAST_AMX) && !defined(ORDFAST_SANITIZE)
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool granted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return granted;
#else
  return true;
#endif
}

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> found;
  // A set is missing from a build for another processor, or by an older compiler.
#if defined(ORDFAST_AVX2)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  [[maybe_unused]] const bool has_avx512 =
      has_avx2 && ORDFAST_HAS("avx512f") && ORDFAST_HAS("avx512bw") && ORDFAST_HAS("avx512vl");
  [[maybe_unused]] const bool has_vnni = has_avx512 && ORDFAST_HAS("avx512vnni");
  [[maybe_unused]] const bool has_bf16 = has_vnni && ORDFAST_HAS("avx512bf16");
#if defined(ORDFAST_AMX)
  if (has_bf16 && ORDFAST_HAS("amx-bf16") && ORDFAST_HAS("amx-int8") && has_tiles()) found.push_back(&amx);
#endif
#if defined(ORDFAST_AVX512_BF16)
  if (has_bf16) found.push_back(&avx512_bf16);
#endif
#if defined(ORDFAST_AVX512_VNNI)
  if (has_vnni) found.push_back(&avx512_vnni);
#endif
#if defined(ORDFAST_AVX512)
  if (has_avx512) found.push_back(&avx512);
#endif
#if defined(ORDFAST_AVX2_VNNI)
  if (has_avx2 && ORDFAST_HAS("avxvnni")) found.push_back(&avx2_vnni);
#endif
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
