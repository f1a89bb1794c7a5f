// Loops that the compiler vectorises, for AVX2 too where the program can choose as it starts.
#pragma once

#include <cstdint>

#if defined(__x86_64__) && defined(__GLIBC__)
#define ORDFAST_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define ORDFAST_VECTORISED
#endif
