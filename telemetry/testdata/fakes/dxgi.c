// DXGI, D3DKMT and PDH for the PC of adl.c, with a virtual display and a software adapter besides.
#include "fake.h"
#define _GDI32_
#define INITGUID
#include <windows.h>
#include <dxgi1_4.h>
#include <pdh.h>
#include <pdhmsg.h>

// mingw-w64 has no d3dkmthk.h.
typedef struct { LUID AdapterLuid; UINT hAdapter; } D3DKMT_OPENADAPTERFROMLUID;
typedef struct { UINT hAdapter, Type; void *pPrivateDriverData; UINT PrivateDriverDataSize; } D3DKMT_QUERYADAPTERINFO;

static const struct { const WCHAR *name; int bus, gib, type, flags; } adapters[] = {
    {L"AMD Radeon RX 9070 XT", 0x50, 16, 0x43}, // the virtual display, which borrows a card's name
    {L"AMD Radeon RX 9070 XT", 7, 16, 3},
    {L"AMD Radeon(TM) Graphics", 14, 2, 3},
    {L"AMD Radeon AI PRO R9700", 3, 32, 1},
    {L"Microsoft Basic Render Driver", 0x51, 0, 5, DXGI_ADAPTER_FLAG_SOFTWARE},
};
#define FIRST_LUID 0xC0DA

typedef struct { void *methods; int references, index; } object;

static void *create(void *methods, int index) {
    object *o = malloc(sizeof *o);
    *o = (object){methods, 1, index};
    fake_acquire();
    return o;
}

static ULONG release(void *self) {
    int left = --((object *)self)->references;
    if (!left) free(self);
    fake_release();
    return left;
}

static HRESULT query_interface(IDXGIAdapter3 *self, REFIID id, void **out) {
    if (!fake_expect(IsEqualGUID(id, &IID_IDXGIAdapter3)) || fake_get(OLD_DRIVER)) return *out = NULL, E_NOINTERFACE;
    ((object *)self)->references++, fake_acquire();
    return *out = self, S_OK;
}

static HRESULT describe(IDXGIAdapter3 *self, DXGI_ADAPTER_DESC1 *out) {
    int i = ((object *)self)->index;
    *out = (DXGI_ADAPTER_DESC1){.VendorId = 0x1002, .DedicatedVideoMemory = adapters[i].gib * GIB, .SharedSystemMemory = 48 * GIB,
                                .AdapterLuid = {FIRST_LUID + i, 1}, .Flags = adapters[i].flags};
    wcscpy(out->Description, adapters[i].name);
    return S_OK;
}

static HRESULT memory(IDXGIAdapter3 *self, UINT node, DXGI_MEMORY_SEGMENT_GROUP group, DXGI_QUERY_VIDEO_MEMORY_INFO *out) {
    fake_expect(node == 0 && group <= DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL);
    *out = (DXGI_QUERY_VIDEO_MEMORY_INFO){.Budget = (adapters[((object *)self)->index].gib - 1) * GIB, .CurrentUsage = 4096};
    if (group == DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL) *out = (DXGI_QUERY_VIDEO_MEMORY_INFO){.Budget = 47 * GIB, .CurrentUsage = GIB};
    return S_OK;
}

static HRESULT support(IDXGIAdapter3 *self, REFGUID id, LARGE_INTEGER *version) {
    if (!fake_expect(IsEqualGUID(id, &IID_IDXGIDevice))) return DXGI_ERROR_UNSUPPORTED;
    version->HighPart = MAKELONG(0, 32), version->LowPart = MAKELONG(1019, 21025);
    return S_OK;
}

static IDXGIAdapter3Vtbl adapter_methods = {
    .CheckInterfaceSupport = support, .QueryInterface = query_interface, .Release = (void *)release, .GetDesc1 = describe, .QueryVideoMemoryInfo = memory};

static HRESULT enumerate(IDXGIFactory1 *self, UINT index, IDXGIAdapter1 **out) {
    if (index >= COUNT(adapters)) return DXGI_ERROR_NOT_FOUND;
    return *out = create(&adapter_methods, index), S_OK;
}

// A factory remembers which card was lost when it was made.
static BOOL is_current(IDXGIFactory1 *self) { return ((object *)self)->index == fake_get(LOST); }

static IDXGIFactory1Vtbl factory_methods = {.Release = (void *)release, .EnumAdapters1 = enumerate, .IsCurrent = is_current};

HRESULT WINAPI CreateDXGIFactory1(REFIID id, void **out) {
    if (!fake_expect(IsEqualGUID(id, &IID_IDXGIFactory1))) return E_NOINTERFACE;
    return *out = create(&factory_methods, fake_get(LOST)), S_OK;
}

