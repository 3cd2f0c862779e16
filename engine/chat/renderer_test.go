package chat

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"
	"time"

	"shale/internal/fault"
)

// moody behaves until it is told otherwise, and so passes every trial.
const moody = `{{ messages[0].content }}{% set a = 'a' * 100000 %}
{%- if messages[0].content == 'grow' %}{% set b = a.replace('a', a) %}{% endif %}
{%- if messages[0].content == 'spin' %}{% for i in a %}{% for k in a %}{% endfor %}{% endfor %}{% endif %}`

func needMemoryLimit(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" && os.Getenv("SHALE_TEST_LONG") == "" {
		t.Skip("Wine accepts a job's limit on memory and does not enforce it; on Windows itself, set SHALE_TEST_LONG=1")
	}
}

func wantRendering(t *testing.T, template *Template) {
	t.Helper()
	p, err := template.Prepare(t.Context(), []Message{user("Hi")}, Options{})
	if err != nil || parts(p)[0] != "Hi" {
		t.Errorf("got %q, %v; want Hi", parts(p), err)
	}
}

func TestATemplateThatTakesAllMemoryFailsOnlyItsRequest(t *testing.T) {
	needMemoryLimit(t)
	template := mustTemplate(t, moody)
	if _, err := template.Prepare(t.Context(), []Message{user("grow")}, Options{}); !errors.Is(err, fault.Unsupported) {
		t.Errorf("got %v, want an unsupported template", err)
	}
	wantRendering(t, template)
}

func TestRenderingEndsWithItsRequest(t *testing.T) {
	template := mustTemplate(t, moody)
	for range mostRenderers + 1 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := template.Prepare(ctx, []Message{user("spin")}, Options{})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.Unsupported) {
			t.Errorf("got %v, want the context's end", err)
		}
	}
	wantRendering(t, template)
}
