package hardware

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"shale/engine/ggml"
)

const (
	// vulkanDevices is Shale's own way to ggml.VulkanDevices, which alone makes ggml accept a software device.
	vulkanDevices = "SHALE_VULKAN_DEVICES"
	// hiddenVariables remembers what ShowAllCards removed, for this process and those that it starts.
	hiddenVariables = "SHALE_HIDDEN_VARIABLES"
)

func hidingVariables() []string {
	return []string{
		"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
		"ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST", "ZE_AFFINITY_MASK",
		"GGML_VK_VISIBLE_DEVICES", "MESA_VK_DEVICE_SELECT", "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE", "__VK_LAYER_NV_optimus",
		"VK_LOADER_DEVICE_SELECT", "VK_LOADER_DEVICE_ID_FILTER", "VK_LOADER_VENDOR_ID_FILTER", "VK_LOADER_DRIVER_ID_FILTER",
	}
}

// ShowAllCards removes the variables that make drivers hide or renumber cards, from Go's environment and from C's. A
// card that they fence off can then be named, and keeps its number; the automatic choice still leaves it out.
// Call it before any driver is loaded, and before other threads read the environment.
func ShowAllCards() {
	removed, own := hidden(), os.Getenv(vulkanDevices)
	for _, name := range hidingVariables() {
		if value, set := os.LookupEnv(name); set && (own == "" || name != ggml.VulkanDevices) {
			setVariable(name, "")
			removed[name] = value
		}
	}
	// A final "!" has Mesa hide the other cards. The rest picks the card that draws the window.
	if card, hides := strings.CutSuffix(os.Getenv("DRI_PRIME"), "!"); hides {
		setVariable("DRI_PRIME", card)
	}
	if own != "" {
		setVariable(ggml.VulkanDevices, own)
	}
	if len(removed) > 0 {
		text, _ := json.Marshal(removed) // it holds only strings
		setVariable(hiddenVariables, string(text))
	}
}

// hidden returns the variables that ShowAllCards found set.
func hidden() map[string]string {
	var variables map[string]string
	if json.Unmarshal([]byte(os.Getenv(hiddenVariables)), &variables) != nil || variables == nil {
		return map[string]string{}
	}
	return variables
}

// Hidden names the variables that ShowAllCards found set.
func Hidden() []string { return slices.Sorted(maps.Keys(hidden())) }

// setVariable removes the variable if value is empty. Both calls fail only for a name that no variable can have.
func setVariable(name, value string) {
	if value == "" {
		_ = os.Unsetenv(name)
	} else {
		_ = os.Setenv(name, value)
	}
	setCVariable(name, value)
}
