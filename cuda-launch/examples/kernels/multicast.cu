#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int SIDE = 32;

// Starts one bulk copy of the tile at (x, y) into each block of the cluster whose bit is set in
// `receivers`. In each of them, `arrival` counts the bytes.
__device__ void copy_to_blocks(void *tile, const CUtensorMap *map, int x, int y, uint64_t *arrival,
                               uint16_t receivers) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                 :
                 : "r"(unsigned(__cvta_generic_to_shared(tile))), "l"(map), "r"(x), "r"(y),
                   "r"(unsigned(__cvta_generic_to_shared(arrival))), "h"(receivers)
                 : "memory");
}

// Cluster (x, y) fetches the 32 by 32 tile (x, y) of a tensor, with one copy that lands in all of
// its blocks. Each block, of 1,024 threads, then writes its copy to `out`.
extern "C" __global__ void __cluster_dims__()
    multicast(const __grid_constant__ CUtensorMap map, unsigned *out) {
    __shared__ alignas(128) unsigned tile[SIDE * SIDE];
    __shared__ uint64_t arrival;
    auto cluster = cooperative_groups::this_cluster();
    if (threadIdx.x == 0) {
        ptx::mbarrier_init(&arrival, 1);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrival,
                                       sizeof tile);
    }
    ptx::fence_proxy_async();
    // Every block must be ready before the copy begins.
    cluster.sync();
    if (cluster.thread_rank() == 0) {
        dim3 index = __clusterIdx();
        uint16_t all_blocks = (1 << cluster.num_blocks()) - 1;
        copy_to_blocks(tile, &map, index.x * SIDE, index.y * SIDE, &arrival, all_blocks);
    }
    for (int tries = 0; !ptx::mbarrier_try_wait_parity(&arrival, 0); tries++) {
        if (tries == 1000000) __trap();
    }
    unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
    out[block * SIDE * SIDE + threadIdx.x] = tile[threadIdx.x];
    cluster.sync();
}
