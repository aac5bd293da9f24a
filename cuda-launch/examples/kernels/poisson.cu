// An iteration of conjugate gradients in four kernels, on a square with a border of zeros.
//
// In the first three, block y and thread x are the interior point (x, y), and a block is a whole
// number of warps. Every number that changes stays in device memory, so each iteration has the same
// arguments, and the device can repeat it without the host.
#include "pdl.cuh"

// What one kernel hands to the next. At the start `residual` is b.b, and all else is zero.
struct Scalars {
    double residual;       // r.r before this iteration
    double curvature;      // p.Ap
    double next_residual;  // r.r after this iteration
    unsigned iterations;   // how many are finished
};

// Returns the index of this thread's point, once the previous kernel's results can be read.
__device__ static int begin() {
    let_next_kernel_start();
    wait_for_previous_kernel();
    return (blockIdx.x + 1) * (blockDim.x + 2) + threadIdx.x + 1;
}

// Adds the terms of a whole warp to *total.
__device__ static void accumulate(double *total, double term) {
    for (int distance = 16; distance > 0; distance /= 2) term += __shfl_xor_sync(~0u, term, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(total, term);
}

// q = A p, and the curvature is p.q.
extern "C" __global__ void apply(const double *p, double *q, Scalars *scalars) {
    int i = begin(), pitch = blockDim.x + 2;
    double here = p[i], product = 4 * here - p[i - 1] - p[i + 1] - p[i - pitch] - p[i + pitch];
    q[i] = product;
    accumulate(&scalars->curvature, here * product);
}

// Moves x along p to the minimum, and updates the residual r to match.
extern "C" __global__ void advance(const double *p, const double *q, double *x, double *r,
                                   Scalars *scalars) {
    int i = begin();
    double step = scalars->residual / scalars->curvature, remainder = r[i] - step * q[i];
    x[i] += step * p[i];
    r[i] = remainder;
    accumulate(&scalars->next_residual, remainder * remainder);
}

// Turns p into the next direction to search in.
extern "C" __global__ void turn(const double *r, double *p, const Scalars *scalars) {
    int i = begin();
    p[i] = r[i] + p[i] * (scalars->next_residual / scalars->residual);
}

// Counts the iteration and readies the scalars for the next, in one thread. *keep_going becomes 1
// while the length of r is above `tolerance` and iterations are left, and 0 after that.
extern "C" __global__ void conclude(Scalars *scalars, double tolerance, unsigned max_iterations,
                                    unsigned *keep_going) {
    begin();
    Scalars next = {scalars->next_residual, 0, 0, scalars->iterations + 1};
    *scalars = next;
    *keep_going = next.residual > tolerance * tolerance && next.iterations < max_iterations;
}
