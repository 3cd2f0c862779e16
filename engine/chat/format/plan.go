package format

import (
	"context"
	"errors"
	"slices"

	"shale/engine/grammar"
	"shale/engine/jsontree"
	"shale/internal/fault"
)

// maxCalls bounds the calls that a grammar holds together, in which a weak model may otherwise never stop calling.
const maxCalls = 64

// Request is all that decides what a reply may be.
type Request struct {
	Tools    []Tool // those that may be called
	Required bool   // the reply is calls
	Banned   bool   // the prompt shows tools, but the reply opens no call
	OneCall  bool   // where calls are required, there is only one
	Answer   grammar.Format

	Thinking bool // the prompt has opened a think block
	MayThink bool // the model can open one itself
	Begun    bool // the prompt holds the start of the answer
	Untaught bool // the model's own template has no tools, so it may well leave out their tags
}

// Tool is a function that the model may call.
type Tool struct {
	Name   string
	Schema *jsontree.Value
	Strict bool // each call fits all of the schema
}

// tool is a Tool whose schema was read.
type tool struct {
	Tool
	arguments *grammar.Arguments
}

func (t *tool) refusal(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	remedy := "Change the schema, or leave the choice of a tool to the model."
	if t.Strict {
		remedy = `Change that part of it, or leave out "strict".`
	}
	return fault.New(fault.Invalid, "The schema of the tool %q cannot be enforced: %w.", t.Name, err).Fix("%s", remedy)
}

// callRules are the ways to write calls.
type callRules struct {
	forced *grammar.Rule // a whole reply of calls
	// Where the model chooses, free text that comes to an opener must go on as opened does, which begins with that.
	opener, opened *grammar.Rule
	// The same for calls without tags at the start of a reply.
	untaggedOpener, untagged *grammar.Rule
	// free, if set, is the whole reply where the model chooses. Then no opener is needed.
	free *grammar.Rule
}

// reading is how a reply is to be read.
type reading struct {
	family    *Family
	tools     map[string]*tool // empty where nothing is a call
	verbatim  bool             // all of the reply is answer
	thinking  bool             // the prompt has opened a think block
	mayThink  bool             // the model can open one itself
	framed    bool             // what the family writes around an answer is still to come
	untagged  bool             // JSON that opens the reply and names a declared tool is a call
	formatted bool             // an answer is JSON, so calls can only stand in its place
	bound     bool             // a grammar holds all that follows the thinking
	exact     bool             // a grammar gives calls their form, so nothing in them is a slip
	ownCalls  *grammar.Rule    // where the model chooses and a tool is strict, the calls that the grammar takes
}

// Plan is what a reply must match, and how it is read. It is read-only.
type Plan struct {
	// Grammar is what the whole reply must match, thinking included. It is nil where the reply is free.
	Grammar *grammar.Rule
	reading *reading
}

// NewParser starts a reply.
func (p Plan) NewParser() *Parser { return newParser(p.reading) }

// Plan compiles a request's schemas, until ctx ends. One that cannot be enforced is a fault.Invalid.
func (f *Family) Plan(ctx context.Context, r Request) (Plan, error) {
	read := &reading{family: f, thinking: r.Thinking, mayThink: r.MayThink, formatted: !r.Answer.Free(), tools: map[string]*tool{}}
	read.framed = !r.Begun || f.AnswerOpen == ""
	if !read.framed {
		return Plan{reading: read}, nil // no call follows such an answer
	}
	read.bound = read.formatted || r.Required
	read.untagged = !read.bound && (f.untagged || r.Untaught)
	read.exact = read.bound || slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Strict })

	c := grammar.NewCompiler(ctx)
	var answer *grammar.Rule
	if read.formatted {
		json, err := jsonAnswer(c, r.Answer)
		if err != nil {
			return Plan{}, err
		}
		answer = f.framed(json)
	}
	tools, err := readTools(c, r, read.bound)
	if err != nil {
		return Plan{}, err
	}
	for _, t := range tools {
		read.tools[t.Name] = t
	}
	if err := f.checkNames(tools, read); err != nil {
		return Plan{}, err
	}
	switch {
	case read.exact && len(tools) > 0:
		answer, err = f.withCalls(c, answer, tools, r, read)
	case r.Banned && answer == nil:
		answer = f.framed(grammar.Prose{Tag: anyOf(f.calls.tags()...), MayEnd: true}.Rule())
	}
	if answer == nil || err != nil {
		return Plan{reading: read}, err
	}
	return Plan{Grammar: f.withThinking(answer, r, read), reading: read}, nil
}

