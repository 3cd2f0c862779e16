// Level Zero Sysman with an Arc Pro B70 and an NPU. Each reading of a counter moves its clock on by a second.
#include "fake.h"

#ifdef VENDOR_HEADERS
#include <zes_api.h>
#else
typedef uint32_t ze_result_t, zes_init_flags_t, ze_init_flags_t;
typedef void *zes_driver_handle_t, *zes_device_handle_t, *ze_driver_handle_t, *ze_device_handle_t, *zes_mem_handle_t,
    *zes_engine_handle_t, *zes_temp_handle_t, *zes_pwr_handle_t;
#define TAGGED uint32_t stype; void *pNext
typedef struct { TAGGED; uint32_t type, vendorId, deviceId, flags, ids[2]; uint64_t maxAlloc; uint32_t units[7];
                 uint64_t timer; uint32_t bits[2]; uint8_t uuid[16]; char name[256]; } ze_device_properties_t;
typedef struct { TAGGED; ze_device_properties_t core; uint32_t subdevices; char ids[3][64], modelName[64], more[2][64]; } zes_device_properties_t;
typedef struct { int32_t gen, width; int64_t maxBandwidth; } zes_pci_speed_t;
typedef struct { TAGGED; struct { uint32_t domain, bus, device, function; } address; zes_pci_speed_t maxSpeed; uint8_t have[3]; } zes_pci_properties_t;
typedef struct { TAGGED; uint32_t status[3]; zes_pci_speed_t speed; } zes_pci_state_t;
typedef struct { TAGGED; uint32_t type; uint8_t onSubdevice; uint32_t id, location; uint64_t physicalSize; int32_t bus[2]; } zes_mem_properties_t;
typedef struct { TAGGED; uint32_t health; uint64_t free, size; } zes_mem_state_t;
typedef struct { TAGGED; uint32_t type; uint8_t onSubdevice; uint32_t id; } zes_engine_properties_t;
typedef struct { uint64_t activeTime, timestamp; } zes_engine_stats_t;
typedef struct { TAGGED; uint32_t type; uint8_t onSubdevice; uint32_t id; double max; uint8_t can[3]; } zes_temp_properties_t;
typedef struct { TAGGED; uint8_t onSubdevice; uint32_t id; uint8_t can[2]; int32_t limits[3]; } zes_power_properties_t;
typedef struct { uint64_t energy, timestamp; } zes_power_energy_counter_t;
typedef struct { TAGGED; uint32_t level, source, limitUnit; uint8_t stateLocked, enabled, intervalLocked; int32_t interval;
                 uint8_t limitLocked; int32_t limit; } zes_power_limit_ext_desc_t;
typedef struct { TAGGED; uint32_t domain; zes_power_limit_ext_desc_t *defaultLimit; } zes_power_ext_properties_t;
enum { ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 3, ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES = 1, ZES_STRUCTURE_TYPE_PCI_PROPERTIES = 2,
       ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES = 5, ZES_STRUCTURE_TYPE_MEM_PROPERTIES = 0xb, ZES_STRUCTURE_TYPE_POWER_PROPERTIES = 0xd,
       ZES_STRUCTURE_TYPE_TEMP_PROPERTIES = 0x14, ZES_STRUCTURE_TYPE_PCI_STATE = 0x17, ZES_STRUCTURE_TYPE_MEM_STATE = 0x1e,
       ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC = 0x27, ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES = 0x28 };
#endif
SIZE(zes_device_properties_t, 776); SIZE(zes_pci_properties_t, 56); SIZE(zes_pci_state_t, 48); SIZE(zes_mem_properties_t, 48);
SIZE(zes_mem_state_t, 40); SIZE(zes_engine_properties_t, 32); SIZE(zes_temp_properties_t, 48); SIZE(zes_power_properties_t, 40);
SIZE(zes_power_ext_properties_t, 32); SIZE(zes_power_limit_ext_desc_t, 48);

