#include <cuda_runtime.h>

#include <algorithm>

#include "difficulty/difficulty_cuda.h"
#include "difficulty/faults.h"
#include "difficulty/tiles.h"

namespace acclimate {
namespace {

using namespace tiles;

constexpr int64_t kMostBlocks = 4096;

template <class Number, bool kLast>
__global__ void each_index(const Problem<Number> problem, int64_t count) {
  if (kLast && *problem.fault >= kFirstBox) count = problem.tile_count;
  const int64_t stride = int64_t{gridDim.x} * kThreads;
  for (int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x; index < count;
       index += stride) {
    kLast ? finish(problem, index) : prepare(problem, index);
  }
}

template <class Number>
__global__ __launch_bounds__(kThreads) void each_tile(const Problem<Number> problem) {
  __shared__ Shared shared;
  read_boxes(problem, blockIdx.x, threadIdx.x, shared);
  __syncthreads();
  sum_finely(threadIdx.x, shared);
  __syncthreads();
  sum_coarsely(threadIdx.x, shared);
  __syncthreads();
  sum_images(problem, blockIdx.x, threadIdx.x, shared);
}

void succeed(cudaError_t status) {
  if (status != cudaSuccess) throw Error(std::string("CUDA failed: ") + cudaGetErrorString(status));
}

}  // namespace

template <class Number>
void difficulty_cuda(const BoxLists<Number>& lists, double* out, const CudaLaunch& launch) {
  const Problem<Number> problem = lay_out(lists, out, launch.workspace);
  const auto stream = static_cast<cudaStream_t>(launch.stream);
  const int64_t count =
      std::max<int64_t>({1, problem.tile_count, static_cast<int64_t>(lists.image_count)});
  const auto blocks =
      static_cast<unsigned>(std::min(kMostBlocks, (count + kThreads - 1) / kThreads));

  succeed(cudaSetDevice(launch.device));
  succeed(cudaMemsetAsync(problem.fault, 0xff, sizeof *problem.fault, stream));
  each_index<Number, false><<<blocks, kThreads, 0, stream>>>(problem, count);
  if (problem.tile_count > 0) {
    each_tile<<<static_cast<unsigned>(problem.tile_count), kThreads, 0, stream>>>(problem);
  }
  each_index<Number, true><<<blocks, kThreads, 0, stream>>>(problem, count);
  succeed(cudaGetLastError());
  if (!launch.check) return;

  unsigned long long fault = 0;
  succeed(cudaMemcpyAsync(&fault, problem.fault, sizeof fault, cudaMemcpyDeviceToHost, stream));
  succeed(cudaStreamSynchronize(stream));
  require(fault != kEnds, kBadEnds);
  require(fault != kOrder, kBadOrder);
  if (fault != kSound) refuse_box(fault - kFirstBox);
}

template void difficulty_cuda(const BoxLists<float>&, double*, const CudaLaunch&);
template void difficulty_cuda(const BoxLists<double>&, double*, const CudaLaunch&);

}  // namespace acclimate
