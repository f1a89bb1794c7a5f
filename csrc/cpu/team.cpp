#include "cpu/team.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace ordfast::cpu {
namespace {

constexpr std::chrono::seconds kLongestIdle{5};

// A phase lasts microseconds, too short to sleep on; yielding keeps a busy machine moving.
template <class Condition>
void wait_until(Condition met) {
  for (int spins = 0; !met();) {
    if (spins < 200) {
      ++spins;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

// The phase in progress. It can't change between a task being claimed and being done.
//
// Each member has a run of the tasks, so that it meets the same rows in every phase and finds them in
// its own cache. When that run is done, it helps with the others.
struct Team::Board {
  struct alignas(64) Run {
    std::atomic<int> left{0};
  };

  explicit Board(int size) : runs(size) {}

  void work_as(int member) {
    for (int left = unclaimed.load(); left > 0;) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      call(work, take(member), member);
      --unfinished;
      left = unclaimed.load();
    }
  }

  // After a claim, so there is one.
  int take(int member) {
    for (int owner = member;; owner = (owner + 1) % members) {
      if (const int left = runs[owner].left--; left > 0) return part_of(tasks, members, owner).end - left;
    }
  }

  std::vector<Run> runs;
  int members = 0;
  const void* work = nullptr;
  Call call = nullptr;
  int tasks = 0;
  std::atomic<bool> closed{false};
  alignas(64) std::atomic<int> unclaimed{0};
  alignas(64) std::atomic<int> unfinished{0};
};

// Its thread owns it, and the pool's mutex guards it.
struct Team::Helper {
  std::condition_variable called;
  std::shared_ptr<Board> board;  // Until its thread has seen it.
  int member = 0;
};

// Never destroyed, since its threads may outlive the program's static objects.
class Team::Pool {
 public:
  static Pool& get() {
    static Pool* pool = nullptr;
    static const int registered = [] {
      pool = new Pool;
      return pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });
    }();
    static_cast<void>(registered);
    return *pool;
  }

  // Null if the system has no more threads to give.
  Helper* take(const std::shared_ptr<Board>& board, int member) {
    const std::lock_guard<std::mutex> lock(mutex_);
    Helper* helper;
    if (idle_.empty()) {
      try {
        idle_.reserve(++started_);  // So that giving one back can't fail.
        auto owned = std::make_unique<Helper>();
        helper = owned.get();
        std::thread([this, owned = std::move(owned)] { serve(*owned); }).detach();
      } catch (const std::exception&) {
        --started_;
        return nullptr;
      }
    } else {
      helper = idle_.back();
      idle_.pop_back();
    }
    helper->board = board;
    helper->member = member;
    helper->called.notify_one();
    return helper;
  }

  void give_back(const std::vector<Helper*>& helpers) {
    const std::lock_guard<std::mutex> lock(mutex_);
    idle_.insert(idle_.end(), helpers.begin(), helpers.end());
  }

 private:
  void serve(Helper& helper) {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      if (!helper.called.wait_for(lock, kLongestIdle, [&] { return helper.board != nullptr; })) {
        const auto place = std::find(idle_.begin(), idle_.end(), &helper);
        if (place == idle_.end()) continue;
        idle_.erase(place);
        --started_;
        return;
      }
      const std::shared_ptr<Board> board = std::move(helper.board);
      const int member = helper.member;
      lock.unlock();
      wait_until([&] {
        board->work_as(member);
        return board->closed.load();
      });
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::vector<Helper*> idle_;
  size_t started_ = 0;
};

Team::Team(int size) {
  if (size <= 1) return;
  board_ = std::make_shared<Board>(size);
  helpers_.reserve(size);
  for (int member = 1; member < size; ++member) {
    Helper* helper = Pool::get().take(board_, member);
    if (!helper) break;
    helpers_.push_back(helper);
  }
}

Team::~Team() {
  if (!board_) return;
  board_->closed = true;
  Pool::get().give_back(helpers_);
}

void Team::run(int tasks, const void* work, Call call) {
  Board& board = *board_;
  board.work = work;
  board.call = call;
  board.tasks = tasks;
  board.members = size();
  for (int member = 0; member < size(); ++member)
    board.runs[member].left = part_of(tasks, size(), member).size();
  board.unfinished = tasks;
  board.unclaimed = tasks;
  board.work_as(0);
  wait_until([&] { return board.unfinished.load() == 0; });
}

}  // namespace ordfast::cpu
