#include "cuda/decoder.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

namespace ordfast::cuda {
namespace {

constexpr int kRowsInFlight = 2048;
constexpr size_t kWorkspaceBytes = size_t{256} << 20;
constexpr float kLargestHalf = 65504;

// Group g is the g-th run of the linear's rows, as it stands or transposed.
template <class Weight>
std::vector<Weight> tile(const Linear& linear, const DeviceLinear& to, bool transposed) {
  const size_t across = ceil_div(to.inputs, kTile), down = ceil_div(to.outputs, kTile);
  std::vector<Weight> tiles(to.groups * down * across * kTile * kTile, Weight(0.0f));
  const float* source = linear.weight.data();
  for (size_t group = 0; group < static_cast<size_t>(to.groups); ++group) {
    for (int row = 0; row < linear.outputs / to.groups; ++row) {
      for (int column = 0; column < linear.inputs; ++column) {
        const int output = transposed ? column : row, input = transposed ? row : column;
        const size_t index = (group * down + output / kTile) * across + input / kTile;
        tiles[(index * kTile + output % kTile) * kTile + input % kTile] = Weight(*source++);
      }
    }
  }
  return tiles;
}

void check_pointer(const void* pointer, size_t alignment, int device, const std::string& name) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (address == 0 || address % alignment != 0 || device_of(address) != device) {
    throw std::invalid_argument(name + " must be memory on cuda:" + std::to_string(device) +
                                ", aligned to " + std::to_string(alignment) + " bytes");
  }
}

}  // namespace

template <class T>
const T* Decoder::upload(const std::vector<T>& values) {
  const Buffer& buffer = buffers_.emplace_back(device, values.size() * sizeof(T));
  uploads_.copy(reinterpret_cast<uintptr_t>(buffer.data()), reinterpret_cast<uintptr_t>(values.data()),
                buffer.bytes);
  uploads_.synchronize();
  return static_cast<const T*>(buffer.data());
}

DeviceNorm Decoder::upload(const Norm& norm) { return {upload(norm.weight), upload(norm.bias)}; }

// Only the keys are transposed, and their bias cancels in the softmax.
DeviceLinear Decoder::upload(const Linear& linear, int groups, bool transposed) {
  const auto overflows = [](float weight) { return std::fabs(weight) > kLargestHalf; };
  if (fp16 && std::any_of(linear.weight.begin(), linear.weight.end(), overflows)) {
    throw std::invalid_argument("a decoder weight is past fp16's limit of 65504: use fp32");
  }
  DeviceLinear to{nullptr, transposed ? nullptr : upload(linear.bias), groups, linear.outputs / groups,
                  linear.inputs};
  if (transposed) std::swap(to.outputs, to.inputs);
  to.tiles = fp16 ? static_cast<const void*>(upload(tile<__half>(linear, to, transposed)))
                  : upload(tile<float>(linear, to, transposed));
  return to;
}

Decoder::Decoder(const Weights& weights, int device, bool fp16)
    : device(device), fp16(fp16), uploads_(device) {
  const DeviceScope scope(device);
  const DeviceInfo info = device_info(device);
  if (info.major * 10 + info.minor < 75) throw Error(info.name + " is older than compute capability 7.5");
  int cooperative = 0, resident = 0;
  check(cudaDeviceGetAttribute(&cooperative, cudaDevAttrCooperativeLaunch, device), "describing the GPU");
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, decode_kernel_for(fp16), kThreads, 0),
        "loading the decode kernel");
  if (!cooperative || resident < 1) throw Error(info.name + " can't launch a cooperative kernel");
  blocks = info.multiprocessors;  // One each: a barrier's cost grows with the blocks.

  const int heads = weights.shape.heads;
  std::vector<DeviceLayer> layers;
  for (const Layer& layer : weights.layers) {
    DeviceLayer to{};
    if (!layers.empty()) {  // The first layer's are folded into its table.
      to.self_qkv = upload(layer.self_qkv);
      to.self_out = upload(layer.self_out);
      to.self_norm = upload(layer.self_norm);
      to.cross_query = upload(layer.cross_query);
      to.cross_key = upload(layer.cross_key, heads, true);
    }
    to.cross_value = upload(layer.cross_value, heads);
    to.cross_out = upload(layer.cross_out);
    to.cross_norm = upload(layer.cross_norm);
    to.ffn_in = upload(layer.ffn_in);
    to.ffn_out = upload(layer.ffn_out);
    to.ffn_norm = upload(layer.ffn_norm);
    layers.push_back(to);
  }
  Linear steps;
  for (const Linear& head : weights.step_heads) {
    steps.weight.insert(steps.weight.end(), head.weight.begin(), head.weight.end());
    steps.bias.insert(steps.bias.end(), head.bias.begin(), head.bias.end());
  }
  model_ = {weights.shape,
            weights.scale,
            upload(weights.splits),
            upload(layers),
            upload(weights.first_layer.hidden),
            upload(weights.first_layer.keyed_query),
            upload(weights.final_norm),
            upload(steps.weight),
            upload(steps.bias)};
}

