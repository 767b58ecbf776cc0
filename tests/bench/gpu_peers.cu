/* What a CUDA programmer would write by hand.
 *
 *   gpu_peers loop POINTS    a bare midpoint rule on 4/(1+x^2), its threads' sums left unadded
 *   gpu_peers sum FILE       CUB's inexact sum of raw doubles
 *   gpu_peers likelihood N   a line's squared residuals over N data, at a point for each thread */
#include "timing.h"

#include <cub/cub.cuh>
#include <string.h>
#include <vector>

enum {
    BLOCK = 256,
    BLOCKS_PER_MULTIPROCESSOR = 8
};

static void check(cudaError_t result)
{
    if (result != cudaSuccess)
        fail("CUDA", cudaGetErrorString(result));
}

template <class Work> static double median_seconds(size_t repeats, Work work)
{
    std::vector<double> times(repeats + 1);
    for (double &time : times) {
        double start = now_seconds();
        work();
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        time = now_seconds() - start;
    }
    return percentile(times.data() + 1, repeats, 50);
}

static double sum_on_host(const double *device, size_t count)
{
    std::vector<double> host(count);
    check(cudaMemcpy(host.data(), device, count * sizeof(double), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (double value : host)
        sum += value;
    return sum;
}

__global__ void midpoint(double *sums, long points, double width)
{
    long thread = blockIdx.x * (long)BLOCK + threadIdx.x, threads = (long)gridDim.x * BLOCK;
    double sum = 0, place = thread + 0.5, stride = threads;
#pragma unroll 4
    for (long i = thread; i < points; i += threads, place += stride) {
        double x = place * width;
        sum += 4 / (1 + x * x);
    }
    sums[thread] = sum * width;
}

static void time_loop(long points)
{
    int blocks;
    check(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
    blocks *= BLOCKS_PER_MULTIPROCESSOR;
    double *sums;
    check(cudaMalloc(&sums, blocks * BLOCK * sizeof(double)));
    double seconds =
        median_seconds(5, [&] { midpoint<<<blocks, BLOCK>>>(sums, points, 1.0 / points); });
    printf("{\"value\": %.17g, \"p50\": %g}\n", sum_on_host(sums, blocks * BLOCK), seconds);
}

static void time_sum(const char *path)
{
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size < 0 || fseek(file, 0, SEEK_SET) != 0)
        fail(path, "cannot open");
    size_t count = size / sizeof(double), scratch_bytes = 0;
    double *host = (double *)allocate(count, sizeof(double)), *values, *sum;
    if (fread(host, sizeof(double), count, file) != count || fclose(file) != 0)
        fail(path, "cannot read");
    void *scratch = nullptr;
    check(cudaMalloc(&values, size));
    check(cudaMalloc(&sum, sizeof(double)));
    check(cudaMemcpy(values, host, size, cudaMemcpyHostToDevice));
    free(host);
    auto reduce = [&] {
        check(cub::DeviceReduce::Sum(scratch, scratch_bytes, values, sum, count));
    };
    reduce();
    check(cudaMalloc(&scratch, scratch_bytes));
    double seconds = median_seconds(21, reduce);
    printf("{\"value\": %.17g, \"p50\": %g}\n", sum_on_host(sum, 1), seconds);
}

__global__ void likelihood(double *values, const double *__restrict__ t,
                           const double *__restrict__ d, int count)
{
    long thread = blockIdx.x * (long)BLOCK + threadIdx.x;
    double a = 1.5 + 1e-9 * thread, b = 2.5 - 1e-9 * thread, squares = 0;
#pragma unroll 8
    for (int i = 0; i < count; i++) {
        double residual = d[i] - a - b * t[i];
        squares += residual * residual;
    }
    values[thread] = exp(-squares / count);
}

static void time_likelihood(int count)
{
    const int points = 1 << 24;
    std::vector<double> host(2 * count);
    for (int i = 0; i < count; i++) {
        host[i] = (double)i / count;
        host[count + i] = 1.5 + 2.5 * host[i] + sin(i);
    }
    double *data, *values;
    check(cudaMalloc(&data, host.size() * sizeof(double)));
    check(cudaMalloc(&values, points * sizeof(double)));
    check(cudaMemcpy(data, host.data(), host.size() * sizeof(double), cudaMemcpyHostToDevice));
    double seconds = median_seconds(
        5, [&] { likelihood<<<points / BLOCK, BLOCK>>>(values, data, data + count, count); });
    printf("{\"value\": %.17g, \"p50\": %g, \"terms\": %g}\n", sum_on_host(values, points), seconds,
           (double)points * count);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "loop") == 0)
        time_loop((long)strtod(argv[2], NULL));
    else if (argc == 3 && strcmp(argv[1], "sum") == 0)
        time_sum(argv[2]);
    else if (argc == 3 && strcmp(argv[1], "likelihood") == 0)
        time_likelihood(atoi(argv[2]));
    else
        fail("usage", "see the head of gpu_peers.cu");
    return 0;
}