// jsonAnswer allows a space first, with which many tokenizers begin a word.
func jsonAnswer(c *grammar.Compiler, answer grammar.Format) (*grammar.Rule, error) {
	json, err := c.Answer(answer)
	if err != nil {
		return nil, err
	}
	return grammar.Sequence(grammar.Optional(grammar.Literal(" ")), json), nil
}

// readTools leaves out an ordinary tool that is held to a schema which nothing fits.
func readTools(c *grammar.Compiler, r Request, bound bool) ([]*tool, error) {
	var tools []*tool
	var impossible error
	for _, declared := range r.Tools {
		hold := grammar.Unheld
		if declared.Strict {
			hold = grammar.Strictly
		} else if bound {
			hold = grammar.Loosely
		}
		arguments, err := c.Arguments(declared.Schema, hold)
		t := &tool{declared, arguments}
		switch {
		case err == nil:
			tools = append(tools, t)
		case !t.Strict && errors.Is(err, grammar.ErrNoValue):
			impossible = t.refusal(err)
		default:
			return nil, t.refusal(err)
		}
	}
	if len(tools) == 0 && r.Required {
		return nil, impossible
	}
	return tools, nil
}

// withCalls is what may follow the thinking where a grammar holds the calls. answer is the formatted one, or nil.
func (f *Family) withCalls(c *grammar.Compiler, answer *grammar.Rule, tools []*tool, r Request, read *reading) (*grammar.Rule, error) {
	most := maxCalls
	if r.OneCall {
		most = 1
	}
	calls, err := f.calls.rules(c, tools, most)
	switch {
	case err != nil:
		return nil, err
	case r.Required:
		return calls.forced, nil
	case answer != nil:
		return grammar.Choice(answer, calls.forced), nil
	}
	read.ownCalls = calls.opened
	if calls.free != nil {
		return calls.free, nil
	}
	text := grammar.Prose{Scanner: markdown{}, Tag: calls.opener, Then: calls.opened, Resumes: true, MayEnd: true}.Rule()
	if !read.untagged || calls.untagged == nil {
		return text, nil
	}
	read.ownCalls = grammar.Choice(calls.opened, calls.untagged)
	return grammar.Choice(notBeginning(text, calls.untaggedOpener), grammar.Sequence(calls.untagged, text)), nil
}

// framed adds what the family writes around an answer.
func (f *Family) framed(text *grammar.Rule) *grammar.Rule {
	if m, headed := f.calls.(messages); headed {
		return m.answer(text)
	}
	return grammar.Sequence(text, grammar.Optional(grammar.Literal(f.answerClose)))
}

// checkNames refuses a tool whose name would be read as another, or as the start of its arguments.
func (f *Family) checkNames(tools []*tool, read *reading) error {
	for _, t := range tools {
		call := Call{t.Name, &jsontree.Value{Kind: jsontree.Object}}
		p := newParser(&reading{family: f, tools: read.tools, framed: true})
		p.answer.hasty = true
		deltas := p.Write(f.WriteCalls([]Call{call}, asItIs), Ended)
		if len(deltas) == 0 || deltas[0] != (Delta{DeltaCallStart, t.Name}) {
			return fault.New(fault.Invalid, "This model cannot write the name of the tool %.80q in a call.", t.Name).
				Fix("Use letters, digits, dots, dashes and underscores.")
		}
	}
	return nil
}

func notBeginning(rule, start *grammar.Rule) *grammar.Rule {
	return grammar.Except(rule, grammar.Sequence(start, grammar.Anything()))
}

// withThinking lets the model think freely before an answer.
func (f *Family) withThinking(answer *grammar.Rule, r Request, read *reading) *grammar.Rule {
	thought := func(scanner thoughtScanner) *grammar.Rule {
		closer := grammar.Literal(f.Thinking.Close)
		then := grammar.Sequence(closer, grammar.Repeat(grammar.Literal("\n"), 2), answer)
		return grammar.Prose{Scanner: scanner, Tag: closer, Then: then, MayEnd: !read.bound}.Rule()
	}
	scanner := newThoughtScanner(f.Thinking)
	switch {
	case r.Thinking:
		return thought(scanner)
	case r.MayThink:
		opener := grammar.Sequence(grammar.Gap(), grammar.Literal(f.Thinking.Open))
		skipped := grammar.Sequence(grammar.Optional(grammar.Literal(f.Thinking.Close)), notBeginning(answer, opener))
		return grammar.Choice(grammar.Sequence(opener, thought(scanner.afterAll(f.Thinking.Open))), skipped)
	}
	return answer
}
