package schema

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/regular"
	"shale/engine/jsontree"
)

// A keyword whose value has the wrong type is passed over, as is one that JSON Schema does not define.

// own returns the values that fit a schema's own keywords, without the schemas that it is combined with.
func (c *compiler) own(schema *jsontree.Value) set {
	c.meter.Spend(24 + 2*len(schema.Keys))
	s := c.types(schema)
	if s.numbers != nil {
		s.numbers = present(c.numbers(schema, s.numbers[0]))
	}
	if s.strings != nil {
		s.strings = present(c.strings(schema))
	}
	if s.arrays != nil {
		s.arrays = present(c.arrays(schema))
	}
	if s.objects != nil {
		s.objects = present(c.objects(schema))
	}
	if v := schema.Get("const"); v != nil {
		s = c.intersect(s, c.constants([]*jsontree.Value{v}))
	}
	if list := schema.Get("enum"); list.Is(jsontree.Array) {
		s = c.intersect(s, c.constants(list.Items))
	}
	return s
}

func present[S any](shape *S) []*S {
	if shape == nil {
		return nil
	}
	return []*S{shape}
}

func isTrue(v *jsontree.Value) bool { return v.Is(jsontree.Bool) && v.Text == "true" }

var kindNames = map[string]jsontree.Kind{
	"null": jsontree.Null, "boolean": jsontree.Bool, "integer": jsontree.Number, "number": jsontree.Number,
	"string": jsontree.String, "array": jsontree.Array, "object": jsontree.Object,
}

func (c *compiler) types(schema *jsontree.Value) set {
	s, named := everything(), schema.Get("type")
	switch {
	case named != nil:
	case schema.Get("properties") != nil:
		s.meant = jsontree.Object
		return s
	case schema.Get("items") != nil:
		s.meant = jsontree.Array
		return s
	default:
		return s
	}
	names := named.List()
	if names == nil {
		names = []*jsontree.Value{named}
	}
	var kinds jsontree.Kind
	fractions := false
	for _, v := range names {
		name := strings.ToLower(v.Text) // Google's clients write capitals
		if kindNames[name] == 0 {
			c.cannot("it names the unknown type %.40q", v.Text)
			return s
		}
		kinds |= kindNames[name]
		fractions = fractions || name == "number"
	}
	if isTrue(schema.Get("nullable")) { // OpenAPI's way
		kinds |= jsontree.Null
	}
	if !fractions {
		s.numbers = []*numbers.Set{numbers.Integers()}
	}
	s.typed = true
	return s.only(kinds)
}

func (c *compiler) numbers(schema *jsontree.Value, s *numbers.Set) *numbers.Set {
	narrow := func(keyword string, to func(*big.Rat) *numbers.Set) {
		if v := schema.Get(keyword); s != nil && v.Is(jsontree.Number) {
			c.meter.Spend(16 + len(v.Text))
			s = s.And(c.meter, to(numbers.Parse(v.Text)))
		}
	}
	bound := func(keyword string, side func(numbers.Bound) *numbers.Set, exclusive bool) {
		narrow(keyword, func(x *big.Rat) *numbers.Set { return side(numbers.Bound{Value: x, Exclusive: exclusive}) })
	}
	bound("minimum", numbers.Above, isTrue(schema.Get("exclusiveMinimum"))) // draft 4's form
	bound("maximum", numbers.Below, isTrue(schema.Get("exclusiveMaximum")))
	bound("exclusiveMinimum", numbers.Above, true)
	bound("exclusiveMaximum", numbers.Below, true)
	narrow("multipleOf", func(step *big.Rat) *numbers.Set {
		if step.Sign() <= 0 {
			c.cannot(`its "multipleOf" is not above zero`)
			return numbers.All()
		}
		return numbers.Multiples(step)
	})
	return s
}

// count reads a keyword such as minItems.
func count(schema *jsontree.Value, keyword string, absent int) int {
	v := schema.Get(keyword)
	if !v.Is(jsontree.Number) {
		return absent
	}
	n, _ := strconv.ParseFloat(v.Text, 64) // out of range gives an infinity
	return int(max(0, min(n, Unbounded)))
}

func (c *compiler) strings(schema *jsontree.Value) *regular.Set {
	texts := regular.Anything()
	if v := schema.Get("pattern"); v.Is(jsontree.String) && c.Rigor != Plain {
		if d := c.pattern("pattern", v.Text); d != nil {
			texts = d
		}
	}
	s := regular.NewSet(c.meter, texts, count(schema, "minLength", 0), count(schema, "maxLength", Unbounded))
	name := textOf(schema.Get("format"))
	if s == nil || name == "" || c.Rigor == Plain {
		return s
	}
	if formatted := regular.Format(name); formatted != nil {
		c.blame = "format"
		return s.And(c.meter, formatted)
	}
	if name == "regex" || name == "idn-email" || name == "idn-hostname" {
		c.cannot(`it uses the "format" %q`, name)
	}
	return s
}

// pattern returns nil for one that is passed over.
func (c *compiler) pattern(keyword, text string) *regular.DFA {
	d, known := c.patterns[text]
	if known {
		return d
	}
	c.blame = keyword
	d, err := regular.Pattern(c.meter, text)
	if err != nil {
		c.meter.Spend(1) // the error may be that of the whole run
		c.cannot("its %q %.60q cannot be used, as %w", keyword, text, err)
		d = nil
	}
	c.patterns[text] = d
	return d
}

