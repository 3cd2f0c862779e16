package plan

import (
	"testing"

	"shale/internal/options"
)

func TestAFencedCardIsUsedOnlyByName(t *testing.T) {
	fenced := r9700()
	fenced.FencedBy = "HIP_VISIBLE_DEVICES"
	const tier = "fits, tier, experts ram, context 32768, "
	checkCases(t, map[string]planCase{
		"beside another": {flagshipS(), pc("linux", 56, fenced, rx9070()), options.Engine{},
			tier + "RX 9070 XT 0+48 keeps 700", []string{"R9700 is left out: HIP_VISIBLE_DEVICES"}},
		"alone": {flagshipS(), pc("linux", 56, fenced), options.Engine{},
			"fits, cpu, experts ram, context 32768", []string{"R9700 is left out", "no graphics card is usable"}},
		"named": {flagshipS(), pc("linux", 56, fenced, rx9070()), options.Engine{Cards: []string{fenced.Key}}, tier + "R9700 0+48 keeps 700", nil},
	})
}
