// A kernel whose bindings use the `half` crate's types.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Swapped {
    __nv_bfloat16 brain;
    __half half;
};

// Converts each number to the other's format.
__global__ void swap_formats(__half half, const __nv_bfloat16 *brain, Swapped *out) {
    *out = {__float2bfloat16(__half2float(half)), __float2half(__bfloat162float(*brain))};
}
