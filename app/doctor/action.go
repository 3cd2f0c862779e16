package doctor

// Action is what a window can offer to do about a check. The zero Action is none.
type Action struct {
	Button string
	// Setting is a key to give Value. Without one, the button opens the setup.
	Setting, Value string
}

var (
	openSetup   = Action{Button: "Open setup"}
	chooseCards = Action{Button: "Choose cards"}
	chooseModel = Action{Button: "Choose a model"}
	useLowRAM   = Action{Button: "Use low-RAM mode", Setting: lowRAMKey, Value: "on"}
)

func usePack(backend string) Action {
	name := map[string]string{"cuda": "CUDA", "vulkan": "Vulkan", "rocm": "ROCm", "sycl": "SYCL", "cpu": "the processor"}[backend]
	return Action{Button: "Switch to " + name, Setting: packKey, Value: backend}
}

func (c *Check) advise(advice string, action Action) { c.Advice, c.Action = advice, action }
