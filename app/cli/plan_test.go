package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"shale/app/doctor"
	"shale/engine/enginetest"
	"shale/engine/plan"
)

// withoutCards runs a command on a PC whose software Vulkan device, if any, is left out.
func withoutCards(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	useRuntime(t)
	t.Setenv("SHALE_VULKAN_DEVICES", "")
	t.Setenv("GGML_VK_VISIBLE_DEVICES", "0")
	t.Setenv("SHALE_IGNORED_VARIABLES", "")
	var out, errs strings.Builder
	code = Main(append(args, "--cpu"), strings.NewReader(""), &out, &errs)
	return code, out.String(), errs.String()
}

func TestPlanOfAFile(t *testing.T) {
	code, out, errs := withoutCards(t, "plan", "--model", enginetest.Smol(t), "--context", "4096")
	for _, want := range []string{": FITS, with a context of 4,096 tokens\n", "  KV and state      90 MiB\n", "on the CPU, as you asked"} {
		if code != 0 || !strings.Contains(out, want) {
			t.Errorf("got exit %d and %s%s, want %q", code, out, errs, want)
		}
	}
}

func TestAPlanThatIsTooLargeIsPrintedAndFails(t *testing.T) {
	code, out, errs := withoutCards(t, "plan", "--json", "--model", "starter", "--context", "4194304")
	var got planReport
	if err := json.Unmarshal([]byte(out), &got); err != nil || code != exitFailed || got.Verdict != plan.TooLarge || got.PC.FreeRAMBytes == 0 {
		t.Fatalf("got exit %d and %s%s (%v), want a plan that is too large", code, out, errs, err)
	}
	if !strings.Contains(errs, "Lower the context to ") || !strings.Contains(errs, got.Remedy) {
		t.Errorf("got %q, want the remedy %q", errs, got.Remedy)
	}
}

func TestDoctorPassesOnTheCPU(t *testing.T) {
	code, out, errs := withoutCards(t, "doctor", "--json", "--model", enginetest.Smol(t))
	var got doctor.Report
	if err := json.Unmarshal([]byte(out), &got); err != nil || code != 0 {
		t.Fatalf("got exit %d and %s%s (%v)", code, out, errs, err)
	}
	var names []string
	for _, c := range got.Checks {
		if !strings.HasPrefix(c.Section, "GPU") {
			names = append(names, c.Name)
		}
		if r := c.Probe; r != nil && strings.HasPrefix(c.Section, "CPU") && r.GivenBytes == 0 && r.PlainBytesPerS == 0 && r.WorstError == 0 {
			t.Errorf("%s measured nothing: %+v", c.Name, r)
		}
	}
	want := []string{"libraries", "environment", "allocation", "bandwidth", "expert kernels", "graph replay", "plan + KV vs free"}
	if !slices.Equal(names, want) {
		t.Errorf("got the checks %q, want %q", names, want)
	}
}
