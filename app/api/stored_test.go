package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
)

// storing is an API whose Responses requests a test follows.
type storing struct {
	t       *testing.T
	handler http.Handler
	cache   *engine.Prompts
	reply   generator
	last    engine.Request
}

func newStoring(t *testing.T, reply generator) *storing {
	s := &storing{t: t, cache: engine.NewPrompts("", 0, 0), reply: reply}
	b := loaded(func(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
		s.last = r
		return s.reply(ctx, r, emit)
	})
	b.Cache = s.cache
	s.handler = Handler(b, Options{})
	return s
}

func (s *storing) ask(fields string) *httptest.ResponseRecorder {
	return ask(s.handler, http.MethodPost, responsesRoute, "{"+fields+"}")
}

// idIn returns the first id of a reply that has the prefix, with its quotes.
func idIn(w *httptest.ResponseRecorder, prefix string) string {
	return regexp.MustCompile(`"` + prefix + `_\w{26}"`).FindString(w.Body.String())
}

func after(w *httptest.ResponseRecorder) string { return `"previous_response_id":` + idIn(w, "resp") }

func reference(w *httptest.ResponseRecorder, prefix string) string {
	return `{"type":"item_reference","id":` + idIn(w, prefix) + "}"
}

// wantKept checks whether a response and its answer can still be referred to.
func (s *storing) wantKept(what string, w *httptest.ResponseRecorder, kept bool) {
	s.t.Helper()
	for code, fields := range map[string]string{
		"previous_response_not_found": after(w) + `,"input":"More"`,
		"item_not_found":              `"input":[` + reference(w, "msg") + "]",
	} {
		if kept {
			code = ""
		}
		if got := errorOf(s.t, s.ask(fields+`,"store":false`)); got.Code != code {
			s.t.Errorf("%s, with %s: got %+v, want the code %q", what, fields, got, code)
		}
	}
}

func TestStoredItemsMakeTheSameConversation(t *testing.T) {
	const (
		question = `{"role":"user","content":[{"type":"input_text","text":"Look"},{"type":"input_image","image_url":"data:;base64,b25l"}]}`
		result   = `{"type":"function_call_output","call_id":"a","output":"1"}`
	)
	for _, fields := range []string{"", streaming} {
		s := newStoring(t, thinkSayCall())
		first := s.ask(`"instructions":"Old.","input":[` + question + "]" + fields)
		wantInOrder(t, first.Body.String(), `"store":true,"previous_response_id":null`)
		said, _ := thinkSayCall()(t.Context(), engine.Request{}, func(engine.Event) {})
		want := []chat.Message{
			{Role: chat.System, Text: "New."},
			{Role: chat.User, Text: "Look", Pictures: []chat.Picture{pictureAt(4, "one")}},
			{Role: chat.Assistant, Thinking: said.Thinking, Text: said.Answer, Calls: said.Calls},
			{Role: chat.ToolResult, CallID: "a", Text: "1"},
		}
		check := func(fields string, want []chat.Message) *httptest.ResponseRecorder {
			t.Helper()
			w := s.ask(`"instructions":"New.",` + fields)
			if w.Code != http.StatusOK || !reflect.DeepEqual(s.last.Messages, want) {
				t.Errorf("%s: got %d %+v\nwant %+v", fields, w.Code, s.last.Messages, want)
			}
			return w
		}
		s.reply = thinkThenEcho
		wantInOrder(t, check(after(first)+`,"input":[`+result+"]", want).Body.String(), after(first))

		want[2].Calls = said.Calls[:1]
		items := []string{question, reference(first, "rs"), `{"id":` + idIn(first, "msg") + "}", reference(first, "fc"), result}
		second := check(`"input":[`+strings.Join(items, ",")+"]", want)
		want = append(want, chat.Message{Role: chat.Assistant, Thinking: "Let me see.", Text: "1"}, chat.Message{Role: chat.User, Text: "More"})
		third := check(after(second)+`,"input":"More"`, want)
		want = append(want, chat.Message{Role: chat.Assistant, Thinking: "Let me see.", Text: "More"}, chat.Message{Role: chat.User, Text: "End"})
		check(after(third)+`,"input":"End"`, want)

		if got := errorOf(t, s.ask(after(third)+`,"input":[{"role":"robot"}]`)).Param; got != "input[0].role" {
			t.Errorf("got a refusal of %s, want the item's place in its own request", got)
		}
	}
}

func TestResponsesAreForgottenWithThePromptCache(t *testing.T) {
	s := newStoring(t, thinkThenEcho)
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	wantUnstored := func(what, fields string) {
		t.Helper()
		w := s.ask(hello + fields)
		wantInOrder(t, w.Body.String(), `"store":false`)
		s.wantKept(what, w, false)
	}
	wantUnstored("not to be stored", `,"store":false`)
	wantUnstored("not to be cached", `,"keep_prompt":false`)
	for what, forget := range map[string]func() error{
		"cleared":  s.cache.Clear,
		"RAM off":  func() error { return s.cache.SetBudgets(-1, 0) },
		"disk off": func() error { return s.cache.SetBudgets(0, -1) },
	} {
		must(s.cache.SetBudgets(0, 0))
		w := s.ask(hello)
		s.wantKept("before "+what, w, true)
		must(forget())
		s.wantKept(what, w, false)
	}
	must(s.cache.SetBudgets(-1, 0))
	wantUnstored("while RAM is off", "")

	must(s.cache.SetBudgets(0, 0))
	s.reply = func(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
		must(s.cache.Clear())
		return thinkThenEcho(ctx, r, emit)
	}
	s.wantKept("cleared during the reply", s.ask(hello), false)
}

func TestAReplyThatBrokeOffCanBeReferredTo(t *testing.T) {
	s := newStoring(t, func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		emit(engine.Event{Kind: engine.Answer, Text: "Half"})
		return engine.Result{}, errors.New("stopped")
	})
	s.ask(`"input":[` + reference(s.ask(hello+streaming), "msg") + "]")
	if want := []chat.Message{{Role: chat.Assistant, Text: "Half"}}; !reflect.DeepEqual(s.last.Messages, want) {
		t.Errorf("got %+v, want %+v", s.last.Messages, want)
	}
}

func TestASmallRequestCannotRecallMoreThanALargeOneHolds(t *testing.T) {
	s := newStoring(t, func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		emit(engine.Event{Kind: engine.Answer, Text: strings.Repeat("x", 1<<16)})
		return engine.Result{}, nil
	})
	item := reference(s.ask(hello), "msg")
	if got := errorOf(t, s.ask(`"input":[`+item+strings.Repeat(","+item, 512)+"]")); got.Code != "request_too_large" {
		t.Errorf("got %+v, want request_too_large", got)
	}
}
