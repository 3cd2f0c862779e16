// Package format knows how each family of models spells its thinking and its tool calls. It tells the family from a
// rendered template, writes instructions and past calls, and gives a reply its grammar and its parser.
//
// All that is particular to a family is in its file, as a Family for each of its generations. To add one, write that file
// and list it in families. Most need no more than a spelling.
package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// Family is how some models write and read. It is read-only.
type Family struct {
	Name       string
	Thinking   Tags
	AnswerOpen string // what the model writes before its answer, after the thinking or in its place
	Aside      Tags   // around what it says before its calls
	ResultRole string // a role for results that the models know, though their template does not name it; may be empty
	// AlwaysTold says that the models need an instruction even where their template lists the tools.
	AlwaysTold bool
	// Thinks says that the models do so, though their template does not spell Thinking in one piece.
	Thinks bool

	instruction string // how to call, if an example would not do
	padding     string // what the model writes after its thinking
	answerClose string // what it writes after an answer that ends its turn
	callID      string // a format for a call's name and number, where the models know such ids
	untagged    bool   // the models often leave out the tags of a call, and begin their reply with its JSON

	// signs are what a rendered conversation with tools and a call holds.
	signs []string
	calls syntax
}

// syntax is a way to write calls.
type syntax interface {
	// tags are what calls open with, the one that the models use first.
	tags() []string
	// write writes past calls as the model would have. hide guards the client's text.
	write(calls []Call, hide func(string) string) string
	// rules returns the grammar of up to most calls.
	rules(c *grammar.Compiler, tools []*tool, most int) (callRules, error)
	// open moves past the opening of a call, and returns its reader, or nil if no call opens here.
	open(l *lookahead, r *reading, leading bool) callReader
}

// messages is a syntax in which the answer too has a header, so that all of a reply is its readers' to read.
type messages interface {
	first() callReader
	// answer puts the header before the rule of an answer's text.
	answer(text *grammar.Rule) *grammar.Rule
}

// Tags are what stands before and after something.
type Tags struct{ Open, Close string }

// Call is a call that a model has made.
type Call struct {
	Name      string
	Arguments *jsontree.Value // an object
}

// thinkTags is how most families think.
var thinkTags = Tags{"<think>", "</think>"}

// ResultTags stand around a tool's result, where the template has no role for one.
func ResultTags() Tags { return Tags{"<tool_response>", "</tool_response>"} }

// families is tried in order.
var families = slices.Concat([]*Family{gptOSS, gemma, miniMax, nemotronNano}, glm, deepSeek, kimi, mistral, []*Family{qwen, granite, hermes})

// Detect finds the family in a rendered conversation with tools. Without one, it returns Default.
func Detect(rendered string) (f *Family, known bool) {
	for _, f := range families {
		if !slices.ContainsFunc(f.signs, func(sign string) bool { return !strings.Contains(rendered, sign) }) {
			return f, true
		}
	}
	return Default(), false
}

// Default is the family whose calls are asked of a model that knows none of the others.
func Default() *Family { return hermes }

// WithThinking returns a family that differs from f in how it marks its thinking.
func (f *Family) WithThinking(tags Tags) *Family {
	other := *f
	other.Thinking, other.padding = tags, ""
	return &other
}

// WriteCalls writes past calls as the model would have, where its template does not. hide guards the client's text.
func (f *Family) WriteCalls(calls []Call, hide func(string) string) string {
	return f.calls.write(calls, hide)
}

// Instruction tells a model how to call, where its template does not.
func (f *Family) Instruction() string {
	arguments, _ := jsontree.Parse(`{"a parameter": "its value"}`)
	example := f.calls.write([]Call{{"tool_name", arguments}}, asItIs)
	return cmp.Or(f.instruction, "To call a tool, write this, with its name and arguments:\n"+example)
}

func asItIs(text string) string { return text }

// CallOpen returns the tag with which a template begins the calls of a turn. It may begin each of them so.
func (f *Family) CallOpen() string { return f.calls.tags()[0] }

// CallID returns the id of a call that has so many before it in the conversation. Mistral's templates insist on nine
// letters or digits, and others take any.
func (f *Family) CallID(name string, number int) string {
	return fmt.Sprintf(cmp.Or(f.callID, "%09[2]d"), name, number)
}

// EndThinking closes a think block that holds no open code fence.
func (f *Family) EndThinking() string { return "\n" + f.Thinking.Close + f.padding }

// SplitThinking takes off the think block that a past reply begins with, if it has a closed one.
func (f *Family) SplitThinking(reply string) (thinking, answer string, found bool) {
	p := newParser(&reading{family: f, framed: true})
	for _, d := range p.Write(reply, Ended) {
		if d.Kind == DeltaThinking {
			thinking += d.Text
		} else {
			answer += d.Text
		}
	}
	return thinking, answer, p.thought != nil && !p.Thinking()
}
