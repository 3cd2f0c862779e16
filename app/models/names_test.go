package models

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shale/installer"
)

func TestShortName(t *testing.T) {
	for id, want := range map[string]string{
		"starter": "starter", "owner/repo:Q4_0": "owner/repo:Q4_0", "models/big-Q2_0-00001-of-00002.gguf": "big-Q2_0", "m.GGUF": "m",
	} {
		if got := ShortName(id); got != want {
			t.Errorf("ShortName(%q) = %q, want %q", id, got, want)
		}
	}
}

func TestEveryNameMeansOneModelAndNoPathMeansAny(t *testing.T) {
	file := func(name string, age time.Duration) string {
		path := filepath.Join(t.TempDir(), name)
		then := time.Now().Add(-age)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, then, then)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	newer, older, impostor := file("Llama.gguf", 0), file("llama.gguf", time.Hour), file("starter.gguf", time.Hour)
	early := file("gpt-oss-20b.gguf", time.Hour)
	tagged := filepath.Join(t.TempDir(), "manifests", "registry.ollama.ai", "library", "qwen3", "latest")
	all := []installer.Details{{Model: installer.Model{ID: "gpt-oss-20b"}}} // it is not downloaded
	for _, id := range []string{newer, older, impostor, early, tagged, "starter", "a/Big:Q4_0", "a/Big:Q8_0", "b/Small:F16"} {
		all = append(all, installer.Details{Model: installer.Model{ID: id, Name: "Title of " + id, Installed: true, Own: filepath.IsAbs(id)}})
	}
	giveNames(all)
	x := newIndex(all)
	for name, want := range map[string]string{
		"gpt-oss-20b": "", ExactName(early): early, "qwen3:latest": tagged, "qwen3": tagged, "title of starter": "starter",
		"llama": older, ExactName(older): older, ExactName(newer): newer, "starter": "starter", ExactName(impostor): impostor,
		"a/big:q4_0": "a/Big:Q4_0", "Big:Q8_0": "a/Big:Q8_0", "big": "", "a/Big": "", " small ": "b/Small:F16", "b/small": "b/Small:F16",
		older: "", "llama.gguf": "", "": "", "gpt-5": "",
	} {
		if got, _ := x.find(name); got.ID != want {
			t.Errorf("%q means %q, want %q", name, got.ID, want)
		}
	}
	for _, m := range x.models {
		if got, _ := x.find(m.Name); got.ID != m.ID || strings.Contains(m.Name, os.TempDir()) {
			t.Errorf("%s is listed as %q, which means %q", m.ID, m.Name, got.ID)
		}
	}
}
