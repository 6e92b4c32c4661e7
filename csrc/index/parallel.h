// A parallel for loop, and a periodic callback that makes long calls interruptible.
#pragma once

#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <vector>

namespace rgfast {

// Invokes a callback on the polling thread about 20 times a second. The callback receives the
// number of completed items, and cancels the operation by throwing.
class Heartbeat {
 public:
  static constexpr std::chrono::milliseconds kInterval{50};

  explicit Heartbeat(std::function<void(size_t)> callback = {}) : callback_(std::move(callback)) {}

  // Cheap enough to call once per microsecond.
  void poll() {
    const auto time = get_coarse_time();
    if (time < next_call_time_ || !callback_) return;
    next_call_time_ = time + kInterval;
    callback_(done_);
  }

  void poll(size_t done) {
    done_ = done;
    poll();
  }

 private:
  static std::chrono::nanoseconds get_coarse_time() {
#if defined(CLOCK_MONOTONIC_COARSE)
    timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
#else
    return std::chrono::steady_clock::now().time_since_epoch();
#endif
  }

  std::function<void(size_t)> callback_;
  size_t done_ = 0;
  std::chrono::nanoseconds next_call_time_ = get_coarse_time() + kInterval;
};

// Calls `work(begin, end, heartbeat)` on ranges of at most `step` items in [0, count). A slow range
// should poll that heartbeat, which is per thread. Workers are joined before returning, so a later
// fork is safe, and none is spawned for a job shorter than kThreadSpawnDelay.
template <class Work>
void parallel_for(size_t count, size_t step, size_t threads, Heartbeat& heartbeat, Work work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kThreadSpawnDelay{20};
  threads = std::max<size_t>(1, std::min(threads, (count + step - 1) / step));
  alignas(64) std::atomic<size_t> next_item = 0;
  alignas(64) std::atomic<bool> failed = false;

  struct Cancelled {};

  const auto process_chunks = [&](Heartbeat& thread_heartbeat, auto after_item) {
    try {
      while (next_item < count) {
        // Guided scheduling: chunks shrink towards the end, so the threads finish together.
        const size_t remaining_count = count - std::min<size_t>(count, next_item);
        const size_t chunk_size =
            step * std::clamp<size_t>(remaining_count / (8 * threads * step), 1, 64);
        const size_t begin = next_item.fetch_add(chunk_size);
        for (size_t item = begin; item < std::min(begin + chunk_size, count); item += step) {
          if (failed) return;
          work(item, std::min(item + step, count), thread_heartbeat);
          after_item(item);
        }
      }
    } catch (const Cancelled&) {
    } catch (...) {
      failed = true;
      throw;
    }
  };
  const auto run_worker = [&] {
    Heartbeat thread_heartbeat([&](size_t) {
      if (failed) throw Cancelled{};
    });
    process_chunks(thread_heartbeat, [](size_t) {});
  };

  std::vector<std::future<void>> workers;  // their destructors join
  const auto start = threads > 1 ? Clock::now() : Clock::time_point{};
  process_chunks(heartbeat, [&](size_t item) {
    heartbeat.poll(item);
    if (workers.size() + 1 == threads || item + step >= count) return;
    if (Clock::now() - start < kThreadSpawnDelay) return;
    while (workers.size() + 1 < threads) {
      workers.push_back(std::async(std::launch::async, run_worker));
    }
  });
  try {
    for (auto& worker : workers) {
      while (worker.wait_for(Heartbeat::kInterval) != std::future_status::ready) {
        heartbeat.poll(count);
      }
      worker.get();
    }
  } catch (...) {
    failed = true;
    throw;
  }
}

}  // namespace rgfast
