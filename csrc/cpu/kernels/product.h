// Where a product's rows and weights are, and what becomes of its sums.
#pragma once

#include "cpu/kernels/pack.h"
#include "cpu/kernels/staging.h"

namespace ordfast::cpu {
namespace {

// One of a product's places, as a plain product.
struct Place {
  ORDFAST_INLINE Place(const Product& product, int index)
      : staged(reinterpret_cast<const char*>(product.staged.data + index * product.places.staged)),
        stride(sizeof(float) * product.staged.stride),
        starts(product.starts ? product.starts + index * product.rows : nullptr),
        out{product.out.data + index * product.places.out, product.out.stride},
        bias(index == 0 ? product.bias : nullptr),
        finish(product.finish) {
    if (product.places.out > 0) return;
    finish.add = finish.add || index > 0;
    finish.relu = finish.relu && index + 1 == product.matrix.places;
  }

  template <int kRows>
  ORDFAST_INLINE void find_rows(size_t first, const char* (&rows)[kRows]) const {
    if (starts) return each<kRows>([&](int r) ORDFAST_FUSED { rows[r] = staged + starts[first + r]; });
    each<kRows>([&](int r) ORDFAST_FUSED {
      rows[r] = r == 0 ? staged + first * stride : rows[r - 1] + stride;
      keep_as_it_is(rows[r]);
    });
  }

  const char* row(int index) const { return staged + (starts ? starts[index] : index * stride); }

  const char* staged;
  size_t stride;  // In bytes.
  const size_t* starts;
  Rows out;
  const float* bias;
  Finish finish;
};

// The weights of that place, from that column of their panel on. A panel has `words`.
ORDFAST_INLINE const uint32_t* weights_at(const Packed& matrix, size_t words, int place, int column) {
  return static_cast<const uint32_t*>(matrix.words) + (column / kPanel * matrix.places + place) * words +
         column % kPanel;
}

}  // namespace
}  // namespace ordfast::cpu
