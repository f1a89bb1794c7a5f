#include "cpu/decoder/pass.h"

#include <algorithm>

namespace ordfast::cpu {
namespace {

constexpr int kStagedRows = 96;

// The widest inputs are those of a layer's last two products.
size_t scratch_for_linears(const PackedLayer& layer) {
  return std::max(layer.ffn_in.groups[0].scratch_for(kStagedRows),
                  layer.ffn_out.groups[0].scratch_for(kStagedRows));
}

}  // namespace

Pass::Pass(const Decoder& decoder, Team& team, int images, int tokens, bool greedy)
    : model_(decoder),
      kernels_(decoder.kernels),
      team_(team),
      width_(decoder.shape.width),
      tokens_(tokens),
      greedy_(greedy),
      projected_(decoder.projects_memory(tokens, greedy)),
      slots_(greedy ? decoder.scale.depth : decoder.scale.grades - 1),
      kept_rows_(images * slots_),
      active_rows_(greedy ? images : kept_rows_),
      attention_(kernels_, decoder.attention, tokens, projected_ ? decoder.shape.head_width() : width_),
      scratch_each_(std::max(attention_.scratch(), scratch_for_linears(decoder.layers[0]))),
      rows_(kept_rows_),
      row_at_(kept_rows_),
      decisions_(kept_rows_),
      logits_(kept_rows_ * decoder.scale.grades),
      qkv_((decoder.shape.layers - 1) * kept_rows_ * 3 * width_),
      hidden_(active_rows_ * width_),
      attended_(active_rows_ * width_),
      wide_(active_rows_ * std::max<size_t>(decoder.shape.ffn, decoder.shape.heads * width_)),
      keys_(projected_ ? width_ * images * tokens : 0),
      values_(projected_ ? width_ * images * tokens : 0),
      packed_((projected_ ? team.size() : images) * attention_.words()),
      scratch_(team.size() * scratch_each_) {}

void Pass::decode(const float* memory, int images, float* records) {
  if (!projected_) {
    team_.for_each(images, [&](int image, int) {
      const Rows tokens = rows_of(memory + image * width_ * tokens_, width_);
      attention_.pack(tokens, tokens, packed_.at(image * attention_.words()));
    });
  }

  for (int step = 0; step < (greedy_ ? model_.scale.depth : 1); ++step) {
    plan_step(images, step);
    if (active() == 0) break;
    for (int index = 0; index < model_.shape.layers; ++index) {
      const PackedLayer& layer = model_.layers[index];
      if (index == 0) {
        look_up_first_layer();
      } else {
        self_attention(layer, qkv_.at((index - 1) * kept_rows_ * 3 * width_));
        linear(layer.cross_query, hidden_.at(), active(), attended_.at());
      }
      if (projected_) {
        cross_attention_projected(layer, memory, images);
      } else {
        cross_attention(layer, index == 0);
      }
      add_and_norm(layer.cross_out, attended_.at(), layer.cross_norm);
      feed_forward(layer);
    }
    step_head_and_decide();
  }

  for (int image = 0; image < images; ++image) {
    write_record(
        model_.scale, model_.splits.data(), greedy_, logits_.at(), decisions_.data(),
        [&](int split) { return row_of(image, split); },
        records + size_t{1} * image * Record(model_.scale).size);
  }
}

int& Pass::row_of(int image, int split) {
  return row_at_[image * slots_ + (greedy_ ? model_.splits[split].depth : split)];
}

// An image whose node is down to one grade gets no more rows.
void Pass::plan_step(int images, int step) {
  const Range last = step == 0 ? Range{0, 0} : step_;
  int end = last.end;
  const auto add = [&](int image, int split) {
    rows_[end] = {image, split};
    row_of(image, split) = end++;
  };
  for (int image = 0; image < images && step == 0; ++image) {
    for (int split = 0; split < (greedy_ ? 1 : slots_); ++split) add(image, split);
  }
  for (int row = last.first; row < last.end; ++row) {
    const int child = model_.splits[rows_[row].split].child(decisions_[row].goes_left);
    if (child != kLeaf) add(rows_[row].image, child);
  }
  step_ = {last.end, end};
}

void Pass::look_up_first_layer() {
  const FirstLayer& table = model_.first_layer;
  const size_t keyed = model_.shape.heads * width_;
  for (int row = 0; row < active(); ++row) {
    const int split = active_row(row).split;
    std::copy_n(&table.hidden[split * width_], width_, hidden_.at(row * width_));
    if (projected_) {
      std::copy_n(&table.query[split * width_], width_, attended_.at(row * width_));
    } else {
      std::copy_n(&table.keyed_query[split * keyed], keyed, wide_.at(row * keyed));
    }
  }
}

// A row attends to its ancestors in the tree and to itself, whose keys and values are in `cache`.
void Pass::self_attention(const PackedLayer& layer, float* cache) {
  linear(layer.self_qkv, hidden_.at(), active(), cache + step_.first * 3 * width_);
  const int size = model_.shape.head_width();
  team_.for_each(active(), [&](int row, int) {
    const Split& split = model_.splits[active_row(row).split];
    const int count = split.depth + 1;
    const float* lineage[kMaxDepth];
    for (int j = 0; j < count; ++j) {
      lineage[j] = cache + row_of(active_row(row).image, split.lineage[j]) * 3 * width_;
    }
    float* out = attended_.at(row * width_);
    std::fill_n(out, width_, 0.0f);
    for (size_t head = 0; head < width_; head += size) {
      float scores[kMaxDepth];
      for (int j = 0; j < count; ++j) {
        scores[j] = kernels_.dot(lineage[split.depth] + head, lineage[j] + width_ + head, size);
      }
      kernels_.softmax({scores, 0}, 1, {{scores, 0}, count, Precision::kFp32});
      for (int j = 0; j < count; ++j) {
        kernels_.add_scaled(out + head, lineage[j] + 2 * width_ + head, scores[j], size);
      }
    }
  });
  add_and_norm(layer.self_out, attended_.at(), layer.self_norm);
}

// The memory is never projected: each head's query goes to it, and the weighted sum comes back.
void Pass::cross_attention(const PackedLayer& layer, bool first) {
  if (!first) linear(layer.cross_key, attended_.at(), active(), wide_.at());
  const int heads = model_.shape.heads, rows_an_image = greedy_ ? 1 : slots_;
  team_.share(active(), [&](Range rows, int member) {
    for (int row = rows.first; row < rows.end;) {
      const int end = std::min(rows.end, round_up(row + 1, rows_an_image));
      const Rows queries{wide_.at(row * heads * width_), width_};
      const float* words = packed_.at(active_row(row).image * attention_.words());
      attention_.attend(words, queries, (end - row) * heads, queries, scratch(member));
      row = end;
    }
  });
  linear(layer.cross_value, wide_.at(), active(), attended_.at());
}

void Pass::cross_attention_projected(const PackedLayer& layer, const float* memory, int images) {
  linear(layer.memory_key, memory, images * tokens_, keys_.at());
  linear(layer.memory_value, memory, images * tokens_, values_.at());
  const int heads = model_.shape.heads;
  team_.for_each(images * heads, [&](int task, int member) {
    const size_t image = task / heads, head = task % heads * model_.shape.head_width();
    const size_t offset = image * tokens_ * width_ + head;
    float* words = packed_.at(member * attention_.words());
    attention_.pack({keys_.at(offset), width_}, {values_.at(offset), width_}, words);
    const Rows queries{attended_.at(image * slots_ * width_ + head), width_};
    attention_.attend(words, queries, slots_, queries, scratch(member));
  });
}

void Pass::feed_forward(const PackedLayer& layer) {
  linear(layer.ffn_in, hidden_.at(), active(), wide_.at(), kRelu);
  add_and_norm(layer.ffn_out, wide_.at(), layer.ffn_norm);
}

void Pass::step_head_and_decide() {
  team_.for_each(active(), [&](int row, int) {
    const Split& split = model_.splits[active_row(row).split];
    const Linear& head = model_.step_heads[split.depth];
    const float* hidden = hidden_.at(row * width_);
    float* logits = logits_.at(size_t{1} * (step_.first + row) * head.outputs);
    normalise({row, row + 1}, model_.final_norm);
    for (int grade = 0; grade < head.outputs; ++grade) {
      logits[grade] = head.bias[grade] + kernels_.dot(hidden, &head.weight[grade * width_], width_);
    }
    decisions_[step_.first + row] = decide(logits, split);
  });
}

// The members share out the panels, so each weight is read by one of them.
void Pass::linear(const Linears& weights, const float* in, int rows, float* out, Finish finish) {
  const int groups = weights.groups.size(), panels = weights.groups[0].panels();
  const size_t inputs = weights.groups[0].inputs, outputs = weights.groups[0].outputs;
  const Rows all_in = rows_of(in, groups * inputs), all_out{out, groups * outputs};
  const int tiles = ceil_div(rows, kStagedRows);
  team_.share(groups * panels, [&](Range tasks, int member) {
    for (int task = tasks.first; task < tasks.end;) {
      const int group = task / panels, start = group * panels, end = std::min(tasks.end, start + panels);
      const PackedLinear& layer = weights.groups[group];
      const Range wanted = layer.outputs_of({task - start, end - start});
      for (int tile = 0; tile < tiles; ++tile) {
        const Range part = part_of(rows, tiles, tile);
        layer.apply(from(all_in, part.first, group * inputs), part.size(), wanted,
                    from(all_out, part.first, group * outputs + wanted.first), finish, scratch(member));
      }
      task = end;
    }
  });
}

// hidden = norm(hidden + weights(in))
void Pass::add_and_norm(const Linears& weights, const float* in, const Norm& norm) {
  linear(weights, in, active(), hidden_.at(), kAdd);
  team_.share(active(), [&](Range rows, int) { normalise(rows, norm); });
}

void Pass::normalise(Range rows, const Norm& norm) {
  const Rows hidden{hidden_.at(rows.first * width_), width_};
  cpu::normalise(kernels_, hidden, hidden, rows.size(), norm.weight, norm.bias, kNormEpsilon);
}

}  // namespace ordfast::cpu
