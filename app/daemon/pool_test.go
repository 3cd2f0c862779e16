package daemon

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/app/apptest"
	"shale/app/hardware"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer"
	"shale/internal/fault"
)

// The models of a test's hub. The first two answer, each in its own way.
const (
	first   = "owner/first:F16"
	second  = "owner/second:F16"
	later   = "owner/later:F16"   // is not installed
	damaged = "owner/damaged:F16" // has a sound header, and lacks a tensor
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(2 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Errorf("gave up waiting for %s", what)
			return
		}
	}
}

// serving is a Shale that has three models installed from a local hub, with the first as its loaded default.
func serving(t *testing.T) (*daemon, *apptest.Hub) {
	t.Helper()
	runtime := enginetest.Runtime(t)
	generate := func(layers int) []byte {
		spec := synth.TinyDense()
		spec.Layers = layers
		content, err := os.ReadFile(enginetest.Generate(t, spec))
		must(t, err)
		return content
	}
	one, two := generate(1), generate(2)
	hub := apptest.NewHub(t, map[string][]byte{
		"first": one, "second": two, "later": bytes.Replace(two, []byte("Tiny dense"), []byte("Tiny later"), 1),
		"damaged": bytes.Replace(one, []byte("output_norm"), []byte("output_form"), 1),
	})
	apptest.NewHome(t, `{"engine": {"cpu_only": true, "threads": 1, "drafts": "off", "context": 512}}`)
	t.Setenv("SHALE_RUNTIME", runtime)
	d := listening(t)
	for _, id := range []string{second, damaged} {
		_, err := d.Setup.Download(t.Context(), id, nil)
		must(t, err)
	}
	must(t, d.Setup.Load(t.Context(), first))
	return d, hub
}

// wantAnswer asks over the API, and checks which model answers.
func wantAnswer(t *testing.T, d *daemon, name, from string) {
	t.Helper()
	body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Hi"}],"max_tokens":2}`, name)
	if got := ask(t, d, http.MethodPost, "/v1/chat/completions", body); !strings.Contains(got, `"model":"`+from+`"`) {
		t.Errorf("%q got %s, want an answer from %s", name, got, from)
	}
}

func TestNoRequestStartsADownloadOrNamesAFile(t *testing.T) {
	d, hub := serving(t)
	asked := hub.Requests.Load()
	file := enginetest.Generate(t, synth.TinyDense())
	for _, name := range []string{later, "owner/later", "starter", file, "claude-sonnet-4-5", ""} {
		wantAnswer(t, d, name, first)
	}
	for _, name := range []string{second, "second", "Owner/Second"} {
		wantAnswer(t, d, name, second)
	}
	for _, name := range []string{later, file} {
		if got := ask(t, d, http.MethodPost, "/load", fmt.Sprintf(`{"model":%q}`, name)); !strings.Contains(got, "model_not_found") {
			t.Errorf("loading %s: got %s, want no such model", name, got)
		}
	}
	if more := hub.Requests.Load() - asked; more != 0 {
		t.Errorf("the hub got %d requests, want none", more)
	}
	for route, wants := range map[string][]string{
		"/v1/models":                 {`"data":[{"id":"` + first, second, damaged},
		"/metrics":                   {`{"model":"` + first + `","default":true`, `{"model":"` + second + `","default":false`},
		"/metrics?format=prometheus": {`shale_model_loaded{model="` + second + `"`},
	} {
		got := ask(t, d, http.MethodGet, route, "")
		if i := slices.IndexFunc(wants, func(want string) bool { return !strings.Contains(got, want) }); i >= 0 {
			t.Errorf("%s: got %s, want %s in it", route, got, wants[i])
		}
	}
}

func TestEveryLoadTakesTheModelsPresentSettings(t *testing.T) {
	d, _ := serving(t)
	for _, tokens := range []int{1024, 2048} {
		must(t, apptest.Open(t, nil, 16).Setup.SetModelSetting(second, "context", fmt.Sprint(tokens)))
		must(t, d.Pool.Suspend(""))
		wantAnswer(t, d, "second", second)
		wantAnswer(t, d, "", first)
		stats := d.Pool.Stats()
		if other, _ := stats.Of(second); stats.Model.ContextTokens != 512 || other.Model.ContextTokens != tokens {
			t.Errorf("the contexts are %d and %d, want 512 and %d", stats.Model.ContextTokens, other.Model.ContextTokens, tokens)
		}
	}
}

func TestAModelThatWillNotLoadLeavesTheDefaultAlsoAfterARestart(t *testing.T) {
	d, _ := serving(t)
	must(t, d.Setup.SetModelSetting(second, "mmproj", "gone.gguf"))
	for _, id := range []string{damaged, second, "owner/unheard-of"} {
		if err := d.Setup.Load(t.Context(), id); err == nil || !errors.Is(d.Pool.Stats().Err, err) {
			t.Errorf("%s: got %v, shown as %v; want a failure", id, err, d.Pool.Stats().Err)
		}
		wantAnswer(t, d, "", first)
		if flags := d.flagsToResume(); flags["model"] != "" {
			t.Errorf("%s: a start after a crash would take %q", id, flags["model"])
		}
	}
	must(t, d.Setup.Load(t.Context(), ""))
	wantAnswer(t, d, "", first)

	restarted := listening(t)
	must(t, <-restarted.start(t.Context(), restarted.Settings.InEffect().Model))
	wantAnswer(t, restarted, "", first)
}

