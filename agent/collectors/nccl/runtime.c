#include "agent/collectors/nccl/runtime.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>

#include "agent/collectors/text.h"

#define CUDA_DRIVER "libcuda.so.1"

/* CUDA's driver and HIP agree on these, and on 0 for success. */
typedef int get_number(int *number);
typedef int get_uuid(unsigned char uuid[16], int device);
typedef int get_address(char *text, int size, int device);

void *cw_runtime_find(const char *library, const char *name)
{
    void *opened = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = opened ? dlsym(opened, name) : NULL;
    if (opened)
        dlclose(opened);
    dlerror(); /* Our misses are not the program's errors. */
    return symbol;
}

static void read_address(cw_runtime *runtime, get_address *get, int device)
{
    char text[sizeof runtime->pci] = "";
    if (!get || get(text, sizeof text - 1, device) != 0)
        return;
    for (size_t i = 0; text[i]; i++)
        runtime->pci[i] = (char)tolower((unsigned char)text[i]);
}

static bool ask_cuda(cw_runtime *runtime)
{
    get_number *current = cw_runtime_find(CUDA_DRIVER, "cuCtxGetDevice");
    int device;
    if (!current || current(&device) != 0)
        return false;
    read_address(runtime, cw_runtime_find(CUDA_DRIVER, "cuDeviceGetPCIBusId"), device);
    /* The second version tells the slices of one card apart. */
    get_uuid *get = cw_runtime_find(CUDA_DRIVER, "cuDeviceGetUuid_v2");
    if (!get)
        get = cw_runtime_find(CUDA_DRIVER, "cuDeviceGetUuid");
    unsigned char uuid[16];
    if (get && get(uuid, device) == 0) {
        cw_text_set(runtime->uuid, sizeof runtime->uuid, "GPU");
        for (unsigned i = 0; i < sizeof uuid; i++) {
            bool starts_part = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
            cw_text_append(runtime->uuid, sizeof runtime->uuid, "%s%02x", starts_part ? "-" : "",
                           uuid[i]);
        }
    }
    return true;
}

/* HIP's file changes its name between releases, but is found among what RCCL needs. */
static bool ask_hip(cw_runtime *runtime, const char *rccl)
{
    get_number *current = cw_runtime_find(rccl, "hipGetDevice");
    int device;
    if (!current || current(&device) != 0)
        return false;
    read_address(runtime, cw_runtime_find(rccl, "hipDeviceGetPCIBusId"), device);
    get_uuid *get = cw_runtime_find(rccl, "hipDeviceGetUuid");
    unsigned char digits[17] = "";
    if (get && get(digits, device) == 0 && strspn((char *)digits, "0123456789abcdef") == 16)
        cw_text_append(runtime->uuid, sizeof runtime->uuid, "GPU-%s", (char *)digits);
    return true;
}

cw_runtime cw_runtime_describe(const void *inside_nccl)
{
    cw_runtime runtime = {0};
    Dl_info nccl = {0};
    if (inside_nccl && dladdr(inside_nccl, &nccl) && nccl.dli_fname) {
        get_number *version = cw_runtime_find(nccl.dli_fname, "ncclGetVersion");
        if (!version || version(&runtime.version) != 0)
            runtime.version = 0;
        if (ask_hip(&runtime, nccl.dli_fname) || strstr(nccl.dli_fname, "librccl"))
            runtime.ticks = CW_TICKS_AMD;
    }
    if (runtime.ticks == CW_TICKS_UNKNOWN && ask_cuda(&runtime))
        runtime.ticks = CW_TICKS_NVIDIA;
    return runtime;
}
