package daemon

import (
	"context"
	"time"
)

// keepLogin calls Setup.FollowLogin now and for each change of the setting, until ctx ends.
func (d *daemon) keepLogin(ctx context.Context) {
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	for first, applied := true, false; ; first = false {
		if wanted := d.Settings.Settings().StartAtLogin; first || wanted != applied {
			if err := d.Setup.FollowLogin(); err != nil {
				d.warn(err.Error())
			}
			applied = wanted
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}