// beginDownload makes a model the default in the background, and returns its job once that has some bytes.
func beginDownload(t *testing.T, d *daemon, id string) (job installer.JobStatus, ended <-chan error) {
	result := make(chan error, 1)
	go func() { result <- d.Setup.Load(t.Context(), id) }()
	eventually(t, "the download", func() bool {
		jobs := d.Store.Jobs()
		i := slices.IndexFunc(jobs, func(j installer.JobStatus) bool { return j.Ref == id && j.Step.DoneBytes > 0 })
		if i >= 0 {
			job = jobs[i]
		}
		return i >= 0
	})
	return job, result
}

// stream begins a reply that fills the context. next waits for so many of its events, and returns the longest pause.
func stream(t *testing.T, d *daemon) (next func(events int) time.Duration, hangUp func()) {
	url, _ := d.API()
	const body = `{"messages":[{"role":"user","content":"Hi"}],"stream":true,"logit_bias":{"97":100}}`
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/chat/completions", strings.NewReader(body))
	reply, err := http.DefaultClient.Do(request) //nolint:bodyclose // hangUp closes it
	must(t, err)
	lines := bufio.NewScanner(reply.Body)
	next = func(events int) (longest time.Duration) {
		t.Helper()
		for last := time.Now(); events > 0; {
			if !lines.Scan() {
				t.Fatalf("the reply ended %d events early, with %v", events, lines.Err())
			}
			if strings.Contains(lines.Text(), `content":"a"`) {
				events--
				longest = max(longest, time.Since(last))
				last = time.Now()
			}
		}
		return longest
	}
	return next, func() { _ = reply.Body.Close() }
}

func TestAReplyStreamsWhileAnotherModelDownloads(t *testing.T) {
	d, hub := serving(t)
	must(t, errors.Join(d.Setup.SetSetting("engine.context", "128k"), d.Setup.SetSetting("engine.parallel", "2"), d.Setup.Load(t.Context(), "")))
	hub.Slow.Store(true)
	next, hangUp := stream(t, d)
	defer hangUp()
	// What the model has written already may wait in a buffer, so only the tokens after those count.
	read := 0
	goesOn := func() time.Duration {
		const tokens = 200
		written := max(d.Pool.Stats().Active.ReplyTokens, read)
		next(written - read)
		read = written + tokens
		return next(tokens)
	}
	before := goesOn()

	job, ended := beginDownload(t, d, later)
	during := goesOn()
	wantAnswer(t, d, "", first)
	if jobs := d.Store.Jobs(); len(jobs) != 1 || jobs[0].Step.DoneBytes >= jobs[0].Step.TotalBytes {
		t.Fatalf("got the jobs %+v, want the download still under way", jobs)
	}
	t.Logf("the longest pause between two tokens: %s before the download, %s during it", before, during)

	d.Store.CancelJob(job.ID)
	if err, stats := <-ended, d.Pool.Stats(); !errors.Is(err, context.Canceled) || stats.Err != nil || stats.Model.ID != first {
		t.Errorf("after Cancel: got %v, and %s with %v; want only the download ended", err, stats.Model.ID, stats.Err)
	}
	goesOn()

	hub.Slow.Store(false)
	must(t, d.Setup.Load(t.Context(), later))
	wantAnswer(t, d, "", later)
	goesOn() // the earlier default ends its reply
	hangUp()
	eventually(t, "the earlier default to be freed", func() bool { return len(d.Pool.Stats().Others) == 0 })
	if stored := d.Settings.Settings().Model; stored != later {
		t.Errorf("the stored model is %q, want %q", stored, later)
	}
}

func TestDeletingAModelUnloadsItAndEndsItsDownload(t *testing.T) {
	d, hub := serving(t)
	wantAnswer(t, d, second, second)
	hub.Slow.Store(true)
	_, ended := beginDownload(t, d, later)
	must(t, errors.Join(d.Setup.DeleteModel(t.Context(), second), d.Setup.DeleteModel(t.Context(), later)))
	if err := <-ended; !errors.Is(err, context.Canceled) || len(d.Pool.Stats().Others) != 0 {
		t.Errorf("got %v beside %d other models, want a cancelled download and none", err, len(d.Pool.Stats().Others))
	}
	wantAnswer(t, d, second, first)

	must(t, d.Setup.DeleteModel(t.Context(), first))
	if _, _, err := d.Pool.Acquire(t.Context(), ""); !errors.Is(err, fault.NoModel) || d.Settings.Settings().Model != "" {
		t.Errorf("without the default: got %v with %q stored, want no model", err, d.Settings.Settings().Model)
	}
}

func TestAHungDriverHoldsUpNoReportAndNoQuit(t *testing.T) {
	d, _ := serving(t)
	model, done, err := d.Pool.Acquire(t.Context(), "")
	must(t, err)
	done()
	defer enginetest.Hold(t, model.Inspect)() // the default hangs in a pass, and the second model in its load

	stuck, freed := make(chan struct{}), make(chan struct{})
	d.Drivers.FindCards = func(context.Context, string) hardware.Survey {
		close(stuck)
		<-freed
		return hardware.Survey{}
	}
	must(t, d.Setup.SetModelSetting(second, "vision_gpu", "0"))
	loaded := make(chan error, 1)
	go func() { loaded <- d.Pool.Wake(t.Context(), second) }()
	<-stuck

	for _, route := range []string{"/health", "/metrics", "/metrics?format=prometheus", "/v1/status", "/v1/models"} {
		if got := ask(t, d, http.MethodGet, route, ""); !strings.Contains(got, first) {
			t.Errorf("%s: got %s, want the default in it", route, got)
		}
	}
	d.tellWatcher()
	d.quitting() // from here on the watcher sees to the end; app/watch tests that
	close(freed)
	if err := <-loaded; err == nil {
		t.Error("the model loaded on a card that is not there")
	}
}