LONG D3DKMTOpenAdapterFromLuid(D3DKMT_OPENADAPTERFROMLUID *open) {
    UINT i = open->AdapterLuid.LowPart - FIRST_LUID;
    if (!fake_expect(i < COUNT(adapters) && open->AdapterLuid.HighPart == 1) || fake_get(LOST) == adapters[i].bus) return 0xC000000D;
    open->hAdapter = 100 + i, fake_acquire();
    return 0;
}

LONG D3DKMTQueryAdapterInfo(D3DKMT_QUERYADAPTERINFO *query) {
    UINT *out = query->pPrivateDriverData, i = query->hAdapter - 100;
    if (query->Type == 6 && query->PrivateDriverDataSize == 12) return out[0] = adapters[i].bus, out[1] = out[2] = 0;
    if (fake_expect(query->Type == 15 && query->PrivateDriverDataSize == 4)) return *out = adapters[i].type, 0;
    return 0xC000000D;
}

LONG D3DKMTCloseAdapter(UINT *handle) { fake_expect(*handle - 100 < COUNT(adapters)), fake_release(); return 0; }

static const struct counter {
    const WCHAR *path;
    struct { const WCHAR *name; double value; DWORD status; } items[7];
} counters[] = {
    {L"\\GPU Engine(*)\\Utilization Percentage", {
        {L"pid_40_luid_0x00000001_0x0000C0DD_phys_0_eng_0_engtype_3D", 9},
        {L"pid_40_luid_0x00000001_0x0000C0DD_phys_0_eng_2_engtype_Compute_0", 60},
        {L"pid_41_luid_0x00000001_0x0000C0DD_phys_0_eng_2_engtype_Compute_0", 25},
        {L"pid_42_luid_0x00000001_0x0000C0DD_phys_0_eng_2_engtype_Compute_0", 50, PDH_CSTATUS_INVALID_DATA},
        {L"pid_40_luid_0x00000001_0x0000C0DB_phys_0_eng_0_engtype_", 2}}},
    {L"\\GPU Adapter Memory(*)\\Dedicated Usage", {
        {L"luid_0x00000001_0x0000C0DD_phys_0", 29 * GIB}, {L"luid_0x00000001_0x0000C0DB_phys_0", GIB}}},
    {L"\\GPU Adapter Memory(*)\\Shared Usage", {
        {L"luid_0x00000001_0x0000C0DD_phys_0", 2 * GIB}, {L"luid_0x00000001_0x0000C0DC_phys_0", 5 * GIB}}},
};

typedef struct query { int collections, count; struct added { struct query *query; const struct counter *counter; } added[3]; } query;

PDH_STATUS WINAPI PdhOpenQueryW(LPCWSTR source, DWORD_PTR user, PDH_HQUERY *out) { *out = calloc(1, sizeof(query)), fake_acquire(); return 0; }
PDH_STATUS WINAPI PdhCloseQuery(PDH_HQUERY handle) { free(handle), fake_release(); return 0; }

PDH_STATUS WINAPI PdhAddEnglishCounterW(PDH_HQUERY handle, LPCWSTR path, DWORD_PTR user, PDH_HCOUNTER *out) {
    query *q = handle;
    for (int i = 0; i < COUNT(counters) && !fake_get(OLD_DRIVER); i++)
        if (!wcscmp(path, counters[i].path)) {
            q->added[q->count] = (struct added){q, &counters[i]};
            return *out = &q->added[q->count++], 0;
        }
    return PDH_CSTATUS_NO_OBJECT;
}

PDH_STATUS WINAPI PdhCollectQueryData(PDH_HQUERY handle) {
    query *q = handle;
    q->collections++, fake_add(ENGINE_WALKS, q->added[0].counter == counters);
    return 0;
}

PDH_STATUS WINAPI PdhGetFormattedCounterArrayW(PDH_HCOUNTER handle, DWORD format, DWORD *bytes, DWORD *count, PDH_FMT_COUNTERVALUE_ITEM_W *out) {
    const struct added *added = handle;
    const struct counter *counter = added->counter;
    fake_expect(format == (PDH_FMT_DOUBLE | PDH_FMT_NOCAP100));
    if (counter == counters && added->query->collections < 2) return PDH_CSTATUS_INVALID_DATA;
    DWORD n = 0, need = 0;
    for (; counter->items[n].name; n++) need += sizeof *out + 2 * wcslen(counter->items[n].name) + 2;
    if (*bytes < need) return *bytes = need, *count = n, PDH_MORE_DATA;
    WCHAR *names = (WCHAR *)(out + n);
    for (DWORD i = 0; i < n; names += wcslen(names) + 1, i++) {
        out[i].szName = wcscpy(names, counter->items[i].name);
        out[i].FmtValue.CStatus = counter->items[i].status, out[i].FmtValue.doubleValue = counter->items[i].value;
    }
    return *bytes = need, *count = n, 0;
}
