#include "cuda/decoder.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

namespace ordfast::cuda {
namespace {

constexpr int kRowsInFlight = 2048;
constexpr size_t kWorkspaceBytes = size_t{256} << 20;
constexpr float kLargestHalf = 65504;

// A block's shared memory. Every card from sm_75 on has the least, and past the most it would only
// take room from the L1 cache.
constexpr int kLeastSharedBytes = 64 << 10, kMostSharedBytes = 160 << 10;

constexpr int stage_bytes_of(int shared_bytes) { return (shared_bytes - kScaleBytes) / kStages / 128 * 128; }

static_assert(kStages * stage_bytes_of(kLeastSharedBytes) >= kSumBytes);
static_assert(stage_bytes_of(kLeastSharedBytes) >= (kMostTaskRows + kMostTaskOutputs) * (kTile * sizeof(float) + kCopyBytes),
              "a stage must hold one tile of inputs for the largest task");
static_assert(stage_bytes_of(kMostSharedBytes) / (2 * kTile) <= kThreads * kCopyBytes,
              "the threads must cover a row of the smallest task's chunk at once");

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
  if (values.empty()) return nullptr;
  const Buffer& buffer = buffers_.emplace_back(device, values.size() * sizeof(T));
  uploads_.copy(reinterpret_cast<uintptr_t>(buffer.data()), reinterpret_cast<uintptr_t>(values.data()),
                buffer.bytes);
  uploads_.synchronize();
  return static_cast<const T*>(buffer.data());
}

DeviceNorm Decoder::upload(const Norm& norm) { return {upload(norm.weight), upload(norm.bias)}; }

DeviceLinear Decoder::upload(const PackedLinear& linear) {
  const Linear& layers = linear.layers;
  const auto overflows = [](float weight) { return std::fabs(weight) > kLargestHalf; };
  if (fp16 && std::any_of(layers.weight.begin(), layers.weight.end(), overflows)) {
    throw std::invalid_argument("a decoder weight is past fp16's limit of 65504: use fp32");
  }
  const void* weights = fp16 ? static_cast<const void*>(upload(std::vector<__half>(layers.weight.begin(), layers.weight.end())))
                             : upload(layers.weight);
  return {weights,       upload(layers.bias), linear.first_layer, layers.outputs,
          layers.inputs, linear.after_norm,   linear.relu,        upload(linear.residual)};
}

Decoder::Decoder(const Weights& weights, int device, bool fp16)
    : device(device), fp16(fp16), uploads_(device) {
  const DeviceScope scope(device);
  const DeviceInfo info = device_info(device);
  int cooperative = 0, shared = 0, resident = 0;
  check(cudaDeviceGetAttribute(&cooperative, cudaDevAttrCooperativeLaunch, device), "describing the GPU");
  check(cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), "describing the GPU");
  if (info.major * 10 + info.minor < 75 || shared < kLeastSharedBytes) {
    throw Error(info.name + " is older than compute capability 7.5");
  }
  // One block for each multiprocessor: a barrier's cost grows with the blocks.
  grid_ = {info.multiprocessors, stage_bytes_of(std::min(shared, kMostSharedBytes)), fp16 ? 2 : 4};
  const void* kernel = decode_kernel_for(fp16);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes()), "loading the decode kernel");
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, kThreads, shared_bytes()), "loading the decode kernel");
  if (!cooperative || resident < 1) throw Error(info.name + " can't launch a cooperative kernel");

  const Packed packed(weights);
  model_.shape = weights.shape;
  model_.scale = weights.scale;
  model_.padded_width = packed.padded_width;
  model_.padded_head = packed.padded_head;
  model_.splits = upload(weights.splits);
  for (int kind = 0; kind < kProducts; ++kind) model_.linears[kind] = upload(packed.linears[kind]);
  model_.query_bias = upload(packed.query_bias);
  model_.first_hidden = upload(packed.first_hidden);
  model_.first_query = upload(packed.first_query);
  model_.last_norm = upload(packed.last_norm);
  model_.final_norm = upload(packed.final_norm);
  model_.head_weights = upload(packed.head_weights);
  model_.head_biases = upload(packed.head_biases);
}

