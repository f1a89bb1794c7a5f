#include "cpu/pass.h"

#include <algorithm>

namespace ordfast::cpu {

Workspace::Workspace(const Decoder& decoder, int images, int tokens, bool greedy, int threads)
    : tokens(tokens),
      greedy(greedy),
      projected(decoder.projects_memory(tokens, greedy)),
      slots(greedy ? decoder.scale.depth : decoder.scale.grades - 1),
      kept_rows(images * slots),
      active_rows(greedy ? images : kept_rows),
      scratch_each(kStagedRows * (round_up(tokens, 16) + kStagePadding +
                                  round_up(std::max({decoder.shape.width, decoder.shape.ffn, tokens}), 16))),
      rows(kept_rows),
      row_at(kept_rows),
      decisions(kept_rows),
      logits(kept_rows * decoder.scale.grades),
      qkv((decoder.shape.layers - 1) * kept_rows * 3 * decoder.shape.width),
      hidden(active_rows * decoder.shape.width),
      attended(active_rows * decoder.shape.width),
      wide(active_rows * std::max(decoder.shape.ffn, decoder.shape.heads * decoder.shape.width)),
      keys(projected ? size_t{1} * images * tokens * decoder.shape.width : 0),
      values(projected ? size_t{1} * images * tokens * decoder.shape.width : 0),
      scratch(threads * scratch_each) {
  const int count = projected ? threads : images;
  const int width = projected ? decoder.shape.head_width() : decoder.shape.width;
  packed_keys = Matrices(decoder.kernels, decoder.bf16, count, tokens, width);
  packed_values = Matrices(decoder.kernels, decoder.bf16, count, width, tokens);
}

Pass::Pass(const Decoder& decoder, Workspace& workspace, Team& team, int member)
    : model_(decoder),
      kernels_(decoder.kernels),
      work_(workspace),
      team_(team),
      member_(member),
      width_(decoder.shape.width),
      scores_(workspace.scratch.at(member * workspace.scratch_each)),
      stage_(scores_ + kStagedRows * round_up(workspace.tokens, 16)) {}

void Pass::decode(const float* memory, int images, float* records) {
  const Range my_images = mine(images);
  for (int image = my_images.first; image < my_images.end && !work_.projected; ++image) {
    const float* tokens = memory + image * width_ * work_.tokens;
    kernels_.pack(tokens, width_, 1, work_.packed_keys[image]);
    kernels_.pack(tokens, 1, width_, work_.packed_values[image]);
  }

  for (int step = 0; step < (work_.greedy ? model_.scale.depth : 1); ++step) {
    plan_step(images, step);
    if (active() == 0) break;
    for (int index = 0; index < model_.shape.layers; ++index) {
      const PackedLayer& layer = model_.layers[index];
      if (index == 0) {
        look_up_first_layer();
      } else {
        self_attention(layer, work_.qkv.at((index - 1) * work_.kept_rows * 3 * width_));
        linear(layer.cross_query, work_.hidden.at(), active(), work_.attended.at());
      }
      if (work_.projected) {
        cross_attention_projected(layer, memory, images);
      } else {
        cross_attention(layer, index == 0);
      }
      add_and_norm(layer.cross_out, work_.attended.at(), layer.cross_norm);
      feed_forward(layer);
    }
    step_head_and_decide();
  }

  for (int image = my_images.first; image < my_images.end; ++image) {
    write_record(model_.scale, model_.splits.data(), work_.greedy, work_.logits.at(),
                 work_.decisions.data(), [&](int split) { return row_of(image, split); },
                 records + size_t{1} * image * Record(model_.scale).size);
  }
  team_.barrier();
}

int& Pass::row_of(int image, int split) {
  return work_.row_at[image * work_.slots + (work_.greedy ? model_.splits[split].depth : split)];
}

// An image whose node is down to one grade gets no more rows.
void Pass::plan_step(int images, int step) {
  if (member_ == 0) {
    const Range last = step == 0 ? Range{0, 0} : work_.step;
    int end = last.end;
    const auto add = [&](int image, int split) {
      work_.rows[end] = {image, split};
      row_of(image, split) = end++;
    };
    for (int image = 0; image < images && step == 0; ++image) {
      for (int split = 0; split < (work_.greedy ? 1 : work_.slots); ++split) add(image, split);
    }
    for (int row = last.first; row < last.end; ++row) {
      const int child = model_.splits[work_.rows[row].split].child(work_.decisions[row].goes_left);
      if (child != kLeaf) add(work_.rows[row].image, child);
    }
    work_.step = {last.end, end};
  }
  team_.barrier();
}

void Pass::look_up_first_layer() {
  const FirstLayer& table = model_.first_layer;
  const size_t keyed = model_.shape.heads * width_;
  const Range rows = mine(active());
  for (int row = rows.first; row < rows.end; ++row) {
    const int split = active_row(row).split;
    std::copy_n(&table.hidden[split * width_], width_, work_.hidden.at(row * width_));
    if (work_.projected) {
      std::copy_n(&table.query[split * width_], width_, work_.attended.at(row * width_));
    } else {
      std::copy_n(&table.keyed_query[split * keyed], keyed, work_.wide.at(row * keyed));
    }
  }
  team_.barrier();
}

// A row attends to its ancestors in the tree and to itself, whose keys and values are in `cache`.
void Pass::self_attention(const PackedLayer& layer, float* cache) {
  linear(layer.self_qkv, work_.hidden.at(), active(), cache + work_.step.first * 3 * width_);
  const int size = model_.shape.head_width();
  const Range rows = mine(active());
  for (int row = rows.first; row < rows.end; ++row) {
    const Split& split = model_.splits[active_row(row).split];
    const int count = split.depth + 1;
    const float* lineage[kMaxDepth];
    for (int j = 0; j < count; ++j) {
      lineage[j] = cache + row_of(active_row(row).image, split.lineage[j]) * 3 * width_;
    }
    float* out = work_.attended.at(row * width_);
    std::fill_n(out, width_, 0.0f);
    for (size_t head = 0; head < width_; head += size) {
      float scores[kMaxDepth];
      for (int j = 0; j < count; ++j) {
        scores[j] = kernels_.dot(lineage[split.depth] + head, lineage[j] + width_ + head, size);
      }
      kernels_.softmax(scores, count);
      for (int j = 0; j < count; ++j) {
        kernels_.add_scaled(out + head, lineage[j] + 2 * width_ + head, scores[j], size);
      }
    }
  }
  team_.barrier();
  add_and_norm(layer.self_out, work_.attended.at(), layer.self_norm);
}

// The memory is never projected: each head's query goes to it, and the weighted sum comes back.
void Pass::cross_attention(const PackedLayer& layer, bool first) {
  if (!first) linear(layer.cross_key, work_.attended.at(), active(), work_.wide.at());
  const int heads = model_.shape.heads, rows_an_image = work_.greedy ? 1 : work_.slots;
  const Range rows = mine(active());
  for (int row = rows.first; row < rows.end;) {
    const int end = std::min(rows.end, round_up(row + 1, rows_an_image));
    float* queries = work_.wide.at(row * heads * width_);
    attend(queries, width_, (end - row) * heads, active_row(row).image, queries);
    row = end;
  }
  team_.barrier();
  linear(layer.cross_value, work_.wide.at(), active(), work_.attended.at());
}

void Pass::cross_attention_projected(const PackedLayer& layer, const float* memory, int images) {
  linear(layer.memory_key, memory, images * work_.tokens, work_.keys.at());
  linear(layer.memory_value, memory, images * work_.tokens, work_.values.at());
  const int heads = model_.shape.heads;
  const Range tasks = mine(images * heads);
  for (int task = tasks.first; task < tasks.end; ++task) {
    const size_t image = task / heads, head = task % heads * model_.shape.head_width();
    const size_t offset = image * work_.tokens * width_ + head;
    kernels_.pack(work_.keys.at(offset), width_, 1, work_.packed_keys[member_]);
    kernels_.pack(work_.values.at(offset), 1, width_, work_.packed_values[member_]);
    float* queries = work_.attended.at(image * work_.slots * width_ + head);
    attend(queries, width_, work_.slots, member_, queries);
  }
  team_.barrier();
}

// softmax(queries x keys^T) x values. `out` may be `queries`.
void Pass::attend(const float* queries, size_t stride, int count, int matrix, float* out) {
  const size_t tokens = work_.tokens;
  for (int first = 0; first < count; first += kStagedRows) {
    const int rows = std::min(kStagedRows, count - first);
    kernels_.multiply({queries + first * stride, stride, rows, work_.packed_keys[matrix], 0,
                       work_.packed_keys.panels, nullptr, scores_, tokens, Finish::kStore},
                      stage_);
    for (int row = 0; row < rows; ++row) kernels_.softmax(scores_ + row * tokens, work_.tokens);
    kernels_.multiply({scores_, tokens, rows, work_.packed_values[matrix], 0,
                       work_.packed_values.panels, nullptr, out + first * stride, stride,
                       Finish::kStore},
                      stage_);
  }
}

void Pass::feed_forward(const PackedLayer& layer) {
  linear(layer.ffn_in, work_.hidden.at(), active(), work_.wide.at(), Finish::kRelu);
  add_and_norm(layer.ffn_out, work_.wide.at(), layer.ffn_norm);
}

void Pass::step_head_and_decide() {
  const Range rows = mine(active());
  const Norm& norm = model_.final_norm;
  const int width = model_.shape.width;
  for (int row = rows.first; row < rows.end; ++row) {
    const Split& split = model_.splits[active_row(row).split];
    const Linear& head = model_.step_heads[split.depth];
    float* hidden = work_.hidden.at(row * width_);
    float* logits = work_.logits.at(size_t{1} * (work_.step.first + row) * head.outputs);
    kernels_.normalise(hidden, norm.weight.data(), norm.bias.data(), width, kNormEpsilon);
    for (int grade = 0; grade < head.outputs; ++grade) {
      logits[grade] = head.bias[grade] + kernels_.dot(hidden, &head.weight[grade * width_], width);
    }
    work_.decisions[work_.step.first + row] = decide(logits, split);
  }
  team_.barrier();
}

// The members share out the panels, so each weight is read by one of them.
void Pass::linear(const PackedLinear& weights, const float* in, int rows, float* out, Finish finish) {
  const Matrices& matrices = weights.matrices;
  const size_t inputs = matrices[0].inputs, outputs = matrices[0].outputs;
  const Range tasks = mine(matrices.count * matrices.panels);
  for (int task = tasks.first; task < tasks.end;) {
    const int group = task / matrices.panels, start = group * matrices.panels;
    const int end = std::min(tasks.end, start + matrices.panels);
    const float* bias = weights.bias.empty() ? nullptr : &weights.bias[group * outputs];
    kernels_.multiply({in + group * inputs, matrices.count * inputs, rows, matrices[group],
                       task - start, end - start, bias, out + group * outputs,
                       matrices.count * outputs, finish},
                      stage_);
    task = end;
  }
  team_.barrier();
}

// hidden = norm(hidden + weights(in))
void Pass::add_and_norm(const PackedLinear& weights, const float* in, const Norm& norm) {
  linear(weights, in, active(), work_.hidden.at(), Finish::kAdd);
  const Range rows = mine(active());
  for (int row = rows.first; row < rows.end; ++row) {
    kernels_.normalise(work_.hidden.at(row * width_), norm.weight.data(), norm.bias.data(),
                       model_.shape.width, kNormEpsilon);
  }
  team_.barrier();
}

}  // namespace ordfast::cpu
