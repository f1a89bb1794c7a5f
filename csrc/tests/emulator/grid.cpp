// Each CUDA thread is a fiber. A warp, and then a block, runs as far as it can before the next
// one starts: that is the order in which a missing barrier does most harm.
//
// EMULATOR_REVERSE=1 starts from the last block and warp. EMULATOR_DELETE_LINE=N runs as if the
// grid barrier on that line of the source weren't there.
#include <setjmp.h>
#include <ucontext.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, gridDim;

namespace emulator {
namespace {

constexpr int kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class Waits { kForWarp, kForBlock, kForGrid, kForever };

struct Fiber {
  jmp_buf place;  // swapcontext would make a system call at each switch.
  bool started;
  Waits waits;
  unsigned shuffles;
  float offered[2];  // A lane may be one shuffle ahead of those that still read its last value.
};

jmp_buf scheduler;
Fiber* current;
const std::function<void()>* body;
std::vector<std::unique_ptr<char[]>> stacks;
bool sound, reverse;
int deleted_line;

void wait(Waits what) {
  current->waits = what;
  if (!_setjmp(current->place)) _longjmp(scheduler, 1);
}

void start() {
  (*body)();
  wait(Waits::kForever);
}

void resume(Fiber& fiber, int index) {
  current = &fiber;
  if (_setjmp(scheduler)) return;
  if (fiber.started) _longjmp(fiber.place, 1);
  fiber.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[index].get(), 0, kStackBytes};
  makecontext(&context, start, 0);
  setcontext(&context);
}

// Runs `count` members until they all wait for more than each other, and returns for what.
template <class Run>
Waits run_together(int count, Waits own, bool backwards, Run run) {
  Waits all = own;
  while (all == own && sound) {
    for (int i = 0; i < count && sound; ++i) {
      const Waits waits = run(backwards ? count - 1 - i : i);
      require(i == 0 || waits == all);
      all = waits;
    }
  }
  return all;
}

}  // namespace

void require(bool holds) { sound = sound && holds; }

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

void grid_sync(int line) {
  // What is left of a deleted barrier is its block's: the harder case for a test to notice.
  wait(line == deleted_line ? Waits::kForBlock : Waits::kForGrid);
}

bool run_grid(int blocks, int threads, const std::function<void()>& kernel) {
  std::vector<Fiber> fibers(blocks * threads);
  while (stacks.size() < fibers.size()) stacks.emplace_back(new char[kStackBytes]);
  body = &kernel, sound = true, gridDim = blocks;
  reverse = setting("EMULATOR_REVERSE", 0), deleted_line = setting("EMULATOR_DELETE_LINE", 0);
  run_together(blocks, Waits::kForGrid, reverse, [&](int block) {
    return run_together(threads / kWarp, Waits::kForBlock, reverse, [&](int warp) {
      return run_together(kWarp, Waits::kForWarp, reverse, [&](int lane) {
        blockIdx = block, threadIdx = warp * kWarp + lane;
        const int index = block * threads + threadIdx.x;
        resume(fibers[index], index);
        return fibers[index].waits;
      });
    });
  });
  return sound;
}

}  // namespace emulator

void __syncthreads() { emulator::wait(emulator::Waits::kForBlock); }
void __syncwarp() { emulator::wait(emulator::Waits::kForWarp); }

float __shfl_xor_sync(unsigned mask, float value, int offset) {
  using namespace emulator;
  require(mask == ~0u);
  const int turn = current->shuffles++ % 2, lane = threadIdx.x % kWarp;
  current->offered[turn] = value;
  __syncwarp();
  return (current - lane + (lane ^ offset))->offered[turn];
}
