// Package monitor draws the Monitor page: the engine, the host and each graphics card. It reads nothing itself, and
// belongs to Fyne's goroutine.
package monitor

import (
	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/gui/look"
	"shale/internal/refusal"
	"shale/telemetry"
)

// gap is the room between tiles, in pixels.
const gap = 12

// Frame is all that the page shows at one time. The View keeps its slices, which must not change.
type Frame struct {
	Stats    engine.Stats
	Heat     engine.Heat
	Machine  telemetry.Snapshot
	History  []telemetry.Snapshot // oldest first
	Refusals []refusal.Record     // newest first

	// The model and the engine's state, as the rest of the window words them.
	ModelName, StateText string
	StateColor           fyne.ThemeColorName
}

func (f Frame) loaded() bool { return f.Stats.State == engine.Ready || f.Stats.State == engine.Working }

// View is the page's content.
type View struct {
	Content *look.Box

	status   *statusTile
	summary  *summary
	cards    *cardList
	encoder  *encoderTile
	experts  *expertsTile
	requests *requestsTile
	refusals *refusalsTile
}

// New returns an empty View. It calls relayout when a click has changed its content.
func New(relayout func()) *View {
	v := &View{status: newStatusTile(), summary: newSummary(), refusals: newRefusalsTile()}
	changed := func() {
		v.Content.Changed()
		relayout()
	}
	v.cards, v.encoder = newCardList(changed), newEncoderTile(changed)
	v.experts, v.requests = newExpertsTile(changed), newRequestsTile(changed)
	v.Content = look.Column(gap, v.status.content, v.summary.content, v.cards.content, v.encoder.content, v.experts.content, v.requests.content,
		v.refusals.content).Still()
	return v
}

// Update shows a frame. Call Relayout on the outermost Box afterwards.
func (v *View) Update(f Frame) {
	v.status.update(f)
	v.summary.update(f)
	v.cards.update(f)
	v.encoder.update(f)
	v.experts.update(f)
	v.requests.update(f)
	v.refusals.update(f)
	v.Content.Changed()
}
