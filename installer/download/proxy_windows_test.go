package download

import (
	"net/http"
	"os"
	"testing"

	"shale/installer/internal/check"

	"golang.org/x/sys/windows/registry"
)

func TestDownloadsTakeWindowsProxy(t *testing.T) {
	if os.Getenv("WINEPREFIX") == "" {
		t.Skip("it changes the user's settings, so it runs only in a Wine prefix")
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		t.Setenv(name, "")
	}
	const path = `Software\Microsoft\Windows\CurrentVersion\Internet Settings`
	key, _, err := registry.CreateKey(registry.CURRENT_USER, path+`\Connections`, registry.ALL_ACCESS)
	check.Must(t, err)
	defer key.Close()
	text := func(s string) []byte { return append([]byte{byte(len(s)), 0, 0, 0}, s...) }
	const version, useProxy = 0x46, 3
	record := append([]byte{version, 0, 0, 0, 1, 0, 0, 0, useProxy, 0, 0, 0}, text("127.0.0.1:7890")...)
	record = append(append(record, text("*.inside.invalid;<local>")...), text("")...)
	check.Must(t, key.SetBinaryValue("DefaultConnectionSettings", record))
	defer func() { check.Must(t, key.DeleteValue("DefaultConnectionSettings")) }()

	proxyOf := NewClient("").HTTP.Transport.(hubToken).next.(*http.Transport).Proxy
	for address, want := range map[string]string{"https://hub.invalid/": "127.0.0.1:7890", "https://mirror.inside.invalid/": "", "http://127.0.0.1:80/": ""} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		check.Must(t, err)
		proxy, err := proxyOf(req)
		check.Must(t, err)
		if (proxy == nil) != (want == "") || proxy != nil && proxy.Host != want {
			t.Errorf("%s goes through %v, want %q", address, proxy, want)
		}
	}
}
