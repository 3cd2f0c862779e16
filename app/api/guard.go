package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"shale/app/api/internal/wire"
	"shale/app/api/ws"
	"shale/internal/fault"
)

// ErrShut is what callers get while Options.Shut is set.
var ErrShut = fault.New(fault.Damaged, "The API is shut, since a mistake in Shale's settings file may hide its key.").
	Fix("Mend the file; `shale settings` names the mistake.")

// rules decide who may ask. They do not change once made.
type rules struct {
	key     *[sha256.Size]byte // its hash; nil if none is needed
	hosts   []string
	origins []string
	shut    bool
}

func newRules(o Options) *rules {
	r := &rules{shut: o.Shut}
	if key := o.key(); key != "" {
		r.key = new(sha256.Sum256([]byte(key)))
	}
	for _, host := range trimmed(o.Hosts) {
		r.hosts = append(r.hosts, hostName(host))
	}
	if own, err := os.Hostname(); err == nil && o.LAN {
		r.hosts = append(r.hosts, hostName(own), hostName(own+".local"))
	}
	for _, origin := range trimmed(o.Origins) {
		r.origins = append(r.origins, originOf(origin))
	}
	return r
}

// check keeps out web pages, which can reach loopback through the user's browser, and callers without a key. It
// looks at every method, since a WebSocket upgrade is a GET.
func (r *rules) check(request *http.Request) error {
	switch {
	case !r.allowsHost(hostName(request.Host)):
		return wire.Refuse(http.StatusForbidden, "forbidden_host",
			"Shale does not answer to this host name. Use localhost or an IP address, or add the name to its allowed hosts.")
	case slices.ContainsFunc(request.Header.Values("Origin"), func(origin string) bool { return !r.allowsOrigin(origin, request.Host) }):
		return wire.Refuse(http.StatusForbidden, "forbidden_origin",
			"Shale does not answer this web page. Call it from a program, or add the page to the setting api.origins.")
	case r.key != nil && !isHealth(request.URL.Path) && !isPreflight(request) && !slices.ContainsFunc(givenKeys(request), r.knows):
		return wire.Refuse(http.StatusUnauthorized, "invalid_api_key",
			"The API key is missing or wrong. Send the key of Shale's settings, or SHALE_API_KEY, as a Bearer token or in x-api-key.")
	}
	return nil
}

// allowsHost refuses unknown names, whose owner can point them at loopback. Any address passes, so forwarded ports
// work.
func (r *rules) allowsHost(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || isLoopback(name) || (name != "" && slices.Contains(r.hosts, name))
}

// allowsOrigin takes the listed pages, and the API's own address on loopback: no page is served there, but some
// WebSocket libraries send it.
func (r *rules) allowsOrigin(origin, host string) bool {
	page := originOf(origin)
	own := isLoopback(hostName(host)) && page == originOf("http://"+host)
	return page != "" && (own || slices.Contains(r.origins, page))
}

func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == "localhost" || (err == nil && address.IsLoopback())
}

// givenKeys looks everywhere: some clients send two headers, one of them with a placeholder.
func givenKeys(request *http.Request) []string {
	keys := []string{request.Header.Get("X-Api-Key"), ws.Key(request)}
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		keys = append(keys, token)
	}
	return keys
}

func (r *rules) knows(key string) bool {
	given := sha256.Sum256([]byte(strings.TrimSpace(key)))
	return subtle.ConstantTimeCompare(given[:], r.key[:]) == 1
}

// isPreflight tells a browser's question whether it may send a request. That never carries a key.
func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

// share lets a listed page read the reply.
func (r *rules) share(header http.Header, request *http.Request) {
	if len(r.origins) > 0 {
		header.Add("Vary", "Origin")
	}
	page := originOf(request.Header.Get("Origin"))
	if page == "" || !slices.Contains(r.origins, page) {
		return
	}
	header.Set("Access-Control-Allow-Origin", page)
	if isPreflight(request) {
		header.Set("Access-Control-Allow-Methods", "GET, POST")
		header.Set("Access-Control-Allow-Headers", request.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Allow-Private-Network", "true")
	}
}

// guard applies the rules to each request for as long as it runs, so that a key that is taken back also ends the
// streams and sockets that it opened.
type guard struct {
	next http.Handler

	mu      sync.Mutex // guards the fields below
	rules   *rules
	running map[*http.Request]context.CancelCauseFunc
}

func (g *guard) setRules(r *rules) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rules = r
	for request, cancel := range g.running {
		if err := r.check(request); err != nil {
			cancel(err)
		}
	}
}

func (g *guard) keyed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rules.key != nil || g.rules.shut
}

func (g *guard) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)
	g.mu.Lock()
	r := g.rules
	g.running[request] = cancel
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.running, request)
	}()

	r.share(w.Header(), request)
	switch err := r.check(request); {
	case err != nil:
		refuse(w, request, err)
	case r.shut && !isHealth(request.URL.Path): // not in check: an editor's half-written file must end no running reply
		refuse(w, request, wire.Refuse(http.StatusServiceUnavailable, "settings_damaged", "%s", ErrShut))
	case isPreflight(request):
		w.WriteHeader(http.StatusNoContent)
	default:
		g.next.ServeHTTP(w, request.WithContext(ctx))
	}
}

func isHealth(route string) bool { return route == "/health" || route == "/api/health" }
