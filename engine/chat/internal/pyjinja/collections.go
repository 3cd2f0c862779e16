package pyjinja

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

func collectionBuiltins() map[string]builtin {
	at := func(c call, list value, index int64) value { return c.apply("[]", list, jinja.NewInt(index)) }
	table := map[string]builtin{
		"[]":          {variadic, func(c call) value { return item(c.arg(0), c.arg(1)) }},
		"[:]":         {variadic, slice},
		"{}":          {variadic, merge},
		".get":        {"key default", get},
		".keys":       {"", func(c call) value { return textList(c.arg(0).AsDict().Keys) }},
		".values":     {"", func(c call) value { return c.apply("|map", pairs(c), jinja.NewString("last")) }},
		"|items":      {"", pairs},
		"|default":    {"default_value boolean", orDefault},
		"|length":     {"", length},
		"|list":       {"", func(c call) value { return jinja.NewList(slices.Clone(items(c.arg(0)))) }},
		"|first":      {"", func(c call) value { return at(c, jinja.NewList(items(c.arg(0))), 0) }},
		"|last":       {"", func(c call) value { return at(c, jinja.NewList(items(c.arg(0))), -1) }},
		"|reverse":    {"", func(c call) value { return c.apply("[:]", c.arg(0), jinja.None(), jinja.None(), jinja.NewInt(-1)) }},
		"|join":       {"d attribute", join},
		"|sum":        {"attribute", sum},
		"|sort":       {"reverse case_sensitive attribute", func(c call) value { return sorted(c, c.flag(1), c.flag(2), c.arg(3)) }},
		"|min":        {"case_sensitive attribute", func(c call) value { return at(c, sorted(c, false, c.flag(1), c.arg(2)), 0) }},
		"|max":        {"case_sensitive attribute", func(c call) value { return at(c, sorted(c, true, c.flag(1), c.arg(2)), 0) }},
		"|dictsort":   {"case_sensitive by reverse", sortedPairs},
		"|unique":     {"case_sensitive attribute", unique},
		"|map":        {variadic, mapEach},
		"|select":     selection(false, true),
		"|reject":     selection(false, false),
		"|selectattr": selection(true, true),
		"|rejectattr": selection(true, false),
	}
	for name, same := range map[string]string{".items": "|items", "|d": "|default", "|count": "|length"} {
		table[name] = table[same]
	}
	return table
}

func item(v, key value) value {
	if v.IsDict() {
		return v.AsDict().Data[keyOf(key)]
	}
	if key.IsBool() {
		key = jinja.NewInt(int64(operand(key)))
	}
	if !key.IsInt() {
		return jinja.Undefined()
	}
	list, index := items(v), int(key.AsInt())
	if index < 0 {
		index += len(list)
	}
	if index < 0 || index >= len(list) {
		return jinja.Undefined()
	}
	return list[index]
}

// attribute follows a path such as "function.name". Without a path it returns v.
func attribute(v, path value) value {
	if path.IsUndefined() || path.IsNone() {
		return v
	}
	for name := range strings.SplitSeq(str(path), ".") {
		key := jinja.NewString(name)
		if index, err := strconv.ParseInt(name, 10, 64); err == nil {
			key = jinja.NewInt(index)
		}
		v = item(v, key)
	}
	return v
}

func slice(c call) value {
	if isText(c.arg(0)) {
		return jinja.NewString(string(sliceOf(c, []rune(c.text(0)))))
	}
	return jinja.NewList(sliceOf(c, items(c.arg(0))))
}

func sliceOf[T any](c call, list []T) (part []T) {
	step := c.integer(3, 1)
	if step == 0 {
		fail("it slices with a step of zero")
	}
	lowest, highest := 0, len(list)
	if step < 0 {
		lowest, highest = -1, len(list)-1
	}
	bound := func(place, otherwise int) int {
		index := c.integer(place, otherwise)
		if c.has(place) && index < 0 {
			index += len(list)
		}
		return min(max(index, lowest), highest)
	}
	start, stop := bound(1, lowest), bound(2, highest)
	if step < 0 {
		start, stop = bound(1, highest), bound(2, lowest)
	}
	for i := start; (stop-i)*step > 0; i += step {
		part = append(part, list[i])
	}
	return part
}

