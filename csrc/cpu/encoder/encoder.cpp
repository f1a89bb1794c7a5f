#include "cpu/encoder/encoder.h"

namespace ordfast::cpu {
namespace {

// Blocks of few tokens spend their time reading weights, so several images share each reading.
constexpr int kFewTokens = 102, kTokensTogether = 204;
constexpr int kMostThreads = 64;

void copy_rows(Rows in, Rows out, size_t rows, int width) {
  for (size_t row = 0; row < rows; ++row) std::copy_n(from(in, row).data, width, from(out, row).data);
}

}  // namespace

Encoder::Encoder(const Kernels& kernels, int size, std::array<float, 3> mean, std::array<float, 3> deviation)
    : kernels(kernels), input(checked_grid(0, size, size, 3)) {
  for (int i = 0; i < kPattern; ++i) {
    mean_[i] = mean[i % 3];
    scale_[i] = 1 / deviation[i % 3];
  }
}

void Encoder::read_pixels(Run& run, const uint8_t* pixels) const {
  const int count = 3 * input.tokens();
  float* const values = run.work.tokens.reserve(count);
  run.team.share(ceil_div(count, kPattern), [&](Range part, int) {
    const std::array<float, kPattern> mean = mean_, scale = scale_;
    const int end = std::min(count, part.end * kPattern);
    for (int first = part.first * kPattern; first < end; first += kPattern) {
      const uint8_t* __restrict in = pixels + first;
      float* __restrict out = values + first;
      for (int i = 0; i < std::min(kPattern, end - first); ++i) out[i] = (in[i] - mean[i]) * scale[i];
    }
  });
  run.images = 1;
  run.x = {values, 3};
}

// Each image goes alone through the blocks before `first_together`, and all go through the rest.
void Encoder::encode_group(Run& run, const uint8_t* pixels, int images, size_t first_together) const {
  const Grid joint = first_together < blocks_.size() ? blocks_[first_together]->in : output();
  const Rows waiting =
      images > 1 ? run.work.waiting.reserve_rows(images * joint.tokens(), joint.channels) : Rows{};
  for (size_t image = 0; image < static_cast<size_t>(images); ++image) {
    read_pixels(run, pixels + image * 3 * input.tokens());
    for (size_t index = 0; index < first_together; ++index) blocks_[index]->run(run);
    if (images > 1) copy_rows(run.x, from(waiting, image * joint.tokens()), joint.tokens(), joint.channels);
  }
  if (images > 1) {
    std::swap(run.work.tokens, run.work.waiting);
    run.x = waiting;
    run.images = images;
  }
  for (size_t index = first_together; index < blocks_.size(); ++index) blocks_[index]->run(run);
}

std::unique_ptr<Workspace> Encoder::take_workspace() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (idle_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> work = std::move(idle_.back());
  idle_.pop_back();
  return work;
}

void Encoder::encode(const uint8_t* pixels, size_t batch, int threads, float* memory) const {
  if (batch == 0) return;
  size_t first_together = blocks_.size();
  while (first_together > 0 && blocks_[first_together - 1]->in.tokens() <= kFewTokens) --first_together;
  const Grid last = output();
  const size_t most = first_together < blocks_.size() ? std::clamp(kTokensTogether / last.tokens(), 1, 8) : 1;
  const size_t group = ceil_div(batch, ceil_div(batch, most));

  std::unique_ptr<Workspace> work = take_workspace();
  Team team(std::min(threads, kMostThreads));
  Run run(kernels, *work, team);
  for (size_t first = 0; first < batch; first += group) {
    const size_t images = std::min(group, batch - first), channels = last.channels;
    encode_group(run, pixels + first * 3 * input.tokens(), images, first_together);
    copy_rows(run.x, {memory + first * last.tokens() * channels, channels}, images * last.tokens(), channels);
  }
  const std::lock_guard<std::mutex> lock(mutex_);
  idle_.push_back(std::move(work));
}

}  // namespace ordfast::cpu