// Points `work` into the memory at `base`, and returns how many bytes that takes.
size_t Decoder::lay_out(int images, int tokens, bool greedy, char* base, DeviceWorkspace& work) const {
  const Shape& shape = model_.shape;
  const size_t kept = images * (greedy ? model_.scale.depth : model_.scale.grades - 1);
  const size_t active = greedy ? images : kept;
  size_t used = 0;
  const auto take = [&](auto*& pointer, size_t count) {
    pointer = base ? reinterpret_cast<std::remove_reference_t<decltype(pointer)>>(base + used) : nullptr;
    used += round_up<size_t>(count * sizeof *pointer, 256);
  };
  work.images = images;
  work.kept_rows = static_cast<int>(kept);
  take(work.row_split, kept);
  take(work.decisions, kept);
  take(work.logits, kept * model_.scale.grades);
  take(work.qkv, (shape.layers - 1) * kept * 3 * shape.width);
  take(work.sum, active * shape.width);
  take(work.hidden, active * shape.width);
  take(work.attended, active * shape.width);
  take(work.wide, active * std::max(shape.ffn, shape.heads * shape.width));
  take(work.scores, active * shape.heads * tokens);
  return used;
}

int Decoder::images_at_a_time(int batch, int tokens, bool greedy) const {
  DeviceWorkspace unused{};
  const size_t by_bytes = kWorkspaceBytes / lay_out(1, tokens, greedy, nullptr, unused);
  const size_t by_rows = kRowsInFlight / (greedy ? 1 : model_.scale.grades - 1);
  return std::max(1, static_cast<int>(std::min({by_bytes, by_rows, static_cast<size_t>(batch)})));
}

size_t Decoder::workspace_bytes(int64_t batch, int64_t tokens, bool greedy) const {
  check_memory(batch, tokens, model_.shape.width, model_.shape);
  DeviceWorkspace unused{};
  return lay_out(images_at_a_time(batch, tokens, greedy), tokens, greedy, nullptr, unused);
}

void Decoder::decode(const float* memory, int64_t batch, int64_t tokens, int64_t width, bool greedy,
                     void* workspace, size_t workspace_size, float* records,
                     cudaStream_t stream) const {
  check_memory(batch, tokens, width, model_.shape);
  if (batch == 0) return;
  const DeviceScope scope(device);
  check_pointer(memory, sizeof(float), device, "the memory");
  check_pointer(records, sizeof(float), device, "the records");
  check_pointer(workspace, 256, device, "the workspace");
  Plan plan{model_, {}, memory, records, static_cast<int>(batch), static_cast<int>(tokens), greedy};
  const size_t needed = lay_out(images_at_a_time(plan.batch, plan.tokens, greedy), plan.tokens, greedy,
                                static_cast<char*>(workspace), plan.work);
  if (workspace_size < needed) {
    throw std::invalid_argument("the workspace must hold " + std::to_string(needed) + " bytes");
  }
  void* arguments[] = {&plan};
  check(cudaLaunchCooperativeKernel(decode_kernel_for(fp16), dim3(blocks), dim3(kThreads), arguments, 0,
                                    stream),
        "launching the decode kernel");
}

}  // namespace ordfast::cuda
