package grammar

import (
	"bytes"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/schema"
	"shale/engine/jsontree"
)

// style is how the values of a schema are written.
type style struct {
	numbers numbers.Spelling
	ordered bool // properties come in the schema's order, and other members after them

	notation *Notation // nil for JSON
	quotes   tagSet    // the notation's
}

// anyOrder returns the style that holds every spelling which s does.
func (s *style) anyOrder() *style {
	if s.ordered {
		return argumentsStyle
	}
	return s
}

var (
	answerStyle    = &style{numbers: schema.Spelling(true), ordered: true}
	argumentsStyle = &style{numbers: schema.Spelling(false)}
)

// value is before a JSON value.
type value struct {
	*schema.Value
	style *style
}

var (
	valueBytes  = bytesOf(`ntf"<[{-0123456789`)
	numberBytes = bytesOf("+-.0123456789eE")
)

func (a *automaton) value(v *schema.Value, s *style) *state {
	if v.Kinds() == 0 {
		return nil
	}
	return a.intern(value{v, s}, false, valueBytes)
}

func (v value) next(a *automaton, b byte) *state {
	var options []*state
	word := func(constant schema.Constants, text string) {
		if v.Constants&constant != 0 {
			options = append(options, a.literal(text[1:]))
		}
	}
	switch b {
	case 'n':
		word(schema.Null, "null")
	case 't':
		word(schema.True, "true")
	case 'f':
		word(schema.False, "false")
	case '"':
		for _, set := range v.Strings {
			options = append(options, a.text(text{set, set.Start(), true}))
		}
	case '<':
		for i := 0; v.style.notation != nil && i < len(v.Strings); i++ {
			options = append(options, v.style.taggedString(a, v.Strings[i]))
		}
	case '[':
		for _, shape := range v.Arrays {
			options = append(options, a.openArray(shape, v.style))
		}
	case '{':
		for _, shape := range v.Objects {
			options = append(options, a.openObject(shape, v.style))
		}
	default:
		for _, set := range v.Numbers {
			options = append(options, number{set, v.style, ""}.next(a, b))
		}
	}
	return a.either(options...)
}

// number is within a number of a set.
type number struct {
	set   *numbers.Set
	style *style
	text  string
}

func (n number) next(a *automaton, b byte) *state {
	n.text += string(b)
	begins, is := n.set.Read(a.meter, n.text, n.style.numbers)
	if !begins {
		return nil
	}
	return a.intern(n, is, numberBytes)
}

// closeOrGoOn is what follows an opening bracket or a member: the closing one if it may, or more.
func (a *automaton) closeOrGoOn(first, mayClose bool, closer string, more *state) *state {
	var closing *state
	if mayClose {
		closing = a.literal(closer)
	}
	if first {
		return a.prepend(a.gap, a.either(closing, more))
	}
	return a.either(a.prepend(a.gap, closing), a.chain(a.literal(","), a.gap, more))
}

// lastValue returns where the value begins that a text ends in.
func (s *style) lastValue(text []byte) int {
	at, depth := len(text), 0
	for {
		at--
		switch b := text[at]; {
		case s.notation != nil && bytes.HasSuffix(text[:at+1], []byte(s.notation.Quote)):
			at = bytes.LastIndex(text[:at+1-len(s.notation.Quote)], []byte(s.notation.Quote))
		case b == '"':
			at = openingQuote(text[:at])
		case b == ']' || b == '}':
			depth++
		case b == '[' || b == '{':
			depth--
		default:
			if depth == 0 {
				return bytes.LastIndexAny(text, "[, \t\n") + 1
			}
		}
		if depth == 0 {
			return at
		}
	}
}

// openingQuote finds the start of the string that a text ends in. Within it, each quote follows a backslash.
func openingQuote(text []byte) int {
	at := bytes.LastIndexByte(text, '"')
	for at > 0 && text[at-1] == '\\' {
		at = bytes.LastIndexByte(text[:at], '"')
	}
	return at
}

// parse reads a value that the automaton has matched. It fails only on one that nests too deeply for any client to get.
func (s *style) parse(a *automaton, text string) *jsontree.Value {
	a.meter.Spend(4 + len(text)/4)
	if s.notation != nil {
		text = s.notation.ToJSON(text)
	}
	v, _ := jsontree.Parse(text)
	return v
}
