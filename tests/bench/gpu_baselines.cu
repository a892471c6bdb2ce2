// The obvious kernels, and the card's own limits.
#include <cmath>
#include <cufft.h>
#include <cusparse.h>

#include "bench/baselines.h"

// Seconds for one run, after a run to warm up; NaN if CUDA reports anything.
template <class Work> static double seconds_for(Work work) {
    cudaEvent_t began, ended;
    cudaEventCreate(&began);
    cudaEventCreate(&ended);
    work();
    cudaEventRecord(began);
    work();
    cudaEventRecord(ended);
    cudaEventSynchronize(ended);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, began, ended);
    cudaEventDestroy(began);
    cudaEventDestroy(ended);
    return cudaGetLastError() == cudaSuccess ? 1e-3 * milliseconds : NAN;
}

template <class T> static __global__ void fill(T *u, int64_t points) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < points)
        u[i] = (T)cos(0.01 * (double)i);
}

template <class T>
static __global__ void one_step(const T *__restrict__ u, T *__restrict__ next, int64_t points) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < points)
        next[i] =
            fma((T)0.2, (u[i + 1 < points ? i + 1 : i - 1] - u[i]) - (u[i] - u[i > 0 ? i - 1 : 1]),
                u[i]);
}

template <class T> static double one_step_rate(int64_t points) {
    constexpr int STEPS = 32;
    T *u = nullptr;
    unsigned blocks = (unsigned)((points + 255) / 256);
    cudaMalloc(&u, 2 * points * sizeof(T));
    fill<<<blocks, 256>>>(u, points);
    double seconds = seconds_for([&] {
        for (int i = 0; i < STEPS; i++)
            one_step<<<blocks, 256>>>(u + i % 2 * points, u + (1 - i % 2) * points, points);
    });
    T first = 0;
    cudaMemcpy(&first, u, sizeof first, cudaMemcpyDeviceToHost);
    cudaFree(u);
    return fabs(first - pow(1 - 0.8 * pow(sin(0.005), 2), 2 * STEPS)) < 1e-5
               ? points * STEPS / seconds
               : NAN;
}

double gpu_one_step_rate(int64_t points, int real_bytes) {
    return real_bytes == 4 ? one_step_rate<float>(points) : one_step_rate<double>(points);
}

constexpr int FMA_ROUNDS = 2000, FMA_UNROLL = 256;

template <class T> static __global__ void only_fma(T *sink, T a, T b) {
    T values[8];
    for (int i = 0; i < 8; i++)
        values[i] = (T)(threadIdx.x + i) * b;
    for (int round = 0; round < FMA_ROUNDS; round++)
#pragma unroll
        for (int i = 0; i < FMA_UNROLL; i++)
            values[i % 8] = fma(values[i % 8], a, b);
    for (int i = 1; i < 8; i++)
        values[0] += values[i];
    sink[threadIdx.x] = values[0];
}

double gpu_fma_rate(int real_bytes) {
    int blocks = 0;
    void *sink = nullptr;
    cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0);
    blocks *= 32;
    cudaMalloc(&sink, 256 * sizeof(double));
    double seconds = seconds_for([&] {
        if (real_bytes == 4)
            only_fma<<<blocks, 256>>>((float *)sink, 0.999F, 0.001F);
        else
            only_fma<<<blocks, 256>>>((double *)sink, 0.999, 0.001);
    });
    cudaFree(sink);
    return 256.0 * blocks * FMA_ROUNDS * FMA_UNROLL / seconds;
}

// One point a thread, the field in shared memory, a barrier a step.
static __global__ void textbook(double *u, int steps) {
    __shared__ double rows[2][1024];
    int i = threadIdx.x;
    int behind = i > 0 ? i - 1 : 1;
    int ahead = i + 1 < blockDim.x ? i + 1 : i - 1;
    double here = u[i];
    for (int step = 0; step < steps; step++) {
        double *row = rows[step & 1];
        row[i] = here;
        __syncthreads();
        here = fma(0.2, (row[ahead] - here) - (here - row[behind]), here);
    }
    u[i] = here;
}

double gpu_textbook_seconds(int points, int steps, int launches) {
    double *u = nullptr;
    cudaMalloc(&u, points * sizeof(double));
    fill<<<1, points>>>(u, points);
    double seconds = seconds_for([&] {
        for (int i = 0; i < launches; i++)
            textbook<<<1, points>>>(u, steps);
    });
    cudaFree(u);
    return seconds;
}

double gpu_two_way_link_rate(void) {
    constexpr size_t BYTES = 256 << 20;
    constexpr int REPEATS = 8;
    char *host = nullptr;
    char *device = nullptr;
    cudaStream_t up, down;
    cudaMallocHost(&host, 2 * BYTES);
    cudaMalloc(&device, 2 * BYTES);
    cudaStreamCreate(&up);
    cudaStreamCreate(&down);
    double seconds = seconds_for([&] {
        for (int i = 0; i < REPEATS; i++) {
            cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, up);
            cudaMemcpyAsync(host + BYTES, device + BYTES, BYTES, cudaMemcpyDeviceToHost, down);
        }
    });
    cudaStreamDestroy(up);
    cudaStreamDestroy(down);
    cudaFree(device);
    cudaFreeHost(host);
    return REPEATS * (double)BYTES / seconds;
}

