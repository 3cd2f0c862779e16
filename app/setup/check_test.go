package setup_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"shale/app"
	"shale/app/apptest"
	"shale/installer/download"
	packs "shale/installer/runtime"

	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

// refusePacks fails the test if a pack is asked for.
func refusePacks(t *testing.T, s *app.App) {
	s.Setup.GetPack = func(_ context.Context, backend string, _ []packs.CUDACard, _ *download.Tracker) (string, error) {
		t.Errorf("the %s pack was asked for", backend)
		return "", errors.ErrUnsupported
	}
}

func TestASetupThatCannotWorkDownloadsNothing(t *testing.T) {
	apptest.NewHome(t, `{"downloads": {"hf_endpoint": "`+refusingHub(t)+`"}}`)
	t.Setenv("HF_ENDPOINT", "")
	s := apptest.Open(t, nil, 64, apptest.Card(apptest.FirstSlot, "AMD", 16))
	refusePacks(t, s)
	draft := s.Settings.Settings().For("qwen3.8-iq3_s")
	if err := s.Setup.CheckInstall(t.Context(), draft); err != nil {
		t.Fatal(err)
	}

	s.Setup.DiskBytes = func() (int64, error) { return 60 * units.GiB, nil }
	for _, err := range []error{s.Setup.CheckInstall(t.Context(), draft), s.Setup.Install(t.Context(), draft)} {
		if !errors.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "60.0 GiB is free") {
			t.Errorf("with too little disk: got %v", err)
		}
	}

	lack := fault.New(fault.Runtime, "The runtime is missing.").Link("Get it", "https://maker.invalid").Fix("Get it.")
	s.Setup.CheckSystem = func(string) error { return lack }
	if err := s.Setup.Install(t.Context(), draft); !errors.Is(err, lack) {
		t.Errorf("on a system that lacks a library: got %v", err)
	}
}

func TestCUDAComesFirstOnlyWhereItRunsAtOnce(t *testing.T) {
	apptest.NewHome(t, "{}")
	for _, c := range []struct {
		capability  int
		glibc, want string
	}{{75, "2.39", "vulkan"}, {89, "2.39", "cuda"}, {120, "2.39", "cuda"}, {89, "2.36", "vulkan"}} {
		if runtime.GOOS == "windows" && c.glibc != "2.39" {
			continue
		}
		programs := t.TempDir()
		if err := os.WriteFile(filepath.Join(programs, "getconf"), []byte("#!/bin/sh\necho glibc "+c.glibc), 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", programs)
		card := apptest.Card(apptest.FirstSlot, "NVIDIA", 12)
		card.Capability, card.Driver = c.capability, "616.92"
		s := apptest.Open(t, nil, 64, card)
		if got := s.Setup.BestPack(settings.Default(), s.Setup.FreshSurvey(t.Context())); got.Backend != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
