package compute

import (
	"fmt"
	"unsafe"

	"shale/telemetry/internal/sensor"
)

// applicationInfo is VkApplicationInfo, whose sType is 0.
type applicationInfo struct {
	_          [44]byte
	apiVersion uint32
}

// instanceInfo is VkInstanceCreateInfo.
type instanceInfo struct {
	kind        uint32
	_           [2]uintptr // pNext, flags
	application *applicationInfo
	_           [4]uintptr // no layers and no extensions
}

// deviceProperties is VkPhysicalDeviceProperties.
type deviceProperties struct {
	_    [5]uint32
	name [256]byte
	_    [68]uint64
}

// Vulkan returns the names of all Vulkan devices, in the loader's order.
func Vulkan() ([]string, error) {
	lib, err := open([]string{"libvulkan.so.1"}, []string{"vulkan-1.dll"})
	if err != nil {
		return nil, err
	}
	const instanceInfoKind, version12 = 1, 1<<22 | 2<<12 // the loader sorts devices only for an instance of 1.1 or later
	info := instanceInfo{kind: instanceInfoKind, application: &applicationInfo{apiVersion: version12}}
	var instance uintptr
	// (const VkInstanceCreateInfo *, const VkAllocationCallbacks *, VkInstance *)
	if code := lib.Func("vkCreateInstance").Call(uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&instance))); code != 0 {
		return nil, fmt.Errorf("vkCreateInstance failed with code %d", code)
	}
	defer lib.Func("vkDestroyInstance").Call(instance, 0)
	var devices [64]uintptr
	count := uint32(len(devices))
	// (VkInstance, uint32_t * count, VkPhysicalDevice *)
	if code := lib.Func("vkEnumeratePhysicalDevices").Call(instance, uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(&devices))); code != 0 {
		return nil, fmt.Errorf("vkEnumeratePhysicalDevices failed with code %d", code)
	}
	var names []string
	for _, device := range devices[:count] {
		var properties deviceProperties
		lib.Func("vkGetPhysicalDeviceProperties").Call(device, uintptr(unsafe.Pointer(&properties)))
		names = append(names, sensor.CString(properties.name[:]))
	}
	return names, nil
}
