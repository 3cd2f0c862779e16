package pcie

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

// manager is Windows' device tree. Its functions return a CONFIGRET, 0 for success, and nothing needs release.
type manager struct {
	lib      *native.Library
	listSize native.Func // (ULONG* chars, PCWSTR filter, ULONG flags)
	list     native.Func // (PCWSTR filter, WCHAR* ids, ULONG chars, ULONG flags)
	locate   native.Func // (DEVINST*, WCHAR* id, ULONG flags)
	id       native.Func // (DEVINST, WCHAR* id, ULONG chars, ULONG flags)
	parent   native.Func // (DEVINST* parent, DEVINST, ULONG flags)
	property native.Func // (DEVINST, DEVPROPKEY*, DEVPROPTYPE*, BYTE* value, ULONG* bytes, ULONG flags)
}

const (
	displayClass   = "{4d36e968-e325-11ce-bfc1-08002be10318}"
	presentOfClass = 0x300
)

// propertyKey is DEVPROPKEY.
type propertyKey struct {
	set native.GUID
	id  uint32
}

// Properties of any device, and of PCI devices.
const (
	descriptionID, busID, addressID          = 2, 23, 30
	speedID, widthID, maxSpeedID, maxWidthID = 9, 10, 11, 12
)

func deviceKey(id uint32) *propertyKey {
	return &propertyKey{native.GUID{A: 0xa45c254e, B: 0xdf1c, C: 0x4efd, D: [8]byte{0x80, 0x20, 0x67, 0xd1, 0x46, 0xa8, 0x50, 0xe0}}, id}
}

func pciKey(id uint32) *propertyKey {
	return &propertyKey{native.GUID{A: 0x3ab22e31, B: 0x8264, C: 0x4b4e, D: [8]byte{0x9a, 0xf5, 0xa8, 0xd2, 0xd8, 0xe3, 0x3e, 0x62}}, id}
}

// OpenDeviceTree returns a reader of Windows' PCI bus.
func OpenDeviceTree(load native.Loader) (sensor.Driver, error) {
	lib, err := load("cfgmgr32.dll")
	if err != nil {
		return nil, err
	}
	return &manager{
		lib:      lib,
		listSize: lib.Func("CM_Get_Device_ID_List_SizeW"),
		list:     lib.Func("CM_Get_Device_ID_ListW"),
		locate:   lib.Func("CM_Locate_DevNodeW"),
		id:       lib.Func("CM_Get_Device_IDW"),
		parent:   lib.Func("CM_Get_Parent"),
		property: lib.Func("CM_Get_DevNode_PropertyW"),
	}, nil
}

func (m *manager) Close() { m.lib.Close() }

func (m *manager) Scan() ([]sensor.Device, error) {
	var chars uint32
	filter := sensor.Wide(displayClass)
	code := m.listSize.Call(uintptr(unsafe.Pointer(&chars)), uintptr(unsafe.Pointer(filter)), presentOfClass)
	ids := make([]uint16, chars+1)
	if code == 0 {
		code = m.list.Call(uintptr(unsafe.Pointer(filter)), uintptr(unsafe.Pointer(&ids[0])), uintptr(len(ids)), presentOfClass)
	}
	if code != 0 {
		return nil, fmt.Errorf("listing display devices: code %#x", uint32(code))
	}
	var devices []sensor.Device
	for id := range strings.SplitSeq(string(utf16.Decode(ids)), "\x00") {
		if gpu, ok := m.find(id); ok && gpu.address() != "" {
			var name [256]uint16
			gpu.get(deviceKey(descriptionID), unsafe.Pointer(&name), uint32(unsafe.Sizeof(name)))
			devices = append(devices, newDevice(gpu, sensor.WideString(name[:])))
		}
	}
	return devices, nil
}

// find returns the PCI device with this instance id, if it is present.
func (m *manager) find(id string) (treeNode, bool) {
	n := treeNode{m: m, id: strings.ToUpper(id)}
	ok := strings.HasPrefix(n.id, `PCI\`) &&
		m.locate.Call(uintptr(unsafe.Pointer(&n.instance)), uintptr(unsafe.Pointer(sensor.Wide(id))), 0) == 0
	return n, ok
}

type treeNode struct {
	m        *manager
	id       string // PCI\VEN_1002&DEV_7551&...
	instance uint32
}

func (n treeNode) get(key *propertyKey, value unsafe.Pointer, bytes uint32) bool {
	var kind uint32
	return n.m.property.Call(uintptr(n.instance), uintptr(unsafe.Pointer(key)), uintptr(unsafe.Pointer(&kind)),
		uintptr(value), uintptr(unsafe.Pointer(&bytes)), 0) == 0
}

func (n treeNode) number(key *propertyKey) sensor.Reading[uint32] {
	var value uint32
	ok := n.get(key, unsafe.Pointer(&value), 4)
	return sensor.If(value, ok)
}

func (n treeNode) ids() (vendor, device uint16) {
	_, _ = fmt.Sscanf(n.id, `PCI\VEN_%4x&DEV_%4x`, &vendor, &device) // an id of another form matches no vendor
	return vendor, device
}

// address takes the PCI domain from the upper bits of the bus number.
func (n treeNode) address() string {
	bus, place := n.number(deviceKey(busID)), n.number(deviceKey(addressID))
	if !bus.Known || !place.Known {
		return ""
	}
	return sensor.Address(bus.Value>>8, bus.Value&0xff, place.Value>>16, place.Value&0xffff)
}

func (n treeNode) best() sensor.Mode { return n.mode(maxSpeedID, maxWidthID) }

func (n treeNode) now() sensor.Mode { return n.mode(speedID, widthID) }

func (n treeNode) mode(speed, width uint32) sensor.Mode {
	return sensor.NewMode(int(n.number(pciKey(speed)).Value), int(n.number(pciKey(width)).Value))
}

func (n treeNode) parent() node {
	above := treeNode{m: n.m}
	var id [256]uint16
	if n.m.parent.Call(uintptr(unsafe.Pointer(&above.instance)), uintptr(n.instance), 0) != 0 ||
		n.m.id.Call(uintptr(above.instance), uintptr(unsafe.Pointer(&id)), uintptr(len(id)), 0) != 0 {
		return nil
	}
	if above.id = strings.ToUpper(sensor.WideString(id[:])); !strings.HasPrefix(above.id, `PCI\`) {
		return nil
	}
	return above
}

func (n treeNode) state() (asleep bool, gone error) {
	if _, present := n.m.find(n.id); !present {
		return false, errors.New("the card is no longer in the device tree")
	}
	return false, nil
}
