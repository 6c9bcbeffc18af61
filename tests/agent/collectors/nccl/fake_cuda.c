/* The part of CUDA's driver that tells a thread's device. Device N has the address 0000:N+1B:00.0,
 * and a UUID of the bytes 16 N to 16 N + 15. */
#include <stdio.h>

void fake_cuda_set_device(int device);
int cuCtxGetDevice(int *device);
int cuDeviceGetUuid(unsigned char uuid[16], int device);
int cuDeviceGetPCIBusId(char *text, int size, int device);

enum {
    INVALID_CONTEXT = 201
};

static _Thread_local int current = -1;

void fake_cuda_set_device(int device)
{
    current = device;
}

int cuCtxGetDevice(int *device)
{
    *device = current;
    return current < 0 ? INVALID_CONTEXT : 0;
}

int cuDeviceGetUuid(unsigned char uuid[16], int device)
{
    for (int i = 0; i < 16; i++)
        uuid[i] = (unsigned char)(16 * device + i);
    return 0;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, (size_t)size, "0000:%XB:00.0", (unsigned)device + 1);
    return 0;
}
