#include "cpu/encoder/encoder.h"

namespace ordfast::cpu {
namespace {

constexpr int kMostThreads = 64;

void copy_rows(Rows in, Rows out, size_t rows, int width) {
  for (size_t row = 0; row < rows; ++row) std::copy_n(from(in, row).data, width, from(out, row).data);
}

}  // namespace

// Each image goes alone through the blocks before `first_together`, and all go through the rest.
void Encoder::encode_group(Run& run, const uint8_t* pixels, int images, size_t first_together) const {
  const Grid joint = first_together < blocks_.size() ? blocks_[first_together]->in : output();
  const Rows waiting =
      images > 1 ? run.work.waiting.reserve_rows(images * joint.tokens(), joint.channels) : Rows{};
  for (size_t image = 0; image < static_cast<size_t>(images); ++image) {
    run.images = 1;
    run.pixels = pixels + image * 3 * input.tokens();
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
  require(!blocks_.empty(), "an encoder needs a stem");
  if (batch == 0) return;
  size_t first_together = blocks_.size(), most = 1;
  for (size_t index = blocks_.size() - 1; index > 0; --index) {
    const size_t wanted = blocks_[index]->images_together();
    if (wanted > 1) first_together = index;
    most = std::max(most, wanted);
  }
  const Grid last = output();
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
