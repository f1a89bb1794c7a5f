// The CPU decoder and encoder on awkward shapes, for the sanitizers. The Python tests compare them
// with PyTorch; here each instruction set, schedule and team must agree with the portable one.
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>
#include <set>
#include <stdexcept>

#include "cpu/decoder/decoder.h"
#include "cpu/dispatch.h"
#include "cpu/encoder/attention.h"
#include "cpu/encoder/convolution.h"
#include "cpu/encoder/encoder.h"
#include "cpu/encoder/feed_forward.h"
#include "cpu/encoder/pooling.h"
#include "cpu/encoder/winograd.h"

using namespace ordfast;
using cpu::Precision;

namespace {

int failures = 0;
std::mt19937 generator(0);

#define EXPECT(holds) \
  if (!(holds)) ++failures, std::printf("line %d: %s\n", __LINE__, #holds)

std::vector<float> noise(size_t count, float deviation) {
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

std::vector<int> balanced(int grades) {
  std::vector<int> middles;
  std::vector<std::pair<int, int>> nodes{{0, grades}};
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto [first, end] = nodes[i];
    if (end - first < 2) continue;
    middles.push_back((first + end + 1) / 2);
    nodes.insert(nodes.end(), {{first, middles.back()}, {middles.back(), end}});
  }
  return middles;
}

Weights random_weights(Shape shape, const std::vector<int>& middles) {
  std::vector<float> held;
  const auto source = [&](const std::string& name, const std::vector<int64_t>& size) {
    const bool matrix = size.size() == 2, gain = !matrix && name.find("weight") != std::string::npos;
    held = noise(size[0] * (matrix ? size[1] : 1), matrix ? 1 / std::sqrt(size[1]) : 0.05f);
    for (float& value : held) value += gain;
    return held.data();
  };
  return Weights(source, shape, middles, 1.5f);
}

std::vector<float> decode(const cpu::Decoder& decoder, const std::vector<float>& memory, int batch,
                          bool greedy, int threads) {
  std::vector<float> records(batch * Record(decoder.scale).size);
  const int tokens = memory.size() / batch / decoder.shape.width;
  decoder.decode(memory.data(), batch, tokens, greedy, threads, records.data());
  return records;
}

void test_agreement(Shape shape, const std::vector<int>& middles, int batch, int tokens) {
  const Weights weights = random_weights(shape, middles);
  const std::vector<float> memory = noise(batch * tokens * shape.width, 1);
  const Record at(weights.scale);
  const auto expected = decode({weights, cpu::find_kernels("portable"), Precision::kFp32}, memory, batch, false, 1);
  for (const cpu::Kernels* kernels : cpu::available_kernels()) {
    for (const auto& [precision, limit] : {std::pair{Precision::kFp32, 1e-4}, {Precision::kInt16, 0.005},
                                          {Precision::kBf16, 0.1}, {Precision::kInt8, 0.25}}) {
      const bool int8 = precision == Precision::kInt8;
      const cpu::Decoder decoder(weights, *kernels, int8 ? Precision::kFp32 : precision, int8);
      for (const bool greedy : {false, true}) {
        const auto alone = decode(decoder, memory, batch, greedy, 1);
        const auto team = decode(decoder, memory, batch, greedy, 3);
        EXPECT(std::memcmp(alone.data(), team.data(), alone.size() * sizeof(float)) == 0);
        for (int image = 0; image < batch; ++image) {
          EXPECT(alone[image * at.size + at.grade] >= 0);
          for (int split = 0; split < weights.scale.grades - 1; ++split) {
            const int i = image * at.size + at.margins + split;
            if (greedy && split > 0 && std::isnan(alone[i])) continue;  // Not on the path.
            EXPECT(std::fabs(alone[i] - expected[i]) < limit);
          }
        }
      }
    }
  }
}

// Every kind of block, with the same random weights whatever the kernels and the precision.
class Network {
 public:
  Network(const cpu::Kernels& kernels, Precision precision, int height, int width)
      : encoder(kernels, height, width), precision_(precision) {
    generator.seed(1);
  }

  void add_convolutions(int width) {
    using namespace cpu;
    const auto layer = [&](int outputs, int inputs, int places, int stride) {
      return Convolution{linear(outputs, inputs, 64, places), stride, true};
    };
    add_stem(width, 7, true);
    const int wider = width + 3;
    encoder.add<Residual>(Residual::Weights{{layer(5, width, 36, 1), layer(width, 5, 36, 1)}, {}, false});
    encoder.add<FeedForward>(FeedForward::Weights{
        norm(width), linear(9, width), linear(width, 9), {}, false, true, noise(50 * width, 0.1f)});
    encoder.add<MaxPool>(2);
    encoder.add<Residual>(Residual::Weights{
        {layer(wider, width, 9, 2), layer(wider, wider, 9, 1)}, layer(wider, width, 1, 2), false});
    encoder.add<Residual>(Residual::Weights{
        {layer(6, wider, 1, 1), layer(6, 6, 9, 2), layer(8, 6, 1, 1)}, layer(8, wider, 1, 1), true});
    encoder.add<MaxPool>(3);
    encoder.add<Convolve>(Convolution{linear(7, 8, 0, 36), 1, false});
  }

  void add_transformer(int width, int heads, int hidden) {
    using namespace cpu;
    const Precision attention = precision_ == Precision::kInt8 ? Precision::kFp32 : precision_;
    add_stem(width, 3, false);
    for (const int pool : {0, 3}) {
      const int kernel = pool ? 1 : 2;
      ReducedAttention::Weights weights{
          norm(width), linear(width, width),     {linear(width, kernel * kernel * width), kernel, kernel, 0},
          norm(width), linear(2 * width, width), linear(width, width)};
      if (pool) {  // As if they were folded into kv.
        weights.q = weights.proj = std::nullopt;
        weights.kv = linear(heads * (2 * width + 1), width);
      }
      encoder.add<ReducedAttention>(weights, pool, heads, attention);
    }
    encoder.add<FeedForward>(FeedForward::Weights{norm(width), linear(hidden, width),
                                                  linear(width, hidden, 64), noise(10 * hidden, 0.3f), false,
                                                  true});
    encoder.add<PatchEmbed>(Patches{linear(width, 9 * width), 3, 2, 1});
    encoder.add<PositionEmbedding>(noise((encoder.output().tokens() + 2) * width, 1));
    const PackedLinear qkv = linear(3 * width, width);
    encoder.add<Attention>(norm(width), qkv, linear(width, width), heads, attention);
    for (const bool gelu : {false, true}) {
      encoder.add<FeedForward>(FeedForward::Weights{
          norm(width), linear(hidden, width), linear(width, hidden, 64), {}, !gelu, gelu});
    }
    encoder.add<DropPrefix>();
    encoder.add<Projection>(linear(7, width));
    encoder.add<Normalise>(norm(7));
  }

  std::vector<float> encode(int batch, int threads) const {
    std::vector<uint8_t> pixels(batch * encoder.input.tokens() * 3);
    std::generate(pixels.begin(), pixels.end(), std::mt19937(2));
    std::vector<float> memory(batch * encoder.output().tokens() * 7);
    encoder.encode(pixels.data(), batch, threads, memory.data());
    return memory;
  }

  cpu::Encoder encoder;

 private:
  void add_stem(int outputs, int kernel, bool pools) {
    const Precision precision = precision_ == Precision::kFp32 ? precision_ : Precision::kInt16;
    const int run = round_up(3 * kernel, precision == Precision::kInt16 ? 2 : 1);
    std::vector<float> weights;
    for (int line = 0; line < outputs * kernel; ++line) {
      for (const float weight : noise(3 * kernel, 0.7f / 64 / kernel / std::sqrt(3))) weights.push_back(weight);
      weights.resize((line + 1) * run);
    }
    const cpu::Layout layout(encoder.kernels, precision, outputs, kernel * run);
    encoder.add<cpu::Stem>(cpu::Stem::Weights{packed(layout, weights), kernel, 2, kernel / 2, {128, 120, 99}, pools, pools});
  }

  cpu::PackedLinear linear(int outputs, int inputs, int slice = 0, int places = 1) {
    const int taps = std::min(places, 9);
    std::vector<float> weights = noise(outputs * taps * inputs, 0.7f / std::sqrt(taps * inputs));
    if (places == cpu::kWinogradPlaces) {
      const std::vector<float> plain = weights;
      weights.resize(outputs * places * inputs);
      cpu::to_winograd(plain.data(), outputs, inputs, weights.data());
    }
    return packed({encoder.kernels, precision_, outputs, inputs, slice, places}, weights);
  }

  cpu::PackedLinear packed(const cpu::Layout& layout, const std::vector<float>& weights) {
    float* words = words_.emplace_back(layout.words()).at();
    layout.pack(weights.data(), words);
    cpu::PackedLinear layer(layout, words);
    layer.bias = noise(layout.outputs, 0.2f);
    return layer;
  }

  static cpu::LayerNorm norm(int width) { return {noise(width, 1), noise(width, 0.2f), 1e-5f}; }

  const Precision precision_;
  std::deque<cpu::Buffer> words_;
};

void test_encoder(int height, int width, void (*add_blocks)(Network&)) {
  Network exact(cpu::find_kernels("portable"), Precision::kFp32, height, width);
  add_blocks(exact);
  const auto expected = exact.encode(2, 1);
  for (const cpu::Kernels* kernels : cpu::available_kernels()) {
    for (const auto& [precision, limit] : {std::pair{Precision::kFp32, 1e-5}, {Precision::kInt16, 0.001},
                                          {Precision::kBf16, 0.02}, {Precision::kInt8, 0.06}}) {
      Network model(*kernels, precision, height, width);
      add_blocks(model);
      const auto together = model.encode(2, 1), alone = model.encode(1, 3);
      EXPECT(std::equal(alone.begin(), alone.end(), together.begin()));
      double squares = 0;
      for (size_t i = 0; i < expected.size(); ++i) squares += std::pow(together[i] - expected[i], 2);
      EXPECT(std::sqrt(squares / expected.size()) < limit);
    }
  }
}

void test_decisions() {
  const Split split = build_splits(balanced(5))[0];  // Three against two.
  const auto left = [&](std::vector<float> logits) { return decide(logits.data(), split).goes_left; };
  for (const float z : {-2000.f, -3.3f, 0.f, 0.7f, 2000.f}) EXPECT(left({z, z, z, z, z}));
  EXPECT(!left({900, 900, 900, 901, 901}) && left({901, 901, 901, 900, 900}));
  EXPECT(!left({-901, -901, -901, -900, -900}) && left({-900, -900, -900, -901, -901}));
  const float broken[] = {0, INFINITY, 0, 0, 0};
  EXPECT(std::isnan(decide(broken, split).margin));
}

// Any list of numbers is either a tree that reaches each grade once, or refused.
void test_random_trees() {
  int accepted = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::vector<int> middles(generator() % 7);
    for (int& middle : middles) middle = static_cast<int>(generator() % (middles.size() + 3)) - 1;
    try {
      EXPECT(build_splits(middles).size() == std::set<int>(middles.begin(), middles.end()).size());
      ++accepted;
    } catch (const std::invalid_argument&) {
    }
  }
  EXPECT(accepted > 100);
}

}  // namespace

int main() {
  test_decisions();
  test_random_trees();
  test_agreement({1, 3, 3, 1}, balanced(2), 1, 1);
  test_agreement({2, 21, 3, 67}, balanced(5), 19, 7);
  test_agreement({2, 18, 2, 9}, balanced(101), 3, 65);
  test_agreement({2, 16, 1, 16}, balanced(256), 1, 3);
  test_agreement({3, 10, 5, 33}, {1, 2, 3, 4, 5, 6, 7, 8}, 211, 2);
  test_agreement({2, 260, 4, 1100}, balanced(8), 4, 5);  // Enough work to start a team.
  test_encoder(5, 5, [](Network& network) { network.add_transformer(9, 3, 5); });
  test_encoder(21, 21, [](Network& network) { network.add_transformer(70, 2, 150); });
  test_encoder(45, 45, [](Network& network) { network.add_transformer(16, 1, 67); });
  test_encoder(9, 10, [](Network& network) { network.add_convolutions(1); });
  test_encoder(35, 58, [](Network& network) { network.add_convolutions(19); });
  test_encoder(18, 13, [](Network& network) { network.add_convolutions(70); });
  std::printf("%d failures\n", failures);
  return failures != 0;
}
