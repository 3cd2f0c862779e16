package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shale/internal/refusal"
)

func TestRefusalsLeaveABoundedTraceWithoutSecrets(t *testing.T) {
	const key, wrongKey, private = "opensesame", "sk-Wrong123", "MyDiary"
	s := NewServer(loaded(thinkThenEcho))
	t.Cleanup(s.Close)
	if err := s.Apply(Options{Key: key}); err != nil {
		t.Fatal(err)
	}
	keyed := []string{"Authorization", "Bearer " + key}
	for _, c := range []struct {
		route, body string
		headers     []string
		want        string
	}{
		{chatRoute + "?key=" + key, "{}", []string{"X-Api-Key", wrongKey, "User-Agent", "app/1 (" + private + ")"}, "invalid_api_key /v1/chat/completions app/1 "},
		{chatRoute, "{}", []string{"Origin", "https://chat.example"}, "forbidden_origin /v1/chat/completions  https://chat.example"},
		{"/" + key + "/" + wrongKey + "/v1/chat", "{}", keyed, "unknown_route /…/…/v1/chat  "},
		{messagesRoute, `{"messages": ` + private, keyed, "invalid_json /v1/messages  "},
		{embeddingsRoute, `{"input":"a","encoding_format":"` + private + `"}`, keyed, "invalid_value /v1/embeddings  "},
	} {
		ask(s.routes, http.MethodPost, c.route, c.body, c.headers...)
		r := s.Refusals()[0]
		if got := strings.Join([]string{r.Code, r.Route, r.Program, r.Page}, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		for _, secret := range []string{key, wrongKey, private} {
			if strings.Contains(fmt.Sprint(r), secret) {
				t.Errorf("%v has %s", r, secret)
			}
		}
	}
	ask(s.routes, http.MethodPost, chatRoute, "{"+hello+"}", keyed...)
	for range 100 {
		ask(s.routes, http.MethodGet, "/v1/models", "")
	}
	if got := s.Refusals(); len(got) != 6 || got[0].Count != 100 {
		t.Errorf("got %v, want six, with the repeats in one", got)
	}
	for i := range 3 * refusal.Kept {
		long := strings.Repeat("x", 1<<16)
		ask(s.routes, http.MethodGet, "/"+long, "", "User-Agent", fmt.Sprint(i, long), "Origin", long)
	}
	if got := s.Refusals(); len(got) != refusal.Kept || len(fmt.Sprint(got)) > refusal.Kept*1000 {
		t.Errorf("got %d records of %d bytes", len(got), len(fmt.Sprint(got)))
	}
}
