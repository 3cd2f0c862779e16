package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"shale/app/api/internal/wire"
	"shale/app/api/openai"
)

// requireLocal keeps out web pages, which can reach loopback through the user's browser. It checks every method,
// since a WebSocket upgrade is a GET.
func requireLocal(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !allowedHost(r.Host):
			openai.WriteError(w, wire.Refuse(http.StatusForbidden, "forbidden_host",
				"Shale does not answer to this host name. Use localhost or 127.0.0.1."))
		case !allowedOrigins(r.Header.Values("Origin")):
			openai.WriteError(w, wire.Refuse(http.StatusForbidden, "forbidden_origin",
				"Shale does not answer web pages from other computers. Call it from a program on this one."))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// allowedHost refuses names, whose owner can point them at loopback. Any address passes, so forwarded ports work.
func allowedHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || isLoopback(name)
}

func allowedOrigins(origins []string) bool {
	for _, origin := range origins {
		if u, err := url.Parse(origin); err != nil || !isLoopback(u.Hostname()) {
			return false
		}
	}
	return true
}

func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || (err == nil && address.IsLoopback())
}

// requireKey takes the key from either header: some clients send both, one of them with a placeholder.
func requireKey(key string, next http.Handler) http.Handler {
	if key == "" {
		return next
	}
	want := sha256.Sum256([]byte(key))
	matches := func(given string) bool {
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if (strings.EqualFold(scheme, "Bearer") && matches(token)) || matches(r.Header.Get("X-Api-Key")) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		openai.WriteError(w, wire.Refuse(http.StatusUnauthorized, "invalid_api_key",
			"The API key is missing or wrong. Send the value of SHALE_API_KEY as a Bearer token or in x-api-key."))
	})
}