#define BUS 0x33
// Checks a struct's tag, then clears the whole struct as a driver that fills it would.
#define FILL(out, type) \
    (fake_expect((int)(out)->stype == ZES_STRUCTURE_TYPE_##type), memset((char *)(out) + 16, 0, sizeof *(out) - 16))

// A handle is its place in its list, from 1.
static int place(void *handle) { return (int)(uintptr_t)handle; }
static ze_result_t reach(void) { return fake_reach(BUS) ? 0 : 0x70000001; }

static ze_result_t list(uint32_t *count, void *handles, uint32_t n) {
    if (!*count || *count > n) *count = n;
    else if (handles) for (uintptr_t i = 0; i < *count; i++) ((uintptr_t *)handles)[i] = i + 1;
    return 0;
}

ze_result_t zesInit(zes_init_flags_t flags) { return 0; }
ze_result_t zeInit(ze_init_flags_t flags) { fake_add(LEGACY_INITS, 1); return 0; }
ze_result_t zesDriverGet(uint32_t *n, zes_driver_handle_t *out) { return list(n, out, 1); }
ze_result_t zeDriverGet(uint32_t *n, ze_driver_handle_t *out) { return list(n, out, 1); }
ze_result_t zesDeviceGet(zes_driver_handle_t h, uint32_t *n, zes_device_handle_t *out) { return list(n, out, 2); }
ze_result_t zeDeviceGet(ze_driver_handle_t h, uint32_t *n, ze_device_handle_t *out) { return list(n, out, 2); }
ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t h, uint32_t *n, zes_mem_handle_t *out) { return list(n, out, 2); }
ze_result_t zesDeviceEnumEngineGroups(zes_device_handle_t h, uint32_t *n, zes_engine_handle_t *out) { return list(n, out, 3); }
ze_result_t zesDeviceEnumTemperatureSensors(zes_device_handle_t h, uint32_t *n, zes_temp_handle_t *out) { return list(n, out, 3); }
ze_result_t zesDeviceEnumPowerDomains(zes_device_handle_t h, uint32_t *n, zes_pwr_handle_t *out) { return list(n, out, 2); }

ze_result_t zesDeviceGetProperties(zes_device_handle_t h, zes_device_properties_t *out) {
    fake_expect(out->core.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    FILL(out, DEVICE_PROPERTIES);
    out->core.type = place(h) == 1 ? 1 : 5, out->core.vendorId = 0x8086;
    strcpy(fake_get(OLD_DRIVER) ? out->modelName : out->core.name, place(h) == 1 ? "Intel(R) Arc(TM) Pro B70 Graphics" : "NPU");
    return reach();
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t h, zes_pci_properties_t *out) {
    FILL(out, PCI_PROPERTIES);
    out->address.bus = BUS + place(h) - 1, out->maxSpeed.gen = 5, out->maxSpeed.width = 16;
    return 0;
}

ze_result_t zesDevicePciGetState(zes_device_handle_t h, zes_pci_state_t *out) {
    FILL(out, PCI_STATE);
    out->speed.gen = fake_get(OLD_DRIVER) ? -1 : 4, out->speed.width = fake_get(OLD_DRIVER) ? -1 : 16;
    return reach();
}

ze_result_t zesMemoryGetProperties(zes_mem_handle_t h, zes_mem_properties_t *out) {
    FILL(out, MEM_PROPERTIES);
    out->location = place(h) - 1, out->physicalSize = place(h) == 1 ? 64 * GIB : 32 * GIB;
    return 0;
}

ze_result_t zesMemoryGetState(zes_mem_handle_t h, zes_mem_state_t *out) {
    fake_expect(out->stype == ZES_STRUCTURE_TYPE_MEM_STATE);
    if (!fake_get(OLD_DRIVER)) out->size = 32 * GIB, out->free = 12 * GIB;
    return reach();
}

// The groups are all engines, all compute engines and all media engines.
ze_result_t zesEngineGetProperties(zes_engine_handle_t h, zes_engine_properties_t *out) {
    FILL(out, ENGINE_PROPERTIES);
    out->type = place(h) - 1;
    return 0;
}

ze_result_t zesEngineGetActivity(zes_engine_handle_t h, zes_engine_stats_t *out) {
    static uint64_t seconds[4];
    static const int percent[] = {0, 20, 75, 100};
    uint64_t now = ++seconds[place(h)];
    *out = (zes_engine_stats_t){now * percent[place(h)] * 10000, now * 1000000};
    return reach();
}

// The sensors are the global one, the GPU's and the memory's.
ze_result_t zesTemperatureGetProperties(zes_temp_handle_t h, zes_temp_properties_t *out) {
    FILL(out, TEMP_PROPERTIES);
    out->type = place(h) - 1;
    return 0;
}

ze_result_t zesTemperatureGetState(zes_temp_handle_t h, double *out) { *out = place(h) == 2 ? 64.5 : 80; return reach(); }

// The domains are the package and the card.
ze_result_t zesPowerGetProperties(zes_pwr_handle_t h, zes_power_properties_t *out) {
    zes_power_ext_properties_t *extension = out->pNext;
    FILL(out, POWER_PROPERTIES);
    if (extension && fake_expect(extension->stype == ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES)) {
        extension->domain = 3 - place(h);
        FILL(extension->defaultLimit, POWER_LIMIT_EXT_DESC);
    }
    return 0;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t h, zes_power_energy_counter_t *out) {
    static uint64_t microseconds;
    microseconds += 1000000;
    *out = (zes_power_energy_counter_t){microseconds * (place(h) == 2 ? 180 : 140), microseconds};
    return reach();
}

ze_result_t zesPowerGetLimitsExt(zes_pwr_handle_t h, uint32_t *count, zes_power_limit_ext_desc_t *out) {
    for (uint32_t i = 0; out && i < *count && i < 2; i++) {
        FILL(&out[i], POWER_LIMIT_EXT_DESC);
        out[i].level = 2 - i, out[i].limitUnit = 2, out[i].enabled = 1, out[i].limit = i ? 230000 : 290000;
    }
    *count = 2;
    return 0;
}
