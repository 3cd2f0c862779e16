// The device tree of the PC of adl.c: the R9700 in a Gen5 x4 slot and the RX 9070 XT in a Gen5 x8 one.
#include "fake.h"
#define _CFGMGR32_
#define _SETUPAPI_
#include <windows.h>
#include <initguid.h>
#include <cfgmgr32.h>
#include <devpkey.h>
#include <pciprop.h>

static const struct node {
    const WCHAR *id, *display;
    int parent, bus, address, link[4]; // speed, width, and their maxima
} nodes[] = {
    {L"ACPI\\PNP0A08\\0"},
    {L"PCI\\VEN_1022&DEV_14DB\\1", NULL, 0, 0, 0x10002, {5, 4, 5, 4}},
    {L"PCI\\VEN_1002&DEV_1478\\1", NULL, 1, 1, 0, {5, 4, 5, 16}},
    {L"PCI\\VEN_1002&DEV_1479\\1", NULL, 2, 2, 0, {5, 16, 5, 16}},
    {L"PCI\\VEN_1002&DEV_7551&REV_C0\\1", L"AMD Radeon AI PRO R9700", 3, 3, 0, {5, 16, 5, 16}},
    {L"PCI\\VEN_1022&DEV_14DB\\2", NULL, 0, 0, 0x10001, {5, 8, 5, 8}},
    {L"PCI\\VEN_1002&DEV_1478\\2", NULL, 5, 5, 0, {5, 8, 5, 16}},
    {L"PCI\\VEN_1002&DEV_1479\\2", NULL, 6, 6, 0, {5, 16, 5, 16}},
    {L"PCI\\VEN_1002&DEV_7550&REV_C0\\2", L"AMD Radeon RX 9070 XT", 7, 7, 0, {5, 16, 5, 16}},
    {L"PCI\\VEN_1022&DEV_14DD\\3", NULL, 0, 0, 0x80001, {4, 16, 4, 16}},
    {L"PCI\\VEN_1002&DEV_13C0&REV_C1\\3", L"AMD Radeon(TM) Graphics", 9, 14, 0, {4, 16, 4, 16}},
    {L"ROOT\\DISPLAY\\0000", L"Virtual Display", 0, 0x50},
};

static int shown(const struct node *n) { return n->display && fake_get(LOST) != n->bus; }

CONFIGRET WINAPI CM_Get_Device_ID_List_SizeW(PULONG chars, PCWSTR filter, ULONG flags) {
    *chars = 1;
    for (int i = 0; i < COUNT(nodes); i++) *chars += shown(&nodes[i]) ? wcslen(nodes[i].id) + 1 : 0;
    return CR_SUCCESS;
}

CONFIGRET WINAPI CM_Get_Device_ID_ListW(PCWSTR filter, PWCHAR out, ULONG chars, ULONG flags) {
    ULONG need;
    fake_expect(!wcsicmp(filter, L"{4D36E968-E325-11CE-BFC1-08002BE10318}") &&
                flags == (CM_GETIDLIST_FILTER_CLASS | CM_GETIDLIST_FILTER_PRESENT));
    if (CM_Get_Device_ID_List_SizeW(&need, filter, flags), chars < need) return CR_BUFFER_SMALL;
    for (int i = 0; i < COUNT(nodes); i++)
        if (shown(&nodes[i])) out += wcslen(wcscpy(out, nodes[i].id)) + 1;
    return *out = 0, CR_SUCCESS;
}

CONFIGRET WINAPI CM_Locate_DevNodeW(PDEVINST out, DEVINSTID_W id, ULONG flags) {
    for (int i = 0; i < COUNT(nodes); i++)
        if (shown(&nodes[i]) && !wcsicmp(id, nodes[i].id)) return *out = i, CR_SUCCESS;
    return CR_NO_SUCH_DEVNODE;
}

CONFIGRET WINAPI CM_Get_Parent(PDEVINST out, DEVINST node, ULONG flags) { return *out = nodes[node].parent, node ? CR_SUCCESS : CR_NO_SUCH_DEVNODE; }
CONFIGRET WINAPI CM_Get_Device_IDW(DEVINST node, PWCHAR out, ULONG chars, ULONG flags) { return wcsncpy(out, nodes[node].id, chars), CR_SUCCESS; }

static int is(const DEVPROPKEY *a, const DEVPROPKEY *b) { return !memcmp(a, b, sizeof *a); }

CONFIGRET WINAPI CM_Get_DevNode_PropertyW(DEVINST node, const DEVPROPKEY *key, DEVPROPTYPE *type, PBYTE out, PULONG bytes, ULONG flags) {
    const struct node *n = &nodes[node];
    const DEVPROPKEY *links[] = {&DEVPKEY_PciDevice_CurrentLinkSpeed, &DEVPKEY_PciDevice_CurrentLinkWidth,
                                 &DEVPKEY_PciDevice_MaxLinkSpeed, &DEVPKEY_PciDevice_MaxLinkWidth};
    int bus = fake_get(DOMAIN_NUMBER) << 8 | n->bus;
    const void *value = is(key, &DEVPKEY_Device_BusNumber) ? &bus : is(key, &DEVPKEY_Device_Address) ? &n->address : NULL;
    ULONG size = 4;
    *type = DEVPROP_TYPE_UINT32;
    for (int i = 0; i < 4; i++)
        if (is(key, links[i]) && (n->display || !fake_get(MUTE_BRIDGES))) value = &n->link[i];
    if (is(key, &DEVPKEY_Device_DeviceDesc) && n->display)
        value = n->display, size = 2 * wcslen(n->display) + 2, *type = DEVPROP_TYPE_STRING;
    if (!value) return CR_NO_SUCH_VALUE;
    if (*bytes < size) return *bytes = size, CR_BUFFER_SMALL;
    return memcpy(out, value, *bytes = size), CR_SUCCESS;
}
