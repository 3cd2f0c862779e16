package grammar

import "encoding/json"

// Format is what an answer must be. The zero value is free text.
type Format struct {
	JSON   bool            // any JSON object
	Schema json.RawMessage // JSON that fits this schema; it overrides JSON
}

// Free reports whether the format allows any text.
func (f Format) Free() bool { return !f.JSON && len(f.Schema) == 0 }
