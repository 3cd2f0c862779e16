// ADL with a Radeon AI PRO R9700 that has no display, an RX 9070 XT at idle and an integrated Radeon.
#include "fake.h"

#ifdef VENDOR_HEADERS
#include <windows.h>
#include <adl_sdk.h>
#else
typedef struct { int iSize, iAdapterIndex; char udid[256]; int iBusNumber, iDeviceNumber, iFunctionNumber, iVendorID;
                 char strAdapterName[256], display[256]; int iPresent, exist; char paths[3][256]; int osIndex; } AdapterInfo;
typedef struct { int64_t iMemorySize; char type[256]; int64_t more[4]; } ADLMemoryInfo2;
typedef struct { int iBusType, iBusSpeedType, iMaxPCIELaneWidth, iCurrentPCIELaneWidth, agp[2]; } ADLChipSetInfo;
typedef struct { uint16_t usSensors[256]; int reserved[16]; } ADLPMLogSupportInfo;
typedef struct { uint16_t usSensors[256]; uint32_t ulSampleRate; int reserved[15]; } ADLPMLogStartInput;
typedef struct { void *pLoggingAddress; int reserved[14]; } ADLPMLogStartOutput;
typedef struct { uint32_t version, rate; uint64_t ulLastUpdated; uint32_t ulValues[256][2], reserved[256]; } ADLPMLogData;
typedef struct { int size; struct { int supported, value; } sensors[256]; } ADLPMLogDataOutput;
#endif
SIZE(AdapterInfo, 1572); SIZE(ADLMemoryInfo2, 296); SIZE(ADLChipSetInfo, 24); SIZE(ADLPMLogSupportInfo, 576);
SIZE(ADLPMLogStartInput, 576); SIZE(ADLPMLogStartOutput, 64); SIZE(ADLPMLogData, 3088); SIZE(ADLPMLogDataOutput, 2052);

static const struct card {
    int bus, vendor, family, gib, usedMiB, lanes;
    const char *name;
    int sensors[9][2];
} r9700 = {3, 1002, 5, 32, 30000, 4, "AMD Radeon AI PRO R9700", {{8, 71}, {9, 84}, {19, 96}, {20, 99}, {23, 0}, {73, 287}, {40, 4}, {41, 4}}},
  rx9070 = {7, 1002, 1, 16, 1200, 8, "AMD Radeon RX 9070 XT", {{9, 52}, {19, 0}, {73, 14}, {40, 0}, {41, 8}, {47, 500}}},
  igpu = {14, -1002, 0x22, 2, 300, 16, "AMD Radeon(TM) Graphics", {{28, 44}, {19, 3}, {23, 21}}},
  other = {0x41, 10, 0, 0, 0, 0, "NVIDIA GeForce GT 1030"}, ghost = {-1, 1002, 0, 0, 0, 0, "AMD Radeon RX 580"};

// A card has a row for each output, and only some rows have sensors.
static const struct { const struct card *card; int mute; } rows[] = {
    {&igpu}, {&rx9070, 1}, {&rx9070}, {&rx9070}, {&other}, {&ghost}, {&r9700, 1}, {&r9700}};

static struct { int created, started; ADLPMLogData log; } devices[COUNT(rows)];
static _Atomic int inside, contexts;
static uint64_t ticks;

// Every call on a row passes through here. Two at once are a misuse: ADL is not thread-safe.
static int reach(void *context, int row) {
    if (!fake_expect(context == &contexts && contexts > 0)) return -2;
    if (!fake_expect(row >= 0 && row < COUNT(rows))) return -5;
    fake_expect(++inside == 1);
    int present = fake_reach(rows[row].card->bus);
    inside--;
    return present ? 0 : -10;
}

int ADL2_Main_Control_Create(void *(*allocate)(int), int presentOnly, void **context) {
    if (!fake_expect(allocate != NULL)) return -11;
    free(memset(allocate(64), 0, 64));
    contexts++;
    fake_acquire();
    *context = &contexts;
    return 0;
}

int ADL2_Main_Control_Destroy(void *context) {
    for (int row = 0; row < COUNT(rows); row++) fake_expect(!devices[row].created);
    contexts--;
    fake_release();
    return 0;
}

