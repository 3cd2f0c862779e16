package settings

import (
	"encoding"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"shale/internal/fault"
)

// field is one value of a Settings, under the name that the file gives it: "model", "api.port".
type field struct {
	key   string
	value reflect.Value
	tag   reflect.StructTag
}

func (f field) scope() string { return f.tag.Get("scope") }

func (s *Settings) fields() []field { return fieldsOf("", reflect.ValueOf(s).Elem()) }

func fieldsOf(prefix string, section reflect.Value) (all []field) {
	for i := range section.NumField() {
		tag := section.Type().Field(i).Tag
		key := prefix + tag.Get("json")
		switch value := section.Field(i); value.Kind() {
		case reflect.Struct:
			all = append(all, fieldsOf(key+".", value)...)
		case reflect.Map: // the models' own
		default:
			all = append(all, field{key, value, tag})
		}
	}
	return all
}

func (s *Settings) field(key string) (field, bool) {
	all := s.fields()
	if i := slices.IndexFunc(all, func(f field) bool { return strings.EqualFold(f.key, key) }); i >= 0 {
		return all[i], true
	}
	return field{}, false
}

// Keys names every setting, in the order of the file.
func Keys() (keys []string) {
	for _, f := range new(Settings).fields() {
		keys = append(keys, f.key)
	}
	return keys
}

// Get writes a setting as Set reads it. A choice that is left to Shale is empty.
func (s Settings) Get(key string) string {
	f, ok := s.field(key)
	if !ok {
		return ""
	}
	return f.text()
}

func (f field) text() string {
	switch v := f.value.Interface().(type) {
	case []string:
		return strings.Join(v, f.separator())
	case []int:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(v), "[]"), " ", ",")
	case int:
		if v == 0 && f.key != "api.port" {
			return ""
		}
	}
	return fmt.Sprint(f.value.Interface())
}

// separator parts a list that is written as text. Folders have commas in their names, so they are parted as in PATH.
func (f field) separator() string {
	if f.key == "model_folders" {
		return string(os.PathListSeparator)
	}
	return ","
}

// Set reads a setting as a person types it. Empty text restores the default. Whether the value is in range is for
// File.Change to say.
func (s *Settings) Set(key, text string) error {
	f, ok := s.field(key)
	if !ok {
		return unknownKey(key)
	}
	if err := f.set(text); err != nil {
		return fault.New(fault.Invalid, "%s cannot be %q.", f.key, text).Fix("%s", sentence(err))
	}
	return nil
}

// unknownKey knows a setting by its last word, which is mostly also its flag.
func unknownKey(key string) error {
	last := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	remedy := "`shale settings` lists them."
	for _, known := range Keys() {
		if strings.EqualFold(last(known), last(strings.ReplaceAll(key, "-", "_"))) {
			remedy = fmt.Sprintf("Do you mean %s? %s", known, remedy)
			break
		}
	}
	return fault.New(fault.Invalid, "There is no setting %.80q.", key).Fix("%s", remedy)
}

// meansDefault reports whether a word asks for the setting's default.
func (f field) meansDefault(word string) bool {
	switch word = strings.ToLower(word); f.key {
	case "engine.gpus", "engine.split", "engine.vision_gpu":
		return word == "auto"
	case "downloads.speed_cap", "idle_unload_minutes":
		return slices.Contains([]string{"none", "never", "off", "0"}, word)
	}
	return false
}

func sentence(err error) string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "." }

func (f field) set(text string) error {
	if f.key == "system_prompt" {
		f.value.SetString(text)
		return nil
	}
	if text = strings.TrimSpace(text); text == "" || f.meansDefault(text) {
		usual := Default()
		d, _ := usual.field(f.key)
		f.value.Set(d.value)
		return nil
	}
	if f.value.Kind() == reflect.Slice {
		return f.setList(strings.Split(text, f.separator()))
	}
	if f.isChoice() {
		text = strings.ToLower(text)
		if word, ok := map[string]string{"true": "on", "false": "off"}[text]; ok {
			text = word
		}
	}
	return setOne(f.value, text)
}

// isChoice reports whether the setting is one of a few words.
func (f field) isChoice() bool {
	return f.key == "pack" || f.value.Kind() == reflect.String && f.value.Type() != reflect.TypeFor[string]()
}

func (f field) setList(items []string) error {
	list := reflect.Zero(f.value.Type())
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			value := reflect.New(list.Type().Elem()).Elem()
			if err := setOne(value, item); err != nil {
				return err
			}
			list = reflect.Append(list, value)
		}
	}
	f.value.Set(list)
	return nil
}

func setOne(value reflect.Value, text string) error {
	switch v := value.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return v.UnmarshalText([]byte(text))
	case *int:
		return setCount(v, text)
	case *bool:
		on, ok := map[string]bool{"true": true, "on": true, "yes": true, "1": true, "false": false, "off": false, "no": false, "0": false}[strings.ToLower(text)]
		if !ok {
			return errors.New("write true or false")
		}
		*v = on
	default: // text, or a choice
		if strings.ContainsFunc(text, unicode.IsControl) {
			return errors.New(`leave out tabs and line breaks; in the settings file, write each \ of a path as \\`)
		}
		value.SetString(text)
	}
	return nil
}

var withThousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+$`)

// setCount takes "128k" to be 131,072, as contexts are spoken of, and "32,768" as Shale prints it.
func setCount(count *int, text string) error {
	if strings.EqualFold(text, "auto") {
		text = "0"
	}
	if withThousands.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	digits, thousands := strings.CutSuffix(strings.ToLower(text), "k")
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(digits), ".0"), 10, 32) // as scripts write whole numbers
	if err != nil {
		return errors.New("write a whole number")
	}
	if *count = int(n); thousands {
		*count *= 1024
	}
	return nil
}

// Packs names the backends of llama.cpp that a pack can have.
func Packs() []string { return []string{"cuda", "rocm", "sycl", "vulkan", "cpu"} }

const mostIdleMinutes = 366 * 24 * 60

// Validate reports the first setting that is out of range, of those that need no API to judge.
func (s Settings) Validate() error {
	endpoint, err := url.Parse(s.Downloads.HFEndpoint)
	switch {
	case s.Pack != "" && s.Pack != "auto" && !slices.Contains(Packs(), s.Pack):
		return fault.New(fault.Invalid, "%q is not a pack.", s.Pack).Fix("Choose auto, %s.", strings.Join(Packs(), ", "))
	case s.API.Port < 0 || s.API.Port > 65535:
		return fault.New(fault.Invalid, "There is no port %d.", s.API.Port).Fix("Choose one from 1 to 65535.")
	case s.IdleUnloadMinutes < 0 || s.IdleUnloadMinutes > mostIdleMinutes:
		return fault.New(fault.Invalid, "%d idle minutes is out of range.", s.IdleUnloadMinutes).Fix("Choose up to a year, or 0 to keep the model loaded.")
	case s.Downloads.HFEndpoint != "" && (err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http"):
		return fault.New(fault.Invalid, "The mirror %q is not a web address.", s.Downloads.HFEndpoint).Fix("Give one that starts with https://.")
	}
	return s.Engine.Validate()
}
