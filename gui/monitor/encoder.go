package monitor

import (
	"fmt"
	"path/filepath"
	"time"

	"fyne.io/fyne/v2/theme"

	"shale/engine/vision"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

// encoderTile is the encoder of pictures. It is hidden for a model without vision.
type encoderTile struct {
	content           *look.Box
	state             *chip
	device            *look.Label
	failure, fallback *banner
	times             *gauge
	cache, last, all  *column
	cacheBar          *look.Meter
	file              *look.Label
	limit             *prose.View
	details           *look.Fold
}

// column is a figure under its title, above lines of detail.
type column struct {
	content              *look.Box
	value, first, second *look.Label
}

func newColumn(title string, between *look.Box) *column {
	c := &column{value: look.NewLabel("", look.Strong(18)), first: caption(""), second: caption("")}
	c.content = look.Column(0, caption(title), c.value, between, c.first, c.second)
	return c
}

func (c *column) set(value, first, second string) {
	c.value.SetText(value)
	c.first.SetText(first)
	c.second.SetText(second)
	look.SetVisible(c.second, second != "")
}

func newEncoderTile(changed func()) *encoderTile {
	t := &encoderTile{
		state: newChip(), device: caption(""), file: caption(""), limit: prose.NewPlain("", look.Small()), cacheBar: look.NewMeter(),
		failure:  newBanner(theme.ErrorIcon(), theme.ColorNameError, look.ErrorTint),
		fallback: newBanner(theme.WarningIcon(), theme.ColorNameWarning, look.WarningTint),
		times:    newGauge("Time for a picture"),
		last:     newColumn("Last picture", look.Column(0)), all: newColumn("Since the load", look.Column(0)),
	}
	t.cache = newColumn("Cache", look.Column(0, t.cacheBar).Pad(0, 5))
	figures := look.Column(gap,
		look.Grid(16, 170, t.last.content, t.times.content, t.cache.content, t.all.content),
		look.Rule(), look.Column(2, t.file, t.limit))
	t.details = look.NewFold("Details", figures, changed)
	t.content = look.Column(gap,
		look.Row(8, heading("Pictures"), t.state.content, look.Spacer(), t.device),
		t.failure.content, t.fallback.content,
		t.details.Box).Card()
	return t
}

func (t *encoderTile) update(f Frame) {
	v := f.Stats.Vision
	if look.SetVisible(t.content, v.Enabled); !v.Enabled {
		return
	}
	t.updateState(v)
	t.updateLast(v.Last)
	t.updateTimes(v.Times)

	t.cache.set(units.Counted(v.CacheImages, "picture"), units.Bytes(v.CacheBytes)+" of "+units.Bytes(v.CacheBudgetBytes), "")
	t.cacheBar.Set(v.CacheBytes, v.CacheBudgetBytes, look.Pictures)
	t.all.set(units.Counted(v.Images, "picture"),
		dotted(units.Counted(v.ImageTokens, "token"), seconds(v.EncodeTime)+" of work"),
		dotted(units.Counted(v.CacheHits, "cache hit"), count(v.Failures)+" failed"))

	t.file.SetText(dotted(filepath.Base(v.File), units.Bytes(v.FileBytes), v.Projector))
	limit := "At most " + units.Counted(v.MaxTokens, "token") + " a picture."
	if v.MaxTokens < vision.GPUTokens {
		limit += " " + vision.Hint
	}
	t.limit.SetText(limit)
}

func (t *encoderTile) updateState(v vision.Stats) {
	switch {
	case v.Reading > 0:
		t.state.set(ReadingPictures(v.Reading), theme.ColorNameForegroundOnPrimary, look.Busy)
	case v.Err != nil:
		t.state.set("Failed", theme.ColorNameError, look.ErrorTint)
	case v.Up:
		t.state.set("Ready", theme.ColorNamePrimary, look.PrimaryTint)
	default:
		t.state.set("Starts with the next picture", look.Muted, look.Inset)
	}
	var threads, memory, failure string
	if !v.OnGPU && v.Threads > 0 {
		threads = units.Counted(v.Threads, "thread")
	}
	if v.Up {
		memory = units.Bytes(v.MemoryBytes)
	}
	t.device.SetText(dotted(shortName(v.Device), threads, memory))
	if v.Err != nil {
		cause, remedy := fault.Explain(v.Err)
		failure = cause + " " + remedy
	}
	t.failure.set(failure)
	t.fallback.set(v.Fallback)
}

// ReadingPictures words the encoder's work, for every part of the window.
func ReadingPictures(n int) string { return "Reading " + units.Counted(n, "picture") }

func (t *encoderTile) updateLast(last vision.Reading) {
	if last.Tokens == 0 {
		t.last.set("None yet", "Drop one into the chat", "")
		return
	}
	value := milliseconds(last.Time)
	if last.Cached {
		value = "Cache hit"
	}
	t.last.set(value, fmt.Sprintf("%s · %d × %d grid", units.Counted(last.Tokens, "token"), last.Columns, last.Rows),
		fmt.Sprintf("%d × %d pixels", last.Width, last.Height))
}

// updateTimes stretches the latest encodes over the sparkline, each as a level step, so that even one can be seen.
func (t *encoderTile) updateTimes(times []time.Duration) {
	var line series
	times = times[max(0, len(times)-len(line)):]
	if len(times) == 0 {
		t.times.set("None yet", "")
		t.times.spark.set(line, 0)
		return
	}
	var sum, longest time.Duration
	for _, took := range times {
		sum, longest = sum+took, max(longest, took)
	}
	for i := range line {
		line[i] = telemetry.Known(times[i*len(times)/len(line)].Seconds())
	}
	const headroom = 1.25
	t.times.set(milliseconds(sum/time.Duration(len(times))), fmt.Sprintf("mean of %d", len(times)))
	t.times.spark.set(line, headroom*longest.Seconds())
}
