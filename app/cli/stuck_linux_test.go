package cli

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/engine/synth"
)

func TestTerminatingAStoppedAppEndsItInGoodOrder(t *testing.T) {
	useRuntime(t)
	s := startServing(t, "--model", enginetest.Generate(t, synth.TinyDense()), "--context", "256")
	s.ready()
	app := s.app()
	if err := syscall.Kill(app, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	giveUp := time.AfterFunc(30*time.Second, func() { _ = syscall.Kill(app, syscall.SIGKILL) })
	defer giveUp.Stop()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	if code := s.end(); code != 0 {
		t.Errorf("got code %d:\n%s", code, s.printed)
	}
}

func TestServingOutlastsAFileThatIsCutOffDuringAReply(t *testing.T) {
	useRuntime(t)
	spec := synth.TinyDense()
	spec.ContextTokens = 1 << 16
	model := enginetest.Generate(t, spec)
	content, err := os.ReadFile(model)
	if err != nil {
		t.Fatal(err)
	}
	s := startServing(t, "--model", model, "--context", "64k", "--low-ram", "on")
	url := s.ready()
	midReply(t, url, func() { _ = os.Truncate(model, 0) })
	s.await("loads it again by itself|cannot answer for now") // after the crash, or in its place if a look came first

	const question = `{"messages":[{"role":"user","content":"Hi"}],"max_tokens":3}`
	health := strings.TrimSuffix(url, "/v1") + "/health"
	for _, c := range []struct{ got, want string }{
		{eventuallyAsk(t, http.MethodGet, health, "", "status"), `"status":"unavailable"`},
		{eventuallyAsk(t, http.MethodPost, url+"/chat/completions", question, "code"), "tiny.gguf was changed"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}

	if err := os.WriteFile(model, content, 0o600); err != nil {
		t.Fatal(err)
	}
	eventuallyAsk(t, http.MethodGet, health, "", `"loaded":true`)
	if reply := apptest.Ask(t, http.MethodPost, url+"/chat/completions", question); !strings.Contains(reply, `"completion_tokens":3`) {
		t.Errorf("got %s, want a reply", reply)
	}
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	if code := s.end(); code != 0 {
		t.Errorf("got code %d:\n%s", code, s.printed)
	}
}

// eventuallyAsk repeats a request until its reply has a text, since the port may not be open yet.
func eventuallyAsk(t *testing.T, method, url, body, text string) (got string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(50 * time.Millisecond); time.Now().Before(deadline); <-tick {
		request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			continue
		}
		data, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if got = string(data); strings.Contains(got, text) {
			return got
		}
	}
	t.Fatalf("got %q from %s, want %s", got, url, text)
	return ""
}
