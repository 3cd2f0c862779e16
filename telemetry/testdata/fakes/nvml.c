// NVML with twin RTX 5070s, the second in a slot with four lanes wired, and a third card that may not be opened.
#include "fake.h"

#ifdef VENDOR_HEADERS
#include <nvml.h>
#else
typedef int nvmlReturn_t, nvmlTemperatureSensors_t, nvmlPcieUtilCounter_t;
typedef struct { struct nvmlDevice_st *handle; } nvmlDevice_t;
typedef struct { char busIdLegacy[16]; uint32_t domain, bus, device, pciDeviceId, pciSubSystemId; char busId[32]; } nvmlPciInfo_t;
typedef struct { uint32_t gpu, memory; } nvmlUtilization_t;
typedef struct { uint64_t total, free, used; } nvmlMemory_t;
typedef struct { uint32_t version; uint64_t total, reserved, free, used; } nvmlMemory_v2_t;
typedef struct { uint32_t version; int sensorType, temperature; } nvmlTemperature_t;
enum { nvmlMemory_v2 = 0x02000028, nvmlTemperature_v1 = 0x0100000C, NVML_PCIE_UTIL_RX_BYTES = 1 };
#endif
SIZE(nvmlPciInfo_t, 68); OFFSET(nvmlPciInfo_t, busId, 36); SIZE(nvmlMemory_v2_t, 40); SIZE(nvmlTemperature_t, 12);

static _Atomic int users;

// A handle is the card's bus number.
static int bus(nvmlDevice_t card) { return (int)(uintptr_t)card.handle; }
static int second(nvmlDevice_t card) { return bus(card) == 0x2b; }
static nvmlReturn_t reach(nvmlDevice_t card) { return !fake_expect(users > 0) ? 1 : fake_reach(bus(card)) ? 0 : 15; }

static nvmlReturn_t give(nvmlDevice_t card, unsigned *out, unsigned value) {
    nvmlReturn_t code = reach(card);
    if (!code) *out = value;
    return code;
}

nvmlReturn_t nvmlInit_v2(void) {
    if (fake_get(INIT_CODE)) return fake_get(INIT_CODE);
    users++;
    fake_acquire();
    return 0;
}

nvmlReturn_t nvmlShutdown(void) { fake_expect(--users >= 0), fake_release(); return 0; }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return 0; }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *card) {
    if (index == 1) return 4;
    card->handle = (void *)(uintptr_t)(index ? 0x2a : 0x2b);
    return fake_get(LOST) == bus(*card) ? 15 : 0;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    fake_expect(length >= 80);
    return strcpy(version, "580.95.05"), 0;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t card, char *name, unsigned length) {
    snprintf(name, length, "NVIDIA GeForce RTX 5070");
    return 0;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t card, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = bus(card), .pciDeviceId = 0x2f0410de};
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", bus(card));
    return 0;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t card, nvmlUtilization_t *rates) {
    *rates = (nvmlUtilization_t){fake_get(BUSY) ? 97 : 0, 55};
    return reach(card);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t card, nvmlMemory_t *memory) {
    *memory = (nvmlMemory_t){12 * GIB, 8 * GIB, 4 * GIB};
    return reach(card);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t card, nvmlMemory_v2_t *memory) {
    if (fake_get(OLD_DRIVER)) return 13;
    if (!fake_expect(memory->version == nvmlMemory_v2)) return 25;
    memory->total = 12 * GIB, memory->reserved = GIB, memory->free = 8 * GIB, memory->used = 3 * GIB;
    return reach(card);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t card, nvmlTemperature_t *reading) {
    if (fake_get(OLD_DRIVER)) return 13;
    if (!fake_expect(reading->version == nvmlTemperature_v1 && reading->sensorType == 0)) return 25;
    reading->temperature = second(card) ? 48 : 61;
    return reach(card);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t card, nvmlTemperatureSensors_t sensor, unsigned *out) { return give(card, out, 60); }
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t card, unsigned *out) { return second(card) ? 3 : give(card, out, 31500); }
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t card, unsigned *out) { return give(card, out, 250000); }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t card, unsigned *out) { return give(card, out, fake_get(BUSY) ? 5 : 1); }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t card, unsigned *out) { return give(card, out, second(card) ? 4 : 16); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t card, unsigned *out) { return give(card, out, 5); }
nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t card, unsigned *out) { return give(card, out, 5); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t card, unsigned *out) { return give(card, out, 16); }

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t card, nvmlPcieUtilCounter_t counter, unsigned *out) {
    return give(card, out, counter == NVML_PCIE_UTIL_RX_BYTES ? 2000 : 100);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t card, int *major, int *minor) {
    *major = 12, *minor = 0;
    return 0;
}
