#include <cooperative_groups.h>

// Adds the histogram of bytes[..n] to counts[..256]. Blocks have 256 threads, and n < 2^31.
extern "C" __global__ void histogram(const unsigned char *bytes, unsigned n,
                                     unsigned long long *counts) {
    __shared__ unsigned bins[256];
    unsigned bin = threadIdx.x;
    bins[bin] = 0;
    __syncthreads();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(&bins[bytes[i]], 1);
    }

#if __CUDA_ARCH__ >= 900
    // The blocks of a cluster first add up their bins through distributed shared memory. Each then
    // updates only its share of the counts.
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    if (bin % cluster.num_blocks() == cluster.block_rank()) {
        unsigned long long sum = 0;
        for (unsigned rank = 0; rank < cluster.num_blocks(); rank++) {
            sum += cluster.map_shared_rank(bins, rank)[bin];
        }
        atomicAdd(&counts[bin], sum);
    }
    // No block may end while another reads its shared memory.
    cluster.sync();
#else
    __syncthreads();
    atomicAdd(&counts[bin], bins[bin]);
#endif
}
