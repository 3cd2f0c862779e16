package grammar

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"shale/engine/grammar/grammartest"
	"shale/engine/grammar/internal/schema"
	"shale/engine/jsontree"
)

const endToken = 256

// vocabularyOf has a token for each byte, then the end token, then words.
func vocabularyOf(words ...string) *Vocabulary {
	return NewVocabulary(endToken+1+len(words), func(id int32) ([]byte, bool) {
		if id <= endToken {
			return []byte{byte(id)}, id == endToken
		}
		return []byte(words[id-endToken-1]), false
	})
}

var testVocabulary = sync.OnceValue(func() *Vocabulary {
	return vocabularyOf(`{"`, `":`, `",`, `"}`, `"a"`, `"a":1,"a"`, `1,1`, `"a","a"`, "", "true", "null", "é", "🦀", "\xf0\x9f", "\n  ",
		`\u`, `\ud83e`, "10", ".5", "],[")
})

func answerRule(t testing.TB, text string) (*Rule, error) {
	return NewCompiler(t.Context()).Answer(Format{JSON: true, Schema: json.RawMessage(text)})
}

// argumentRule is a value as it may be written within a strict tool's arguments.
func argumentRule(t testing.TB, text string) (*Rule, error) {
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	v, err := NewCompiler(t.Context()).compile(root, schema.Options{Rigor: schema.Exact})
	return &Rule{func(a *automaton) *state { return a.value(v, argumentsStyle) }}, err
}

func mustAnswer(t testing.TB, text string) *Rule {
	t.Helper()
	rule, err := answerRule(t, text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return rule
}

// longestStart returns how many bytes of a text a rule takes, and whether that is all of a whole one.
func longestStart(t testing.TB, rule *Rule, text string) (taken int, whole bool) {
	t.Helper()
	m := rule.NewMatcher(testVocabulary())
	for taken < len(text) && m.Accept(int32(text[taken])) {
		taken++
	}
	if m.Err() != nil {
		t.Fatalf("%.200q: %v", text[:taken], m.Err())
	}
	return taken, taken == len(text) && m.Allows(endToken)
}

func matches(t testing.TB, rule *Rule, text string) bool {
	t.Helper()
	_, whole := longestStart(t, rule, text)
	return whole
}

type walkEnd int

const (
	finished walkEnd = iota
	deadEnd
	tooLong
)

// walk writes a text as a model with random logits would. It leans towards closing what is open, ever more.
func walk(t *testing.T, m *Matcher, random *rand.Rand, mostTokens int) (string, walkEnd) {
	t.Helper()
	var text []byte
	logits := make([]float32, len(m.vocabulary.pieces))
	for step := range mostTokens {
		clear(logits)
		if !m.Mask(logits) {
			return string(text), deadEnd
		}
		var allowed, closers []int32
		for id, logit := range logits {
			if logit == 0 {
				allowed = append(allowed, int32(id))
				if id == endToken || (id < endToken && strings.ContainsRune(`"]},`, rune(id))) {
					closers = append(closers, int32(id))
				}
			}
		}
		if probe := random.Int32N(int32(len(logits))); m.Allows(probe) != (logits[probe] == 0) {
			t.Errorf("after %q, Allows and Mask differ on token %d", text, probe)
		}
		if len(closers) > 0 && random.IntN(60) < 10+step {
			allowed = closers
			if step > 200 && random.IntN(4) > 0 {
				allowed = closers[len(closers)-1:]
			}
		}
		token := allowed[random.IntN(len(allowed))]
		if !m.Accept(token) {
			t.Fatalf("after %q, the allowed token %d is not accepted", text, token)
		}
		if token == endToken {
			return string(text), finished
		}
		text = append(text, m.vocabulary.pieces[token]...)
	}
	return string(text), tooLong
}

var newValidator = grammartest.NewValidator