// Points `work` into the memory at `base`, and returns how many bytes that takes.
size_t Decoder::lay_out(int images, int tokens, bool greedy, char* base, DeviceWorkspace& work) const {
  const size_t kept = images * (greedy ? model_.scale.depth : model_.scale.grades - 1);
  const size_t active = greedy ? images : kept, all_tokens = size_t{1} * images * tokens;
  size_t used = 0;
  const auto take_bytes = [&](size_t bytes) -> void* {
    char* start = base ? base + used : nullptr;
    used += round_up<size_t>(bytes, 256);
    return start;
  };
  const auto take = [&](auto*& pointer, size_t count) {
    pointer = static_cast<std::remove_reference_t<decltype(pointer)>>(take_bytes(count * sizeof *pointer));
  };
  const auto take_weights = [&](size_t rows, int columns) { return take_bytes(rows * columns * grid_.weight_bytes); };
  work.images = images;
  work.kept_rows = static_cast<int>(kept);
  take(work.row_split, kept);
  take(work.decisions, kept);
  take(work.logits, kept * model_.scale.grades);
  take(work.sum, active * model_.padded_width);
  take(work.moments, active);
  work.memory = take_weights(all_tokens, model_.padded_width);
  work.keys_values = take_weights(all_tokens, model_.linears[kKeysValues].outputs);
  work.qkv = take_weights((model_.shape.layers - 1) * kept, model_.linears[kSelfQkv].outputs);
  work.attended = take_weights(active, model_.attention_width());
  work.self_out = take_weights(active, model_.linears[kSelfOut].outputs);
  work.rounded_sum = take_weights(active, model_.padded_width);
  work.wide = take_weights(active, model_.linears[kFfnIn].outputs);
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

Plan Decoder::make_plan(int batch, int tokens, bool greedy, char* workspace) const {
  Plan plan{model_, {}, {}, grid_.stage_bytes, nullptr, nullptr, nullptr, batch, tokens, greedy};
  DeviceWorkspace& work = plan.work;
  lay_out(images_at_a_time(batch, tokens, greedy), tokens, greedy, workspace, work);
  const Step step{plan, 0, work.images, 0};
  const auto connect = [&](Kind kind, const void* in, void* out) {
    plan.products[kind] = {in, out, choose_tiling(step.rows_of(kind), model_.linears[kind], grid_)};
  };
  connect(kKeysValues, work.memory, work.keys_values);
  connect(kSelfQkv, work.rounded_sum, work.qkv);
  connect(kSelfOut, work.attended, work.self_out);
  connect(kCrossOut, work.attended, work.rounded_sum);
  connect(kFfnIn, work.rounded_sum, work.wide);
  connect(kFfnOut, work.wide, work.rounded_sum);
  return plan;
}

std::vector<PhaseCost> Decoder::phases(int64_t batch, int64_t tokens, bool greedy) const {
  check_memory(batch, tokens, model_.shape.width, model_.shape);
  return cost_phases(make_plan(batch, tokens, greedy, nullptr), grid_);
}

void Decoder::decode(const float* memory, int64_t batch, int64_t tokens, int64_t width, bool greedy,
                     void* workspace, size_t workspace_size, float* records, float* pooled,
                     cudaStream_t stream) const {
  check_memory(batch, tokens, width, model_.shape);
  if (batch == 0) return;
  const DeviceScope scope(device);
  check_pointer(memory, sizeof(float), device, "the memory");
  check_pointer(records, sizeof(float), device, "the records");
  if (pooled) check_pointer(pooled, sizeof(float), device, "the pooled memory");
  check_pointer(workspace, kCopyBytes, device, "the workspace");
  if (const size_t needed = workspace_bytes(batch, tokens, greedy); workspace_size < needed) {
    throw std::invalid_argument("the workspace must hold " + std::to_string(needed) + " bytes");
  }
  Plan plan = make_plan(batch, tokens, greedy, static_cast<char*>(workspace));
  plan.memory = memory;
  plan.records = records;
  plan.pooled = pooled;
  void* arguments[] = {&plan};
  check(cudaLaunchCooperativeKernel(decode_kernel_for(fp16), dim3(grid_.blocks), dim3(kThreads), arguments,
                                    shared_bytes(), stream),
        "launching the decode kernel");
}

}  // namespace ordfast::cuda
