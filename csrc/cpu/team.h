// Threads that work through one decode together. They live only for that call, so none is left
// spinning afterwards, and none is missed after a fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <system_error>
#include <thread>
#include <vector>

namespace ordfast::cpu {

struct Range {
  int first, end;
};

class Team {
 public:
  // Calls `work(team, member)` on up to `size` threads, the caller's among them. It must not throw.
  template <class Work>
  static void run(int size, Work work) {
    Team team;
    std::vector<std::thread> helpers;
    helpers.reserve(size);
    try {
      for (int member = 1; member < size; ++member) {
        helpers.emplace_back([&, member] {
          wait_until([&] { return team.size_.load() > 0; });
          work(team, member);
        });
      }
    } catch (const std::system_error&) {  // Out of threads: those that started share the work.
    }
    team.size_ = static_cast<int>(helpers.size()) + 1;
    work(team, 0);
    for (std::thread& helper : helpers) helper.join();
  }

  Range share(int tasks, int member) const {
    const int64_t size = size_.load(std::memory_order_relaxed);
    return {static_cast<int>(int64_t{tasks} * member / size),
            static_cast<int>(int64_t{tasks} * (member + 1) / size)};
  }

  void barrier() {
    const int round = round_.load();
    if (++arrived_ == size_.load(std::memory_order_relaxed)) {
      arrived_ = 0;
      ++round_;
    } else {
      wait_until([&] { return round_.load() != round; });
    }
  }

 private:
  // A phase lasts microseconds, too short to sleep on; yielding keeps a busy machine moving.
  template <class Condition>
  static void wait_until(Condition met) {
    for (int spins = 0; !met();) {
      if (spins < 4000) {
        ++spins;
      } else {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<int> size_{0};
  alignas(64) std::atomic<int> arrived_{0};
  alignas(64) std::atomic<int> round_{0};
};

}  // namespace ordfast::cpu
