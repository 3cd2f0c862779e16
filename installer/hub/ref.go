package hub

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/internal/fault"
)

// Ref is a Hugging Face name or address, taken apart.
type Ref struct {
	Repo     string // "owner/name"
	Revision string // empty for the main branch
	Variant  string // what follows the colon
	Path     string // the file or folder that an address points at
}

// ID is the name under which a variant of the repository is listed. parseHubName reads it back.
func (r Ref) ID(variant string) string {
	id := r.Repo
	if r.Revision != "" {
		id += "@" + r.Revision
	}
	if variant != "" {
		id += ":" + variant
	}
	return id
}

var (
	hubName    = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)/?(?:@(\w[\w./-]*))?(?:\s*:\s*(\S.*))?$`)
	hubAddress = regexp.MustCompile(`(?i)^(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)(?:/|$)`)
	webAddress = regexp.MustCompile(`(?i)^https?://`)
)

// IsAddress reports whether a name is a web address, of the hub or not.
func IsAddress(name string) bool { return hubAddress.MatchString(name) || webAddress.MatchString(name) }

// ParseName reads "owner/repo[@revision][:variant]".
func ParseName(name string) (Ref, bool) {
	m := hubName.FindStringSubmatch(name)
	if m == nil || strings.Contains(m[2], "..") {
		return Ref{}, false
	}
	if m[2] == "main" {
		m[2] = ""
	}
	return Ref{Repo: m[1], Revision: m[2], Variant: m[3]}, true
}

// ParseAddress reads the address of a repository, or of a folder or file in one.
func ParseAddress(address string) (Ref, error) {
	invalid := fault.New(fault.Invalid, "%s is not the address of a model on Hugging Face.", address).
		Fix("Give one like https://%s/owner/repo, or download the GGUF file and give its path.", download.HubHost)
	host := hubAddress.FindString(address)
	u, err := url.Parse("https://" + download.HubHost + "/" + address[len(host):])
	if host == "" || err != nil {
		return Ref{}, invalid
	}
	// The path is split before it is unescaped, since a revision may hold an escaped slash.
	parts := strings.Split(strings.Trim(u.EscapedPath(), "/"), "/")
	if len(parts) < 2 || slices.Contains([]string{"datasets", "spaces", "collections"}, parts[0]) {
		return Ref{}, invalid
	}
	name, inside := strings.Join(parts[:2], "/"), u.Query().Get("show_file_info")
	if len(parts) >= 4 && slices.Contains([]string{"tree", "blob", "resolve", "raw"}, parts[2]) {
		name += "@" + parts[3]
		if len(parts) > 4 {
			inside, _ = url.PathUnescape(strings.Join(parts[4:], "/")) // url.Parse has checked the escapes
		}
	}
	name, _ = url.PathUnescape(name)
	r, ok := ParseName(name)
	if !ok {
		return Ref{}, invalid
	}
	r.Path = inside
	return r, nil
}
