package api

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/enginetest"
)

const embeddingsRoute = "/v1/embeddings"

type embeddingReply[V []float32 | []byte] struct {
	Model string
	Data  []struct {
		Index     int
		Embedding V
	}
	Usage struct {
		Tokens int `json:"total_tokens"`
	}
}

func embedded[V []float32 | []byte](t *testing.T, h http.Handler, route, body string) (reply embeddingReply[V]) {
	t.Helper()
	w := ask(h, http.MethodPost, route, body)
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Code != http.StatusOK || len(reply.Data) == 0 {
		t.Fatalf("%s: got %d, %.200s", body, w.Code, w.Body)
	}
	return reply
}

func TestEmbeddingsTakeEveryFormOfInput(t *testing.T) {
	h := Handler(apitest.WithEmbedder(t), Options{})
	batch := embedded[[]float32](t, h, embeddingsRoute, `{"model":"embedder","input":["Rain","Hello world"]}`)
	if len(batch.Data) != 2 || batch.Data[1].Index != 1 || batch.Model != apitest.EmbedderID || batch.Usage.Tokens != 7 {
		t.Fatalf("got %d vectors of %s from %d tokens", len(batch.Data), batch.Model, batch.Usage.Tokens)
	}
	want := batch.Data[1].Embedding
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }
	for _, input := range []string{`"Hello world"`, `[101, 7592, 2088, 102]`, `[[101,7592,2088,102]]`, `[ "hello  WORLD" ]`} {
		if got := embedded[[]float32](t, h, "/embeddings", `{"input":`+input+`}`).Data[0].Embedding; !slices.EqualFunc(got, want, near) {
			t.Errorf("%s has another vector", input)
		}
	}

	tokens := ask(h, http.MethodPost, "/tokenize", `{"model":"embedder","content":"Hello world","add_special":true}`)
	wantInOrder(t, tokens.Body.String(), "[101,7592,2088,102]")

	packed := embedded[[]byte](t, h, embeddingsRoute, `{"input":"Hello world","encoding_format":"base64","dimensions":8}`).Data[0].Embedding
	short := make([]float32, len(packed)/4)
	_, _ = binary.Decode(packed, binary.LittleEndian, short) // it has the size that was sent
	var length float64
	for _, x := range want[:8] {
		length = math.Hypot(length, float64(x))
	}
	if !slices.EqualFunc(short, want[:8], func(a, b float32) bool { return near(a*float32(length), b) }) {
		t.Errorf("got %v, want %v at a length of 1", short, want[:8])
	}
}

func TestWrongEmbeddingRequestsAreRefused(t *testing.T) {
	pool := apitest.WithEmbedder(t)
	h := Handler(pool, Options{})
	long := `"` + strings.Repeat("word ", 300) + `"`
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{embeddingsRoute, `{"model":"text-embedding-3-small","input":"a"}`, 404, "Name an installed embedding model: embedder."},
		{embeddingsRoute, `{"model":"` + modelID + `","input":"a"}`, 400, "is a chat model"},
		{chatRoute, `{"model":"embedder",` + hello + `}`, 400, "is an embedding model"},
		{embeddingsRoute, `{}`, 400, "no input"},
		{embeddingsRoute, `{"input":[]}`, 400, "no input"},
		{embeddingsRoute, `{"input":[` + strings.Repeat(`"a",`, engine.MostInputs) + `"a"]}`, 400, "limit is 2,048"},
		{embeddingsRoute, `{"input":["a",null]}`, 400, "Input 1 is neither"},
		{embeddingsRoute, `{"input":[1.5]}`, 400, "Input 0 is neither"},
		{embeddingsRoute, `{"input":{"text":"a"}}`, 400, "Input 0 is neither"},
		{embeddingsRoute, `{"input":"a","encoding_format":"int8"}`, 400, "float or base64"},
		{embeddingsRoute, `{"input":"a","dimensions":0}`, 400, "0 dimensions"},
	} {
		w := ask(h, http.MethodPost, c.route, c.body)
		if got := errorOf(t, w).Message; w.Code != c.status || !strings.Contains(got, c.want) {
			t.Errorf("%.60s: got %d, %s; want %d, %s", c.body, w.Code, got, c.status, c.want)
		}
	}
	if s := pool.Stats(); s.Loaded() || len(s.Others) > 0 {
		t.Error("a refused request has loaded a model")
	}
	for body, want := range map[string]string{
		`{"input":"a","dimensions":385}`: "have 384 dimensions",
		`{"input":["a",` + long + `]}`:   "Input 1 is too long: it has 302 tokens, and the model takes 256",
		`{"input":[[9906,1917]]}`:        "check_embedding_ctx_length", // "Hello world" in OpenAI's tokens
		`{"input":[[101,99999,102]]}`:    "not among the model's 30,522",
		`{"input":[[]]}`:                 "begin with [101]",
	} {
		w := ask(h, http.MethodPost, embeddingsRoute, body)
		if got := errorOf(t, w).Message; w.Code != http.StatusBadRequest || !strings.Contains(got, want) {
			t.Errorf("%.60s: got %d, %s; want %s", body, w.Code, got, want)
		}
	}
	if got := embedded[[]float32](t, h, embeddingsRoute, `{"truncate":true,"input":`+long+`}`).Usage.Tokens; got != 256 {
		t.Errorf("got %d tokens, want 256", got)
	}
	if w := ask(Handler(pool, Options{Key: "secret"}), http.MethodPost, "/embeddings", `{"input":"a"}`); w.Code != http.StatusUnauthorized {
		t.Errorf("without the key: got %d", w.Code)
	}
}

// Each model is held in turn, so the other can only get on by itself.
func TestAReplyAndEmbeddingsDoNotWaitForEachOther(t *testing.T) {
	pool := apitest.WithEmbedder(t)
	h := Handler(pool, Options{})
	hold := func(name string) (release func()) {
		model, done, err := pool.Acquire(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		done()
		return enginetest.Hold(t, model.Inspect)
	}
	post := func(route, body string) <-chan int {
		status := make(chan int, 1)
		go func() { status <- ask(h, http.MethodPost, route, body).Code }()
		return status
	}
	const chat, batch = `{"stream":true,"max_tokens":8,` + hello + `}`, `{"input":["a","b"]}`
	for _, c := range []struct{ held, heldRoute, heldBody, route, body string }{
		{modelID, chatRoute, chat, embeddingsRoute, batch},
		{apitest.EmbedderID, embeddingsRoute, batch, chatRoute, chat},
	} {
		release := hold(c.held)
		waiting := post(c.heldRoute, c.heldBody)
		if got := <-post(c.route, c.body); got != http.StatusOK || len(waiting) > 0 {
			t.Errorf("while %s is held: got %d", c.held, got)
		}
		release()
		if got := <-waiting; got != http.StatusOK {
			t.Errorf("%s: got %d", c.held, got)
		}
	}
	s := pool.Stats()
	if !s.Loaded() || s.Model.ID != modelID || len(s.Others) != 1 || !s.Others[0].Loaded() || s.Totals.Requests != 4 {
		t.Errorf("got the default %s (%s), %d others and %d requests", s.Model.ID, s.State, len(s.Others), s.Totals.Requests)
	}
}
