// Package jsontree reads and writes JSON without losing the order of keys or the spelling of numbers.
package jsontree

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 128

// Kind is a JSON type. Kinds are bits, so that several make a set.
type Kind uint8

// The kinds.
const (
	Null Kind = 1 << iota
	Bool
	Number
	String
	Array
	Object

	Any = Object<<1 - 1
)

// Value is a JSON value. Its methods take nil for an absent one.
type Value struct {
	Kind  Kind
	Text  string   // a string's content, or another scalar as it was written
	Keys  []string // an object's, each once
	Items []*Value // an array's items, or the values of Keys
}

// Is reports whether v is of one of these kinds.
func (v *Value) Is(kinds Kind) bool { return v != nil && v.Kind&kinds != 0 }

// Get returns an object's member, or nil.
func (v *Value) Get(key string) *Value {
	if v != nil {
		if i := slices.Index(v.Keys, key); i >= 0 {
			return v.Items[i]
		}
	}
	return nil
}

// Set adds a member to an object, or replaces its value.
func (v *Value) Set(key string, item *Value) {
	if i := slices.Index(v.Keys, key); i >= 0 {
		v.Items[i] = item
		return
	}
	v.Keys = append(v.Keys, key)
	v.Items = append(v.Items, item)
}

// List returns an array's items, or nil.
func (v *Value) List() []*Value {
	if v.Is(Array) {
		return v.Items
	}
	return nil
}

// Parse reads one value. Invalid UTF-8 becomes U+FFFD, and a repeated key keeps its first place and last value.
func Parse(text string) (*Value, error) { return parse(text, false) }

// ParseWhole is Parse, but refuses a key that is repeated with another value, since one of the two would be lost.
func ParseWhole(text string) (*Value, error) { return parse(text, true) }

func parse(text string, whole bool) (*Value, error) {
	if data := []byte(text); !json.Valid(data) {
		return nil, json.Unmarshal(data, new(json.RawMessage))
	}
	r := reader{rest: strings.ToValidUTF8(text, "\uFFFD"), whole: whole}
	return r.value(0)
}

// reader walks text that is known to be valid.
type reader struct {
	rest  string
	whole bool
}

func (r *reader) next() byte {
	r.rest = strings.TrimLeft(r.rest, " \t\r\n,:")
	return r.rest[0]
}

func (r *reader) take(n int) string {
	text := r.rest[:n]
	r.rest = r.rest[n:]
	return text
}

func (r *reader) value(depth int) (*Value, error) {
	switch r.next() {
	case '"':
		text, err := r.text()
		return &Value{Kind: String, Text: text}, err
	case '[':
		return r.members(Array, ']', depth)
	case '{':
		return r.members(Object, '}', depth)
	case 'n':
		return &Value{Kind: Null, Text: r.take(len("null"))}, nil
	case 't':
		return &Value{Kind: Bool, Text: r.take(len("true"))}, nil
	case 'f':
		return &Value{Kind: Bool, Text: r.take(len("false"))}, nil
	}
	return &Value{Kind: Number, Text: r.take(len(r.rest) - len(strings.TrimLeft(r.rest, "+-.0123456789eE")))}, nil
}

func (r *reader) text() (text string, err error) {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := r.take(end + 1)
	if !escaped {
		return quoted[1:end], nil
	}
	err = json.Unmarshal([]byte(quoted), &text)
	return text, err
}

func (r *reader) members(kind Kind, closer byte, depth int) (*Value, error) {
	if depth == MaxDepth {
		return nil, fmt.Errorf("it nests more than %d levels deep", MaxDepth)
	}
	v, places := &Value{Kind: kind}, map[string]int{}
	for r.take(1); r.next() != closer; {
		place := len(v.Items)
		if kind == Object {
			key, err := r.text()
			if err != nil {
				return nil, err
			}
			if earlier, repeated := places[key]; repeated {
				place = earlier
			} else {
				v.Keys, places[key] = append(v.Keys, key), place
			}
		}
		item, err := r.value(depth + 1)
		switch {
		case err != nil:
			return nil, err
		case place == len(v.Items):
			v.Items = append(v.Items, item)
		case r.whole && item.String() != v.Items[place].String():
			return nil, fmt.Errorf("it has two values for the key %.40q", v.Keys[place])
		default:
			v.Items[place] = item
		}
	}
	r.take(1)
	return v, nil
}
