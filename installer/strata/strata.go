// Package strata reads the configuration of Strata, another program for the same models, so that its users keep their
// downloads and their choices.
package strata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/textfile"
	"shale/internal/units"
)

// Import is what Shale takes over from one strata-*.json.
type Import struct {
	Settings    settings.Settings // its cards go by Strata's numbers
	FirstLayers []int             // of each card after the first, if the file fixes them
	Notes       []string          // what could not be taken over
}

// config is the part of the file that has a meaning in Shale.
type config struct {
	Args       words           `json:"args"`
	UserArgs   words           `json:"user_args"`
	Cwd        string          `json:"cwd"`
	GPU        words           `json:"gpu"`
	LayerSplit words           `json:"layer_split"`
	Vision     json.RawMessage `json:"vision"`
	Host       string          `json:"host"`
	Port       words           `json:"port"`
	APIKey     words           `json:"api_key"`
	Hosts      words           `json:"allowed_hosts"`
	Trusted    words           `json:"trusted_origins"`
	CORS       words           `json:"cors_origins"`
	Parallel   words           `json:"parallel"`
	IdleS      words           `json:"idle_unload_s"`
}

type visionConfig struct {
	MMProj    string `json:"mmproj"`
	GPU       words  `json:"gpu"`
	MaxTokens words  `json:"max_tokens"`
	Device    words  `json:"cuda_device"`
}

// words is a value that Strata takes as one number or string, or as a list of them.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if data[0] == '[' {
		items = nil
		_ = json.Unmarshal(data, &items) // the caller has checked the syntax
	}
	for _, item := range items {
		text := string(item)
		if item[0] == '"' {
			_ = json.Unmarshal(item, &text)
		}
		if item[0] != 'n' {
			*w = append(*w, strings.TrimSpace(text))
		}
	}
	return nil
}

func (w words) String() string { return strings.Join(w, ",") }

// flag returns the last value of a flag, and whether the flag is there.
func (w words) flag(name string) (value string, found bool) {
	for i, word := range w {
		if rest, ok := strings.CutPrefix(word, name+"="); ok {
			value, found = rest, true
		} else if word == name {
			if value, found = "", true; i+1 < len(w) {
				value = w[i+1]
			}
		}
	}
	return value, found
}

// Find lists the Strata configurations in the folders, and in those right above them, where Strata keeps its models.
func Find(folders []string) (paths []string) {
	for _, folder := range folders {
		for _, dir := range []string{folder, filepath.Dir(folder)} {
			entries, _ := os.ReadDir(dir) // a folder that is not there has none
			for _, e := range entries {
				if ok, _ := filepath.Match("strata-*.json", e.Name()); ok && !slices.Contains(paths, filepath.Join(dir, e.Name())) {
					paths = append(paths, filepath.Join(dir, e.Name()))
				}
			}
		}
	}
	return paths
}

// Read lays a configuration over base. The model's files stay where they are.
func Read(path string, base settings.Settings) (Import, error) {
	c, err := parse(path)
	if err != nil {
		return Import{}, err
	}
	r := reader{config: c, path: path, args: slices.Concat(c.Args, c.UserArgs)}
	native, _ := r.args.flag("--native")
	if native == "" {
		return Import{}, fault.New(fault.Invalid, "%s names no GGUF model: its args have no --native.", path).
			Fix("Choose the strata-*.json that Strata's setup wrote, or pick the GGUF file itself.")
	}
	model, ok := r.find(native)
	if !ok {
		return Import{}, fault.New(fault.NotFound, "%s names the model %s, which is not there.", path, native).Fix("Pick the GGUF file itself.")
	}
	r.Settings = base.Clone().For(model)
	r.Settings.Engine, r.Settings.MMProj = options.Engine{}, ""
	r.cards()
	r.memory()
	r.vision()
	r.serving()
	return r.Import, r.err
}

func parse(path string) (c config, err error) {
	text, err := textfile.Read(path, units.MiB)
	if err != nil {
		return c, fault.New(fault.NotFound, "%s cannot be read (%w).", path, err).Fix("Give the path of a strata-*.json.")
	}
	if err = json.Unmarshal([]byte(text), &c); err == nil {
		return c, nil
	}
	var offset int64
	why := err.Error()
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, why = kind.Offset, fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(kind.Field, "the file"), kind.Value)
	}
	return c, fault.New(fault.Damaged, "%s, line %d: %s.", path, 1+strings.Count(text[:max(offset-1, 0)], "\n"), why).
		Fix("Mend it, or pick the model's GGUF file itself.")
}

type reader struct {
	config
	Import
	path string
	args words
	err  error // the first value that could not be read
}

