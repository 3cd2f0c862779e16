package llama

import (
	"slices"
	"testing"

	"shale/internal/units"
)

func TestLogGivesTheFirstReasonAndTheBuffers(t *testing.T) {
	w := newLogWatcher()
	reason, got := w.record(func() {
		w.read(2, "load_tensors:        CUDA0 model buffer size =  1413.50 MiB")
		w.read(2, "llama_context:  CUDA_Host  output buffer size =     1.00 MiB")
		w.read(2, "~llama_context:      CUDA0 compute buffer size is 200.0000 MiB, matches expectation of 200.0000 MiB")
		w.read(levelError, "llama_model_load: error loading model: missing tensor 'output_norm.weight'")
		w.read(levelError, "llama_model_load_from_file_impl: failed to load model")
	})
	want := []Allocation{{"CUDA0", "model", 2827 * units.MiB / 2}, {"CUDA_Host", "output", units.MiB}}
	if reason != "missing tensor 'output_norm.weight'" || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want the missing tensor and %v", reason, got, want)
	}
	if reason, got := w.record(func() {}); reason != "it gives no reason" || got != nil {
		t.Errorf("a second call gave %q and %v", reason, got)
	}
}

func TestTwoCallsThatFailAtOnceKeepTheirOwnReasons(t *testing.T) {
	w := newLogWatcher()
	second := make(chan string)
	first, _ := w.record(func() {
		go func() {
			reason, _ := w.record(func() { w.read(levelError, "decode: failed to find a memory slot") })
			second <- reason
		}()
		if got := <-second; got != "failed to find a memory slot" {
			t.Errorf("the second call got %q", got)
		}
		w.read(levelError, "graph_compute: out of memory")
	})
	if first != "out of memory" {
		t.Errorf("the first call got %q", first)
	}
}
