#include "cpu/encoder/feed_forward.h"

namespace ordfast::cpu {
namespace {

constexpr int kTokensInABand = 112, kTokensInABandOnAmx = 288;
constexpr int kFewestTokensAlone = 90;  // With fewer, a member would mostly wait for weights.

}  // namespace

struct FeedForward::Job {
  const Kernels& kernels;
  Rows staged;    // norm(x), as fc1 reads it
  int band;       // The most lines that go through together: at least the two that the next band needs.
  size_t stride;  // Of a slice of the hidden layer.
};

FeedForward::FeedForward(Grid in, Weights weights)
    : Block(in, in),
      weights_(std::move(weights)),
      convolves_(!weights_.dwconv.empty()),
      line_(convolves_ ? in.width : 1) {
  const size_t hidden = weights_.fc1.outputs;
  weights_.fc1 = after_norm(weights_.norm, std::move(weights_.fc1));
  require_shape(weights_.fc1, hidden, in.channels, "fc1");
  require_shape(weights_.fc2, in.channels, hidden, "fc2");
  require(weights_.mixer.empty() || (weights_.mixer.size() == size_t{50} * in.channels && in.prefix == 0),
          "a mixer must be 7 x 7, with the width of its tokens, and takes no prefix tokens");
  if (!convolves_) return;
  require(weights_.dwconv.size() == 10 * hidden, "dwconv must be 3 x 3, with the width of fc1");
  require(in.prefix == 0 && weights_.gelu, "dwconv takes no prefix tokens, and is followed by GELU");
  const Rows taps = taps_.reserve_rows(10, hidden);
  std::fill_n(taps.data, 10 * taps.stride, 0.0f);
  for (int tap = 0; tap < 10; ++tap)
    std::copy_n(&weights_.dwconv[tap * hidden], hidden, from(taps, tap).data);
}

// Always a copy, since the residual changes x while other slices still read it.
Rows FeedForward::stage_input(Run& run) const {
  const int rows = run.images * in.tokens();
  const Rows staged = run.work.normed.reserve_rows(rows, weights_.fc1.staged_width());
  if (weights_.mixer.empty()) {
    run.team.share(rows, [&](Range part, int) {
      weights_.fc1.stage(from(run.x, part.first), part.size(), from(staged, part.first));
    });
  } else {
    stage_mixed(run, staged);
  }
  return staged;
}

void FeedForward::stage_mixed(Run& run, Rows staged) const {
  run.reserve_scratch(in.width * padded(in.channels));
  run.team.share(run.images * in.height, [&](Range lines, int member) {
    const Rows mixed{run.scratch(member), padded(in.channels)};
    for (int line = lines.first; line < lines.end; ++line) {
      Window window{{}, run.x.stride, in.width, in.channels};
      const int y = line % in.height;
      for (int dy = std::max(-3, -y); dy <= std::min(3, in.height - 1 - y); ++dy) {
        window.lines[dy + 3] = from(run.x, (line + dy) * in.width).data;
      }
      run.kernels.depthwise_7(window, rows_of(weights_.mixer.data(), in.channels), mixed);
      weights_.fc1.stage(mixed, in.width, from(staged, line * in.width));
    }
  });
}

void FeedForward::through_slice(const Job& job, int slice, Range lines, Rows out, Finish finish,
                                float* scratch) const {
  if (convolves_) return convolve_slice(job, slice, lines, out, finish, scratch);
  const Range channels = weights_.fc2.inputs_of(slice);
  const PackedLinear& fc2 = weights_.fc2;
  const Rows hidden{scratch, job.stride};
  const bool in_place = fc2.precision == Precision::kFp32;
  const Staging staging =
      fc2.staging(slice, in_place ? hidden : Rows{from(hidden, job.band).data, padded(fc2.staged_slice())});
  const int bands = ceil_div(lines.size(), job.band);
  for (int band = 0; band < bands; ++band) {
    const Range part = part_of(lines.size(), bands, band);
    const int first = lines.first + part.first;
    weights_.fc1.multiply(from(job.staged, first), part.size(), channels, hidden, {false, weights_.relu});
    if (weights_.gelu) {
      job.kernels.gelu(hidden, part.size(), staging);
    } else if (!in_place) {
      job.kernels.stage(hidden, part.size(), nullptr, staging);
    }
    fc2.multiply_slice(slice, staging.out, part.size(), {0, in.channels}, from(out, first), finish);
  }
}

// fc1 runs a line ahead of the convolution. It writes its bands to two places in turn, so the two
// lines that the convolution still needs are there.
void FeedForward::convolve_slice(const Job& job, int slice, Range lines, Rows out, Finish finish,
                                 float* scratch) const {
  const Range channels = weights_.fc2.inputs_of(slice);
  const size_t band_floats = (job.band + 2) * line_ * job.stride;
  const Rows staged{scratch + 2 * band_floats, padded(weights_.fc2.staged_slice())};
  const Rows taps{taps_.at(channels.first), padded(weights_.fc1.outputs)};
  const auto has_above = [&](int line) { return line % in.height > 0; };
  const auto has_below = [&](int line) { return (line + 1) % in.height > 0; };

  const int height = ceil_div(lines.size(), ceil_div(lines.size(), job.band));
  Range held[2] = {{}, {0, lines.first - has_above(lines.first)}};
  for (int first = lines.first, side = 0; first < lines.end; first += height, side = 1 - side) {
    const int end = std::min(lines.end, first + height);
    held[side] = {held[1 - side].end, end + has_below(end - 1)};
    weights_.fc1.multiply(from(job.staged, size_t{1} * held[side].first * line_), held[side].size() * line_,
                          channels, {scratch + side * band_floats, job.stride}, {false, weights_.relu});
    const auto line_at = [&](int line) -> const float* {
      const int place = line >= held[side].first ? side : 1 - side;
      return scratch + place * band_floats + (line - held[place].first) * line_ * job.stride;
    };
    for (int line = first; line < end; ++line) {
      job.kernels.depthwise_gelu({{has_above(line) ? line_at(line - 1) : nullptr, line_at(line),
                                   has_below(line) ? line_at(line + 1) : nullptr},
                                  job.stride,
                                  line_,
                                  taps},
                                 weights_.fc2.staging(slice, from(staged, (line - first) * line_)));
    }
    weights_.fc2.multiply_slice(slice, staged, (end - first) * line_, {0, in.channels},
                                from(out, size_t{1} * first * line_), finish);
  }
}

void FeedForward::run(Run& run) const {
  const int rows = run.images * in.tokens(), lines = rows / line_, slices = weights_.fc2.slices();
  const int members = run.team.size();
  const int band = weights_.fc1.on_amx() ? kTokensInABandOnAmx : kTokensInABand;
  const Job job{run.kernels, stage_input(run), std::max(2, band / line_), padded(weights_.fc2.slice)};
  run.reserve_scratch((convolves_ ? 3 : 2) * (job.band + 2) * line_ * job.stride);

  // Sharing out lines repeats fc1 on those at the borders, which is cheaper than uneven slices.
  const int fewest_lines = std::max(!convolves_ ? 1 : slices % members == 0 ? 12 : 6, kFewestTokensAlone / line_);
  if (members == 1 || slices == 1 || lines >= members * fewest_lines) {
    run.team.share(lines, [&](Range part, int member) {
      for (int slice = 0; slice < slices; ++slice)
        through_slice(job, slice, part, run.x, kAdd, run.scratch(member));
    });
    return;
  }
  // Too few tokens to share, so the members share the slices. Their sums are added in the same
  // order as above, to give the same bits.
  const int parts = std::min(lines, ceil_div(members, slices));
  const Rows sums = run.work.wide.reserve_rows(size_t{1} * slices * rows, in.channels);
  run.team.for_each(slices * parts, [&](int task, int member) {
    const int slice = task / parts;
    through_slice(job, slice, part_of(lines, parts, task % parts), from(sums, size_t{1} * slice * rows),
                  kStore, run.scratch(member));
  });
  run.team.share(rows, [&](Range part, int) {
    for (int row = part.first; row < part.end; ++row) {
      for (size_t slice = 0; slice < static_cast<size_t>(slices); ++slice) {
        run.kernels.add_scaled(from(run.x, row).data, from(sums, slice * rows + row).data, 1, in.channels);
      }
    }
  });
}

}  // namespace ordfast::cpu
