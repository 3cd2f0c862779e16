package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"shale/app"
	"shale/app/api"
	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/options"
)

// mcpClient is the SDK's client on the real command. Anything but the protocol on its output would end the session.
type mcpClient struct {
	t       *testing.T
	session *sdk.ClientSession
	steps   chan string
}

func openMCP(t *testing.T, port string) mcpClient {
	t.Helper()
	c := mcpClient{t: t, steps: make(chan string, 1000)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { c.steps <- r.Params.Message },
	})
	cmd := exec.Command(os.Args[0], "mcp", "--port", port) // it outlives the test's context, for the cleanup
	cmd.Env, cmd.Stderr = shaleCommand(t).Env, os.Stderr
	var err error
	if c.session, err = client.Connect(t.Context(), &sdk.CommandTransport{Command: cmd, TerminateDuration: time.Minute}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.session.Close() })
	return c
}

// call returns the result's text, after "error: " if it is one.
func (c mcpClient) call(tool, arguments string) string {
	params := &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken(tool)
	r, err := c.session.CallTool(context.WithoutCancel(c.t.Context()), params)
	if err != nil {
		return "error: " + err.Error()
	}
	return map[bool]string{true: "error: "}[r.IsError] + r.Content[0].(*sdk.TextContent).Text
}

func (c mcpClient) want(tool, arguments string, wanted ...string) string {
	c.t.Helper()
	got := c.call(tool, arguments)
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			c.t.Fatalf("%s %s: got %s\nwant %q", tool, arguments, got, want)
		}
	}
	return got
}

func unusedPort(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return portIn(l.Addr().String())
}

func TestMCPInstallsStartsAndStops(t *testing.T) {
	agentsHome(t)
	t.Setenv("SHALE_RUNTIME", enginetest.Runtime(t))
	spec := synth.TinyDense()
	spec.Layers = 1
	model, port := enginetest.Generate(t, spec), unusedPort(t)
	c := openMCP(t, port)
	c.want("status", `{}`, "Shale is not running.")
	c.want("start", `{}`, "error: No model is chosen.")
	c.want("start", `{"model": "starter"}`, "error: starter or its runtime is not installed.")
	c.want("logs", `{"lines": 501}`, "error: lines cannot be 501.")
	c.want("install", `{"flags": ["--import=x"]}`, "error: An answer is wrong: unknown flag: --import")

	answers := fmt.Sprintf(`{"model": %q, "context": 2048, "vision": "off", "flags": ["--cpu", "--threads=1"], "confirm": true, "wait_seconds": 600}`, model)
	c.want("install", answers, `"state":"planned"`, "2,048")
	if stored := app.Settings(os.Getenv("SHALE_HOME"), nil).Settings(); stored.Model != "" {
		t.Fatal("a confirmation without a plan has installed the model")
	}
	c.want("install", answers, `"state":"done"`)
	c.want("models", `{}`, `"chosen":"`+model, `"recommended":true`)

	later := openMCP(t, port)
	t.Cleanup(func() { later.call("stop", `{"force": true}`) })
	c.want("start", `{"wait_seconds": 600}`, "is ready at http://127.0.0.1:"+port, `"context":2048`)
	if err := c.session.Close(); err != nil {
		t.Errorf("the command ended with %v", err)
	}
	later.want("status", `{}`, "idle", `"running":true`)
	later.want("benchmark", `{"max_tokens": 16}`, `"prompt_per_second":`, " read ")
	later.want("logs", `{"lines": 500}`, "Shale dev starts.")
	if got := later.want("connect", `{"app": "codex", "write": true}`, `"written":true`); strings.Contains(got, agentsKey) {
		t.Errorf("the key is in %s", got)
	}
	later.want("stop", `{}`, "Shale has ended.", `"running":false`)
	later.want("benchmark", `{}`, "error: Shale is not running")
}

func TestMCPOnlyUnloadsTheUsersShale(t *testing.T) {
	agentsHome(t)
	server := httptest.NewServer(api.Handler(apitest.Tiny(t, engine.Config{}, options.Engine{ContextTokens: 512}), api.Options{Key: agentsKey}))
	defer server.Close()
	c := openMCP(t, portIn(server.URL))
	c.want("stop", `{"force": true}`, `"running":true`, `"loaded":false`)
	c.want("start", `{"wait_seconds": 600}`, "is ready", `"loaded":true`)
}

func TestMCPDownloadsOnlyWhenConfirmedAndReportsProgress(t *testing.T) {
	agentsHome(t)
	t.Setenv("SHALE_RUNTIME", enginetest.Runtime(t))
	asked := make(chan struct{}, 100)
	hub := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(hub.Close)
	t.Setenv("HF_ENDPOINT", hub.URL)
	c := openMCP(t, unusedPort(t))
	c.want("install", `{"model": "starter-vision", "vision": "cpu", "flags": ["--cpu"]}`, `"state":"planned"`, "to download")
	if begun, _ := filepath.Glob(filepath.Join(os.Getenv("SHALE_HOME"), "models", "*")); len(begun)+len(asked) > 0 {
		t.Fatalf("the plan has asked the hub %d times, and made %v", len(asked), begun)
	}
	ended := make(chan string, 1)
	go func() { ended <- c.call("install", `{"confirm": true, "wait_seconds": 600}`) }()
	select {
	case <-asked:
	case got := <-ended:
		t.Fatalf("got %s before any download", got)
	}
	t.Log(<-c.steps)
	c.want("status", `{}`, `"state":"running"`)
	c.want("install", `{"model": "starter"}`, "error: starter-vision is being installed.")
	c.want("install", `{"cancel": true}`, `"state":"cancelled"`)
	if got := <-ended; !strings.Contains(got, `"state":"cancelled"`) {
		t.Errorf("the waiting call got %s", got)
	}
}
