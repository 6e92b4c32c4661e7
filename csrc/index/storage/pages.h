// Memory mappings and huge-page allocation.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <new>
#include <system_error>
#include <vector>

namespace rgfast {

// For large arrays with random access. `start` must be page-aligned.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

// Puts large vectors on huge pages.
template <class T>
struct LargeAllocator {
  using value_type = T;
  static constexpr size_t kHugePage = 2 << 20;

  static std::align_val_t alignment(size_t count) {
    return std::align_val_t{count * sizeof(T) >= kHugePage ? kHugePage : alignof(T)};
  }

  T* allocate(size_t count) {
    void* items = ::operator new(count * sizeof(T), alignment(count));
    if (count * sizeof(T) >= kHugePage) prefer_huge_pages(items, count * sizeof(T));
    return static_cast<T*>(items);
  }

  void deallocate(T* items, size_t count) { ::operator delete(items, alignment(count)); }
  bool operator==(const LargeAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

// A lazily paged array: anonymous zeroed memory, or a read-only view of a file.
template <class T>
class MappedArray {
 public:
  explicit MappedArray(size_t count) : count_(count) {
    map(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  }
  MappedArray(size_t count, int descriptor) : count_(count) {
    map(PROT_READ, MAP_SHARED, descriptor);
  }
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() { munmap(items_, bytes()); }

  T* data() const { return items_; }
  size_t size() const { return count_; }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  size_t bytes() const { return std::max<size_t>(1, count_ * sizeof(T)); }

  void map(int protection, int flags, int descriptor) {
    void* address = mmap(nullptr, bytes(), protection, flags, descriptor, 0);
    if (address == MAP_FAILED) throw std::system_error(errno, std::generic_category());
    items_ = static_cast<T*>(address);
  }

  size_t count_;
  T* items_ = nullptr;
};

}  // namespace rgfast
