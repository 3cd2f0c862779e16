package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"shale/app/api/internal/wire"
	"shale/internal/refusal"
)

// hidden stands in a refusal for what may be a secret or the user's text.
const hidden = "…"

var (
	// quoted matches what a message repeats of a request.
	quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	// plainWord matches the parts of routes. Anything else may be a key that was typed into the wrong field.
	plainWord = regexp.MustCompile(`^(v\d\w{0,5}|[a-z_.-]{0,20})$`)
)

type refusalsKey struct{}

// withRefusals returns a context for requests, in which noteRefusal finds the routes.
func (r *routes) withRefusals(ctx context.Context) context.Context {
	return context.WithValue(ctx, refusalsKey{}, r)
}

// Refusals lists the latest requests that were turned away, newest first. It never waits.
func (s *Server) Refusals() []refusal.Record { return s.refusals.Records() }

// noteRefusal logs what a change of the client's settings, or of Shale's, would mend.
func noteRefusal(request *http.Request, err error) {
	r, ok := request.Context().Value(refusalsKey{}).(*routes)
	p := wire.Explain(err)
	ownFault := p.Status >= http.StatusInternalServerError && p.Code != "settings_damaged"
	expected := p.Status == http.StatusUpgradeRequired || request.URL.Path == "/favicon.ico" // clients that work ask for these too
	if !ok || r.refusals == nil || ownFault || expected {
		return
	}
	route := r.safeRoute(request.URL.Path)
	message := quoted.ReplaceAllString(strings.Replace(p.Message, request.URL.Path, route, 1), `"`+hidden+`"`)
	noted := refusal.Refusal{
		Method: clip(request.Method, 10), Route: route, Program: programOf(request), Page: clip(request.Header.Get("Origin"), 80),
		Status: p.Status, Code: p.Code, Message: clip(message, 400),
	}
	if address, _, _ := net.SplitHostPort(request.RemoteAddr); !isLoopback(address) {
		noted.Computer = address
	}
	if p.Code == "forbidden_host" {
		noted.Host = clip(hostName(request.Host), 80)
	}
	r.refusals.Add(noted)
}

func (r *routes) safeRoute(route string) string {
	parts := strings.Split(clip(route, 200), "/")
	for i, part := range parts {
		if !plainWord.MatchString(part) || r.guard.isKey(part) {
			parts[i] = hidden
		}
	}
	return clip(strings.Join(parts, "/"), 80)
}

func (g *guard) isKey(text string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rules.key != nil && g.rules.knows(text)
}

// programOf is the first product of the User-Agent, such as "curl/8.5.0".
func programOf(request *http.Request) string {
	product, _, _ := strings.Cut(request.UserAgent(), " ")
	return clip(product, 40)
}

// clip returns a copy of a text's first characters, so that a record keeps no large request alive.
func clip(text string, most int) string {
	return fmt.Sprintf("%.*s", most, strings.ToValidUTF8(text, "?"))
}
