package agents

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"shale/internal/fault"
)

func mustWrite(t *testing.T, a Agent, s Server) {
	t.Helper()
	if _, err := a.Write(s); err != nil {
		t.Fatal(err)
	}
}

func edit(t *testing.T, path, old, with string) {
	t.Helper()
	text := contents(path)
	if !strings.Contains(text, old) {
		t.Fatalf("%q is not in\n%s", old, text)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(text, old, with, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestUndoGivesBackTheFileAfterAnyNumberOfWrites(t *testing.T) {
	moved := Server{URL: "http://127.0.0.1:9090", Model: "other"}
	for _, a := range All() {
		old := "\ufeff{\"mine\": 1}\r\n"
		if a.ID == "codex" {
			old = "model = 'mine'"
		}
		for _, existed := range []bool{true, false} {
			_, path := withFile(t, a.ID, old)
			if !existed {
				_ = os.Remove(path) // the check below fails if it stays
			}
			mustWrite(t, a, server())
			mustWrite(t, a, moved)
			if !a.Setup(server()).Undoable {
				t.Errorf("%s: the write cannot be undone", a.ID)
			}
			done, err := a.Undo()
			_, missing := os.Stat(path)
			if err != nil || !done.Changed || existed && contents(path) != old || !existed && missing == nil {
				t.Errorf("%s: got %v, %q", a.ID, err, contents(path))
			}
			if again, err := a.Undo(); err != nil || again.Changed || a.Setup(server()).Undoable {
				t.Errorf("%s, the second time: got %+v, %v", a.ID, again, err)
			}
		}
	}
}

func TestUndoKeepsWhatWasEditedSince(t *testing.T) {
	for _, c := range []struct{ id, before, old, with, want string }{
		{
			"claude", "{\n  \"env\": {\n    \"ANTHROPIC_MODEL\": \"opus\"\n  }\n}\n", "{\n", "{\n  \"theme\": \"dark\",\n",
			"{\n  \"theme\": \"dark\",\n  \"env\": {\n    \"ANTHROPIC_MODEL\": \"opus\"\n  }\n}\n",
		},
		{"claude", "{}\r\n", `"API_TIMEOUT_MS": "3600000"`, `"API_TIMEOUT_MS": "5"`, "{\r\n  \"env\": {\r\n    \"API_TIMEOUT_MS\": \"5\"\r\n  }\r\n}\r\n"},
		{"opencode", "{\n  \"a\": 1 // on a\n}\n", `"a": 1`, `"a": 2`, "{\n  \"a\": 2 // on a\n}\n"},
		{"qwen", `{"modelProviders": {"openai": [{"id": "mine"}]}}`, "mine", "yours", "{\"modelProviders\": {\"openai\": [{\"id\": \"yours\"}\n    ]}\n}\n"},
		{"codex", "model = 'gpt' # c\n", "\n[model_p", "\n[projects.a]\ntrust = true\n\n[model_p", "model = 'gpt' # c\n\n[projects.a]\ntrust = true\n"},
		{"codex", "", `model = "org/m.1:Q4"`, `model = "gpt"`, "model = \"gpt\"\n"},
	} {
		a, path := withFile(t, c.id, c.before)
		mustWrite(t, a, server())
		edit(t, path, c.old, c.with)
		if _, err := a.Undo(); err != nil || contents(path) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.id, contents(path), err, c.want)
		}
	}
}

func TestUndoLeavesABrokenFileAloneAndWorksOnceItIsMended(t *testing.T) {
	a, path := withFile(t, "claude", "{}")
	mustWrite(t, a, server())
	edit(t, path, "{", "{,")
	broken := contents(path)
	if _, err := a.Undo(); !errors.Is(err, fault.Damaged) || contents(path) != broken {
		t.Errorf("got %v, %q", err, contents(path))
	}
	edit(t, path, "{,", `{"a": 1,`)
	if _, err := a.Undo(); err != nil || strings.Contains(contents(path), "ANTHROPIC") {
		t.Errorf("got %v, %q", err, contents(path))
	}
}

func TestRevertingAnyMergeGivesBackTheValuesAndComments(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for id, pieces := range filePieces() {
		a, _ := Find(id)
		for range 500 {
			before := randomFile(random, id, pieces)
			after, m := a.format.merge(before, a.settings(server()))
			if m != nil {
				continue
			}
			text, m := a.format.revert(after, before, after)
			want, _ := leaves(a.format, before)
			got, err := leaves(a.format, text)
			comments := func(s string) int { return strings.Count(s, " c\n") + strings.Count(s, "/*") }
			if m != nil || err != nil || !reflect.DeepEqual(got, want) || comments(text) != comments(before) {
				t.Fatalf("%q became %q; %v, %v", before, text, m, err)
			}
		}
	}
}

func TestTheCurlLineKeepsNamesAndKeysAsText(t *testing.T) {
	s := Server{URL: "http://127.0.0.1:8080", Key: `a'b"c $HOME %PATH% \`, Model: "my \"model\" `id` & 50% é😀"}
	const windows = `curl http://127.0.0.1:8080/v1/chat/completions -H "Authorization: Bearer a'b""c $HOME "^%"PATH"^%" \\"`
	if got := s.Other("windows").Curl; !strings.HasPrefix(got, windows) || strings.ContainsAny(got[len(windows):], "&%`é") {
		t.Errorf("got %s", got)
	}
	if runtime.GOOS == "windows" {
		return
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `curl() { printf '%s\n' "$@"; }; `+s.Other("linux").Curl).Output()
	arguments := strings.Split(strings.TrimSpace(string(out)), "\n")
	var body struct{ Model string }
	if err != nil || len(arguments) != 7 || json.Unmarshal([]byte(arguments[6]), &body) != nil {
		t.Fatalf("got %q, %v", arguments, err)
	}
	if arguments[2] != "Authorization: Bearer "+s.Key || body.Model != s.Model {
		t.Errorf("got %q", arguments)
	}
}
