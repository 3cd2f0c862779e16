package apptest

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Ask returns the body of the answer to a request in JSON, without a key.
func Ask(t testing.TB, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body) // what is missing fails the caller's check
	return string(text)
}
