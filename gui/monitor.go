package gui

import (
	"time"

	"shale/gui/look"
	"shale/gui/monitor"
)

const (
	monitorWidth = 1400 // of the page's content, at most
	monitorIcon  = `<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24" viewBox="0 0 24 24">` +
		`<path d="M4 12 H8 V20 H4 Z M10 4 H14 V20 H10 Z M16 9 H20 V20 H16 Z"/></svg>`
)

// monitorFrame is what one poll gave the Monitor. It is not changed afterwards.
type monitorFrame struct {
	monitor.Frame
	polledAt, heatAt time.Time
}

// pollMonitor keeps to the slow pace even while a reply asks for thirty frames a second. The history and the heat
// map, which are copied, are fetched about once a second.
func pollMonitor(backend Backend, now snapshot, last *monitorFrame) *monitorFrame {
	var frame monitorFrame
	if last != nil {
		frame = *last
	}
	if time.Since(frame.polledAt) < pollInterval-frameInterval {
		return last
	}
	frame.polledAt = time.Now()
	machine := backend.Telemetry()
	if !machine.Time.Equal(frame.Machine.Time) {
		frame.History = backend.TelemetryHistory()
	}
	if time.Since(frame.heatAt) >= time.Second || now.Model.ID != frame.Stats.Model.ID || now.Experts.Slots != frame.Stats.Experts.Slots {
		frame.Heat, frame.heatAt = backend.Heat(now.Model.ID), frame.polledAt
	}
	frame.Machine, frame.Stats = machine, now.Stats
	frame.Refusals = backend.Refusals()
	frame.ModelName, frame.StateText, frame.StateColor = now.modelName(), stateText(now.Stats), stateColor(now.Shown())
	return &frame
}

// monitorPage shows the machine and the engine at work.
type monitorPage struct {
	page
	failed   *failureCard
	view     *monitor.View
	scroller *look.Scroller
	shown    *monitorFrame
}

func newMonitorPage(w *Window) *monitorPage {
	p := &monitorPage{failed: newFailureCard(&w.loader), view: monitor.New(w.redraw)}
	p.view.Content.Hide() // until there is something true to show
	p.scroller = look.NewScroller(look.Column(12, p.failed.content, p.view.Content).Pad(20, 16).Limit(monitorWidth))
	p.page = page{
		title: "Monitor", icon: svg("monitor", monitorIcon), update: p.refresh,
		content: look.Grow(look.Column(0, titleBar("Monitor"), look.Grow(p.scroller))),
	}
	return p
}

func (p *monitorPage) refresh(now snapshot) {
	p.failed.update(now)
	if now.monitor != nil && now.monitor != p.shown {
		p.shown = now.monitor
		p.view.Update(now.monitor.Frame)
		look.SetVisible(p.view.Content, true)
	}
}
