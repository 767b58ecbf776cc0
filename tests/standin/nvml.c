/* As much of NVML as lists MIG instances. A handle is the model of a whole GPU or an instance; that
 * of a card's first instance also stands for the card. */
#include "tests/standin/standin.h"

#include <stdio.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NOT_FOUND = 6,
    INSTANCE_SLOTS = 7
};

static struct gpu_model gpus[MAX_GPUS];
static unsigned gpu_count;

static int find(long card, unsigned place, const struct gpu_model **found)
{
    for (*found = gpus; *found < gpus + gpu_count; ++*found)
        if ((*found)->card == card && place-- == 0)
            return NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

#pragma GCC visibility push(default)

int nvmlInit_v2(void)
{
    gpu_count = setting_gpus(gpus);
    return NVML_SUCCESS;
}

int nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = MAX_GPUS;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct gpu_model **card)
{
    return find(index, 0, card);
}

int nvmlDeviceGetMigMode(const struct gpu_model *card, unsigned *current, unsigned *pending)
{
    *current = *pending = card->is_mig_instance != 0;
    return card->arch < 80 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct gpu_model *card, unsigned *count)
{
    *count = card->is_mig_instance ? INSTANCE_SLOTS : 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const struct gpu_model *card, unsigned index,
                                        const struct gpu_model **instance)
{
    return find(card->card, index, instance);
}

int nvmlDeviceGetUUID(const struct gpu_model *gpu, char *uuid, unsigned size)
{
    (void)snprintf(uuid, size, "%s-00000000-0000-0000-0000-%012tx",
                   gpu->is_mig_instance ? "MIG" : "GPU", gpu - gpus);
    return NVML_SUCCESS;
}

#pragma GCC visibility pop
