//go:build !windows

package download

import (
	"net/http"
	"net/url"
)

func newProxy() func(*http.Request) (*url.URL, error) { return http.ProxyFromEnvironment }
