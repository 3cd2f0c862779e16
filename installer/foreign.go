package installer

import "context"

// PackFor is Store.Pack for any platform, such as "windows/amd64", so that one PC can build another's package.
func PackFor(ctx context.Context, platform, backend string) (dir string, err error) {
	s, err := Open()
	if err != nil {
		return "", err
	}
	s.platform = platform
	s.glibc = func() version { return version{} }
	return s.Pack(ctx, backend, nil, nil)
}