// merge makes a dictionary of others, or of lists of pairs.
func merge(c call) value {
	merged := jinja.NewDict()
	for _, part := range c.args {
		if part.IsDict() {
			part = c.apply("|items", part)
		}
		for _, pair := range items(part) {
			merged.AsDict().Set(keyOf(items(pair)[0]), items(pair)[1])
		}
	}
	return merged
}

func get(c call) value {
	if v, found := c.arg(0).AsDict().Get(keyOf(c.arg(1))); found {
		return v
	}
	return c.apply("|default", c.arg(2), jinja.None())
}

func pairs(c call) value {
	if c.arg(0).IsUndefined() {
		return jinja.NewList(nil)
	}
	if !c.arg(0).IsDict() {
		fail("it takes %.40s for a dictionary", repr(c.arg(0)))
	}
	d := c.arg(0).AsDict()
	return mapped(d.Keys, func(key string) value { return jinja.NewList([]value{jinja.NewString(key), d.Data[key]}) })
}

func orDefault(c call) value {
	switch {
	case !c.arg(0).IsUndefined() && (!c.flag(2) || c.flag(0)):
		return c.arg(0)
	case len(c.args) == 1:
		return jinja.NewString("")
	}
	return c.arg(1)
}

func length(c call) value {
	if isText(c.arg(0)) {
		return jinja.NewInt(int64(utf8.RuneCountInString(c.text(0))))
	}
	return jinja.NewInt(int64(len(items(c.arg(0)))))
}

func join(c call) value {
	var texts []string
	for _, v := range items(c.arg(0)) {
		texts = append(texts, str(attribute(v, c.arg(2))))
	}
	return jinja.NewString(strings.Join(texts, c.text(1)))
}

func sum(c call) value {
	total := jinja.NewInt(0)
	for _, v := range items(c.arg(0)) {
		total = c.apply("+", total, attribute(v, c.arg(1)))
	}
	return total
}

// sortKey returns what an item is sorted by.
func sortKey(c call, v value, caseSensitive bool, path value) value {
	v = attribute(v, path)
	if !isText(v) {
		return v
	}
	text := strings.ReplaceAll(v.AsString(), c.seam, "")
	if !caseSensitive {
		text = strings.ToLower(text)
	}
	return jinja.NewString(text)
}

func sorted(c call, reverse, caseSensitive bool, path value) value {
	return jinja.NewList(slices.SortedStableFunc(slices.Values(items(c.arg(0))), func(a, b value) int {
		if reverse {
			a, b = b, a
		}
		return compare(sortKey(c, a, caseSensitive, path), sortKey(c, b, caseSensitive, path))
	}))
}

func sortedPairs(c call) value {
	by := jinja.NewInt(0)
	if c.text(2) == "value" {
		by = jinja.NewInt(1)
	}
	return c.apply("|sort", pairs(c), c.arg(3), c.arg(1), by)
}

func unique(c call) value {
	var kept, keys []value
	for _, v := range items(c.arg(0)) {
		if key := sortKey(c, v, c.flag(1), c.arg(2)); !within(key, jinja.NewList(keys)) {
			kept = append(kept, v)
			keys = append(keys, key)
		}
	}
	return jinja.NewList(kept)
}

func mapEach(c call) value {
	return mapped(items(c.arg(0)), func(v value) value {
		if len(c.args) == 1 {
			return c.apply("|default", attribute(v, c.named["attribute"]), c.named["default"])
		}
		return call{args: append([]value{v}, c.args[2:]...), named: c.named, seam: c.seam}.run("|" + c.text(1))
	})
}

// selection keeps the items for which a test has the wanted result.
func selection(byAttribute, wanted bool) builtin {
	return builtin{variadic, func(c call) value {
		path, test := jinja.Undefined(), c.args[1:]
		if byAttribute {
			path, test = test[0], test[1:]
		}
		return jinja.NewList(slices.DeleteFunc(slices.Clone(items(c.arg(0))), func(v value) bool {
			v = attribute(v, path)
			if len(test) > 0 {
				v = c.apply("is "+str(test[0]), append([]value{v}, test[1:]...)...)
			}
			return v.IsTruthy() != wanted
		}))
	}}
}
