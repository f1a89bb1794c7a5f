#include "cpu/encoder/attention.h"

#include "cpu/encoder/pooling.h"

namespace ordfast::cpu {
namespace {

constexpr int kQueriesInATile = 102;
constexpr int kFoldedQueries = 48;  // With no weights to read, they can stay in the first level of cache.

void require_heads(int heads, int channels, int keys) {
  require(1 <= heads && channels % heads == 0,
          std::to_string(channels) + " channels can't be split into " + std::to_string(heads) + " heads");
  require(keys <= 65536, "attention takes at most 65536 keys");
}

}  // namespace

Attention::Attention(Grid in, std::optional<LayerNorm> norm, PackedLinear qkv, PackedLinear proj, int heads,
                     Precision precision)
    : Block(in, in),
      qkv_(after_norm(norm, std::move(qkv))),
      proj_(std::move(proj)),
      heads_(heads),
      precision_(precision) {
  require_shape(qkv_, 3 * in.channels, in.channels, "qkv");
  require_shape(proj_, in.channels, in.channels, "proj");
  require_heads(heads, in.channels, in.tokens());
}

void Attention::run(Run& run) const {
  const int tokens = in.tokens(), rows = run.images * tokens, size = in.channels / heads_;
  const Rows qkv = run.work.wide.reserve_rows(rows, 3 * in.channels);
  run.linear(qkv_, run.x, rows, qkv, kStore);

  // A head's queries are shared out only if there are too few heads, since each part packs its keys.
  const KeysAndValues head(run.kernels, precision_, tokens, size);
  const int heads = run.images * heads_, parts = std::min(tokens, ceil_div(run.team.size(), heads));
  run.reserve_scratch(head.words() + head.scratch());
  run.team.for_each(heads * parts, [&](int task, int member) {
    const int index = task / parts;
    const Rows queries = from(qkv, index / heads_ * tokens, index % heads_ * size);
    float* words = run.scratch(member);
    head.pack(from(queries, 0, in.channels), from(queries, 0, 2 * in.channels), words);
    const Range part = part_of(tokens, parts, task % parts);
    head.attend(words, from(queries, part.first), part.size(), from(queries, part.first),
                words + head.words());
  });
  run.linear(proj_, qkv, rows, run.x, kAdd);
}

ReducedAttention::ReducedAttention(Grid in, Weights weights, int pool, int heads, Precision precision)
    : Block(in, in),
      weights_(std::move(weights)),
      pool_(pool),
      heads_(heads),
      precision_(precision),
      pooled_(pool ? checked_grid(in.prefix, pool, pool, in.channels) : in),
      reduced_(weights_.sr.grid_after(pooled_)) {
  weights_.norm.require_width(in.channels);
  weights_.sr_norm.require_width(in.channels);
  require_shape(weights_.sr.linear, in.channels, weights_.sr.linear.inputs, "sr");
  require_heads(heads, in.channels, reduced_.tokens());
  require(weights_.q.has_value() == weights_.proj.has_value(),
          "q and proj are both folded into kv, or neither");
  require_shape(weights_.kv, folded() ? heads * (int64_t{2} * in.channels + 1) : 2 * in.channels, in.channels,
                "kv");
  if (folded()) return;
  weights_.q = after_norm(weights_.norm, std::move(*weights_.q));
  require_shape(*weights_.q, in.channels, in.channels, "q");
  require_shape(*weights_.proj, in.channels, in.channels, "proj");
}

// As torch's AdaptiveAvgPool2d.
Rows ReducedAttention::average(Run& run) const {
  const Rows normed = run.work.normed.reserve_rows(run.images * in.tokens(), in.channels);
  run.normalise(weights_.norm, run.x, normed, run.images * in.tokens());
  const Rows means = run.work.wide.reserve_rows(run.images * pooled_.tokens(), in.channels);
  const auto window = [&](int index, int side) {
    return Range{index * side / pool_, ceil_div((index + 1) * side, pool_)};
  };
  run.team.for_each(run.images * pooled_.tokens(), [&](int row, int) {
    const Rows image = from(normed, size_t{1} * (row / pooled_.tokens()) * in.tokens());
    const Range ys = window(row / pool_ % pool_, in.height), xs = window(row % pool_, in.width);
    cpu::average(run.kernels, in, image, ys, xs, from(means, row).data);
  });
  return means;
}

Rows ReducedAttention::keys_and_values(Run& run) const {
  const int rows = run.images * reduced_.tokens();
  const Rows reduced = run.work.narrow.reserve_rows(rows, in.channels);
  if (pool_) {
    weights_.sr.apply(run, pooled_, average(run), run.images, reduced);
  } else {
    weights_.sr.apply(run, in, run.x, run.images, reduced, &weights_.norm);
  }
  const Rows kv = run.work.wide.reserve_rows(rows, weights_.kv.outputs);
  const auto fetch = [&](Range tile, Rows spare) {
    weights_.sr_norm.apply(run.kernels, from(reduced, tile.first), spare, tile.size());
    if (pool_) run.kernels.gelu(spare, tile.size(), {spare, in.channels, Precision::kFp32});
    return spare;
  };
  run.linear(weights_.kv, rows, fetch, kv, kStore);
  return kv;
}

void ReducedAttention::run(Run& run) const {
  const int tokens = in.tokens(), keys = reduced_.tokens(),
            size = folded() ? in.channels : in.channels / heads_;
  const Rows kv = keys_and_values(run);

  const KeysAndValues head(run.kernels, precision_, keys, size);
  const size_t biases = folded() ? round_up(keys, kSliceStep) : 0, words = head.words() + biases;
  float* const packed = run.work.packed.reserve(words * run.images * heads_);
  run.team.for_each(run.images * heads_, [&](int task, int) {
    const Rows image = from(kv, task / heads_ * keys);
    const int index = task % heads_;
    head.pack(from(image, 0, index * size), from(image, 0, (heads_ + index) * size), packed + task * words);
    float* const bias = packed + task * words + head.words();
    for (int key = 0; key < static_cast<int>(biases); ++key) {
      bias[key] = key < keys ? from(image, key).data[2 * heads_ * size + index] : 0;
    }
  });

  // A tile of queries goes all the way back to the residual while it is in the cache.
  const int most = std::clamp(ceil_div(run.images * tokens, run.team.size()), 12,
                              folded() ? kFoldedQueries : kQueriesInATile);
  const int tiles = run.tiles_for(tokens, most), height = ceil_div(tokens, tiles);
  const size_t stride = padded(in.channels);
  run.reserve_scratch(height * stride + std::max({head.scratch(), folded() ? 0 : weights_.q->scratch_for(height),
                                                folded() ? 0 : weights_.proj->scratch_for(height)}));
  run.team.for_each(run.images * tiles, [&](int task, int member) {
    const int image = task / tiles;
    const Range tile = part_of(tokens, tiles, task % tiles), all{0, in.channels};
    const Rows x = from(run.x, size_t{1} * image * tokens + tile.first), queries{run.scratch(member), stride};
    float* const scratch = from(queries, height).data;
    const float* own = packed + image * heads_ * words;
    if (folded()) {
      weights_.norm.apply(run.kernels, x, queries, tile.size());
      for (int index = 0; index < heads_; ++index, own += words) {
        head.attend(own, queries, tile.size(), x, scratch, own + head.words(), kAdd);
      }
      return;
    }
    weights_.q->apply(x, tile.size(), all, queries, kStore, scratch);
    for (int index = 0; index < heads_; ++index, own += words) {
      const Rows part = from(queries, 0, index * size);
      head.attend(own, part, tile.size(), part, scratch);
    }
    weights_.proj->apply(queries, tile.size(), all, x, kAdd, scratch);
  });
}

}  // namespace ordfast::cpu
