// One decode in progress. A row is one split of one image; each step adds some, and runs them
// through all layers. Greedy takes d steps of one row an image, and all-nodes one step of n - 1.
#pragma once

#include "cpu/decoder.h"
#include "cpu/team.h"

namespace ordfast::cpu {

struct Row {
  int image, split;
};

// All that a team shares. It is allocated before the team starts, so that no member can throw.
struct Workspace {
  Workspace(const Decoder& decoder, int images, int tokens, bool greedy, int threads);

  const int tokens;
  const bool greedy, projected;
  const int slots;           // Rows that an image can have.
  const size_t kept_rows;    // Over all steps.
  const size_t active_rows;  // In one step.
  const size_t scratch_each;

  std::vector<Row> rows;
  std::vector<int> row_at;  // (images, slots)
  Range step{};             // The rows of the step in progress.
  std::vector<Decision> decisions;
  Buffer logits;    // (kept rows, n)
  Buffer qkv;       // (layers - 1, kept rows, 3 * width): the self-attention cache
  Buffer hidden;    // (active rows, width)
  Buffer attended;  // (active rows, width), and the cross-attention query before that
  Buffer wide;      // (active rows, ffn), or (active rows, heads, width) in cross-attention
  Buffer keys, values;  // (images, tokens, width) if the memory is projected
  // What attention multiplies by: an image's raw memory, or a thread's current head's projection.
  Matrices packed_keys, packed_values;
  Buffer scratch;  // (threads, scratch_each)
};

// One member's view. Each phase ends at a barrier.
class Pass {
 public:
  Pass(const Decoder& decoder, Workspace& workspace, Team& team, int member);
  void decode(const float* memory, int images, float* records);

 private:
  void plan_step(int images, int step);
  void look_up_first_layer();
  void self_attention(const PackedLayer& layer, float* cache);
  void cross_attention(const PackedLayer& layer, bool first);
  void cross_attention_projected(const PackedLayer& layer, const float* memory, int images);
  void feed_forward(const PackedLayer& layer);
  void step_head_and_decide();

  void linear(const PackedLinear& weights, const float* in, int rows, float* out,
              Finish finish = Finish::kStore);
  void add_and_norm(const PackedLinear& weights, const float* in, const Norm& norm);
  void attend(const float* queries, size_t stride, int count, int matrix, float* out);
  int& row_of(int image, int split);
  Range mine(int tasks) const { return team_.share(tasks, member_); }
  int active() const { return work_.step.end - work_.step.first; }
  const Row& active_row(int index) const { return work_.rows[work_.step.first + index]; }

  const Decoder& model_;
  const Kernels& kernels_;
  Workspace& work_;
  Team& team_;
  const int member_;
  const size_t width_;
  float* const scores_;  // (kStagedRows, tokens)
  float* const stage_;
};

}  // namespace ordfast::cpu
