package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shale/units"
)

// Limits on a request's body.
const (
	maxBodyBytes = 32 * units.MiB
	maxNesting   = 128
	maxValues    = 1_000_000 // two bytes of JSON can take a hundred once decoded
)

// ReadJSON decodes the request's body into target, whatever its Content-Type: curl's default is not JSON's. Unknown
// fields are ignored.
func ReadJSON(w http.ResponseWriter, r *http.Request, target any) error {
	body, err := readText(w, r)
	if err != nil {
		return err
	}
	if err := checkShape(body); err != nil {
		return err
	}
	err = json.Unmarshal(body, target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return badJSON("The request is a JSON %s. Send an object.", wrong.Value)
		}
		return Invalid(wrong.Field, "The field %s cannot be a JSON %s. Send %s.", wrong.Field, wrong.Value, jsonName(wrong.Type))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badJSON("The request is not valid JSON at byte %d: %v. Check its quotes and commas.", syntax.Offset, err)
	}
	return err
}

// readText returns the body as UTF-8. Windows tools save files with a byte order mark, or as UTF-16.
func readText(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, Refuse(http.StatusUnsupportedMediaType, "unsupported_encoding",
			"The request is compressed with %q. Send it uncompressed.", coding)
	}
	tooLarge := Refuse(http.StatusRequestEntityTooLarge, "request_too_large",
		"The request is larger than %s. Send a shorter conversation.", units.Bytes(maxBodyBytes))
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, badJSON("The request did not arrive whole: %v. Send it again.", err)
	}
	body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(body, []byte("\ufeff")))
	// encoding/json would quietly put U+FFFD in place of each accented letter of another encoding.
	if err != nil || !utf8.Valid(body) {
		return nil, badJSON("The request is not UTF-8 text. Save or send it as UTF-8.")
	}
	return body, nil
}

func badJSON(format string, args ...any) error {
	return Refuse(http.StatusBadRequest, "invalid_json", format, args...)
}

// checkShape enforces the limits on nesting and values before anything is allocated for them.
func checkShape(body []byte) error {
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > maxNesting {
				return badJSON("The request nests more than %d levels deep. Flatten it.", maxNesting)
			}
		case c == ']' || c == '}':
			depth--
		case c == ',':
			if values++; values > maxValues {
				return badJSON("The request holds more than %s values. Send fewer.", units.Count(maxValues))
			}
		}
	}
	return nil
}

// Whole is a whole number, which JSON may also write as 100.0 or 1e2.
type Whole int

// UnmarshalJSON refuses what encoding/json refuses for an int, but for those forms.
func (n *Whole) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int)(n))
	var f float64
	if err != nil && json.Unmarshal(data, &f) == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		*n = Whole(f)
		return nil
	}
	return err
}

// jsonName names a Go type in JSON's terms.
func jsonName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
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