int ADL2_Main_Control_Refresh(void *context) { return 0; }
int ADL2_Adapter_NumberOfAdapters_Get(void *context, int *count) { *count = COUNT(rows); return 0; }

int ADL2_Adapter_AdapterInfo_Get(void *context, AdapterInfo *out, int bytes) {
    if (!fake_expect(bytes == COUNT(rows) * sizeof *out)) return -4;
    for (int row = 0; row < COUNT(rows); row++) {
        const struct card *card = rows[row].card;
        out[row] = (AdapterInfo){sizeof *out, row, .iBusNumber = fake_get(LOST) == card->bus ? -1 : card->bus,
                                 .iVendorID = card->vendor, .iPresent = 1};
        strcpy(out[row].strAdapterName, card->name);
    }
    return 0;
}

int ADL2_Adapter_ASICFamilyType_Get(void *context, int row, int *types, int *valid) {
    *types = rows[row].card->family, *valid = 0xff;
    return reach(context, row);
}

int ADL2_Adapter_MemoryInfo2_Get(void *context, int row, ADLMemoryInfo2 *out) {
    *out = (ADLMemoryInfo2){rows[row].card->gib * GIB};
    return reach(context, row);
}

int ADL2_Adapter_ChipSetInfo_Get(void *context, int row, ADLChipSetInfo *out) {
    *out = (ADLChipSetInfo){6, 6, 16, rows[row].card->lanes};
    return reach(context, row);
}

// Stands in for the driver's timer too: the log moves on when its card is asked for its memory.
int ADL2_Adapter_DedicatedVRAMUsage_Get(void *context, int row, int *megabytes) {
    if (devices[row].started && !fake_get(FROZEN)) devices[row].log.ulLastUpdated = ++ticks;
    *megabytes = rows[row].card->usedMiB;
    return reach(context, row);
}

int ADL2_Adapter_PMLog_Support_Get(void *context, int row, ADLPMLogSupportInfo *out) {
    if (rows[row].mute) return -8;
    memset(out, 0, sizeof *out);
    for (int i = 0; i < 9; i++) out->usSensors[i] = rows[row].card->sensors[i][0];
    return reach(context, row);
}

int ADL2_Device_PMLog_Device_Create(void *context, int row, uint32_t *handle) {
    fake_expect(!devices[row].created++), fake_acquire();
    *handle = 0x4000 + row;
    return 0;
}

int ADL2_Device_PMLog_Device_Destroy(void *context, uint32_t handle) {
    uint32_t row = handle - 0x4000;
    if (!fake_expect(row < COUNT(rows) && devices[row].created && !devices[row].started)) return -3;
    devices[row].created--, fake_release();
    return 0;
}

int ADL2_Adapter_PMLog_Start(void *context, int row, ADLPMLogStartInput *in, ADLPMLogStartOutput *out, uint32_t handle) {
    if (!fake_expect(handle == 0x4000 + row && in->ulSampleRate == 1000 && in->usSensors[0])) return -3;
    if (fake_get(START_FAILS)) return -1;
    ADLPMLogData *log = &devices[row].log;
    memset(log, 0, sizeof *log);
    for (int i = 0; i < 9 && in->usSensors[i]; i++)
        log->ulValues[i][0] = in->usSensors[i], log->ulValues[i][1] = rows[row].card->sensors[i][1];
    memset(out, 0, sizeof *out);
    out->pLoggingAddress = log;
    devices[row].started = 1, fake_acquire();
    return 0;
}

int ADL2_Adapter_PMLog_Stop(void *context, int row, uint32_t handle) {
    if (!fake_expect(handle == 0x4000 + row && devices[row].started)) return -3;
    memset(&devices[row].log, 0x11, sizeof devices[row].log);
    devices[row].started = 0, fake_release();
    return 0;
}

// Answers a degree lower than the log, so that tests can tell the two apart.
int ADL2_New_QueryPMLogData_Get(void *context, int row, ADLPMLogDataOutput *out) {
    memset(out, 0, sizeof *out);
    for (const int(*s)[2] = rows[row].card->sensors; (*s)[0]; s++)
        out->sensors[(*s)[0]].supported = 1, out->sensors[(*s)[0]].value = (*s)[1] - ((*s)[0] == 8);
    return reach(context, row);
}
