package chat

import (
	"shale/engine/grammar"
	"shale/engine/jsontree"
	"shale/fault"
)

// maxForcedCalls bounds the calls of a constrained reply, in which a weak model may otherwise never stop calling.
const maxForcedCalls = 16

// constraint returns what a reply must match, or nil. mayThink says that the model can open a think block itself.
func (f callFormat) constraint(tools []tool, o Options, thinking, mayThink bool) (*grammar.Grammar, error) {
	answer, err := f.answerRule(tools, o)
	if answer == nil || err != nil {
		return nil, err
	}
	thought := grammar.Sequence(grammar.Avoiding(thinkClose), grammar.Literal(thinkClose), grammar.Repeat(grammar.Literal("\n"), 0, 2))
	if thinking {
		answer = grammar.Sequence(thought, answer)
	} else if mayThink {
		answer = grammar.Sequence(grammar.Optional(grammar.Sequence(grammar.Literal(thinkOpen), thought)), answer)
	}
	g, possible := grammar.New(answer)
	if !possible {
		return nil, fault.New(fault.Invalid, "No reply can fit the request's tools and format.").Fix("Loosen their schemas.")
	}
	return g, nil
}

func (f callFormat) answerRule(tools []tool, o Options) (*grammar.Rule, error) {
	mode := o.ToolChoice.Mode
	if o.Format.Free() {
		switch {
		case mode == ChoiceRequired:
			return f.callsRule(tools, o)
		case mode == ChoiceNone && len(tools) > 0:
			return grammar.Avoiding(callOpen, listOpen, functionOpen), nil
		}
		return nil, nil
	}
	answer, err := o.Format.Rule()
	if err != nil {
		return nil, err
	}
	answer = grammar.Sequence(grammar.Optional(grammar.Literal(" ")), answer)
	if mode == ChoiceNone || len(tools) == 0 {
		return answer, nil
	}
	calls, err := f.callsRule(tools, o)
	if mode == ChoiceRequired {
		return calls, err
	}
	return grammar.Choice(answer, calls), err
}

func (f callFormat) callsRule(tools []tool, o Options) (*grammar.Rule, error) {
	literal, sequence := grammar.Literal, grammar.Sequence
	var calls []*grammar.Rule
	// No value may hold what the parser would take for its end.
	text := grammar.Avoiding(parameterClose, parameterOpen, functionClose)
	for _, t := range tools {
		if o.ToolChoice.Name != "" && o.ToolChoice.Name != t.name {
			continue
		}
		call, err := f.callRule(t, text)
		if err != nil {
			return nil, fault.New(fault.Invalid, "The schema of the tool %q cannot be enforced: %w.", t.name, err).
				Fix("Change the schema, or leave the choice of a tool to the model.")
		}
		calls = append(calls, call)
	}
	call, more := grammar.Choice(calls...), maxForcedCalls-1
	if o.SingleCall || o.ToolChoice.Name != "" {
		more = 0
	}
	if gap := grammar.Gap(); f == listFormat {
		return sequence(grammar.Choice(literal(listOpen), literal(callOpen)), gap, literal("["), gap, call,
			grammar.Repeat(sequence(literal(","), gap, call), 0, more), gap, literal("]")), nil
	}
	call = sequence(literal(callOpen+"\n"), call, literal("\n"+callClose))
	return sequence(call, grammar.Repeat(sequence(literal("\n"), call), 0, more)), nil
}

func (f callFormat) callRule(t tool, text *grammar.Rule) (*grammar.Rule, error) {
	literal, sequence := grammar.Literal, grammar.Sequence
	if f == taggedFormat {
		arguments, err := grammar.TaggedArguments(t.schema, text, func(name string, value *grammar.Rule) *grammar.Rule {
			if !isTagName(name) {
				return grammar.Choice()
			}
			return sequence(literal(parameterOpen+name+">\n"), value, literal("\n"+parameterClose+"\n"))
		})
		return sequence(literal(functionOpen+t.name+">\n"), arguments, literal(functionClose)), err
	}
	arguments, err := grammar.Arguments(t.schema)
	gap := grammar.Gap()
	name, comma := literal(`"name": `+jsontree.Quote(t.name)), sequence(literal(","), gap)
	arguments = sequence(literal(`"arguments": `), arguments)
	members := sequence(name, comma, arguments)
	if f == listFormat {
		members = grammar.Choice(members, sequence(arguments, comma, name))
	}
	return sequence(literal("{"), gap, members, gap, literal("}")), err
}
