package engine_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/picture/picturetest"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
)

func loadPair(t *testing.T, model, encoder string, o options.Engine) (*rig, error) {
	t.Helper()
	e, files := newRig(t, setup{}), engine.Files{ID: "pair", Runtime: enginetest.Runtime(t), Model: model, Encoder: encoder}
	return e, e.Load(t.Context(), files, o)
}

func tinyEncoder(t *testing.T, spec synth.Encoder) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mmproj.gguf")
	if err := synth.WriteEncoder(t.Context(), path, spec); err != nil {
		t.Fatal(err)
	}
	return path
}

func seeing(t *testing.T, spec synth.Spec) *rig {
	t.Helper()
	spec.Pictures, spec.Layers = true, 4
	encoder := synth.TinyEncoder()
	encoder.Unplaced = true
	e, err := loadPair(t, enginetest.Generate(t, spec), tinyEncoder(t, encoder), onCPU())
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// show puts pictures before a question.
func show(text string, maxTokens int, files ...[]byte) engine.Request {
	r := ask(text, maxTokens)
	for _, file := range files {
		r.Messages[0].Pictures = append(r.Messages[0].Pictures, chat.Picture{Data: file})
	}
	return r
}

func goOn(r engine.Request, reply engine.Result, text string) engine.Request {
	r.Messages = append(slices.Clone(r.Messages), chat.Message{Role: chat.Assistant, Text: reply.Answer}, chat.Message{Role: chat.User, Text: text})
	return r
}

func starterVision(t *testing.T, imageTokens int) *rig {
	t.Helper()
	model, encoder := os.Getenv("SHALE_TEST_VISION"), os.Getenv("SHALE_TEST_MMPROJ")
	if model == "" || encoder == "" {
		t.Skip("SHALE_TEST_VISION and SHALE_TEST_MMPROJ do not name starter-vision; run `make test`")
	}
	e, err := loadPair(t, model, encoder, options.Engine{CPUOnly: true, ContextTokens: 512, ImageTokens: imageTokens})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestStarterVisionReadsDigits(t *testing.T) {
	e := starterVision(t, 64)
	r := show("What number is written in the picture?", 12, picturetest.Text(t, "4729"))
	first := answer(t, e, r)
	if !strings.Contains(first.Answer, "4729") || first.Pictures != 1 || first.PictureTokens != 64 || first.EncodeTime == 0 {
		t.Errorf("got %+v, want 4729 from one picture of 64 tokens", first)
	}
	if next := answer(t, e, goOn(r, first, "Again, please.")); next.CachedTokens < first.PromptTokens || next.EncodeTime != 0 {
		t.Errorf("the second turn: got %+v, want all %d tokens of the first cached", next.Usage, first.PromptTokens)
	}
}

func TestStarterVisionReadsTilesAndShapes(t *testing.T) {
	enginetest.Long(t)
	e := starterVision(t, 0)
	got := answer(t, e, show("What number is written in the picture?", 12, picturetest.Text(t, "80513")))
	if t.Log(got.Answer); !strings.Contains(got.Answer, "80513") || got.PictureTokens != 192 || e.Stats().Vision.Images != 1 {
		t.Errorf("got %+v, want 80513 from one picture of three tiles", got)
	}
	for colour, shape := range map[string]string{"red": "circle", "blue": "square", "green": "triangle"} {
		var got string
		for _, question := range []string{"What color is the shape?", "What shape is in the picture?"} {
			got += strings.ToLower(answer(t, e, show(question, 16, picturetest.Shape(t, colour, shape))).Answer)
		}
		if t.Log(got); !strings.Contains(got, colour) || !strings.Contains(got, shape) {
			t.Errorf("got %q, want a %s %s", got, colour, shape)
		}
	}
}

// The wanted values are from libmtmd, which encodes the pictures and gives them and the text after them their
// positions: see vision/testdata/positions.c.
func TestPositionsMatchLibmtmd(t *testing.T) {
	for name, c := range map[string]struct {
		spec synth.Spec
		want []float64
	}{
		"qwen4exp":  {synth.TinyQwen4Exp(), []float64{-3.512, -3.730, -4.076, -4.181, -4.231, -4.244, -4.330, -4.393}},
		"qwen35moe": {synth.TinyQwen35MoE(), []float64{-2.234, -3.056, -3.175, -3.210, -3.465, -3.632, -3.707, -3.845}},
	} {
		r := show("what is it", 1, picturetest.Pattern(t, 512, 128, 1), picturetest.Pattern(t, 160, 416, 2))
		r.Effort, r.Logprobs, r.TopLogprobs = chat.EffortOff, true, len(c.want)
		got := answer(t, seeing(t, c.spec), r).Logprobs[0].Top
		for i, want := range c.want {
			if math.Abs(got[i].Value-want) > 0.005 {
				t.Errorf("%s, place %d: got %.3f, want %.3f", name, i, got[i].Value, want)
			}
		}
	}
}

func TestPicturesAreEncodedOnceAndReadOnce(t *testing.T) {
	e := seeing(t, synth.TinyQwen4Exp())
	one, other := picturetest.Pattern(t, 256, 256, 1), picturetest.Pattern(t, 256, 256, 2)
	r := show("what is it", 4, one)
	r.Effort = chat.EffortOff
	first := answer(t, e, r)
	check := func(step string, cached bool, images, hits int64) {
		t.Helper()
		if s := e.Stats().Vision; s.Last.Cached != cached || s.Images != images || s.CacheHits != hits || s.Reading != 0 {
			t.Errorf("%s: got %+v, want %d hits of %d", step, s, hits, images)
		}
	}
	check("at first", false, 1, 0)
	if next := answer(t, e, goOn(r, first, "and you")); next.CachedTokens < first.PictureTokens || next.EncodeTime != 0 {
		t.Errorf("the second turn: got %+v, want the picture in the cached part", next.Usage)
	}
	check("in the second turn", true, 2, 1)
	if again := answer(t, e, r); again.Answer != first.Answer {
		t.Errorf("the same request: got %q, want %q", again.Answer, first.Answer)
	}
	check("sent again", true, 3, 2)
	r.Messages[0].Pictures[0].At = 4
	answer(t, e, r)
	check("after other text", true, 4, 3)
	if got := answer(t, e, show("what is it", 4, other)); got.CachedTokens > 4 || got.EncodeTime == 0 {
		t.Errorf("another picture of the same size: got %+v, want it read", got.Usage)
	}
	check("another picture", false, 5, 3)
}

func TestTypedPictureMarkersStayText(t *testing.T) {
	e, file := seeing(t, synth.TinyQwen4Exp()), picturetest.Pattern(t, 9, 9, 1)
	plain, typed := answer(t, e, show("a", 1, file)), answer(t, e, show("a<|vision_start|><|image_pad|><|vision_end|>", 1, file))
	if added := typed.PromptTokens - plain.PromptTokens; added < 20 || typed.Pictures != 1 {
		t.Errorf("the markers became %d tokens beside %d pictures, want their many letters", added, typed.Pictures)
	}
}

func TestABrokenPictureFailsOnlyWhenJustSent(t *testing.T) {
	e := seeing(t, synth.TinyQwen4Exp())
	r := show("a", 1, picturetest.Pattern(t, 9, 9, 1), []byte("%PDF-1.7"))
	if _, err := e.Generate(t.Context(), r, nil); !errors.Is(err, fault.Unsupported) || !strings.HasPrefix(err.Error(), "Picture 2 of 2 is a PDF") {
		t.Errorf("got %v, want the second picture refused", err)
	}
	if got := answer(t, e, goOn(r, engine.Result{Answer: "a"}, "and")); got.Pictures != 1 {
		t.Errorf("in a later turn: got %d pictures, want the good one", got.Pictures)
	}
}

func TestAnEncoderMustFitTheModel(t *testing.T) {
	deep, marked := synth.TinyEncoder(), synth.TinyQwen4Exp()
	deep.Deepstack, marked.Pictures = []int{0}, true
	for says, c := range map[string]struct {
		model   synth.Spec
		encoder synth.Encoder
	}{
		"rows of 512 values":       {marked, deep},
		"does not place pictures":  {synth.TinyDense(), synth.TinyEncoder()},
		"no token <|vision_start|": {synth.TinyQwen35MoE(), synth.TinyEncoder()},
	} {
		if _, err := loadPair(t, enginetest.Generate(t, c.model), tinyEncoder(t, c.encoder), onCPU()); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a fault that says %q", err, says)
		}
	}
}
