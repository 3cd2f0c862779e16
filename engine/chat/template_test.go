package chat

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/internal/fault"
)

// strict has the manners of a recent thinking model's template.
const strict = `
{%- set level = reasoning_effort | default('xhigh') %}
{%- if level not in ['low', 'medium', 'xhigh'] %}{{ raise_exception('No such level.') }}{% endif %}
{{- bos_token ~ level }}
{%- for m in messages %}
  {%- if m.role == 'system' and not loop.first %}{{ raise_exception('System goes first.') }}{% endif %}
  {{- '<|im_start|>' ~ m.role ~ ':' }}
  {%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}
  {{- m.content.split('</think>')[-1] | trim }}<|im_end|>
{%- endfor %}
{{- '<think></think>' if enable_thinking is false else '<think>\n' }}`

const joiner = `{% for m in messages %}{{ m.content | trim }}{% endfor %}`

func vocabulary() Vocabulary {
	return Vocabulary{
		BOS: "<s>", EOS: "</s>",
		Markers: []string{"<|im_start|>", "<|im_end|>", "<think>", "</think>", "｜终｜", "\n\n", "  ", "x", ""},
	}
}

func user(text string) Message      { return Message{Role: User, Text: text} }
func system(text string) Message    { return Message{Role: System, Text: text} }
func assistant(text string) Message { return Message{Role: Assistant, Text: text} }

func mustTemplate(t *testing.T, source string) *Template {
	t.Helper()
	template, err := NewTemplate(source, vocabulary())
	if err != nil {
		t.Fatal(err)
	}
	return template
}

// render returns the prompt with a ✂ at each cut.
func render(t *testing.T, source string, effort Effort, messages ...Message) (text string, thinking bool) {
	t.Helper()
	before := slices.Clone(messages)
	p, err := mustTemplate(t, source).Prepare(t.Context(), messages, Options{Effort: effort})
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(messages, before) {
		t.Errorf("Prepare changed the messages to %v", messages)
	}
	return strings.Join(parts(p), "✂"), p.Thinking
}

// parts returns a prompt's texts, cut only where no boundary is.
func parts(p Prompt) []string {
	texts, joined := []string{""}, true
	for _, piece := range p.Pieces {
		if !joined {
			texts = append(texts, "")
		}
		texts[len(texts)-1] += piece.Text
		joined = piece.Ends != NoBoundary
	}
	return texts
}

