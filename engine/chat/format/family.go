// Package format knows how each family of models spells its thinking and its tool calls. It tells the family from a
// rendered template, writes instructions and past calls, and gives a reply its grammar and its parser.
//
// All that is particular to a family is in its file, as one Family. To add one, write that file and list it in families.
package format

import (
	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// Family is how some models write and read. It is read-only.
type Family struct {
	Thinking    Tags
	Result      Tags   // around a tool's result, where the template has no role for one
	ResultRole  string // a role for results that the models know, though their template does not name it; may be empty
	Instruction string // tells a model how to call, where its template does not

	// shownIn reports whether a rendered conversation with tools asks for this family's calls.
	shownIn func(rendered string) bool
	// writeCalls writes past calls as the model would have. hide guards the client's text.
	writeCalls func(calls []Call, hide func(string) string) string
	// rules returns the grammar of up to most calls.
	rules func(c *grammar.Compiler, tools []*tool, most int) (callRules, error)
	// open moves past the opening of a call, and returns its reader, or nil if no call opens here.
	open func(l *lookahead, r *reading, leading bool) callReader
	// tags are what calls open with.
	tags []string
	// untagged says that the models often leave those out, and begin their reply with the call's JSON.
	untagged bool
}

// Tags are what stands before and after something.
type Tags struct{ Open, Close string }

// Call is a call that a model has made.
type Call struct {
	Name      string
	Arguments *jsontree.Value // an object
}

// families is tried in order.
var families = []*Family{qwen, granite, hermes}

// Detect finds the family in a rendered conversation with tools. Without one, it returns Default.
func Detect(rendered string) (f *Family, known bool) {
	for _, f := range families {
		if f.shownIn(rendered) {
			return f, true
		}
	}
	return Default(), false
}

// Default is the family whose calls are asked of a model that knows none of the others.
func Default() *Family { return hermes }

// Markers returns the tags that have a meaning to templates, even where the tokenizer does not know them.
func Markers() []string {
	var markers []string
	for _, f := range families {
		markers = append(markers, f.Thinking.Open, f.Thinking.Close, f.Result.Open, f.Result.Close)
	}
	return markers
}

// WriteCalls writes past calls as the model would have, where its template does not. hide guards the client's text.
func (f *Family) WriteCalls(calls []Call, hide func(string) string) string {
	return f.writeCalls(calls, hide)
}

// EndThinking closes a think block that holds no open code fence.
func (f *Family) EndThinking() string { return "\n" + f.Thinking.Close + "\n\n" }

// SplitThinking takes off the think block that a past reply begins with, if it has a closed one.
func (f *Family) SplitThinking(reply string) (thinking, answer string, found bool) {
	p := newParser(&reading{family: f})
	for _, d := range p.Write(reply, Ended) {
		if d.Kind == DeltaThinking {
			thinking += d.Text
		} else {
			answer += d.Text
		}
	}
	return thinking, answer, p.thought != nil && !p.Thinking()
}
