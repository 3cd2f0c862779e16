//go:build !windows

package alert

import (
	"context"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

func show(text string) error {
	const service, untilDismissed = "org.freedesktop.Notifications", int32(0)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	if err := bus.Auth(nil); err != nil {
		return err
	}
	if err := bus.Hello(); err != nil {
		return err
	}
	body := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(strings.ToValidUTF8(text, "?")) // it is markup
	return bus.Object(service, "/org/freedesktop/Notifications").CallWithContext(ctx, service+".Notify", 0,
		"Shale", uint32(0), "shale", "Shale", body, []string{}, map[string]dbus.Variant{}, untilDismissed).Err
}
