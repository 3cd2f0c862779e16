package gui

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"shale/engine"
	"shale/installer/settings"
	"shale/internal/units"
)

// BenchmarkChat compares a chat of 500 messages with one of 6. Each step ends with the layout of the whole window.
// Beside the mean it reports the time that 99 of 100 steps stay within.
func BenchmarkChat(b *testing.B) {
	for _, step := range []string{"open", "scroll", "word", "paste", "key", "full-key"} {
		for _, turns := range []int{3, 250} {
			b.Run(fmt.Sprintf("%s/messages=%d", step, 2*turns), func(b *testing.B) { benchmarkChat(b, step, turns) })
		}
	}
}

// codeReply is about 8 KiB of Go, word by word.
func codeReply() []string {
	reply := "Here it is, in $O(n)$ steps:\n\n```go\n"
	for i := range 50 {
		reply += fmt.Sprintf("// sum%d adds the values.\nfunc sum%[1]d(values []float64) (total float64) {\n", i)
		reply += fmt.Sprintf("\tfor _, v := range values {\n\t\ttotal += v * %d // \"weight\"\n\t}\n\treturn total\n}\n\n", i)
	}
	return strings.SplitAfter(reply+"```\n\nThat is all.", " ")
}

func benchmarkChat(b *testing.B, step string, turns int) {
	dir := b.TempDir()
	entry := storeLongChat(b, dir, turns)
	backend := &fakeBackend{fakePC: fakePC{file: settings.In(b.TempDir(), func(settings.Settings) error { return nil })}}
	backend.store("model", starterID)
	ctx, cancel := context.WithCancel(b.Context())
	w := New(ctx, test.NewTempApp(b), &backend.screen, backend, Options{ChatsDir: dir})
	defer w.workers.Wait()
	defer cancel()
	w.Show()
	p, words := w.chat, codeReply()
	log := &fyne.ShortcutPaste{Clipboard: heldText(strings.Repeat("12:00:00 INFO a line of a log\r\n", units.MiB/31))}
	open := func() {
		clear(p.opened)
		p.startNew()
		p.open(entry)
		w.workers.Wait()
		w.apply(snapshot{Stats: ready(starterID, 1<<20), answers: w.answers.take()})
	}
	open()
	if step == "key" {
		p.composer.input.TypedShortcut(log)
	}
	var times []time.Duration
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		switch step {
		case "open":
			open()
		case "scroll": // a tenth of a screen, there and back through the whole chat
			p.transcript.feed.Page(float32(i/(turns*3)%2)*0.2 - 0.1)
		case "word":
			if i%len(words) == 0 {
				p.chat.reply = &reply{cancel: cancel}
				p.transcript.replace(turns - 1)
			}
			p.chat.reply.hear(engine.Event{Kind: engine.Answer, Text: words[i%len(words)]})
		case "paste":
			p.chat.draft.items = nil
			p.composer.input.TypedShortcut(log)
		case "full-key": // in as much text as pasting can bring into the input
			if i%20 == 0 {
				b.StopTimer()
				p.composer.input.fill(strings.Repeat("\n"+strings.Repeat("some more words ", mostParagraphBytes/16), mostInputBytes/mostParagraphBytes))
				b.StartTimer()
				start = time.Now()
			}
			p.composer.input.TypedRune('a' + rand.Int32N(26)) // Fyne remembers the width of a text that it has seen
		case "key":
			if i%300 == 0 {
				p.composer.input.SetText("")
			}
			p.composer.input.TypedRune(rune("why "[i%4]))
		}
		w.redraw()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "ms/99%")
}
