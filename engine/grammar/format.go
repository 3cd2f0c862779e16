// Package grammar holds a model to a form while it writes: JSON that fits a schema, or a tool call.
package grammar

import (
	"encoding/json"

	"shale/engine/jsontree"
	"shale/fault"
	"shale/units"
)

const maxSchemaBytes = 256 * units.KiB

// Format is what an answer must be. The zero value is free text.
type Format struct {
	JSON   bool            // any JSON object
	Schema json.RawMessage // JSON that fits this schema; it overrides JSON
}

// Free reports whether the format allows any text.
func (f Format) Free() bool { return !f.JSON && len(f.Schema) == 0 }

// Rule returns the texts of a format that is not free. A schema that cannot be enforced is a fault.Invalid.
func (f Format) Rule() (*Rule, error) {
	text := string(f.Schema)
	if text == "" {
		text = `{"type":"object"}`
	}
	if len(text) > maxSchemaBytes {
		return nil, fault.New(fault.Invalid, "The response's schema is larger than %s.", units.Bytes(maxSchemaBytes)).
			Fix("Send a smaller one.")
	}
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, fault.New(fault.Invalid, "The response's schema cannot be read: %w.", err).Fix("Send a JSON schema.")
	}
	c := newCompiler(root, true)
	rule, err := c.finish(c.value(all{{schema: root}}))
	if err != nil {
		return nil, fault.New(fault.Invalid, "The response's schema cannot be enforced: %w.", err).
			Fix("Change that part of it, or ask for any JSON object.")
	}
	return rule, nil
}
