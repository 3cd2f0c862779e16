// Package grammartest makes random schemas and values for tests, and judges them with an independent validator.
package grammartest

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// NewValidator returns a function that says why a text is not JSON that fits a schema. It asserts formats.
func NewValidator(schema string) (func(text string) error, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	c.UseLoader(jsonschema.SchemeURLLoader{}) // a schema's $ref opens no file
	if err := c.AddResource("mem:///schema", document); err != nil {
		return nil, err
	}
	compiled, err := c.Compile("mem:///schema")
	if err != nil {
		return nil, err
	}
	return func(text string) error {
		if !utf8.ValidString(text) || !json.Valid([]byte(text)) {
			return errors.New("it is not JSON in UTF-8")
		}
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		return errors.Join(err, compiled.Validate(value))
	}, nil
}
