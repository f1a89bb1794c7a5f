// Preloaded, this makes a process see an AVX2 processor, by answering its CPUID instructions.
// Built with AS_skylake, it leaves the first AVX-512, and with AS_icelake that and VNNI. Neither has bf16.
// Settings can't: the matrix library in OpenVINO and ONNX Runtime ignores ONEDNN_MAX_CPU_ISA.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t* fault, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const unsigned char* code = (const unsigned char*)registers[REG_RIP];
  if (fault->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
    signal(number, SIG_DFL);  // A real fault, which happens again on return.
    return;
  }
  const unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) {
#ifdef AS_avx2
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
#endif
#ifndef AS_icelake
    b &= ~bit_AVX512IFMA;
    c &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
#endif
    d &= ~0x03c00000u;  // AMX, and AVX-512 FP16.
  } else if (leaf == 7 && subleaf == 1) {
    a = d = 0;  // bf16, AVX-VNNI, AVX10 and other late additions.
  }
  registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide(void) {
  setenv("HIDE_AVX512", getenv("LD_PRELOAD"), 1);  // For the contestants' own processes.
  unsetenv("LD_PRELOAD");  // A compiler that torch starts would replace the handler, and crash.
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
  if (allow_cpuid(0)) {
    perror("this processor or kernel can't trap CPUID, so AVX-512 can't be hidden");
    exit(1);
  }
}
