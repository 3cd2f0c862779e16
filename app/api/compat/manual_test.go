package compat

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"shale/engine"
	"shale/engine/plan"
	"shale/internal/docstest"
)

const metricsPage = "../../../docs/metrics.md"

func TestManualListsTheFields(t *testing.T) {
	docstest.Check(t, metricsPage, "fields of /metrics", docstest.Table([]string{"Key", "Fields"}, objectRows("", reflect.TypeFor[Metrics]())))

	var rows [][]string
	for _, route := range []struct {
		path  string
		reply reflect.Type
	}{
		{"/status", reflect.TypeFor[activity]()},
		{"/v1/status", reflect.TypeFor[Overview]()},
		{"/api/requests", reflect.TypeFor[journal]()},
		{"/props", reflect.TypeFor[props]()},
		{"/slots", reflect.TypeFor[slot]()},
	} {
		rows = append(rows, []string{docstest.Code(route.path), outline(route.reply)})
	}
	docstest.Check(t, metricsPage, "fields of the other routes", docstest.Table([]string{"Route", "Fields"}, rows))
}

// jsonField is a field of a reply.
type jsonField struct {
	name   string       // with [] behind it for a list of objects
	object reflect.Type // nil for a plain value
}

func jsonFields(object reflect.Type) (all []jsonField) {
	for _, f := range reflect.VisibleFields(object) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		inner := f.Type
		if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		switch {
		case inner.Kind() != reflect.Struct || inner.Implements(reflect.TypeFor[json.Marshaler]()):
			all = append(all, jsonField{name: name})
		case f.Type.Kind() == reflect.Slice:
			all = append(all, jsonField{name + "[]", inner})
		default:
			all = append(all, jsonField{name, inner})
		}
	}
	return all
}

// objectRows has a row for an object's plain values, and those of each object within it.
func objectRows(path string, object reflect.Type) [][]string {
	var plain []string
	var inner [][]string
	for _, f := range jsonFields(object) {
		if f.object == nil {
			plain = append(plain, f.name)
		} else {
			inner = append(inner, objectRows(strings.TrimPrefix(path+"."+f.name, "."), f.object)...)
		}
	}
	key := "At the top"
	if path != "" {
		key = docstest.Code(path)
	}
	return append([][]string{{key, docstest.Code(plain...)}}, inner...)
}

// outline lists an object's fields, with those of an inner object in brackets.
func outline(object reflect.Type) string {
	var names []string
	for _, f := range jsonFields(object) {
		name := docstest.Code(f.name)
		if f.object != nil {
			name += " (" + outline(f.object) + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// busiest has a value for every series: it reads one prompt, writes one reply, and has ended others.
func busiest() *fake {
	f := seeing()
	f.stats.Running = append(f.stats.Running, working().stats.Running...)
	f.stats.KV = engine.KVUse{Tokens: 131072, Place: plan.KVStreamed, Reads: 8, Hits: 7}
	f.finish(answered())
	return f
}

func TestManualListsTheSeries(t *testing.T) {
	r := New(busiest(), "")
	usual := seriesTable(t, scrape(r))
	llamaCpp := seriesTable(t, get(r, "/metrics/prometheus", "").Body.String())
	docstest.Check(t, metricsPage, "series of /metrics", usual)
	docstest.Check(t, metricsPage, "series of /metrics/prometheus", llamaCpp)

	for _, name := range seriesInSource(t) {
		if !strings.Contains(usual+llamaCpp, docstest.Code(name)) {
			t.Errorf("the manual would lack %s, since busiest() has no value for it", name)
		}
	}
}

func seriesTable(t *testing.T, scraped string) string {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scraped))
	if err != nil {
		t.Fatal(err)
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(families)) {
		family := families[name]
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		help := strings.TrimSuffix(family.GetHelp(), ".")
		if family.GetMetric()[0].GetHistogram() != nil {
			help += " (histogram)"
		}
		series := docstest.Code(name)
		if len(labels) > 0 {
			series += " by " + docstest.Code(labels...)
		}
		rows = append(rows, []string{series, help})
	}
	return docstest.Table([]string{"Series", "Value"}, rows)
}

// seriesInSource returns the names of series that this package's code has.
func seriesInSource(t *testing.T) (names []string) {
	t.Helper()
	quoted := regexp.MustCompile(`"((?:vllm:|strata:|llamacpp:|shale_)\w+)"`)
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range quoted.FindAllStringSubmatch(string(source), -1) {
			names = append(names, match[1])
		}
	}
	if len(names) == 0 {
		t.Fatal("got no series from the source")
	}
	return names
}
