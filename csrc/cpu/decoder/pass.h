// One decode in progress. A row is one split of one image; each step adds some, and runs them
// through all layers. Greedy takes d steps of one row an image, and all-nodes one step of n - 1.
#pragma once

#include "cpu/decoder/decoder.h"

namespace ordfast::cpu {

class Pass {
 public:
  // Allocates all that up to `images` need, so that no member of the team can throw.
  Pass(const Decoder& decoder, Team& team, int images, int tokens, bool greedy);
  void decode(const float* memory, int images, float* records);

 private:
  struct Row {
    int image, split;
  };

  void plan_step(int images, int step);
  void look_up_first_layer();
  void self_attention(const PackedLayer& layer, float* cache);
  void cross_attention(const PackedLayer& layer, bool first);
  void cross_attention_projected(const PackedLayer& layer, const float* memory, int images);
  void feed_forward(const PackedLayer& layer);
  void step_head_and_decide();

  void linear(const Linears& weights, const float* in, int rows, float* out, Finish finish = kStore);
  void add_and_norm(const Linears& weights, const float* in, const Norm& norm);
  void normalise(Range rows, const Norm& norm);
  int& row_of(int image, int split);
  int active() const { return step_.size(); }
  const Row& active_row(int index) const { return rows_[step_.first + index]; }
  float* scratch(int member) const { return scratch_.at(member * scratch_each_); }

  const Decoder& model_;
  const Kernels& kernels_;
  Team& team_;
  const size_t width_;
  const int tokens_;
  const bool greedy_, projected_;
  const int slots_;           // Rows that an image can have.
  const size_t kept_rows_;    // Over all steps.
  const size_t active_rows_;  // In one step.
  // What attention multiplies by: an image's raw memory, or a member's current head's projection.
  const KeysAndValues attention_;
  const size_t scratch_each_;

  std::vector<Row> rows_;
  std::vector<int> row_at_;  // (images, slots)
  Range step_{};             // The rows of the step in progress.
  std::vector<Decision> decisions_;
  Buffer logits_;         // (kept rows, n)
  Buffer qkv_;            // (layers - 1, kept rows, 3 * width): the self-attention cache
  Buffer hidden_;         // (active rows, width)
  Buffer attended_;       // (active rows, width), and the cross-attention query before that
  Buffer wide_;           // (active rows, ffn), or (active rows, heads, width) in cross-attention
  Buffer keys_, values_;  // (images, tokens, width) if the memory is projected
  Buffer packed_;         // `attention_`'s words, for each image or member
  Buffer scratch_;           // (members, scratch_each)
};

}  // namespace ordfast::cpu
