#include "cpu/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace ordfast::cpu {

void Buffer::Free::operator()(float* data) const { std::free(data); }

float* Buffer::reserve(size_t count) {
  if (data_ && count <= count_) return at();
  constexpr size_t kHugePage = size_t{1} << 21;
  const size_t bytes = sizeof(float) * count + 1, alignment = bytes >= kHugePage ? kHugePage : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  data_.reset(static_cast<float*>(memory));
  count_ = count;
  return at();
}

Rows Buffer::reserve_rows(size_t rows, size_t width) {
  return {reserve(rows * padded(width)), padded(width)};
}

}  // namespace ordfast::cpu