func (r *reader) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *reader) set(key, text string) {
	if text == "" {
		return
	}
	if err := r.Settings.Set(key, text); err != nil && r.err == nil {
		cause, remedy := fault.Explain(err)
		r.err = fault.New(fault.Invalid, "%s: %s", r.path, cause).Fix("%s", remedy)
	}
}

// find also looks beside the configuration, in case Strata's folder has been moved or is seen from another OS.
func (r *reader) find(name string) (string, bool) {
	here, _ := filepath.Abs(filepath.Dir(r.path))
	places := []string{name}
	if !filepath.IsAbs(name) {
		places = []string{filepath.Join(here, r.Cwd, name)}
		if filepath.IsAbs(r.Cwd) {
			places[0] = filepath.Join(r.Cwd, name)
		}
	}
	parts := strings.FieldsFunc(name, func(c rune) bool { return c == '/' || c == '\\' })
	for i := range parts {
		places = append(places, filepath.Join(here, filepath.Join(parts[i:]...)))
	}
	for _, place := range places {
		if info, err := os.Stat(place); err == nil && info.Mode().IsRegular() {
			return place, true
		}
	}
	return "", false
}

func (r *reader) cards() {
	if gpus := r.GPU.String(); !strings.EqualFold(gpus, "auto") {
		r.set("engine.gpus", gpus)
	}
	split, _ := r.args.flag("--layer-split")
	if split = cmp.Or(r.LayerSplit.String(), split); !strings.EqualFold(split, "auto") {
		r.set("engine.split", split)
		r.FirstLayers, r.Settings.Engine.Split = r.Settings.Engine.Split, nil
	}
}

func (r *reader) memory() {
	context, _ := r.args.flag("--max-context")
	r.set("engine.context", context)
	if mib, _ := r.args.flag("--vram-reserve-mib"); mib != "" && mib != "0" {
		r.set("engine.reserve", mib+"MiB")
	}
	switch kv, _ := r.args.flag("--kv"); kv {
	case "", "int8": // Strata's default
		r.set("engine.kv", "int8")
	case "f16", "fp16":
		r.set("engine.kv", "f16")
	default:
		r.set("engine.kv", "int8")
		r.note("Shale has no %s KV cache, and takes int8.", kv)
	}
	for _, name := range []string{"--mmap-experts", "--resident-experts", "--resident-budget-gib"} {
		if _, ok := r.args.flag(name); ok {
			r.set("engine.low_ram", "on")
		}
	}
	r.set("engine.parallel", r.Parallel.String())
}

func (r *reader) vision() {
	var v visionConfig
	if r.set("engine.vision", "off"); json.Unmarshal(r.Vision, &v) != nil || v.MMProj == "" {
		return
	}
	if r.set("engine.vision", "cpu"); v.GPU.String() == "true" || v.GPU.String() == "1" {
		r.set("engine.vision", "gpu")
		r.set("engine.vision_gpu", v.Device.String())
	}
	r.set("engine.image_tokens", v.MaxTokens.String())
	var ok bool
	if r.Settings.MMProj, ok = r.find(v.MMProj); !ok {
		r.note("The picture encoder %s is not there, so Shale looks for another.", v.MMProj)
	}
}

// key takes the first of Strata's keys. There, the word none stands for having no key.
func (r *reader) key() {
	keys := slices.DeleteFunc(strings.Split(r.APIKey.String(), ","), func(key string) bool {
		key = strings.TrimSpace(key)
		return key == "" || strings.EqualFold(key, "none")
	})
	if len(keys) > 0 {
		r.set("api.key", strings.TrimSpace(keys[0]))
	}
	if len(keys) > 1 {
		r.note("Shale has one API key, and takes the first of Strata's %d. Give it to the clients that used another.", len(keys))
	}
}

func (r *reader) serving() {
	r.set("api.port", r.Port.String())
	r.key()
	r.set("api.hosts", r.Hosts.String())
	origins := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Trusted, r.CORS))))
	if i := slices.Index(origins, "*"); i >= 0 {
		origins = slices.Delete(origins, i, i+1)
		r.note("Shale does not open its API to every web page: name the pages in api.origins.")
	}
	r.set("api.origins", words(origins).String())
	if shared := !slices.Contains([]string{"", "127.0.0.1", "localhost", "::1"}, r.Host); shared && r.Settings.API.Key == "" {
		r.note("Strata served other computers without a key. Shale does so only with one: set api.key and api.lan.")
	} else if shared {
		r.set("api.lan", "true")
		r.note("As in Strata, other computers can use the API with its key.")
	}
	if seconds, err := strconv.ParseFloat(r.IdleS.String(), 64); err == nil && seconds > 0 && seconds < 1e7 {
		r.Settings.IdleUnloadMinutes = int(seconds+59) / 60
	}
}
