// Package fault holds the error that users see. It names a cause and a remedy, and reads the same in the window,
// the tray, the terminal and the API.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Kind sorts faults by what the caller can do about them. A Kind is itself an error, so errors.Is(err, fault.Busy)
// tests for one.
type Kind string

// The kinds of fault.
const (
	Invalid     Kind = "invalid"     // the request or an option is wrong
	NotFound    Kind = "not_found"   // a file, shard or model does not exist
	Damaged     Kind = "damaged"     // a file is cut off, corrupt or of another format
	Unsupported Kind = "unsupported" // well-formed, but not something Shale runs
	TooLarge    Kind = "too_large"   // RAM, VRAM or disk is too small
	TooLong     Kind = "too_long"    // the prompt is past the context
	Busy        Kind = "busy"        // the queue is full or a port is taken
	NoModel     Kind = "no_model"    // no model is loaded
	Unavailable Kind = "unavailable" // the model cannot answer for now, and will again by itself
	Network     Kind = "network"     // a server cannot be reached or misbehaves
	Runtime     Kind = "runtime"     // a native library or a device failed
)

func (k Kind) Error() string { return string(k) }

// Error is a fault with its explanation. Cause and Remedy are whole sentences.
type Error struct {
	Kind   Kind
	Cause  string
	Remedy string
	// Setting is the key of the setting that the remedy says to change, if any. Remedy holds it as it is.
	Setting string
	// Button and Address, if set, are the caption and the web address of something that the remedy says to get.
	Button, Address string
	err             error
}

// New returns a fault whose cause is formatted as by fmt.Errorf, %w included. Finish it with Error.Fix.
func New(kind Kind, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	text := cause.Error()
	if strings.HasSuffix(format, "%w.") && strings.HasSuffix(text, "..") {
		text = text[:len(text)-1] // Windows ends its errors with a full stop
	}
	return &Error{Kind: kind, Cause: text, err: cause}
}

// Link gives the fault a button, for views that have them. The remedy must do without it.
func (e *Error) Link(button, address string) *Error {
	e.Button, e.Address = button, address
	return e
}

// Fix sets the remedy and returns the fault.
func (e *Error) Fix(format string, args ...any) error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// Change is Fix for a remedy that is to change a setting. Its key takes the place of the remedy's one %s.
func (e *Error) Change(key, remedy string) error {
	e.Setting = key
	return e.Fix(remedy, key)
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Cause
	}
	return e.Cause + " " + e.Remedy
}

// Unwrap exposes the kind and whatever the cause wrapped.
func (e *Error) Unwrap() []error {
	if e.err == nil {
		return []error{e.Kind}
	}
	return []error{e.Kind, e.err}
}

// Explain splits any error into cause and remedy, for views that show them apart. An error that is no fault has no
// remedy.
func Explain(err error) (cause, remedy string) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Cause, e.Remedy
	}
	return err.Error(), ""
}

// ExplainWith is Explain for a front end that has its own names for settings, such as flags or the titles of fields.
// name returns "" for a setting that it has no name for.
func ExplainWith(err error, name func(key string) string) (cause, remedy string) {
	cause, remedy = Explain(err)
	if e, ok := errors.AsType[*Error](err); ok && e.Setting != "" {
		remedy = strings.Replace(remedy, e.Setting, cmp.Or(name(e.Setting), e.Setting), 1)
	}
	return cause, remedy
}
