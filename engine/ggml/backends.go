package ggml

import (
	"os"
	"strconv"
	"strings"
)

// VulkanDevices is the variable that gives ggml its Vulkan devices, by the loader's numbers and in its own order.
const VulkanDevices = "GGML_VK_VISIBLE_DEVICES"

// VulkanIndex is the number by which VulkanDevices named the device, if it did.
func (d Device) VulkanIndex() (index int, named bool) {
	list := strings.Fields(strings.ReplaceAll(d.lib.vulkanDevices, ",", " "))
	place, err := strconv.Atoi(strings.TrimPrefix(d.Name, Vulkan))
	if err != nil || place >= len(list) {
		return 0, false
	}
	index, err = strconv.Atoi(list[place])
	return index, err == nil
}

// gpuBackend is a backend's library and the name that it registers.
type gpuBackend struct{ file, name string }

// gpuBackends lists those whose libraries the pack holds.
func (l *Library) gpuBackends() (held []gpuBackend) {
	for _, b := range []gpuBackend{{"ggml-cuda", "CUDA"}, {"ggml-hip", "ROCm"}, {"ggml-sycl", "SYCL"}, {"ggml-vulkan", Vulkan}} {
		if _, err := os.Stat(libraryPath(l.dir, b.file)); err == nil {
			held = append(held, b)
		}
	}
	return held
}

// Backends names the GPU backends that the pack holds, whether they load or not.
func (l *Library) Backends() (names []string) {
	for _, b := range l.gpuBackends() {
		names = append(names, b.name)
	}
	return names
}
