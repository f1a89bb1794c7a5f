// Threads that help the caller through one encode or decode.
//
// They come from a pool, spin between the phases of that call, and sleep afterwards. One that has
// been idle for a while ends. The caller waits only for tasks that were begun, so a helper that the
// system leaves waiting delays nobody. A forked child starts with an empty pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace ordfast::cpu {

struct Range {
  int first, end;

  int size() const { return end - first; }
};

// Part `index` of `count` things that are cut into nearly equal `parts`.
inline Range part_of(int count, int parts, int index) {
  return {static_cast<int>(int64_t{count} * index / parts),
          static_cast<int>(int64_t{count} * (index + 1) / parts)};
}

class Team {
 public:
  // Up to `size` members, of which the caller is member 0.
  explicit Team(int size);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls `work(task, member)` for every task, and returns when all are done. It must not throw.
  template <class Work>
  void for_each(int tasks, const Work& work) {
    if (helpers_.empty() || tasks == 1) {
      for (int task = 0; task < tasks; ++task) work(task, 0);
      return;
    }
    run(tasks, &work, [](const void* any, int task, int member) {
      (*static_cast<const Work*>(any))(task, member);
    });
  }

  // Calls `work(range, member)` on equal ranges that cover [0, count), one for each member.
  template <class Work>
  void share(int count, const Work& work) {
    const int parts = std::min(count, size());
    for_each(parts, [&](int part, int member) { work(part_of(count, parts, part), member); });
  }

 private:
  using Call = void (*)(const void* work, int task, int member);
  struct Board;
  struct Helper;
  class Pool;

  void run(int tasks, const void* work, Call call);

  std::shared_ptr<Board> board_;
  std::vector<Helper*> helpers_;
};

}  // namespace ordfast::cpu
