package wire

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"reflect"
	"strings"

	"shale/internal/units"
)

// Limits on a request's body.
const (
	maxNesting = 128
	maxValues  = 1_000_000 // two bytes of JSON can take a hundred once decoded
)

// Decode reads JSON that Share.Parse has admitted into target. Unknown fields are ignored.
func Decode(body []byte, target any) error {
	err := json.Unmarshal(body, target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return badJSON("The request is a JSON %s. Send an object.", wrong.Value)
		}
		// encoding/json names the structs that a request embeds.
		field := strings.NewReplacer("Tuning.", "", "extensions.", "", "Common.", "").Replace(wrong.Field)
		return Invalid(field, "The field %s cannot be a JSON %s. Send %s.", field, wrong.Value, jsonName(wrong.Type))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badJSON("The request is not valid JSON at byte %d: %v. Check its quotes and commas.", syntax.Offset, err)
	}
	return err
}

func badJSON(format string, args ...any) error {
	return Refuse(http.StatusBadRequest, "invalid_json", format, args...)
}

// countValues enforces the limits on nesting and values before anything is allocated for them.
func countValues(body []byte) (int, error) {
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			values++ // its first, which no comma announces
			depth++
			if depth > maxNesting {
				return 0, badJSON("The request nests more than %d levels deep. Flatten it.", maxNesting)
			}
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
	}
	if values > maxValues {
		return 0, badJSON("The request holds more than %s values. Send fewer.", units.Count(maxValues))
	}
	return values, nil
}

// Integer is a whole number, which JSON may also write as 100.0 or 1e2.
type Integer int

// UnmarshalJSON refuses what encoding/json refuses for an int, but for those forms.
func (n *Integer) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int)(n))
	var f float64
	if err != nil && json.Unmarshal(data, &f) == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		*n = Integer(f)
		return nil
	}
	return err
}

// jsonName names a Go type in JSON's terms.
func jsonName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int32:
		return "a token's id"
	case reflect.Int:
		return "a whole number of at most 18 digits"
	case reflect.Float64:
		return "a number"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