// An implicit step of a constant field between closed ends, which must stay constant.
static __global__ void pose_systems(double *arrays, int systems, int unknowns, bool interleaved) {
    int64_t size = (int64_t)systems * unknowns;
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    int64_t row = interleaved ? i / systems : i % unknowns;
    if (i >= size)
        return;
    arrays[i] = row > 0 ? -2 : 0;
    arrays[2 * size + i] = row < unknowns - 1 ? -2 : 0;
    arrays[size + i] = 1 - arrays[i] - arrays[2 * size + i];
    arrays[3 * size + i] = 1;
}

// The interleaved solvers are algorithms 0 to 2; -1 is the strided one. Some overwrite the matrix,
// so it is posed again each time, and the time for that is taken off.
static double tridiagonal_seconds(cusparseHandle_t library, int algorithm, double *arrays,
                                  int systems, int unknowns) {
    int64_t size = (int64_t)systems * unknowns;
    double *lower = arrays, *middle = lower + size, *upper = middle + size, *x = upper + size;
    size_t bytes = 0;
    void *room = nullptr;
    if (algorithm < 0)
        cusparseDgtsv2StridedBatch_bufferSizeExt(library, unknowns, lower, middle, upper, x,
                                                 systems, unknowns, &bytes);
    else
        cusparseDgtsvInterleavedBatch_bufferSizeExt(library, algorithm, unknowns, lower, middle,
                                                    upper, x, systems, &bytes);
    cudaMalloc(&room, bytes);
    auto pose = [&] {
        pose_systems<<<(unsigned)((size + 255) / 256), 256>>>(arrays, systems, unknowns,
                                                              algorithm >= 0);
    };
    bool solved = true;
    double posing = seconds_for(pose);
    double both = seconds_for([&] {
        pose();
        solved &= (algorithm < 0 ? cusparseDgtsv2StridedBatch(library, unknowns, lower, middle,
                                                              upper, x, systems, unknowns, room)
                                 : cusparseDgtsvInterleavedBatch(library, algorithm, unknowns,
                                                                 lower, middle, upper, x, systems,
                                                                 room)) == CUSPARSE_STATUS_SUCCESS;
    });
    double last = 0;
    cudaMemcpy(&last, x + size - 1, sizeof last, cudaMemcpyDeviceToHost);
    cudaFree(room);
    return solved && fabs(last - 1) < 1e-12 ? both - posing : NAN;
}

double gpu_tridiagonal_rate(int systems, int unknowns) {
    cusparseHandle_t library = nullptr;
    double *arrays = nullptr;
    double best = NAN;
    cusparseCreate(&library);
    cudaMalloc(&arrays, 4 * sizeof(double) * systems * unknowns);
    for (int algorithm = -1; algorithm <= 2; algorithm++)
        best = fmin(best, tridiagonal_seconds(library, algorithm, arrays, systems, unknowns));
    cudaFree(arrays);
    cusparseDestroy(library);
    return (double)systems * unknowns / best;
}

static __global__ void pose_wave(double *u, int points) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < points)
        u[i] = cospi(i / 512.0);
}

static __global__ void damp_modes(cufftDoubleComplex *modes, int points, double time) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k > points / 2)
        return;
    double sine = sinpi((double)k / points);
    double factor = exp(-4 * time * sine * sine) / points;
    modes[k] = {modes[k].x * factor, modes[k].y * factor};
}

double gpu_fourier_jump_seconds(int points) {
    constexpr double TIME = 1e4;
    double *u = nullptr;
    cufftDoubleComplex *modes = nullptr;
    cufftHandle forward = 0, back = 0;
    cudaMalloc(&u, points * sizeof *u);
    cudaMalloc(&modes, (points / 2 + 1) * sizeof *modes);
    cufftPlan1d(&forward, points, CUFFT_D2Z, 1);
    cufftPlan1d(&back, points, CUFFT_Z2D, 1);
    pose_wave<<<points / 256 + 1, 256>>>(u, points);
    double seconds = seconds_for([&] {
        cufftExecD2Z(forward, u, modes);
        damp_modes<<<points / 512 + 1, 256>>>(modes, points, TIME);
        cufftExecZ2D(back, modes, u);
    });
    double first = 0;
    cudaMemcpy(&first, u, sizeof first, cudaMemcpyDeviceToHost);
    cufftDestroy(forward);
    cufftDestroy(back);
    cudaFree(modes);
    cudaFree(u);
    return fabs(first - exp(-8 * TIME * pow(sin(M_PI / 1024), 2))) < 1e-11 ? seconds : NAN;
}
