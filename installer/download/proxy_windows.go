package download

import (
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mattn/go-ieproxy"
)

// proxyLife is how long the answer for a host is kept. Finding it may take seconds, and the user may change it.
const proxyLife = 30 * time.Second

// proxySettings guards package ieproxy's copy of Windows' settings.
var proxySettings sync.Mutex

// newProxy takes the proxy from the environment, or else from Windows' settings: a script, or a server.
func newProxy() func(*http.Request) (*url.URL, error) {
	type answer struct {
		proxy *url.URL
		at    time.Time
	}
	byHost := map[string]answer{}
	return func(req *http.Request) (*url.URL, error) {
		proxySettings.Lock()
		defer proxySettings.Unlock()
		host := req.URL.Scheme + "://" + req.URL.Host
		if known := byHost[host]; time.Since(known.at) < proxyLife {
			return known.proxy, nil
		}
		ieproxy.ReloadConf()
		proxy, err := ieproxy.GetProxyFunc()(req)
		if err == nil {
			byHost[host] = answer{proxy, time.Now()}
		}
		return proxy, err
	}
}
