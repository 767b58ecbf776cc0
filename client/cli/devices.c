#include "client/cli/cli.h"
#include "client/cli/json.h"
#include "proto/formats/dtype.h"

#include <inttypes.h>
#include <stdio.h>

#define LABEL "  %-28s"

static void put_triple(const char *key, const uint32_t values[3])
{
    json_put_shape(key, (uint64_t[]){values[0], values[1], values[2]}, 3);
}

static void put_version(const char *key, uint32_t major, uint32_t minor)
{
    char text[GPUQ_NUMBER_CHARS];
    (void)snprintf(text, sizeof text, "%" PRIu32 ".%" PRIu32, major, minor);
    json_put_string(key, text);
}

static void put_gpu(const gpuq_device *gpu)
{
    put_version("compute_capability", gpu->compute_major, gpu->compute_minor);
    put_version("driver_cuda_version", gpu->driver_version / 1000, gpu->driver_version % 1000 / 10);
    json_put_string("pci_bus", gpu->pci_bus);
    json_put_unsigned("multiprocessors", gpu->multiprocessors);
    json_put_unsigned("warp_size", gpu->warp_size);
    json_put_unsigned("max_threads_per_block", gpu->max_threads_per_block);
    json_put_unsigned("max_threads_per_multiprocessor", gpu->max_threads_per_multiprocessor);
    put_triple("max_block", gpu->max_block);
    put_triple("max_grid", gpu->max_grid);
    json_put_unsigned("registers_per_block", gpu->registers_per_block);
    json_put_unsigned("shared_memory_per_block_bytes", gpu->shared_memory_per_block_bytes);
    json_put_unsigned("constant_memory_bytes", gpu->constant_memory_bytes);
    json_put_bool("unified_addressing", gpu->unified_addressing);
}

static void put_json(const gpuq_device_list *list)
{
    json_open_object(NULL);
    json_put_string("backend", list->backend);
    json_open_list("devices");
    for (size_t i = 0; i < list->count; i++) {
        const gpuq_device *device = list->devices[i];
        json_open_object(NULL);
        json_put_unsigned("rank", device->rank);
        json_put_string("host", device->host);
        json_put_string("name", device->name);
        json_put_unsigned("total_memory_bytes", device->total_memory_bytes);
        json_put_unsigned("free_memory_bytes", device->free_memory_bytes);
        if (device->compute_major)
            put_gpu(device);
        else
            json_put_unsigned("threads", device->threads);
        json_close_object();
    }
    json_close_list();
    json_close_object();
}

static void print_number(const char *label, uint32_t value)
{
    printf(LABEL "%" PRIu32 "\n", label, value);
}

static void print_triple(const char *label, const uint32_t values[3])
{
    printf(LABEL "%" PRIu32 " x %" PRIu32 " x %" PRIu32 "\n", label, values[0], values[1],
           values[2]);
}

static void print_gpu(const gpuq_device *gpu)
{
    printf(LABEL "%" PRIu32 ".%" PRIu32 "\n", "compute capability", gpu->compute_major,
           gpu->compute_minor);
    printf(LABEL "%" PRIu32 ".%" PRIu32 "\n", "driver's CUDA", gpu->driver_version / 1000,
           gpu->driver_version % 1000 / 10);
    printf(LABEL "%s\n", "PCI bus", gpu->pci_bus);
    print_number("multiprocessors", gpu->multiprocessors);
    print_number("warp size", gpu->warp_size);
    print_number("threads per block", gpu->max_threads_per_block);
    print_number("threads per multiprocessor", gpu->max_threads_per_multiprocessor);
    print_triple("largest block", gpu->max_block);
    print_triple("largest grid", gpu->max_grid);
    print_number("registers per block", gpu->registers_per_block);
    printf(LABEL "%s\n", "shared memory per block",
           size_text(gpu->shared_memory_per_block_bytes).text);
    printf(LABEL "%s\n", "constant memory", size_text(gpu->constant_memory_bytes).text);
    printf(LABEL "%s\n", "unified addressing", gpu->unified_addressing ? "yes" : "no");
}

static void print(const gpuq_device_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const gpuq_device *device = list->devices[i];
        printf("%srank %" PRIu32 " on %s: %s (%s)\n", i ? "\n" : "", device->rank, device->host,
               device->name, list->backend);
        printf(LABEL "%s, %s free\n", "memory", size_text(device->total_memory_bytes).text,
               size_text(device->free_memory_bytes).text);
        if (device->compute_major)
            print_gpu(device);
        else
            print_number("threads", device->threads);
    }
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    TRY(cli_connect(cli, err));
    gpuq_device_list *list;
    TRY(gpuq_list_devices(cli->client, &list, err));
    (cli->json ? put_json : print)(list);
    gpuq_free(list);
    return GPUQ_OK;
}

const struct cli_command command_devices = {
    .name = "devices",
    .arguments = "",
    .summary = "describe each worker's GPU or CPU",
    .description = "Shows each worker's host and device, with its total and free memory. For a GPU "
                   "it adds the compute capability, multiprocessors, warp size, limits on threads, "
                   "blocks and grids, registers, shared and constant memory, and unified "
                   "addressing.",
    .examples = "gpuq devices\ngpuq --local devices --json",
    .options = TAKES_DAEMON,
    .run = run,
};
