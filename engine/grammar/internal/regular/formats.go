package regular

import (
	"context"
	"strings"
	"sync"

	"shale/engine/grammar/internal/work"
)

// The grammars of RFC 3339 (dates), RFC 1123 (host names), RFC 5321 (mail), RFC 3986 (URIs) and RFC 6570 (templates).
const (
	leapYear = `(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`
	date     = `(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYear + `-02-29)`
	minute   = `([01]\d|2[0-3]):[0-5]\d`
	time     = `(` + minute + `:[0-5]\d(\.\d+)?([Zz]|[+-]` + minute + `)|23:59:60(\.\d+)?([Zz]|[+-]00:00))`
	hours    = `T(\d+H(\d+M)?(\d+S)?|\d+M(\d+S)?|\d+S)`
	duration = `P(\d+W|(\d+Y(\d+M)?(\d+D)?|\d+M(\d+D)?|\d+D)(` + hours + `)?|` + hours + `)`

	hex   = `[0-9A-Fa-f]`
	octet = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4  = octet + `(\.` + octet + `){3}`
	h16   = hex + `{1,4}`
	ls32  = `(` + h16 + `:` + h16 + `|` + ipv4 + `)`
	ipv6  = `((` + h16 + `:){6}` + ls32 + `|::(` + h16 + `:){5}` + ls32 +
		`|(` + h16 + `)?::(` + h16 + `:){4}` + ls32 +
		`|((` + h16 + `:){0,1}` + h16 + `)?::(` + h16 + `:){3}` + ls32 +
		`|((` + h16 + `:){0,2}` + h16 + `)?::(` + h16 + `:){2}` + ls32 +
		`|((` + h16 + `:){0,3}` + h16 + `)?::` + h16 + `:` + ls32 +
		`|((` + h16 + `:){0,4}` + h16 + `)?::` + ls32 +
		`|((` + h16 + `:){0,5}` + h16 + `)?::` + h16 +
		`|((` + h16 + `:){0,6}` + h16 + `)?::)`
	label    = `[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?`
	hostname = label + `(\.` + label + `)*`
	atom     = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
	email    = `(?=[^@]{1,64}@)` + atom + `(\.` + atom + `)*@(` + hostname + `|\[` + ipv4 + `\])`

	unreserved = `\w.~!$&'()*+,;=\-`
	escaped    = `%` + hex + hex
	pathChar   = `([` + unreserved + `:@]|` + escaped + `)`
	authority  = `//(([` + unreserved + `:]|` + escaped + `)*@)?(\[` + ipv6 + `\]|[` + unreserved + `]*)(:\d*)?`
	segments   = `(/` + pathChar + `*)*`
	ending     = `(\?(` + pathChar + `|[/?])*)?(#(` + pathChar + `|[/?])*)?`
	uri        = `[A-Za-z][A-Za-z0-9+.-]*:(` + authority + segments + `|/?(` + pathChar + `+` + segments + `)?)` + ending
	relative   = `(` + authority + segments + `|/(` + pathChar + `+` + segments + `)?|([` + unreserved + `@]|` + escaped + `)+` +
		segments + `)?` + ending
	variable    = `(\w|` + escaped + `)(\.?(\w|` + escaped + `))*(:[1-9]\d{0,3}|\*)?`
	uriTemplate = `([^\x00-\x20\x7F"'%<>\\^` + "`" + `{|}]|` + escaped + `|\{[+#./;?&]?` + variable + `(,` + variable + `)*\})*`
	count       = `(0|[1-9]\d*)`
	release     = `(` + count + `|\d*[A-Za-z-][\dA-Za-z-]*)`
	semver      = count + `\.` + count + `\.` + count + `(-` + release + `(\.` + release + `)*)?(\+[\dA-Za-z-]+(\.[\dA-Za-z-]+)*)?`
	pointer     = `(/([^~/]|~[01])*)*`
)

// international lets a URI hold characters past ASCII, as RFC 3987 does.
func international(pattern string) string {
	return strings.ReplaceAll(pattern, unreserved, unreserved+`\u00A0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{10000}-\u{EFFFD}`)
}

// formats holds the strings of each format, built at its first use.
var formats = map[string]func() *Set{
	"date":                  format(date, Unbounded),
	"time":                  format(time, Unbounded),
	"date-time":             format(date+`[Tt]`+time, Unbounded),
	"duration":              format(duration, Unbounded),
	"uuid":                  format(hex+`{8}(-`+hex+`{4}){3}-`+hex+`{12}`, Unbounded),
	"ipv4":                  format(ipv4, Unbounded),
	"ipv6":                  format(ipv6, Unbounded),
	"hostname":              format(hostname, 253),
	"email":                 format(email, 254),
	"uri":                   format(uri, Unbounded),
	"uri-reference":         format(`(`+uri+`|`+relative+`)`, Unbounded),
	"iri":                   format(international(uri), Unbounded),
	"iri-reference":         format(international(`(`+uri+`|`+relative+`)`), Unbounded),
	"uri-template":          format(uriTemplate, Unbounded),
	"json-pointer":          format(pointer, Unbounded),
	"relative-json-pointer": format(count+`(#|`+pointer+`)`, Unbounded),
	"semver":                format(semver, Unbounded),
}

func format(pattern string, most int) func() *Set {
	return sync.OnceValue(func() (set *Set) {
		m := work.NewMeter(context.Background())
		d, err := Pattern(m, "^"+pattern+"$")
		if err == nil {
			err = m.Run(maxPatternSteps, func() { set = NewSet(m, d, 0, most) })
		}
		if err != nil {
			panic(err) // a test builds each format
		}
		return set
	})
}

// Format returns the strings of a format of JSON Schema, or nil if there is no automaton for the name.
func Format(name string) *Set {
	if build := formats[name]; build != nil {
		return build()
	}
	return nil
}
