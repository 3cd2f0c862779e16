package watch

// Step is a path on which the model runs. Each is safer and slower than the one before.
type Step int

// The steps.
const (
	Usual Step = iota
	NoGraphs
	Vulkan
	CPU
)

// After returns the step that follows a crash on s. backend is the pack's, and "" or "cpu" if no card was at work.
// ownPack says that the user has fixed the pack, so that Vulkan's cannot take its place.
func (s Step) After(backend string, ownPack bool) Step {
	switch {
	case backend == "" || backend == "cpu":
		return s
	case s == Usual:
		return NoGraphs
	case s == NoGraphs && backend != "vulkan" && !ownPack:
		return Vulkan
	}
	return CPU
}

// environment turns off the recording and replay of graphs, or on Vulkan their reordering and fusion. The libraries
// read it through C, so it is set before their process starts.
func (s Step) environment() []string {
	if s == Usual {
		return nil
	}
	return []string{
		"GGML_CUDA_DISABLE_GRAPHS=1", "GGML_SYCL_DISABLE_GRAPH=1", "GGML_VK_DISABLE_GRAPH_OPTIMIZE=1", "GGML_VK_DISABLE_FUSION=1",
		"SHALE_PIN_LESS=1", // a driver that has pinned more than it can use loses the device
	}
}

// Explain says what the step changes and how to get back. It is empty for Usual.
func (s Step) Explain() string {
	const back = " To go back, quit Shale and start it again"
	switch s {
	case NoGraphs:
		return "After a crash, Shale runs with GPU graphs off and less pinned memory, which is safer and a little slower." + back + "."
	case Vulkan:
		return "After repeated crashes, Shale runs on Vulkan, which is safer and may be slower." + back + "; to stay, set pack to vulkan."
	case CPU:
		return "After repeated crashes, Shale runs on the CPU alone, which is much slower. Update the graphics driver." + back + "."
	}
	return ""
}