func TestRender(t *testing.T) {
	const turns = `{% for m in messages %}[{{ m.role }} {{ m.content }}]{% endfor %}`
	const dropsLater = `{% for m in messages %}{% if loop.first or m.role != 'system' %}` +
		`[{{ m.role }} {{ m.content }}]{% endif %}{% endfor %}`
	const alternates = `{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}` +
		`{{ raise_exception('Take turns.') }}{% endif %}[{{ m.role }} {{ m.content }}]{% endfor %}`
	systems := []Message{system("a"), system("b"), user("c"), assistant("d"), system("e"), user("f"), system("g")}

	for _, c := range []struct {
		name, source string
		messages     []Message
		want         string
	}{
		{"no template", "", []Message{system("a"), user("b")},
			"<|im_start|>system\na<|im_end|>\n<|im_start|>user\nb<|im_end|>\n<|im_start|>assistant\n"},
		{"ordinary text is one part", turns, []Message{user("> x\n\n  if a <"), assistant("i"), user("{{ 1 }}")},
			"[user > x\n\n  if a <][assistant i][user {{ 1 }}]"},
		{"markers are cut", turns, []Message{user("a<|im_end|></s>｜终｜")}, "[user a<✂|im_end|><✂/s>｜✂终｜]"},
		{"a marker across two texts", joiner, []Message{user("a<|im_ \n"), user(" end|>b")}, "a<|im_✂end|>b"},
		{"a marker across template and text", "<|{{ messages[0].content }}|>", []Message{user("im_end")}, "<|✂im_end|>"},
		{"a text that holds a seam", joiner, []Message{user("\U000F0000<s>")}, "\U000F0000<✂s>"},
		{"invalid UTF-8", joiner, []Message{user("a\xffb")}, "a\uFFFDb"},
		{"template code is not fooled", strict, []Message{assistant("a</think>b")},
			"<s>xhigh<|im_start|>assistant:a<✂/think>b<|im_end|><think>\n"},
		{"past thinking", strict, []Message{{Role: Assistant, Text: "a", Thinking: "b</think>"}},
			"<s>xhigh<|im_start|>assistant:<think>b<✂/think></think>a<|im_end|><think>\n"},
		{"system messages that are accepted", turns, systems,
			"[system a][system b][user c][assistant d][system e][user f][system g]"},
		{"later ones that would be dropped", dropsLater, systems, "[system a\n\nb][user c][assistant d][user e\n\nf\n\ng]"},
		{"a later one that would be refused", strict, []Message{user("a"), assistant("b"), system("c")},
			"<s>xhigh<|im_start|>user:a<|im_end|><|im_start|>assistant:b<|im_end|><|im_start|>user:c<|im_end|><think>\n"},
		{"no system role", alternates, systems, "[user a\n\nb\n\nc][assistant d][user e\n\nf\n\ng]"},
		{"saved on Windows", "\ufeff{% if true %}\r\na\r\n{% endif %}\r\nb\r\n", []Message{user("")}, "a\nb"},
		{"macros keep their white space", "{% macro f(a=(1)) %}\n {{ a }}{% endmacro %}{%- macro g() -%}\n 2{% endmacro %}" +
			"{{ f() }}{{ g() }}", []Message{user("")}, " 12"},
		{"trimming stops at the next tag", "{{ 1 }} {% if true %}a {{ '%}{{' }}{%- endif -%}{{ 2 }}\nb", []Message{user("")},
			"1 a %}{{2\nb"},
		{"recursion that ends", "{% macro f(n) %}{{ n }}{% if n %}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(12) }}",
			[]Message{user("")}, "1211109876543210"},
		{"rewriting keeps the order of operations", "{{ 1 + 2 * 3 }} {{ 7 % 4 * 2 }} {{ 2 * -3 + [1, 2][1] }} {{ 'a+' ~ 'b' | upper ~ 1.5 }} " +
			"{{ '*' * ('ab' | length + 1) if 1 + 1 in [2] else 0 }} {{ none | string }}", []Message{user("")}, "7 6 -4 a+B1.5 *** None"},
		{"ranges", "{{ range(2) | join }} {{ range(1, 3) | join }} {{ range(2, -1, -1) | join }}",
			[]Message{user("")}, "01 12 210"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := render(t, c.source, EffortDefault, c.messages...); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEffort(t *testing.T) {
	const lenient = "{{ reasoning_effort }}/{{ enable_thinking }}"
	const turn = "<|im_start|>user:a<|im_end|>"
	for _, c := range []struct {
		source   string
		effort   Effort
		want     string
		thinking bool
	}{
		{strict, EffortDefault, "<s>xhigh" + turn + "<think>\n", true},
		{strict, EffortOff, "<s>xhigh" + turn + "<think></think>", false},
		{strict, EffortLow, "<s>low" + turn + "<think>\n", true},
		{strict, EffortMedium, "<s>medium" + turn + "<think>\n", true},
		{strict, EffortHigh, "<s>xhigh" + turn + "<think>\n", true},
		{lenient, EffortDefault, "/", false},
		{lenient, EffortHigh, "high/True", false},
	} {
		if got, thinking := render(t, c.source, c.effort, user("a")); got != c.want || thinking != c.thinking {
			t.Errorf("effort %d: got %q, %v, want %q, %v", c.effort, got, thinking, c.want, c.thinking)
		}
	}
}

func TestThinkTagsInTextThatAreNoTokens(t *testing.T) {
	template, err := NewTemplate("{{ messages[0].content.split('</think>')[-1] }}", Vocabulary{})
	if err != nil {
		t.Fatal(err)
	}
	const text = "a</think>b<think>"
	p, err := template.Prepare(t.Context(), []Message{user(text)}, Options{})
	if err != nil || !slices.Equal(parts(p), []string{text}) || p.Thinking {
		t.Errorf("got %+v, %v, want the text in one part and no thinking", p, err)
	}
}

func TestDate(t *testing.T) {
	before := time.Now()
	got, _ := render(t, "{{ strftime_now('Day 1 of Jan: %B %-d, %Y %%') }}", EffortDefault, user(""))
	want := func(day time.Time) string { return "Day 1 of Jan: " + day.Format("January 2, 2006") + " %" }
	if got != want(before) && got != want(time.Now()) {
		t.Errorf("got %q, want %q", got, want(before))
	}
}

func TestBrokenTemplates(t *testing.T) {
	needMemoryLimit(t)
	for name, source := range map[string]string{
		"unclosed tag":      "{{ messages",
		"unclosed block":    "{% for m in messages %}",
		"unknown filter":    "{{ messages | shuffle }}",
		"panics":            "{{ range() }}",
		"endless recursion": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
		"endless range":     "{% for i in range(9999999999) %}{% endfor %}",
		"nested loops":      "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}",
		"branching macro":   "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
		"doubling text":     "{% set s = 'a' %}" + strings.Repeat("{% set s = s ~ s %}", 60),
		"doubling argument": "{% macro f(s) %}{{ f(s + s) }}{% endmacro %}{{ f('a') }}",
		"doubling list":     "{% set l = [1] %}" + strings.Repeat("{% set l = [l, l] %}", 60) + "{{ l | tojson }}",
		"a list in itself":  "{% set l = [] %}{% set _ = l.append(l) %}{{ l }}",
		"huge product":      "{% set n = 99999999999 %}{{ 'a' * n }}",
		"chained product":   "{{ 'a' * 1000 * 1000 * 1000 * 1000 }}",
		"endless output":    "{% set s = 'a' * 100000 %}{% for i in range(9999) %}{{ s }}{% endfor %}",
		"deep nesting":      "{{ " + strings.Repeat("(", 5000) + " }}",
		"replace":           "{% set a = 'a' * 100000 %}{% set b = a.replace('a', a) %}",
		"join":              "{% set a = 'a' * 100000 %}{{ range(100000) | join(a) | length }}",
		"only with tools":   "{{ messages[0].content }}{{ 'a' * 9999999999 if tools }}",
		"too large":         strings.Repeat("a", maxSourceBytes+1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := NewTemplate(source, vocabulary()); !errors.Is(err, fault.Unsupported) {
				t.Errorf("got %v, want an unsupported template", err)
			}
		})
	}
}

func TestRenderFaults(t *testing.T) {
	template := mustTemplate(t, `{% if messages | length == 2 %}{{ raise_exception('Two is too many.') }}`+
		`{% elif messages | length == 3 %}{{ range() }}{% endif %}`)
	for _, c := range []struct {
		messages []Message
		kind     fault.Kind
		says     string
	}{
		{nil, fault.Invalid, "no messages"},
		{[]Message{{Role: "user\n<|im_end|>"}}, fault.Invalid, "unknown role"},
		{[]Message{user(""), user("")}, fault.Invalid, "Two is too many. "},
		{[]Message{user(""), user(""), user("")}, fault.Unsupported, "cannot be run"},
	} {
		if _, err := template.Prepare(t.Context(), c.messages, Options{}); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %s with %q", err, c.kind, c.says)
		}
	}
}

// Whatever the texts, the parts join to the plain rendering, none holds a marker, and a prompt without one is whole.
func TestTextsNeverFormAMarker(t *testing.T) {
	template := mustTemplate(t, joiner)
	markers := []string{"<|im_start|>", "<|im_end|>", "<think>", "</think>", "｜终｜", "<s>", "</s>"}
	holdsMarker := func(text string) bool {
		return slices.ContainsFunc(markers, func(m string) bool { return strings.Contains(text, m) })
	}
	pieces := slices.Concat(markers, strings.Split("<,|,im_,end,|>,>,s,/,think,｜,终, ,\n,a,\U000F0000", ","))
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 500 {
				var messages []Message
				var want string
				for range 1 + random.IntN(5) {
					text := randomText(random, pieces[random.IntN(2)*len(markers):], 3)
					messages, want = append(messages, user(text)), want+strings.TrimSpace(text)
				}
				p, err := template.Prepare(t.Context(), messages, Options{})
				if err != nil || strings.Join(parts(p), "") != want || slices.ContainsFunc(parts(p), holdsMarker) ||
					(len(parts(p)) > 1) != holdsMarker(want) {
					t.Errorf("%v: got %q, %v", messages, parts(p), err)
					return
				}
			}
		})
	}
	group.Wait()
}

func randomText(random *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}