func (c *compiler) arrays(schema *jsontree.Value) *arrayShape {
	a := &arrayShape{
		least: count(schema, "minItems", 0), most: count(schema, "maxItems", Unbounded), unique: isTrue(schema.Get("uniqueItems")),
	}
	first, rest := schema.Get("prefixItems").List(), schema.Get("items")
	if rest.Is(jsontree.Array) { // draft 7's form
		first, rest = rest.Items, schema.Get("additionalItems")
	}
	if rest == nil {
		rest = c.unevaluated(schema, "unevaluatedItems")
	}
	for _, item := range first {
		a.first = append(a.first, c.node(item))
	}
	a.rest = c.node(rest)
	if wanted := schema.Get("contains"); wanted != nil && c.Rigor != Plain {
		least := count(schema, "minContains", 1)
		if least > 1 {
			c.cannot(`its "minContains" is above 1`)
		}
		if schema.Get("maxContains") != nil {
			c.cannot(`it uses "maxContains"`)
		}
		if least > 0 {
			a.contains = []contained{{0, c.node(wanted)}}
		}
	}
	if a.first == nil && a.rest == c.anything && a.contains == nil && a.least == 0 && a.most == Unbounded && !a.unique {
		return anyArray
	}
	return c.settleArray(a)
}

// unevaluated returns the schema of an unevaluated* keyword where that means the same as an additional* one.
func (c *compiler) unevaluated(schema *jsontree.Value, keyword string) *jsontree.Value {
	rest := schema.Get(keyword)
	if rest != nil && c.node(rest) != c.anything && (len(c.applied(schema)) > 0 || schema.Get("contains") != nil) {
		c.cannot("it uses %q beside other schemas", keyword)
		return nil
	}
	return rest
}

func (c *compiler) objects(schema *jsontree.Value) *objectShape {
	listed := schema.Get("properties")
	o := &objectShape{
		least: count(schema, "minProperties", 0), most: count(schema, "maxProperties", Unbounded), lists: listed.Is(jsontree.Object),
	}
	unmatched := c.addPatterns(o, schema.Get("patternProperties"))
	if o.lists {
		for i, name := range listed.Keys {
			c.meter.Spend(4)
			o.put(property{name: name, value: c.and(c.node(listed.Items[i]), c.property(o, name).value), described: true})
		}
	}
	additional := schema.Get("additionalProperties")
	if additional == nil {
		additional = c.unevaluated(schema, "unevaluatedProperties")
	}
	if additional != nil && unmatched != nil {
		o.others = append(o.others, keyRule{unmatched, c.node(additional), true})
	}
	for _, name := range schema.Get("required").List() {
		c.meter.Spend(4)
		p := c.property(o, name.Text)
		p.required = true
		o.put(p)
	}
	switch {
	case o.properties == nil && o.others == nil && o.least == 0 && o.most == Unbounded && !o.lists:
		o = anyObject
	case !c.possibleObject(o):
		return nil
	}
	if names := schema.Get("propertyNames"); names != nil && c.Rigor != Plain {
		return c.bothObjects(o, c.withNames(c.expand(c.node(names))))
	}
	return o
}

// addPatterns adds the rules of patternProperties, and returns the keys that match none, or nil if that is not known.
func (c *compiler) addPatterns(o *objectShape, patterns *jsontree.Value) (unmatched *regular.DFA) {
	unmatched = regular.Anything()
	if !patterns.Is(jsontree.Object) {
		return unmatched
	}
	for i, text := range patterns.Keys {
		keys := c.pattern("patternProperties", text)
		if keys == nil {
			unmatched = nil
			continue
		}
		o.others = append(o.others, keyRule{keys, c.node(patterns.Items[i]), true})
		if unmatched != nil {
			unmatched = unmatched.Without(c.meter, keys)
		}
	}
	return unmatched
}

// withNames returns the objects whose keys are all among names.
func (c *compiler) withNames(names set) *objectShape {
	c.blame = "propertyNames"
	banned := regular.Anything()
	for _, allowed := range names.strings {
		banned = banned.Without(c.meter, allowed.DFA(c.meter))
	}
	return &objectShape{others: []keyRule{{keys: banned, value: c.nothing}}, most: Unbounded}
}

// constants returns the values that equal one of a list.
func (c *compiler) constants(list []*jsontree.Value) set {
	s := set{typed: true}
	var words []string
	var values []*big.Rat
	integers := true
	for _, v := range list {
		c.meter.Spend(4)
		switch v.Kind {
		case jsontree.Null, jsontree.Bool:
			s.constants |= constantOf(v)
		case jsontree.Number:
			c.meter.Spend(32 + len(v.Text))
			values = append(values, numbers.Parse(v.Text))
			integers = integers && !strings.ContainsAny(v.Text, ".eE")
		case jsontree.String:
			words = append(words, v.Text)
		case jsontree.Array:
			a := &arrayShape{least: len(v.Items), most: len(v.Items)}
			for _, item := range v.Items {
				a.first = append(a.first, c.constant(item))
			}
			s.arrays = append(s.arrays, a)
		case jsontree.Object:
			o := &objectShape{others: []keyRule{{keys: regular.Anything(), value: c.nothing}}, most: Unbounded}
			for i, key := range v.Keys {
				o.put(property{key, c.constant(v.Items[i]), true, true})
			}
			s.objects = append(s.objects, o)
		}
	}
	s.numbers = present(numbers.List(values, integers))
	s.strings = present(regular.Words(words))
	if len(s.arrays)+len(s.objects) > maxAlternatives {
		c.blame = "enum"
		return c.union(s) // which keeps the limit
	}
	return s
}

func (c *compiler) constant(v *jsontree.Value) *node {
	c.meter.Spend(16)
	return c.known(c.constants([]*jsontree.Value{v}))
}

func constantOf(v *jsontree.Value) Constants {
	return Null << slices.Index([]string{"null", "true", "false"}, v.Text)
}
