package app

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"shale/engine"
	"shale/units"
)

// defaultPort is where the API listens.
const defaultPort = 8080

const modelHelp = "a catalog id such as starter, a GGUF file, a folder, or a Hugging Face name"

// addLoadFlags adds the flags of every command that loads a model to answer with.
func addLoadFlags(flags *pflag.FlagSet, o *engine.Options) {
	flags.IntVar(&o.ContextTokens, "context", 0, "context size in tokens (default: up to 32768, as memory allows)")
	flags.StringVar(&o.KV, "kv", engine.KVF16, "format of the KV cache: f16 or int8")
	flags.IntVar(&o.Threads, "threads", 0, "CPU threads (default: chosen for this PC)")
	flags.StringVar(&o.Drafts, "drafts", engine.DraftsAuto, "guess tokens ahead where that measures faster: auto or off")
	flags.StringVar(&o.DraftModel, "draft-model", "", "the GGUF file of the model's MTP head, if that is not inside the model")
	flags.BoolVar(&o.CPUOnly, "cpu", false, "use no graphics card")
	flags.Var((*sizeFlag)(&o.VRAMBytes), "vram", "plan as if only this much of the card were free, such as 12GiB")
	flags.Var((*sizeFlag)(&o.CacheBytes), "expert-cache", "use the expert tier with a cache of this size, even if the model would fit")
}

// sizeFlag is an amount of memory. Like the makers of cards, it takes a GB to be a GiB.
type sizeFlag int64

func (s *sizeFlag) Type() string { return "size" }

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return units.Bytes(int64(*s))
}

func (s *sizeFlag) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(text, "kmgib ")
	var unit float64
	switch strings.TrimSpace(text[len(number):]) {
	case "k", "kb", "kib":
		unit = units.KiB
	case "m", "mb", "mib":
		unit = units.MiB
	case "g", "gb", "gib":
		unit = units.GiB
	}
	value, err := strconv.ParseFloat(number, 64)
	if bytes := math.Round(value * unit); err == nil && bytes >= 1 && bytes < 1<<50 {
		*s = sizeFlag(bytes)
		return nil
	}
	return errors.New("write a size with its unit, such as 12GiB, 7.5GB or 800MiB")
}
