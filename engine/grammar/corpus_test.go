package grammar

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"shale/engine/jsontree"
)

var corpus = flag.String("jsonschemabench", "", "the folder maskbench/data of github.com/guidance-ai/jsonschemabench")

// tally is how the corpus fares in one way of enforcing it.
type tally struct{ refused, leaking, blocking, invalidWalks, deadEnds int }

// TestJSONSchemaBench enforces each schema of a public corpus as a response format and as the one argument of a strict
// tool. It tries the corpus's instances on it, and has an independent validator judge what a random model writes.
func TestJSONSchemaBench(t *testing.T) {
	if *corpus == "" {
		t.Skip("needs -jsonschemabench")
	}
	files, err := filepath.Glob(filepath.Join(*corpus, "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no schemas in %s: %v", *corpus, err)
	}
	var formats, tools tally
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var entry corpusEntry
		if err := json.Unmarshal(data, &entry); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		entry.name = filepath.Base(file)
		rule, err := answerRule(t, string(entry.Schema))
		formats.add(t, "format", entry, rule, err)
		rule, err = argumentRule(t, string(entry.Schema))
		tools.add(t, "tool", entry, rule, err)
	}
	t.Logf("%d schemas as response formats: %+v; as strict tools: %+v", len(files), formats, tools)
	if formats.refused > 1500 || tools.refused > 1500 {
		t.Error("more than 1,500 schemas are refused")
	}
}

type corpusEntry struct {
	name   string
	Schema json.RawMessage
	Tests  []struct {
		Valid bool
		Data  json.RawMessage
	}
}

func (sum *tally) add(t *testing.T, way string, entry corpusEntry, rule *Rule, err error) {
	t.Helper()
	if err != nil {
		sum.refused++
		t.Logf("%s refuses %s: %v", way, entry.name, err)
		return
	}
	leaks, blocks := false, false
	for _, test := range entry.Tests {
		instance, err := jsontree.Parse(string(test.Data))
		if err != nil {
			t.Fatalf("%s: %v", entry.name, err)
		}
		text := instance.String()
		taken, whole := longestStart(t, rule, text)
		if whole && !test.Valid {
			leaks = true
			t.Errorf("%s lets through, of %s: %.300s", way, entry.name, text)
		}
		if !whole && test.Valid {
			blocks = true
			t.Logf("%s blocks, of %s: %s ✂ %.20s", way, entry.name, text[max(0, taken-70):taken], text[taken:])
		}
	}
	if leaks {
		sum.leaking++
	}
	if blocks {
		sum.blocking++
	}
	validate, err := newValidator(string(entry.Schema))
	if err != nil || bytes.Contains(entry.Schema, []byte(`\\s`)) {
		return // the validator's patterns are Go's, which lack some of JavaScript's syntax and most of its white space
	}
	text, end := walk(t, rule.NewMatcher(testVocabulary()), rand.New(rand.NewPCG(1, 2)), 600)
	if end == deadEnd {
		sum.deadEnds++
		t.Logf("%s comes to a dead end, of %s: %.200q", way, entry.name, text[max(0, len(text)-150):])
	}
	if err := validate(text); end == finished && err != nil {
		sum.invalidWalks++
		t.Errorf("%s writes, of %s: %.400v", way, entry.name, err)
	}
}
