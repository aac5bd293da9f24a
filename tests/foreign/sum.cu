// A kernel as others write them, with cooperative groups and CUB, and one that updates a graph.
// Build: nvcc -fatbin -arch=native sum.cu
#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>

constexpr int THREADS = 256;

// Replaces each value by the sum of all, less that value.
extern "C" __global__ void __launch_bounds__(THREADS)
    others(unsigned long long *values, unsigned n, unsigned long long *total) {
    using Reduce = cub::BlockReduce<unsigned long long, THREADS>;
    __shared__ Reduce::TempStorage storage;
    auto grid = cooperative_groups::this_grid();
    unsigned long long sum = 0;
    for (auto i = grid.thread_rank(); i < n; i += grid.size()) sum += values[i];
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
    grid.sync();
    for (auto i = grid.thread_rank(); i < n; i += grid.size()) values[i] = *total - values[i];
}

extern "C" __global__ void set_argument(cudaGraphDeviceNode_t node, size_t offset, unsigned value) {
    if (cudaGraphKernelNodeSetParam(node, offset, value) != cudaSuccess) __trap();
}
