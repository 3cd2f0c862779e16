package sensor

import "encoding/json"

// Reading is a value that may be unknown. The zero Reading is unknown, and is null in JSON.
type Reading[T any] struct {
	Value T
	Known bool
}

// Known returns a reading that holds value.
func Known[T any](value T) Reading[T] { return Reading[T]{Value: value, Known: true} }

// If returns a reading that holds value when ok is true, and an unknown one otherwise.
func If[T any](value T, ok bool) Reading[T] {
	if !ok {
		return Reading[T]{}
	}
	return Known(value)
}

// Or returns r if it is known, and otherwise other.
func (r Reading[T]) Or(other Reading[T]) Reading[T] {
	if r.Known {
		return r
	}
	return other
}

// MarshalJSON writes the value, or null.
func (r Reading[T]) MarshalJSON() ([]byte, error) {
	if !r.Known {
		return []byte("null"), nil
	}
	return json.Marshal(r.Value)
}

// UnmarshalJSON reads a value, or null.
func (r *Reading[T]) UnmarshalJSON(data []byte) error {
	var value *T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*r = Reading[T]{}
	if value != nil {
		*r = Known(*value)
	}
	return nil
}
