package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/textfile"
	"shale/internal/units"
)

// Stored is what reading the file found.
type Stored struct {
	Settings
	// Missing says that there is no file.
	Missing bool
	// AccessUnknown says that a mistake hides who may use the API. Settings.API then has nothing but a port, and must
	// not open the API.
	AccessUnknown bool
	// Unknown has a sentence for each key of the file that is no setting.
	Unknown []string
}

// Read returns the stored settings, or the defaults if there are none. With an error it still returns settings to
// run on: what can be read of the file, and the rest from its backup. Who may use the API never comes from the backup,
// whose key may have been taken back since.
func (f File) Read() (Stored, error) {
	stored, _, err := f.read(f.path, Default())
	if err == nil {
		return stored, nil
	}
	backup, _, _ := f.read(f.backup(), Default())
	backup.API = API{Port: backup.API.Port}
	mended, _, _ := f.read(f.path, backup.Settings)
	if stored.AccessUnknown {
		stored.API = API{Port: mended.API.Port}
	}
	mended.API = stored.API
	stored.Settings = mended.Settings
	return stored, err
}

// read takes the values of the file at path over those of base.
func (f File) read(path string, base Settings) (Stored, document, error) {
	text, err := readText(path)
	unread := Stored{Settings: base, AccessUnknown: true}
	switch {
	case errors.Is(err, os.ErrNotExist) && !isLink(path):
		d, _ := parse(emptyDocument)
		return Stored{Settings: base, Missing: true}, d, nil
	case errors.Is(err, textfile.ErrTooLarge):
		return unread, document{}, fault.New(fault.Damaged, "%s is larger than %s.", path, units.Bytes(mostBytes)).
			Fix("Shorten it, or delete it to start afresh.")
	case err != nil:
		return unread, document{}, fault.New(fault.Damaged, "The settings cannot be read (%w).", err).Fix("Check the file's permissions.")
	}
	d, syntax := parse(text)
	stored, version, mistakes := f.interpret(d, base)
	if syntax != nil {
		mistakes = slices.Insert(mistakes, 0, syntax)
	}
	hiding := slices.IndexFunc(mistakes, (*lineError).hidesAccess)
	stored.AccessUnknown = hiding >= 0
	if version > formatVersion {
		stored.AccessUnknown = stored.AccessUnknown || stored.API.Key == "" // a later format may keep the key elsewhere
		return stored, d, fault.New(fault.Unsupported, "%s was written by a newer Shale, so this one will not change it.", path).
			Fix("Update Shale, or set SHALE_HOME to another folder.")
	}
	if len(mistakes) > 0 {
		e := mistakes[max(hiding, 0)]
		return stored, d, fault.New(fault.Damaged, "%s, line %d: %s", path, e.line, e.cause).
			Fix("%s Shale will not change the file until it is mended.", e.remedy)
	}
	return stored, d, nil
}

func readText(path string) (string, error) {
	f, err := atomicfile.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return textfile.ReadAll(f, mostBytes)
}

// isLink tells a link to a file that is gone, as on a drive that is not there yet, from no file at all.
func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// interpret takes every sound value of a document over those of base.
func (f File) interpret(d document, base Settings) (stored Stored, version int, mistakes []*lineError) {
	entries, grouping := d.entries()
	if grouping != nil {
		mistakes = append(mistakes, grouping)
	}
	var values, unknown, models []entry
	for _, e := range entries {
		switch {
		case strings.EqualFold(e.key, versionKey):
			text, _ := scalar(e.value)
			if setCount(&version, text) != nil || version < 1 {
				remedy := fmt.Sprintf("Set it to %d.", formatVersion)
				mistakes = append(mistakes, &lineError{line: e.line, cause: "The version is not one that Shale knows.", remedy: remedy})
			}
		case strings.EqualFold(e.key, modelsKey):
			models = append(models, e)
		case known(e.key):
			values = append(values, e)
		default:
			unknown = append(unknown, e)
		}
	}
	stored.Settings = base.Clone()
	mistakes = append(mistakes, f.apply(&stored.Settings, values)...)
	for _, e := range models {
		more, wrong := readModels(&stored.Settings, d, e)
		unknown = append(unknown, more...)
		mistakes = append(mistakes, wrong...)
	}
	stored.settle()
	for _, e := range unknown {
		stored.Unknown = append(stored.Unknown, fmt.Sprintf("Line %d: %v", e.line, unknownKey(e.key)))
	}
	if stray := strayKey(unknown); stray != nil && stored.API.Key == "" {
		mistakes = append(mistakes, stray)
	}
	return stored, version, mistakes
}

// apply takes every sound value, and returns the mistakes of the others. One value may be sound only beside a later
// one, as sharing is beside a key, so those that fail get another turn.
func (f File) apply(s *Settings, waiting []entry) []*lineError {
	var failed []entry
	var mistakes []*lineError
	for _, e := range waiting {
		if mistake := f.take(s, e); mistake != nil {
			failed = append(failed, e)
			mistakes = append(mistakes, mistake)
		}
	}
	if len(failed) == len(waiting) {
		return mistakes
	}
	return f.apply(s, failed)
}

func (f File) take(s *Settings, e entry) *lineError {
	trial := s.Clone()
	field, _ := trial.field(e.key)
	if err := field.decode(e.value); err != nil {
		return errValue(field, e, err)
	}
	if err := f.check(trial); err != nil {
		cause, remedy := fault.Explain(err)
		return &lineError{line: e.line, key: field.key, cause: cause, remedy: remedy}
	}
	*s = trial
	return nil
}

// errValue is the mistake of a value that cannot be read as its setting.
func errValue(f field, e entry, err error) *lineError {
	written := strings.Join(strings.Fields(hujson.Value{Value: e.value.Value}.String()), " ")
	if f.key == apiKey {
		written = "what it is" // such messages get pasted into forums
	}
	return &lineError{line: e.line, key: f.key, cause: fmt.Sprintf("%s cannot be %.80s.", f.key, written), remedy: sentence(err)}
}
