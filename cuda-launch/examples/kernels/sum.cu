#include <cooperative_groups.h>

// Sums values[..n] into *total, in one cooperative launch. `partial_sums` starts as zeros and has
// an entry for each block.
extern "C" __global__ void sum(const unsigned *values, unsigned n,
                               unsigned long long *partial_sums, unsigned long long *total) {
    auto grid = cooperative_groups::this_grid();
    unsigned long long own = 0;
    for (size_t i = grid.thread_rank(); i < n; i += grid.num_threads()) own += values[i];
    atomicAdd(&partial_sums[blockIdx.x], own);

    // Only a cooperative launch is sure to get through a barrier of the whole grid.
    grid.sync();
    if (grid.thread_rank() != 0) return;
    unsigned long long all = 0;
    for (unsigned block = 0; block < gridDim.x; block++) all += partial_sums[block];
    *total = all;
}
