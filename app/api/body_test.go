package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"shale/app/api/apitest"
	"shale/engine/chat"
)

const conversation = `{"messages": [
 {"role": "developer", "content": "é 🦀"},
 {"role": "user", "name": "x", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "\\\"[{"}]},
 {"role": "assistant", "content": null, "reasoning_content": "c", "tool_calls": []},
 {"role": "system", "content": ""}], "stop": ["d"], "stream": true}`

func TestMessagesHoweverTheFileWasSaved(t *testing.T) {
	want := []chat.Message{
		{Role: chat.System, Text: "é 🦀"}, {Role: chat.User, Text: "a\n\\\"[{"},
		{Role: chat.Assistant, Thinking: "c"}, {Role: chat.System},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(conversation)
	if err != nil {
		t.Fatal(err)
	}
	for name, body := range map[string]string{
		"plain":        conversation,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(conversation, "\n", "\r\n") + "\r\n",
		"UTF-16":       utf16,
	} {
		got, w := translated(chatRoute, body, "Content-Type", "application/x-www-form-urlencoded")
		if got == nil || !reflect.DeepEqual(got.Messages, want) {
			t.Errorf("%s: got %+v and %s, want %+v", name, got, w.Body, want)
		}
	}
}

// spaces is an endless body that counts what was read of it.
type spaces struct{ read int }

func (s *spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	s.read += len(p)
	return len(p), nil
}

func TestBodyLimit(t *testing.T) {
	const limit = 32 << 20
	for length, wantRead := range map[int64]int{limit + 1: 0, -1: limit + 1} {
		body, w := &spaces{}, httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodPost, "http://localhost"+chatRoute, body)
		r.ContentLength = length
		Handler(loaded(nil), Options{}).ServeHTTP(w, r)
		if errorOf(t, w).Code != "request_too_large" || w.Code != http.StatusRequestEntityTooLarge || body.read != wantRead {
			t.Errorf("length %d: got %d after %d bytes, want 413 after %d", length, w.Code, body.read, wantRead)
		}
	}
}

func TestEveryRouteLimitsItsBody(t *testing.T) {
	h := Handler(loaded(nil), Options{})
	for _, route := range posts() {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost"+route, &spaces{}), httptest.NewRecorder()
		r.ContentLength = 32<<20 + 1
		h.ServeHTTP(w, r)
		deep := ask(h, http.MethodPost, route, `{"a":`+strings.Repeat("[", 128)+strings.Repeat("]", 128)+"}")
		if errorOf(t, w).Code != "request_too_large" || errorOf(t, deep).Code != "invalid_json" {
			t.Errorf("%s: got %s and %s, want both refused", route, w.Body, deep.Body)
		}
	}
}

func compressed(t *testing.T, coding, text string) string {
	t.Helper()
	var packed bytes.Buffer
	zstdWriter, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	w := map[string]io.WriteCloser{"zstd": zstdWriter, "gzip": gzip.NewWriter(&packed)}[coding]
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestCompressedBodies(t *testing.T) {
	for _, coding := range []string{"zstd", "gzip"} {
		body := compressed(t, coding, "{"+hello+"}")
		for _, route := range dialects() {
			if got, w := translated(route, body, "Content-Encoding", coding); got == nil || got.Messages[0].Text != "Hi" {
				t.Errorf("%s to %s: got %s", coding, route, w.Body)
			}
		}
		// Both formats may be joined. The whole takes a few kilobytes, and would unpack to a gigabyte.
		bomb := strings.Repeat(compressed(t, coding, strings.Repeat(" ", 1<<20)), 1024)
		for text, want := range map[string]string{bomb: "request_too_large", body[:len(body)-5]: "invalid_json", "{" + hello + "}": "invalid_json"} {
			if _, w := translated(responsesRoute, text, "Content-Encoding", coding); errorOf(t, w).Code != want {
				t.Errorf("%s: got %s, want %s", coding, w.Body, want)
			}
		}
	}
	if _, w := translated(chatRoute, "{}", "Content-Encoding", "br"); w.Code != http.StatusUnsupportedMediaType {
		t.Errorf("an unknown coding: got %d, want 415", w.Code)
	}
}

func TestShapeLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) }
	for value, want := range map[string]string{nested(128): "", nested(129): "invalid_json", "[0" + strings.Repeat(",0", 1_000_000) + "]": "invalid_json"} {
		for _, route := range dialects() {
			if _, w := translated(route, "{"+hello+`,"a":`+value+"}"); errorOf(t, w).Code != want {
				t.Errorf("%s with %.20s: got %s, want %q", route, value, w.Body, want)
			}
		}
	}
}

// awake has its model loaded for good.
type awake struct{ apitest.Fake }

func (awake) Wake(context.Context, string) error { return nil }
func (awake) Suspend(string) error               { return nil }

func TestDamagedBodiesAreAnsweredOrRefused(t *testing.T) {
	pieces := []string{"", "null", `"`, "[", "]", "{", "}", ",", ":", "\\", "1", "\xff", `"a"`, "[null]"}
	values := []string{"null", "1", `""`, "[]", "{}", "[null]", "[{}]", "true"}
	random := rand.New(rand.NewPCG(1, 2))
	h := Handler(awake{loaded(thinkSayCall())}, Options{})
	for route, whole := range map[string]string{
		chatRoute: chatTurn, messagesRoute: claudeTurn, responsesRoute: codexTurn,
		ollamaChat: ollamaTurn, ollamaGenerate: ollamaQuestion, infillRoute: editorsInfill, textRoute: textWithSuffix,
	} {
		texts := regexp.MustCompile(`"(\\.|[^"\\])*"`).FindAllStringIndex(whole, -1)
		for i := range 600 {
			at := random.IntN(len(whole) - 8)
			body := whole[:at] + pieces[random.IntN(len(pieces))] + whole[at+random.IntN(8):]
			if text := texts[random.IntN(len(texts))]; i%2 == 0 {
				body = whole[:text[0]] + values[random.IntN(len(values))] + whole[text[1]:]
			}
			if w := ask(h, http.MethodPost, route, body); w.Code != http.StatusOK && w.Code != http.StatusBadRequest {
				t.Fatalf("%q: got %d %s", body, w.Code, w.Body)
			}
		}
	}
}
