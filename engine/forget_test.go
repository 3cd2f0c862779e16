package engine_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"shale/engine"
	"shale/engine/picture/picturetest"
	"shale/engine/synth"
)

func owned(owner, seed string) engine.Request {
	r := ask(filler(seed, 200), 2)
	r.Owner = owner
	return r
}

func promptFiles(dir string) int {
	entries, _ := os.ReadDir(dir)
	return len(entries)
}

// wantCold sends a guess at a conversation. Only the template's opening may be known.
func wantCold(t *testing.T, e *rig, seed string) {
	t.Helper()
	const opening = 16
	r := owned("", seed)
	r.Messages[0].Text += " and more"
	if got := answer(t, e, r); got.CachedTokens > opening || got.Miss.Token > opening {
		t.Errorf("a guess at %q reused %d of %d tokens, and differed at %d", seed, got.CachedTokens, got.PromptTokens, got.Miss.Token)
	}
}

func TestForgetReachesEveryCopy(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	load := func(t *testing.T, e *rig, path string) {
		if err := e.Load(t.Context(), fromDisk(t, path), onCPU()); err != nil {
			t.Fatal(err)
		}
	}
	for name, move := range map[string]func(*testing.T, *rig){
		"in the context": func(*testing.T, *rig) {},
		"in RAM":         func(t *testing.T, e *rig) { answer(t, e, owned("kept", "Kept")) },
		"on disk":        func(t *testing.T, e *rig) { load(t, e, path) },
		"no model":       func(_ *testing.T, e *rig) { e.Close() },
		"another model":  func(t *testing.T, e *rig) { load(t, e, engine.SharedModel(t, synth.TinyDense())) },
		"everywhere": func(t *testing.T, e *rig) {
			load(t, e, path)
			answer(t, e, owned("doomed", "Secret"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			e := loaded(t, setup{PromptDir: dir}, path, onCPU())
			answer(t, e, owned("kept", "Kept"))
			answer(t, e, owned("doomed", "Secret"))
			move(t, e)
			if err := e.Forget("doomed"); err != nil {
				t.Fatal(err)
			}
			if e.closed || e.Info().Path != path {
				load(t, e, path)
			}
			wantCold(t, e, "Secret")
			if got := answer(t, e, owned("kept", "Kept")); got.CachedTokens < got.PromptTokens/2 {
				t.Errorf("another conversation reused %d of %d tokens", got.CachedTokens, got.PromptTokens)
			}
			e.Close()
			if got := promptFiles(dir); got != 2 {
				t.Errorf("%d files, want those of the other conversation and of the guess", got)
			}
		})
	}
}

func TestForgetReachesEveryLoadedModel(t *testing.T) {
	dir := t.TempDir()
	first := loaded(t, setup{PromptDir: dir}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	second := &rig{Prompts: first.Prompts, config: first.config}
	if err := second.Load(t.Context(), fromDisk(t, engine.SharedModel(t, synth.TinyQwen35MoE())), onCPU()); err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	answer(t, first, owned("doomed", "Secret"))
	answer(t, second, owned("doomed", "Secret"))
	if err := first.Forget("doomed"); err != nil {
		t.Fatal(err)
	}
	wantCold(t, first, "Secret")
	wantCold(t, second, "Secret")
}

func TestATransientRequestLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	e := loaded(t, setup{PromptDir: dir}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	r := owned("", "Secret")
	r.Transient = true
	answer(t, e, r)
	e.Close()
	if got := promptFiles(dir); got != 0 {
		t.Errorf("%d files, want none", got)
	}
	answer(t, e, r)
	wantCold(t, e, "Secret")
}

func TestForgetEndsItsRequestsAndDoesNotWaitForTheModel(t *testing.T) {
	dir := t.TempDir()
	e := loaded(t, setup{PromptDir: dir}, engine.SharedModel(t, synth.TinyDense()), long())
	r := owned("doomed", "Secret")
	r.MaxTokens = 0
	running := send(t.Context(), e, r, nil)
	eventually(t, "a reply", func() bool { return e.Stats().Active.ReplyTokens > 0 })
	release := e.Hold(t)
	if err := e.Forget("doomed"); err != nil {
		t.Fatal(err)
	}
	release()
	<-running.done
	e.Close()
	if got := promptFiles(dir); got != 0 || !errors.Is(running.err, context.Canceled) {
		t.Errorf("got %d files and %v, want none and a cancel", got, running.err)
	}
}

func TestTurningTheCacheOffEmptiesIt(t *testing.T) {
	dir := t.TempDir()
	e := loaded(t, setup{PromptDir: dir}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	answer(t, e, owned("", "Disk"))
	e.Close()
	answer(t, e, owned("", "RAM"))
	answer(t, e, owned("", "Context"))
	before := e.DiskBytes()
	if err := e.SetBudgets(0, -1); err != nil {
		t.Fatal(err)
	}
	if s := e.Stats().Prompts; before == 0 || promptFiles(dir) != 0 || s.RAMBytes != 0 || s.DiskBudgetBytes != 0 {
		t.Errorf("of %d bytes, %d files and %+v are left", before, promptFiles(dir), s)
	}
	for _, seed := range []string{"Context", "RAM", "Disk"} {
		wantCold(t, e, seed)
	}
	e.Close()
	if got := promptFiles(dir); got != 0 {
		t.Errorf("%d files were written with the disk off", got)
	}
}

func TestForgetReachesThePictures(t *testing.T) {
	e := seeing(t, synth.TinyQwen4Exp())
	r := show("What is it?", 1, picturetest.Pattern(t, 64, 64, 1))
	r.Owner = "doomed"
	answer(t, e, r)
	before := e.Stats().Vision
	if err := e.Forget("doomed"); err != nil {
		t.Fatal(err)
	}
	if s := e.Stats().Vision; before.CacheImages != 1 || s.CacheImages != 0 || s.Last.Tokens != 0 {
		t.Errorf("%d pictures were cached, and %d are left with %+v", before.CacheImages, s.CacheImages, s.Last)
	}
	answer(t, e, r)
	if hits := e.Stats().Vision.CacheHits; hits != 0 {
		t.Errorf("the picture was reused %d times", hits)
	}
}

func TestARequestOutlastsAClearAndLeavesNothing(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	release := e.Hold(t)
	p := send(t.Context(), e, owned("", "Secret"), nil)
	if err := e.Clear(); err != nil {
		t.Fatal(err)
	}
	release()
	p.wait(t)
	wantCold(t, e, "Secret")
}
