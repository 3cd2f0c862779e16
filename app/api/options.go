package api

import (
	"math"
	"net/url"
	"strings"
	"unicode"

	"shale/internal/fault"
)

// Options say where the API listens and who may ask.
type Options struct {
	// Port 0 takes any free one.
	Port int
	// LAN listens on every interface instead of loopback. It needs a key.
	LAN bool
	// Key, if set, must come with every request but those for health.
	Key string
	// Hosts are names that the server answers to besides localhost and IP addresses.
	Hosts []string
	// Origins are web pages, such as "https://chat.example", that may call the API and read its replies.
	Origins []string
	// Shut refuses every new request but those for health. It is for when it is not known who may ask.
	Shut bool
	// Version is the program's, for the status routes. If it is empty, they give it as unknown.
	Version string
}

func (o Options) key() string { return strings.TrimSpace(o.Key) }

func trimmed(list []string) (out []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			out = append(out, item)
		}
	}
	return out
}

// Validate reports the first option that is wrong.
func (o Options) Validate() error {
	switch {
	case o.Port < 0 || o.Port > math.MaxUint16:
		return fault.New(fault.Invalid, "There is no port %d.", o.Port).Fix("Give --port a number from 1 to 65535.")
	case o.LAN && o.key() == "":
		return fault.New(fault.Invalid, "Sharing the API on the network needs a key.").Fix("Set an API key, or turn sharing off.")
	case strings.ContainsFunc(o.key(), unicode.IsControl):
		return fault.New(fault.Invalid, "The API key has a line break or another control character in it.").Fix("Give the key alone.")
	}
	for _, host := range trimmed(o.Hosts) {
		if hostName(host) == "" {
			return fault.New(fault.Invalid, "%q is not a host name.", host).Fix("Give each name in full, such as pc.example.")
		}
	}
	for _, origin := range trimmed(o.Origins) {
		if originOf(origin) == "" {
			return fault.New(fault.Invalid, "%q is not the origin of a web page.", origin).
				Fix("Give each one in full, such as https://chat.example.")
		}
	}
	return nil
}

// hostName reduces a Host header, or an address as people paste it, to its name. It returns "" if there is none.
func hostName(text string) string {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || strings.ContainsAny(u.Host, "*,") {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
}

// originOf writes a page's address as browsers do in the Origin header, or returns "".
func originOf(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(u.Host, "*,") {
		return ""
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.ToLower(strings.TrimSuffix(u.Host, usualPort))
}
