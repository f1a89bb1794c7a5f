// Each CUDA thread is a fiber. A warp, and then a block, runs as far as it can before the next
// one starts: that is the order in which a missing barrier does most harm.
//
// EMULATOR_REVERSE=1 starts from the last block and warp. EMULATOR_DELETE_BARRIER=N runs as if the
// launch's Nth grid barrier weren't there, and EMULATOR_DELETE_LINE=file.cuh:N does so for the
// block's barrier or the wait for copies on that line.
#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "cuda_pipeline_primitives.h"

dim3 threadIdx, blockIdx, gridDim;

namespace ordfast::cuda {
__align__(128) unsigned char shared_memory[emulator::kMostSharedBytes];
}
using ordfast::cuda::shared_memory;

namespace emulator {
namespace {

constexpr int kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class Waits { kForWarp, kForBlock, kForGrid, kForever };

struct Copy {
  void* to;
  const void* from;
  size_t bytes, group;
  char seen[16];  // At the source, when the copy began.
};

struct Fiber {
  jmp_buf place;  // swapcontext would make a system call at each switch.
  bool started;
  Waits waits;
  std::vector<Copy> copies;  // On their way, the oldest first.
  size_t groups;             // Committed.
  int grid_barriers;
  unsigned exchanges;
};

jmp_buf scheduler;
Fiber* current;
const std::function<void()>* body;
std::vector<std::unique_ptr<char[]>> stacks;
bool sound, reverse;
size_t shared_size;
int deleted_barrier, barriers_passed;
std::string deleted_line;

bool is_deleted(const char* file, int line) {
  return !deleted_line.empty() && deleted_line == std::strrchr(file, '/') + 1 + (":" + std::to_string(line));
}

void wait(Waits what) {
  current->waits = what;
  if (!_setjmp(current->place)) _longjmp(scheduler, 1);
}

void start() {
  (*body)();
  require(current->copies.empty());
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

bool in_shared_memory(const void* start, size_t bytes) {
  const size_t offset = static_cast<const unsigned char*>(start) - shared_memory;
  return offset % bytes == 0 && offset < shared_size;
}

// One warp runs at a time. A lane may be one exchange ahead of those that still read its last value.
void* room_to_exchange() {
  alignas(16) static unsigned char rooms[2][kWarp * kMostExchangedBytes];
  return rooms[current->exchanges++ % 2];
}

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

void grid_sync() {
  // What is left of a deleted barrier is its block's: the harder case for a test to notice.
  wait(++current->grid_barriers == deleted_barrier ? Waits::kForBlock : Waits::kForGrid);
}

bool run_grid(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel) {
  std::vector<Fiber> fibers(blocks * threads);
  while (stacks.size() < fibers.size()) stacks.emplace_back(new char[kStackBytes]);
  body = &kernel, sound = true, gridDim = blocks;
  reverse = setting("EMULATOR_REVERSE", 0), deleted_barrier = setting("EMULATOR_DELETE_BARRIER", 0);
  const char* line = std::getenv("EMULATOR_DELETE_LINE");
  deleted_line = line ? line : "";
  shared_size = shared_bytes;
  std::memset(shared_memory, 0xff, sizeof shared_memory);  // NaN
  std::vector<unsigned char> kept(blocks * shared_bytes, 0xff);
  run_together(blocks, Waits::kForGrid, reverse, [&](int block) {
    std::memcpy(shared_memory, &kept[block * shared_bytes], shared_bytes);
    const Waits waits = run_together(threads / kWarp, Waits::kForBlock, reverse, [&](int warp) {
      return run_together(kWarp, Waits::kForWarp, reverse, [&](int lane) {
        blockIdx = block, threadIdx = warp * kWarp + lane;
        const int index = block * threads + threadIdx.x;
        resume(fibers[index], index);
        return fibers[index].waits;
      });
    });
    std::memcpy(&kept[block * shared_bytes], shared_memory, shared_bytes);
    return waits;
  });
  for (size_t i = shared_bytes; i < sizeof shared_memory; ++i) require(shared_memory[i] == 0xff);
  barriers_passed = fibers[0].grid_barriers;
  return sound;
}

}  // namespace emulator

// For the tests, through ctypes: how many grid barriers the last launch passed.
extern "C" __attribute__((visibility("default"))) int emulator_barriers() { return emulator::barriers_passed; }

void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  using namespace emulator;
  require(bytes == 16 && in_shared_memory(to, bytes));
  require(reinterpret_cast<uintptr_t>(from) % bytes == 0 && on_device(from, bytes));
  if (!sound) return;
  std::memcpy(current->copies.emplace_back(Copy{to, from, bytes, current->groups, {}}).seen, from, bytes);
  std::memset(to, 0xff, bytes);
}

void __pipeline_commit() { ++emulator::current->groups; }

void __pipeline_wait_prior(size_t groups, const char* file, int line) {
  using namespace emulator;
  if (is_deleted(file, line)) return;
  auto copy = current->copies.begin();
  for (; copy != current->copies.end() && copy->group + groups < current->groups; ++copy) {
    require(std::memcmp(copy->seen, copy->from, copy->bytes) == 0);
    std::memcpy(copy->to, copy->seen, copy->bytes);
  }
  current->copies.erase(current->copies.begin(), copy);
}

void __syncthreads(const char* file, int line) {
  using namespace emulator;
  wait(is_deleted(file, line) ? Waits::kForWarp : Waits::kForBlock);
}

void __syncwarp() { emulator::wait(emulator::Waits::kForWarp); }
