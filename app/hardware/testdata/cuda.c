// NVIDIA's driver on a PC whose faster card, which it numbers 0, is in the later slot.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int bus;

int cuInit(unsigned flags) {
    enum { no_device = 100 };
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *order = getenv("CUDA_DEVICE_ORDER");
    if (!visible) abort();
    int by_bus = order && strcmp(order, "PCI_BUS_ID") == 0;
    if (strcmp(visible, "GPU-fa57") == 0 || strcmp(visible, by_bus ? "1" : "0") == 0) bus = 0x0a;
    if (strcmp(visible, by_bus ? "0" : "1") == 0) bus = 0x01;
    return bus ? 0 : no_device;
}

int cuDeviceGet(int *device, int ordinal) {
    enum { invalid_device = 101 };
    *device = ordinal;
    return ordinal == 0 ? 0 : invalid_device;
}

int cuDeviceGetPCIBusId(char *text, int length, int device) {
    snprintf(text, length, "0000:%02X:00.0", bus);
    return 0;
}
