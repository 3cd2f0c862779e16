//go:build !windows

package installer

import (
	"net/http"
	"net/url"
)

func newProxy() func(*http.Request) (*url.URL, error) { return http.ProxyFromEnvironment }
