// Compiled once for each instruction set, with ORDFAST_ISA as its name.
#include "cpu/kernels/gelu.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/rows.h"
#include "cpu/kernels/windows.h"
#include "cpu/kernels/winograd.h"

namespace ordfast::cpu {

#define ORDFAST_QUOTE(name) #name
#define ORDFAST_NAME(name) ORDFAST_QUOTE(name)

// int16 multiplies twice as many inputs as fp32 does. Without VNNI it needs an addition too, for which
// cores have a spare unit of 256 bits, and none of 512.
constexpr Precision kFastest = ORDFAST_AMX                           ? Precision::kBf16
                               : ORDFAST_VNNI || ORDFAST_BITS == 256 ? Precision::kInt16
                                                                     : Precision::kFp32;

extern const Kernels ORDFAST_ISA;
const Kernels ORDFAST_ISA{ORDFAST_NAME(ORDFAST_ISA), kLanes, kPanel, ORDFAST_AMX ? 32 : kTileRows,
                          {ORDFAST_BITS > 128, ORDFAST_VNNI, ORDFAST_BF16, ORDFAST_AMX, kFastest},
                          panel_words, staged_words, pack, multiply,
                          measure, stage, softmax, gelu, depthwise_gelu,
                          winograd_input, winograd_output, max_pool, depthwise_7,
                          dot, add_scaled, spin};

}  // namespace ordfast::cpu
