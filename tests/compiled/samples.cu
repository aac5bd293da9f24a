// Kernels with many kinds of name, parameter and directive. README.md says how they are compiled.

struct Span {
    const float *start;
    short length;
};

struct alignas(64) Descriptor {
    unsigned words[32];
};

namespace ops {
template <typename T, int FACTOR> __global__ void scale(T *values) { values[threadIdx.x] *= FACTOR; }
template __global__ void scale<float, 4>(float *);
template __global__ void scale<double, -2>(double *);

namespace detail {
template <unsigned VALUE, bool NEGATE> __global__ void fill(int *out) { *out = NEGATE ? -VALUE : VALUE; }
template __global__ void fill<7, true>(int *);
} // namespace detail

__global__ void shift(int *values) { *values += 100; }
} // namespace ops

__global__ void shift(int *values) { *values += 1; }
__global__ void store(int *out, int value) { *out = value; }
__global__ void store(float *out, float value) { *out = value; }

extern "C" __global__ void __launch_bounds__(128)
    mixed(bool flag, double factor, short count, Span span, float bias, float *out) {
    *out = flag ? factor * count * span.start[span.length] : bias;
}

extern "C" __global__ void described(unsigned *out, Descriptor descriptor) { *out = descriptor.words[31]; }

extern "C" __global__ void __cluster_dims__(2, 1, 1) dependent() { cudaGridDependencySynchronize(); }
