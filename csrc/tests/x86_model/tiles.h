// AMX's tile registers, for immintrin.h. Where the processor would fault, the model traps.
#pragma once

namespace {
namespace x86 {

struct Tile {
  int rows, bytes;  // Both are 0 until it is configured.
  uint8_t at[16][64];
};

thread_local Tile tiles[8];

inline void fault_unless(bool holds) {
  if (!holds) __builtin_trap();
}

inline Tile& tile(int index) {
  fault_unless(tiles[index].rows > 0);
  return tiles[index];
}

// The sums' rows by the columns of `b`. `add` gives a sum after one more word of each.
template <class Add>
X86_ARITHMETIC void multiply_tiles(int into, int left, int right, Add add) {
  Tile &sums = tile(into), &a = tile(left), &b = tile(right);
  fault_unless(into != left && into != right && left != right);
  fault_unless(sums.rows == a.rows && a.bytes == 4 * b.rows && sums.bytes == b.bytes && b.bytes == 64);
  for (int row = 0; row < sums.rows; ++row) {
    __m512i total, in, weights;
    __builtin_memcpy(&total, sums.at[row], 64);
    for (int step = 0; step < b.rows; ++step) {
      int32_t word;
      __builtin_memcpy(&word, a.at[row] + 4 * step, 4);
      __builtin_memcpy(&weights, b.at[step], 64);
      in = word + __m512i{};
      total = add(total, in, weights);
    }
    __builtin_memcpy(sums.at[row], &total, 64);
  }
}

X86_ARITHMETIC __m512i add_bf16_pairs(__m512i sums, __m512i a, __m512i b) {
  return __m512i(_mm512_dpbf16_ps(__m512(sums), __m512bh(a), __m512bh(b)));
}

}  // namespace x86

inline void _tile_release() {
  for (x86::Tile& tile : x86::tiles) tile = {};
}

// Byte 0 is the palette, each tile's width is two bytes from 16 on, and its rows one from 48 on.
inline void _tile_loadconfig(const void* configuration) {
  const auto* bytes = static_cast<const uint8_t*>(configuration);
  _tile_release();
  for (int i = 0; i < 64; ++i) {
    const bool reserved = (1 <= i && i < 16) || (32 <= i && i < 48) || 56 <= i;
    x86::fault_unless(i == 0 ? bytes[i] == 1 : !reserved || bytes[i] == 0);
  }
  for (int i = 0; i < 8; ++i) {
    x86::tiles[i].bytes = bytes[16 + 2 * i] + 256 * bytes[17 + 2 * i];
    x86::tiles[i].rows = bytes[48 + i];
    x86::fault_unless(x86::tiles[i].bytes <= 64 && x86::tiles[i].rows <= 16);
  }
}

inline void _tile_zero(int index) { __builtin_memset(x86::tile(index).at, 0, sizeof(x86::Tile::at)); }

inline void _tile_loadd(int index, const void* from, long stride) {
  x86::Tile& tile = x86::tile(index);
  for (int row = 0; row < tile.rows; ++row) {
    __builtin_memcpy(tile.at[row], static_cast<const char*>(from) + row * stride, tile.bytes);
  }
}

inline void _tile_stream_loadd(int index, const void* from, long stride) { _tile_loadd(index, from, stride); }

inline void _tile_stored(int index, void* to, long stride) {
  const x86::Tile& tile = x86::tile(index);
  for (int row = 0; row < tile.rows; ++row) {
    __builtin_memcpy(static_cast<char*>(to) + row * stride, tile.at[row], tile.bytes);
  }
}

inline void _tile_dpbusd(int sums, int a, int b) { x86::multiply_tiles(sums, a, b, x86::dpbusd<__m512i>); }
inline void _tile_dpbf16ps(int sums, int a, int b) { x86::multiply_tiles(sums, a, b, x86::add_bf16_pairs); }

}  // namespace
