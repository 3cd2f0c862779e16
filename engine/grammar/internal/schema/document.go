package schema

import (
	"net/url"
	"strconv"
	"strings"

	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

// document finds what a $ref points to. Nothing is ever fetched.
type document struct {
	meter *work.Meter
	root  *jsontree.Value
	// legacy says that the schema names draft 7 or an earlier one, in which a $ref replaces the keywords beside it.
	legacy  bool
	named   map[string]*jsontree.Value                     // by address, with the anchor if there is one
	bases   map[*jsontree.Value]*url.URL                   // the address against which a schema's $ref is read
	members map[*jsontree.Value]map[string]*jsontree.Value // of the objects that a pointer has passed through
}

const maxAddressBytes = 2048

func newDocument(m *work.Meter, root *jsontree.Value) *document {
	d := &document{
		meter: m, root: root, legacy: strings.Contains(textOf(root.Get("$schema")), "draft-0"),
		named: map[string]*jsontree.Value{}, bases: map[*jsontree.Value]*url.URL{},
		members: map[*jsontree.Value]map[string]*jsontree.Value{},
	}
	base := &url.URL{Scheme: "schema", Path: "/"}
	d.named[base.String()] = root
	d.index(root, base)
	return d
}

func textOf(v *jsontree.Value) string {
	if v.Is(jsontree.String) {
		return v.Text
	}
	return ""
}

func (d *document) index(v *jsontree.Value, base *url.URL) {
	d.meter.Spend(1)
	for i, key := range v.Keys {
		if text := textOf(v.Items[i]); text != "" && (key == "$id" || (key == "id" && (d.legacy || v == d.root))) {
			base = d.name(v, base, text)
		}
	}
	if anchor := textOf(v.Get("$anchor")); anchor != "" {
		d.name(v, base, "#"+anchor)
	}
	if v.Get("$ref") != nil {
		d.bases[v] = base
	}
	for _, item := range v.Items {
		d.index(item, base)
	}
}

// name notes a schema's address, and returns the base for what lies within it.
func (d *document) name(v *jsontree.Value, base *url.URL, id string) *url.URL {
	address, err := base.Parse(id)
	if err != nil {
		return base
	}
	text := address.String()
	d.meter.Spend(16 + len(text)/8)
	if len(text) > maxAddressBytes {
		return base
	}
	if d.named[text] == nil {
		d.named[text] = v
	}
	address.Fragment = ""
	return address
}

// resolve returns the target of a schema's $ref, or nil.
func (d *document) resolve(schema *jsontree.Value) *jsontree.Value {
	ref := textOf(schema.Get("$ref"))
	address, err := d.bases[schema].Parse(ref)
	if err != nil {
		return nil
	}
	text := address.String()
	d.meter.Spend(16 + len(text)/8)
	pointer := address.Fragment
	if !strings.HasPrefix(pointer, "/") {
		return d.named[text]
	}
	address.Fragment = ""
	target := d.follow(d.named[address.String()], pointer)
	if target == nil && strings.HasPrefix(ref, "#") {
		return d.follow(d.root, pointer) // generators give every schema an id, and still point from the root
	}
	return target
}

func (d *document) follow(at *jsontree.Value, pointer string) *jsontree.Value {
	for step := range strings.SplitSeq(pointer[1:], "/") {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(at.List()) {
			at = at.Items[i]
		} else {
			at = d.member(at, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return at
}

// member is Get without its search, which thousands of definitions would make slow.
func (d *document) member(object *jsontree.Value, key string) *jsontree.Value {
	if object == nil {
		return nil
	}
	members, known := d.members[object]
	if !known {
		d.meter.Spend(8 + 2*len(object.Keys))
		members = make(map[string]*jsontree.Value, len(object.Keys))
		for i, key := range object.Keys {
			members[key] = object.Items[i]
		}
		d.members[object] = members
	}
	return members[key]
}
