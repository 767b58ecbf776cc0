#include "daemon/backend/cuda/mig.h"

#include "daemon/backend/symbols.h"
#include "proto/common/text.h"

#include <stdlib.h>
#include <string.h>

static const char VISIBLE[] = "CUDA_VISIBLE_DEVICES";

/* NVML comes with the driver, but its header not with every toolkit. Each call gives 0 on success.
 */
struct nvml {
    int (*nvmlInit_v2)(void);
    int (*nvmlShutdown)(void);
    int (*nvmlDeviceGetCount_v2)(unsigned *count);
    int (*nvmlDeviceGetHandleByIndex_v2)(unsigned index, void **device);
    int (*nvmlDeviceGetMigMode)(void *device, unsigned *current, unsigned *pending);
    int (*nvmlDeviceGetMaxMigDeviceCount)(void *device, unsigned *count);
    int (*nvmlDeviceGetMigDeviceHandleByIndex)(void *device, unsigned index, void **instance);
    int (*nvmlDeviceGetUUID)(void *device, char *uuid, unsigned size);
};

static bool nvml_start(struct nvml *nvml)
{
    const struct symbol symbols[] = {SYMBOL(nvml, nvmlInit_v2),
                                     SYMBOL(nvml, nvmlShutdown),
                                     SYMBOL(nvml, nvmlDeviceGetCount_v2),
                                     SYMBOL(nvml, nvmlDeviceGetHandleByIndex_v2),
                                     SYMBOL(nvml, nvmlDeviceGetMigMode),
                                     SYMBOL(nvml, nvmlDeviceGetMaxMigDeviceCount),
                                     SYMBOL(nvml, nvmlDeviceGetMigDeviceHandleByIndex),
                                     SYMBOL(nvml, nvmlDeviceGetUUID)};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    return library && symbols_find(library, "NVML", symbols, COUNT_OF(symbols), NULL) == GPUQ_OK &&
           nvml->nvmlInit_v2() == 0;
}

static void add_uuid(const struct nvml *nvml, void *device, struct text *list)
{
    char uuid[96];
    if (nvml->nvmlDeviceGetUUID(device, uuid, sizeof uuid) == 0)
        text_printf(list, "%s%s", list->size ? "," : "", uuid);
}

/* What cannot be queried is not this process's to use, and an instance's slot may be empty. */
static void add_devices(const struct nvml *nvml, bool of_divided_gpus, struct text *list)
{
    unsigned gpus;
    if (nvml->nvmlDeviceGetCount_v2(&gpus) != 0)
        return;
    for (unsigned index = 0; index < gpus; index++) {
        void *gpu, *instance;
        unsigned mode, pending_mode, slots;
        if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &gpu) != 0)
            continue;
        bool is_divided = nvml->nvmlDeviceGetMigMode(gpu, &mode, &pending_mode) == 0 && mode;
        if (!is_divided && !of_divided_gpus)
            add_uuid(nvml, gpu, list);
        if (is_divided && of_divided_gpus && nvml->nvmlDeviceGetMaxMigDeviceCount(gpu, &slots) == 0)
            for (unsigned slot = 0; slot < slots; slot++)
                if (nvml->nvmlDeviceGetMigDeviceHandleByIndex(gpu, slot, &instance) == 0)
                    add_uuid(nvml, instance, list);
    }
}

/* With commas between them; the first is what CUDA would take. Empty if there is no instance. */
static gpuq_status list_choices(struct text *list, unsigned *count, gpuq_error *err)
{
    const char *visible = getenv(VISIBLE);
    struct nvml nvml;
    if (visible && strstr(visible, "MIG-")) {
        text_add(list, visible);
    } else if (!visible && nvml_start(&nvml)) {
        add_devices(&nvml, true, list);
        if (list->size)
            add_devices(&nvml, false, list);
        (void)nvml.nvmlShutdown(); /* nothing more is wanted of it */
    }
    *count = 0;
    for (size_t i = 0; i < list->size; i++)
        *count += list->data[i] != ',' && (i == 0 || list->data[i - 1] == ',');
    return text_check(list, "the list of GPUs", err);
}

gpuq_status mig_count(unsigned *count, gpuq_error *err)
{
    struct text list = {0};
    gpuq_status status = list_choices(&list, count, err);
    text_free(&list);
    return status;
}

gpuq_status mig_choose(unsigned index, gpuq_error *err)
{
    if (index == 0 && !getenv(VISIBLE))
        return GPUQ_OK; /* CUDA takes the first by itself, which saves starting NVML */
    struct text list = {0};
    unsigned count;
    gpuq_status status = list_choices(&list, &count, err);
    if (status == GPUQ_OK && count) {
        char *rest, *name = strtok_r(list.data, ",", &rest);
        for (index %= count; index; index--)
            name = strtok_r(NULL, ",", &rest);
        if (setenv(VISIBLE, name, 1) != 0)
            status = error_no_memory(err, "the environment");
    }
    text_free(&list);
    return status;
}
