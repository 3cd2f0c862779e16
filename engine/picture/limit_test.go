package picture

import (
	"context"
	"errors"
	"image"
	"io"
	"testing"
	"time"

	"shale/engine/picture/picturetest"
)

func TestDecodingEndsWithinThePicture(t *testing.T) {
	data := picturetest.Pattern(t, 200, 200, 1)
	f, _ := identify(Unnamed, data)
	ctx, cancel := context.WithCancel(t.Context())
	decode, finished := f.decode, false
	f.decode = func(r io.Reader) (image.Image, error) {
		cancel()
		m, err := decode(r)
		finished = err == nil
		return m, err
	}
	if _, err := f.read(ctx, Unnamed, data); !errors.Is(err, context.Canceled) || finished {
		t.Errorf("got %v, and the decoder finished: %v; want it cancelled", err, finished)
	}
}

func TestTwoOfTheLargestPicturesAreNotDecodedAtOnce(t *testing.T) {
	release, err := reserve(t.Context(), MaxPixels)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := new(Memo).Decode(t.Context(), picturetest.Pattern(t, 8, 8, 1)); err != nil {
		t.Errorf("a small one beside it: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := new(Memo).Decode(ctx, picturetest.Claiming(t, image.Pt(8000, 8000))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a large one beside it: got %v, want it to wait", err)
	}
}
