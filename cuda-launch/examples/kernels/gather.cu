// values[i] += table[i & mask] for i < n, with one thread for each.
extern "C" __global__ void gather(uint4 *values, unsigned n, const uint4 *table, unsigned mask) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint4 value = values[i], entry = table[i & mask];
    values[i] = {value.x + entry.x, value.y + entry.y, value.z + entry.z, value.w + entry.w};
}
