package compat

import (
	"context"
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/internal/units"
)

// mostReserveMiB is past any card, and keeps the size in bytes from overflowing.
const mostReserveMiB = 1 << 20

type reserveReply struct {
	Status     string        `json:"status"`
	ReserveMiB *wire.Integer `json:"reserve_mib"`
	Note       string        `json:"note,omitzero"`
	*VRAM
}

// reserve answers /v1/vram, between requests.
func (c Control) reserve(w http.ResponseWriter, r *http.Request) error {
	body, err := readControl(w, r)
	if err != nil {
		return err
	}
	reply, reserveBytes := reserveReply{Status: "not loaded", Note: "applied when the model loads"}, int64(-1)
	if len(body.ReserveMiB) > 0 {
		var mib wire.Integer
		if mib.UnmarshalJSON(body.ReserveMiB) != nil || mib < 0 || mib > mostReserveMiB {
			return wire.Invalid("reserve_mib", "reserve_mib cannot be %.40s. Send a whole number of MiB, or null for the setting.", body.ReserveMiB)
		}
		reply.ReserveMiB, reserveBytes = &mib, int64(mib)*units.MiB
	}
	if len(body.Device) > 0 && len(c.backend.Stats().Model.Devices) > 1 {
		return wire.Unsupported("device", "a reserve for one of several cards", "Leave out device: the reserve holds for each card.")
	}
	err = c.whenIdle(r, "1", func() error { return c.backend.SetReserve(wire.UntilShutdown(r), reserveBytes) })
	if err != nil {
		return err
	}
	if stats := c.backend.Stats(); stats.Loaded() {
		if len(stats.Model.Devices) > 0 {
			c.awaitSample(r.Context())
		}
		reply.Status, reply.Note, reply.VRAM = "ok", "", new(c.report.Overview().VRAM)
	}
	wire.WriteJSON(w, http.StatusOK, reply)
	return nil
}

// awaitSample gives telemetry a few seconds to see the memory as it is now.
func (c Control) awaitSample(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for since := time.Now(); ctx.Err() == nil && !c.report.source.Telemetry().Time.After(since); {
		time.Sleep(50 * time.Millisecond)
	}
}
