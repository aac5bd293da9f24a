#include <cooperative_groups.h>

#include "pdl.cuh"

// Each block loads a tile of values into its dynamic shared memory, which must have room for it.
// It then stores the tile of the next block in its cluster in place of its own.
extern "C" __global__ void __cluster_dims__() exchange(unsigned *values, unsigned tile_length) {
    extern __shared__ unsigned tile[];
    let_next_kernel_start();
    auto cluster = cooperative_groups::this_cluster();
    unsigned *own = values + size_t{blockIdx.x} * tile_length;
    for (unsigned i = threadIdx.x; i < tile_length; i += blockDim.x) tile[i] = own[i];
    cluster.sync();
    unsigned *next = cluster.map_shared_rank(tile, (cluster.block_rank() + 1) % cluster.num_blocks());
    for (unsigned i = threadIdx.x; i < tile_length; i += blockDim.x) own[i] = next[i];
    // No block may end while another reads its shared memory.
    cluster.sync();
}

// values[i] = values[i] * factor + 1 for i < n. It may start early, so it waits before it reads.
extern "C" __global__ void scale(unsigned *values, unsigned n, unsigned factor) {
    let_next_kernel_start();
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_previous_kernel();
    if (i < n) values[i] = values[i] * factor + 1;
}
