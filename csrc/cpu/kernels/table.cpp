// Compiled once for each instruction set, with ORDFAST_ISA as its name.
#include "cpu/kernels/gelu.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/rows.h"

namespace ordfast::cpu {

#define ORDFAST_QUOTE(name) #name
#define ORDFAST_NAME(name) ORDFAST_QUOTE(name)

extern const Kernels ORDFAST_ISA;
const Kernels ORDFAST_ISA{ORDFAST_NAME(ORDFAST_ISA), kLanes, kPanel,
                          panel_words, staged_words, pack, multiply,
                          measure, stage, softmax, gelu, depthwise_gelu, dot, add_scaled, spin};

}  // namespace ordfast::cpu
