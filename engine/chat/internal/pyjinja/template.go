// Package pyjinja renders a chat template as Python's Jinja does within transformers.
//
// The Jinja library runs statements well, but its operators, filters, tests and methods often differ from Python's, and
// ignore what they do not know. So a template is first rewritten to call the builtins of this package for all of those.
// What they lack is an error. Nothing here limits time or memory.
package pyjinja

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
)

// Refusal is the message of a template's own raise_exception.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Template is a compiled template.
type Template struct{ compiled *jinja.Template }

// Compile reads a template's source.
func Compile(source string) (t *Template, err error) {
	defer catch(&err)
	compiled, err := jinja.Compile(rewrite(source))
	if err != nil {
		return nil, err
	}
	return &Template{compiled}, nil
}

// Render runs the template with the members of an object as its variables. Their texts may hold a seam: a character that
// is never escaped, and that counts for nothing in their order.
func (t *Template) Render(names *jsontree.Value, seam string) (text string, err error) {
	defer catch(&err)
	variables := toJinja(names).AsDict().Data
	variables[dispatcher] = jinja.NewCallable(dispatcher, func(args []value, named map[string]value) (value, error) {
		return call{args: args[1:], named: named, seam: seam}.run(args[0].AsString()), nil
	})
	for name := range functions() {
		variables[name] = jinja.NewCallable(name, func(args []value, named map[string]value) (value, error) {
			return call{args: args, named: named}.run(name), nil
		})
	}
	return t.compiled.RenderValues(variables)
}

// fail ends a Compile or Render with an error.
func fail(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

// catch also reports the library's panic at a value of the wrong type.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case error:
		*err = p
	default:
		*err = fmt.Errorf("%v", p)
	}
}

// dispatcher is the function through which a rewritten template calls a builtin, by its name.
const dispatcher = "_shale"

// builtin is a function, an operator, a filter ("|trim"), a test ("is odd") or a method (".split").
type builtin struct {
	parameters string // the names of those after the first, or variadic
	run        func(c call) value
}

const variadic = "*"

var builtins = map[string]builtin{}

//nolint:gochecknoinits // Some builtins call others by name, so the table cannot be its own initializer.
func init() {
	for _, table := range []map[string]builtin{functions(), operators(), tests(), textBuiltins(), collectionBuiltins()} {
		maps.Copy(builtins, table)
	}
}

// call is one use of a builtin. The first argument is the subject of a filter, test or method.
type call struct {
	args  []value
	named map[string]value
	seam  string
}

func (c call) run(name string) value {
	b, known := builtins[name]
	if !known {
		fail("it uses %q, which Shale lacks", name)
	}
	if b.parameters == variadic || (len(c.args) == 1 && len(c.named) == 0) {
		return b.run(c)
	}
	parameters := strings.Fields(b.parameters)
	if len(c.args) > 1+len(parameters) {
		fail("it gives %q more arguments than Shale knows", name)
	}
	for key, v := range c.named {
		place := 1 + slices.Index(parameters, key)
		if place == 0 {
			fail("it gives %q the argument %q, which Shale lacks", name, key)
		}
		c.args = append(c.args, make([]value, max(0, place+1-len(c.args)))...)
		c.args[place] = v
	}
	return b.run(c)
}

// apply runs another builtin.
func (c call) apply(name string, args ...value) value {
	return call{args: args, seam: c.seam}.run(name)
}

// arg returns an argument, which is undefined if it was left out.
func (c call) arg(place int) value {
	if place < len(c.args) {
		return c.args[place]
	}
	return jinja.Undefined()
}

func (c call) has(place int) bool { return !c.arg(place).IsUndefined() && !c.arg(place).IsNone() }

func (c call) flag(place int) bool { return c.arg(place).IsTruthy() }

func (c call) text(place int) string { return str(c.arg(place)) }

func (c call) integer(place, otherwise int) int {
	if !c.has(place) {
		return otherwise
	}
	return int(c.arg(place).AsInt())
}
