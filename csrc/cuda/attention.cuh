// Self-attention and cross-attention. A warp takes one head of one row, and sums in fp32.
#pragma once

#include "cuda/phases.h"
#include "cuda/warp.cuh"

namespace ordfast::cuda {

constexpr int kTeams = kWarp / kTeam;
constexpr int kColumns = 8;  // Of a head, that a lane holds at a time.
using Columns = Pack<float, kColumns>;

template <class Weight>
__device__ __forceinline__ Columns widen(const Pack<Weight, kColumns>& values) {
  Columns wide;
#pragma unroll
  for (int i = 0; i < kColumns; ++i) wide.at[i] = static_cast<float>(values.at[i]);
  return wide;
}

// softmax(query . keys) values, over `count` keys. `key_at(j)` points to a key, whose value lies
// `to_value` further on, and `query_at(column)` gives the query from that column.
//
// The lanes of a team share a key's columns, and each team has `kInFlight` keys on their way at
// once. The softmax is kept up as they come: when the largest score grows, the sums shrink to match.
// A head of over 64 columns takes a pass for each 64, and each pass works the scores out again.
template <int kInFlight, class Weight, class QueryAt, class KeyAt>
__device__ __forceinline__ void attend(QueryAt query_at, KeyAt key_at, int count, int to_value, int size, Weight* out) {
  const int team = lane() / kTeam, first_column = lane() % kTeam * kColumns;
  for (int pass = 0; pass < size; pass += kTeam * kColumns) {
    const int mine = pass + first_column;
    float largest = -INFINITY, total = 0;
    Columns sums = {};
    for (int first = 0; first < count; first += kTeams * kInFlight) {
      // Past the last key or column a lane reads the last again, so that no load needs a branch.
      const Weight* keys[kInFlight];
      Pack<Weight, kColumns> values[kInFlight];
      float scores[kInFlight] = {};
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        keys[j] = key_at(min(first + j * kTeams + team, count - 1));
        values[j] = load<kColumns>(keys[j] + to_value + min(mine, size - kColumns));
      }
      for (int column = first_column; column < size; column += kTeam * kColumns) {
        const Columns query = query_at(column);
#pragma unroll
        for (int j = 0; j < kInFlight; ++j) {
          const Columns key = widen(load<kColumns>(keys[j] + column));
#pragma unroll
          for (int i = 0; i < kColumns; ++i) scores[j] += query.at[i] * key.at[i];
        }
      }

      const float before = largest;
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        scores[j] = sum_lanes<kTeam>(scores[j]);
        largest = fmaxf(largest, scores[j]);
      }
      largest = max_lanes<kWarp, kTeam>(largest);
      const float shrink = expf(before - largest);
      total *= shrink;
#pragma unroll
      for (int i = 0; i < kColumns; ++i) sums.at[i] *= shrink;
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        const float weight = first + j * kTeams + team < count ? expf(scores[j] - largest) : 0;
        const Columns value = widen(values[j]);
        total += weight;
#pragma unroll
        for (int i = 0; i < kColumns; ++i) sums.at[i] += weight * value.at[i];
      }
    }
    total = sum_lanes<kWarp, kTeam>(total);
#pragma unroll
    for (int i = 0; i < kColumns; ++i) sums.at[i] = sum_lanes<kWarp, kTeam>(sums.at[i]) / total;
    if (team == 0 && mine < size) store(out + mine, sums);
  }
}

// Calls `work(row, head)`. Neighbouring tasks go to different blocks, so that few fill many.
template <class Work>
__device__ __forceinline__ void for_each_head(const Step& step, Work work) {
  const int heads = step.plan.model.shape.heads;
  for (int task = warp() * gridDim.x + blockIdx.x; task < step.rows() * heads; task += gridDim.x * kWarps) {
    work(task / heads, task % heads);
  }
}

// A row attends to its ancestors in the tree and to itself.
template <class Weight>
__device__ __forceinline__ void self_attend(const Step& step, int layer) {
  const Plan& plan = step.plan;
  const int all = plan.model.attention_width(), size = plan.model.padded_head;
  for_each_head(step, [&](int row, int head) {
    const Weight* qkv = static_cast<const Weight*>(plan.work.qkv) + head * size;
    const Split& split = plan.model.splits[max(step.split_of(row), 0)];
    const auto query_at = [&](int column) {
      return widen(load<kColumns>(qkv + step.qkv_at(layer, step.kept(row)) + column));
    };
    const auto key_at = [&](int depth) {
      return qkv + step.qkv_at(layer, step.kept_row_of(step.image_of(row), split.lineage[depth])) + all;
    };
    Weight* out = static_cast<Weight*>(plan.work.attended) + size_t{1} * row * all + head * size;
    attend<kMaxDepth / kTeams>(query_at, key_at, split.depth + 1, all, size, out);
  });
}

// A row attends to its image's tokens. The first layer takes its query and its residual from the
// table. The others finish their query here: see packing.cpp.
template <class Weight>
__device__ __forceinline__ void cross_attend(const Step& step, int layer) {
  const Plan& plan = step.plan;
  const DeviceModel& model = plan.model;
  const int width = model.padded_width, all = model.attention_width(), size = model.padded_head;
  const size_t token_stride = size_t{2} * model.shape.layers * all;
  for_each_head(step, [&](int row, int head) {
    const size_t split = max(step.split_of(row), 0);
    float* sum = plan.work.sum + size_t{1} * row * width;
    Moments moments{0, 1};
    if (layer > 0) {
      moments = moments_of<kWarp>(sum, model.shape.width);
    } else {
      for (int column = (head * kWarp + lane()) * 4; column < width; column += model.shape.heads * kWarp * 4) {
        store(sum + column, load<4>(model.first_hidden + split * width + column));
      }
    }
    if (head == 0 && lane() == 0) plan.work.moments[row] = moments;

    const auto query_at = [&](int column) {
      const int at = head * size + column;
      if (layer == 0) return load<kColumns>(model.first_query + split * all + at);
      const Weight* qkv = static_cast<const Weight*>(plan.work.qkv) + step.qkv_at(layer, step.kept(row));
      const Weight* self_out = static_cast<const Weight*>(plan.work.self_out) + size_t{1} * row * (width + all);
      const Columns one = widen(load<kColumns>(qkv + 3 * all + at)), other = widen(load<kColumns>(self_out + width + at));
      Columns query = load<kColumns>(model.query_bias + (layer - 1) * all + at);
#pragma unroll
      for (int i = 0; i < kColumns; ++i) query.at[i] += moments.scale * (one.at[i] + other.at[i]);
      return query;
    };
    const Weight* keys = static_cast<const Weight*>(plan.work.keys_values) +
                         token_stride * step.image_of(row) * plan.tokens + 2 * layer * all + head * size;
    const auto key_at = [&](int token) { return keys + token * token_stride; };
    Weight* out = static_cast<Weight*>(plan.work.attended) + size_t{1} * row * all + head * size;
    attend<kCopyBytes / sizeof(Weight)>(query_at, key_at, plan.tokens, all, size, out);
  });
}

}  // namespace ordfast::cuda
