package gui

import (
	"context"

	"shale/installer"
	"shale/installer/hub"
	"shale/installer/settings"
)

func (b *fakeBackend) SearchHub(context.Context, string) ([]hub.Hit, error) { return nil, nil }
func (b *fakeBackend) Sizes(context.Context, settings.Settings) ([]installer.Offer, error) {
	return nil, nil
}
func (b *fakeBackend) DownloadRoom() (string, int64, error)   { return "", 0, nil }
func (b *fakeBackend) OpenFolder(string) (string, int, error) { return "", 0, nil }
