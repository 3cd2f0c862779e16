package installer

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"shale/internal/fault"
)

const (
	hubHost     = "huggingface.co"
	maxRefBytes = 4096
)

// hubRef is a Hugging Face name or address, taken apart.
type hubRef struct {
	repo     string // "owner/name"
	revision string // empty for the main branch
	variant  string // what follows the colon
	path     string // the file or folder that an address points at
}

// id is the name under which a variant of the repository is listed. parseHubName reads it back.
func (r hubRef) id(variant string) string {
	id := r.repo
	if r.revision != "" {
		id += "@" + r.revision
	}
	if variant != "" {
		id += ":" + variant
	}
	return id
}

// tidy removes what comes along when text is pasted: spaces, invisible marks and enclosing quotes.
func tidy(text string) string {
	for {
		text = strings.Trim(text, " \t\r\n\u00a0\ufeff\u200b\u202a\u202c")
		before := text
		for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"`", "`"}} {
			if rest, ok := strings.CutPrefix(text, quotes[0]); ok && strings.HasSuffix(rest, quotes[1]) {
				text = strings.TrimSuffix(rest, quotes[1])
			}
		}
		if text == before {
			return text
		}
	}
}

// TypedPath makes a path as people type, paste or drop it an absolute one.
func TypedPath(text string) string { return absolute(tidy(text)) }

// absolute turns a path as typed, or as dropped from a file manager, into an absolute one.
func absolute(typed string) string {
	if u, err := url.Parse(typed); err == nil && u.Scheme == "file" && u.Path != "" {
		typed = u.Path
		if runtime.GOOS == "windows" {
			typed = strings.TrimPrefix(typed, "/")
		}
	}
	if rest, ok := strings.CutPrefix(typed, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			typed = home + rest
		}
	}
	if runtime.GOOS != "windows" && !exists(typed) {
		typed = strings.ReplaceAll(typed, `\ `, " ") // as a terminal writes it
	}
	if abs, err := filepath.Abs(typed); err == nil {
		return abs
	}
	return typed
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var (
	hubName    = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)/?(?:@(\w[\w./-]*))?(?:\s*:\s*(\S.*))?$`)
	hubAddress = regexp.MustCompile(`(?i)^(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)(?:/|$)`)
	webAddress = regexp.MustCompile(`(?i)^https?://`)
)

// parseHubName reads "owner/repo[@revision][:variant]".
func parseHubName(name string) (hubRef, bool) {
	m := hubName.FindStringSubmatch(name)
	if m == nil || strings.Contains(m[2], "..") {
		return hubRef{}, false
	}
	if m[2] == "main" {
		m[2] = ""
	}
	return hubRef{repo: m[1], revision: m[2], variant: m[3]}, true
}

// parseHubAddress reads the address of a repository, or of a folder or file in one.
func parseHubAddress(address string) (hubRef, error) {
	invalid := fault.New(fault.Invalid, "%s is not the address of a model on Hugging Face.", address).
		Fix("Give one like https://%s/owner/repo, or download the GGUF file and give its path.", hubHost)
	host := hubAddress.FindString(address)
	u, err := url.Parse("https://" + hubHost + "/" + address[len(host):])
	if host == "" || err != nil {
		return hubRef{}, invalid
	}
	// The path is split before it is unescaped, since a revision may hold an escaped slash.
	parts := strings.Split(strings.Trim(u.EscapedPath(), "/"), "/")
	if len(parts) < 2 || slices.Contains([]string{"datasets", "spaces", "collections"}, parts[0]) {
		return hubRef{}, invalid
	}
	name, inside := strings.Join(parts[:2], "/"), u.Query().Get("show_file_info")
	if len(parts) >= 4 && slices.Contains([]string{"tree", "blob", "resolve", "raw"}, parts[2]) {
		name += "@" + parts[3]
		if len(parts) > 4 {
			inside, _ = url.PathUnescape(strings.Join(parts[4:], "/")) // url.Parse has checked the escapes
		}
	}
	name, _ = url.PathUnescape(name)
	r, ok := parseHubName(name)
	if !ok {
		return hubRef{}, invalid
	}
	r.path = inside
	return r, nil
}

// looksLikePath reports whether a name of the form "a/b" more likely means a file that is missing than a repository.
func looksLikePath(name string) bool {
	if strings.Contains(name, ":") {
		return false
	}
	first, _, _ := strings.Cut(name, "/")
	extension := strings.ToLower(filepath.Ext(name))
	return exists(first) || slices.Contains([]string{".gguf", ".guf", ".ggf", ".ggml", ".safetensors", ".bin"}, extension)
}
