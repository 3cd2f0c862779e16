// Package locale keeps Fyne from logging an error at every start under the locale C.UTF-8, whose "C" it takes for a
// language. Import it for that effect.
//
// Fyne reads the locale while it is initialised, before main. Go initialises packages in the order of their paths as
// far as imports allow, and Fyne's waits for text/template; so this one comes first while its own imports stay few.
package locale

import (
	"cmp"
	"os"
	"strings"
)

//nolint:gochecknoinits // nothing else runs before Fyne's own init
func init() {
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"))
	if strings.HasPrefix(locale, "C.") && os.Getenv("LANGUAGE") == "" {
		_ = os.Setenv("LANGUAGE", "en") // failing only brings the message back
	}
}
