// Kernels that hand back what they are given, for each kind of type that bindings are made for.
//
// They copy field by field, or compute with the value. A copy of the bytes would come back intact
// even if Rust and C++ disagreed on what the bytes mean.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

enum class Mode : uint8_t { Fast, Exact = 200 };
enum Direction { Down = -1, Up = 1 };

struct Inner {
    int8_t tag;
    double weight;
};

struct Outer {
    bool flag;
    Inner inner[2];
    Mode mode;
    float4 color;
    short grid[2][3];
    const int *pointer;
    alignas(32) size_t count;
    __half half;
};

struct Derived : Inner {
    int type;
};

struct __attribute__((packed)) Packed {
    uint8_t first;
    uint32_t second;
};

union Either {
    uint64_t bits;
    double number;
};

struct Scalars {
    bool flag;
    int8_t tiny;
    uint16_t small;
    long long large;
    size_t size;
    float single;
    double wide;
    __int128 huge;
    Mode mode;
    Direction direction;
};

extern "C" __global__ void scalars(bool flag, int8_t tiny, uint16_t small, long long large,
                                   size_t size, float single, double wide, __int128 huge, Mode mode,
                                   Direction direction, Scalars *out) {
    *out = {flag, tiny, small, large, size, single, wide, huge, mode, direction};
}

// Also writes each field as a number, in the order of their declarations.
__global__ void nested(char before, const __grid_constant__ Outer in, Outer *out, double *numbers) {
    *out = in;
    double fields[] = {double(before),          double(in.flag),       double(in.inner[1].tag),
                       in.inner[1].weight,      double(in.mode),       in.color.w,
                       double(in.grid[1][0]),   double(in.pointer[1]), double(in.count),
                       __half2float(in.half)};
    for (double field : fields) *numbers++ = field;
}

__global__ void unusual(Derived derived, Packed packed, Either either, double *numbers) {
    double fields[] = {derived.weight, double(derived.type), double(packed.second), either.number};
    for (double field : fields) *numbers++ = field;
}

struct Vectors {
    char3 bytes;
    float2 pair;
    dim3 shape;
    double2 wide;
    __half half;
    __nv_bfloat16 brain;
    __half2 halves;
};

__global__ void vectors(char3 bytes, float2 pair, dim3 shape, double2 wide, __half half,
                        __nv_bfloat16 brain, __half2 halves, Vectors *out) {
    *out = {bytes, pair, shape, wide, half, brain, halves};
}

// out[0] = *rows[1], and out[1] = the first byte at `bytes`.
__global__ void pointers(const int *const *rows, const void *bytes, int (*__restrict__ out)[2]) {
    (*out)[0] = *rows[1];
    (*out)[1] = *static_cast<const uint8_t *>(bytes);
}

__global__ void tensor_map(char, const __grid_constant__ CUtensorMap map, CUtensorMap *out) {
    *out = map;
}

namespace shapes {
template <class T, int N> struct Row {
    T values[N];
};

template <class T, int N> __global__ void reverse(Row<T, N> in, Row<T, N> *out) {
    for (int i = 0; i < N; i++) out->values[i] = in.values[N - 1 - i];
}

template __global__ void reverse(Row<float, 3>, Row<float, 3> *);
template __global__ void reverse(Row<uint8_t, 5>, Row<uint8_t, 5> *);
}

namespace {
__global__ void hidden(int value, int *out) { *out = value; }
}

__global__ void overloaded(int value, int *out) { *out = value; }
__global__ void overloaded(float value, float *out) { *out = value; }
