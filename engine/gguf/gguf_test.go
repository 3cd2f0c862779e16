package gguf

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"shale/internal/fault"
)

// draft returns a file whose tensor i is filled with the byte i+1.
func draft(tensors ...Tensor) *Draft {
	d := &Draft{Tensors: tensors}
	d.Weights = func(i int, w io.Writer) error {
		_, err := w.Write(bytes.Repeat([]byte{byte(i + 1)}, int(d.Tensors[i].Bytes())))
		return err
	}
	return d
}

func sample() *Draft {
	d := draft(Tensor{Name: "norm", Type: F32, Shape: []int64{3}}, Tensor{Name: "experts", Type: Q4_0, Shape: []int64{64, 4, 2}})
	Set(&d.Metadata, "general.architecture", "llama")
	Set(&d.Metadata, "tokens", []string{"a", "", "日本"})
	Set(&d.Metadata, "types", []int32{1, -2})
	Set(&d.Metadata, "layers", uint32(7))
	return d
}

func encoded(t testing.TB, d *Draft) []byte {
	t.Helper()
	b, err := os.ReadFile(written(t, d, filepath.Join(t.TempDir(), "m.gguf")))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func written(t testing.TB, d *Draft, path string) string {
	t.Helper()
	if err := d.Write(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	return path
}

func parse(b []byte) (header, error) { return readHeader(bytes.NewReader(b), int64(len(b)), "m.gguf") }

func wantFault(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want a fault of kind %s", err, kind)
	}
	if _, remedy := fault.Explain(err); remedy == "" || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %q, want %q and a remedy", err, words)
	}
}

func randomDraft(rng *rand.Rand) *Draft {
	d := draft()
	for i := range rng.IntN(6) {
		typ := Type(rng.IntN(len(layouts)))
		if !typ.known() {
			continue
		}
		shape := []int64{typ.BlockWeights() * rng.Int64N(4)}
		for range rng.IntN(maxDimensions) {
			shape = append(shape, 1+rng.Int64N(3))
		}
		d.Tensors = append(d.Tensors, Tensor{Name: fmt.Sprint("t", i), Type: typ, Shape: shape})
	}
	for i := range rng.IntN(12) {
		v := value{kind: kind(rng.IntN(int(kindFloat64) + 1)), array: rng.IntN(2) == 0, count: 1, data: []byte{}}
		if v.kind == kindArray {
			continue
		}
		if v.array {
			v.count = rng.IntN(5)
		}
		for range v.count {
			if v.kind == kindString {
				v.data = appendString(v.data, strings.Repeat("é\x00", rng.IntN(9)))
			}
			v.data = append(v.data, binary.LittleEndian.AppendUint64(nil, rng.Uint64())[:v.kind.width()]...)
		}
		d.Metadata.put(fmt.Sprint("key", i), v)
	}
	return d
}

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		d := randomDraft(rng)
		file := encoded(t, d)
		h, err := parse(file)
		if err != nil || int64(len(file)) != d.Bytes() || len(h.tensors) != len(d.Tensors) {
			t.Fatalf("got %v, %d bytes, %d tensors, want %d and %d", err, len(file), len(h.tensors), d.Bytes(), len(d.Tensors))
		}
		if !reflect.DeepEqual(h.meta, d.Metadata) {
			t.Fatalf("got %v, want %v", h.meta, d.Metadata)
		}
		for i, got := range h.tensors {
			want := d.Tensors[i]
			want.Offset = got.Offset
			own := bytes.Count(file[got.Offset:][:got.Bytes()], []byte{byte(i + 1)})
			if !reflect.DeepEqual(got, want) || int64(own) != got.Bytes() {
				t.Fatalf("got %v with %d of its own bytes, want %v", got, own, want)
			}
		}
	}
}

func TestGetters(t *testing.T) {
	d := sample()
	Set(&d.Metadata, "epsilon", float32(0.25))
	Set(&d.Metadata, "flag", true)
	d.Metadata.put("int8", value{kind: kindInt8, data: []byte{0xfe}})
	d.Metadata.put("huge", value{kind: kindUint64, data: bytes.Repeat([]byte{0xff}, 8)})
	m, err := Open(written(t, d, filepath.Join(t.TempDir(), "new földer", "模型 1.gguf")))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, got, want string }{
		{"architecture", m.Architecture(), "llama"},
		{"int", fmt.Sprintln(m.Int("layers")), "7 true"},
		{"negative int", fmt.Sprintln(m.Int("int8")), "-2 true"},
		{"past int64", fmt.Sprintln(m.Int("huge")), "0 false"},
		{"float", fmt.Sprintln(m.Float("epsilon")), "0.25 true"},
		{"int as float", fmt.Sprintln(m.Float("layers")), "7 true"},
		{"bool", fmt.Sprintln(m.Bool("flag")), "true true"},
		{"strings", fmt.Sprintln(m.Strings("tokens")), "[a  日本] true"},
		{"ints", fmt.Sprintln(m.Ints("types")), "[1 -2] true"},
		{"absent", fmt.Sprintln(m.Int("none")), "0 false"},
		{"array as int", fmt.Sprintln(m.Int("types")), "0 false"},
		{"int as array", fmt.Sprintln(m.Ints("layers")), "[] false"},
		{"strings as ints", fmt.Sprintln(m.Ints("tokens")), "[] false"},
		{"int as string", fmt.Sprintln(m.String("layers")), "false"},
	} {
		if got := strings.TrimSpace(c.got); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestEveryTruncation(t *testing.T) {
	file := encoded(t, sample())
	h, _ := parse(file)
	for size := 1; size < len(file); size++ {
		_, err := parse(file[:size])
		wantFault(t, err, fault.Damaged, "cut off")
		if int64(size) >= h.tensors[0].Offset {
			wantFault(t, err, fault.Damaged, fmt.Sprintf("the last %d byte", len(file)-size))
		}
	}
}

func TestRandomCorruption(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 30 {
		d := randomDraft(rng)
		head, _ := d.header()
		clean := encoded(t, d)
		for range 500 {
			file := slices.Clone(clean)
			for range 1 + rng.IntN(3) {
				file[rng.IntN(len(head))] = []byte{0, 0xff, byte(rng.IntN(14)), byte(rng.Uint32())}[rng.IntN(4)]
			}
			h, err := parse(file)
			if err != nil {
				if _, remedy := fault.Explain(err); remedy == "" {
					t.Fatalf("got %v, want a fault with a remedy", err)
				}
				continue
			}
			for _, key := range h.meta.keys { // none may panic
				h.meta.String(key)
				h.meta.Float(key)
				h.meta.Bool(key)
				h.meta.Strings(key)
				h.meta.Ints(key)
			}
			for _, x := range h.tensors {
				if x.Bytes() < 0 || x.Offset+x.Bytes() > int64(len(file)) {
					t.Fatalf("got %v, want it inside a file of %d bytes", x, len(file))
				}
			}
		}
	}
}

func TestBadFiles(t *testing.T) {
	good := encoded(t, sample())
	patch := func(after string, skip int, with string) string {
		b := slices.Clone(good)
		copy(b[bytes.Index(b, []byte(after))+len(after)+skip:], with)
		return string(b)
	}
	for _, c := range []struct {
		name, file string
		kind       fault.Kind
		words      string
	}{
		{"empty", "", fault.Damaged, "is empty"},
		{"web page", "\ufeff\r\n<!DOCTYPE html>", fault.Damaged, "web page"},
		{"pointer", "version https://git-lfs.github.com/spec/v1\n", fault.Damaged, "git lfs pull"},
		{"safetensors", "\x02\x00\x00\x00\x00\x00\x00\x00{}", fault.Damaged, "safetensors"},
		{"GGML", "tjgg\x03\x00\x00\x00", fault.Unsupported, "old GGML"},
		{"zip", "PK\x03\x04", fault.Damaged, "zip"},
		{"zeros", strings.Repeat("\x00", 999), fault.Damaged, "unfinished"},
		{"text", "Entry not found", fault.Damaged, "not a GGUF"},
		{"version 1", patch(magic, 0, "\x01"), fault.Unsupported, "version 1"},
		{"version 4", patch(magic, 0, "\x04"), fault.Unsupported, "version 4"},
		{"big-endian", patch(magic, 0, "\x00\x00\x00\x03"), fault.Unsupported, "big-endian"},
		{"tensor count", patch(magic, 11, "\x7f"), fault.Damaged, "claims"},
		{"array count", patch("tokens", 15, "\x7f"), fault.Damaged, "impossible count"},
		{"nested array", patch("tokens", 4, "\x09"), fault.Damaged, "unknown type 9"},
		{"retired type", patch("norm", 12, "\x04"), fault.Unsupported, "type 4"},
		{"a fork's type", patch("norm", 12, "\x8a"), fault.Unsupported, "type 138"},
		{"shape", patch("experts", 19, "\x7f"), fault.Damaged, "impossible shape"},
		{"part of a block", patch("experts", 4, "\x21"), fault.Damaged, "whole blocks"},
		{"offset", patch("experts", 32, "\x00"), fault.Damaged, "does not follow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "m.gguf")
			if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			_, err := Open(path)
			wantFault(t, err, c.kind, c.words)
		})
	}
	_, err := Open(t.TempDir())
	wantFault(t, err, fault.Invalid, "is a folder")
	_, err = Open(filepath.Join(t.TempDir(), "none.gguf"))
	wantFault(t, err, fault.NotFound, "none.gguf")
}

// shard writes number index of three, holding the named tensors, under the name of number slot.
func shard(t *testing.T, dir string, slot, index int, total int32, names ...string) string {
	d := draft()
	for _, name := range names {
		d.Tensors = append(d.Tensors, Tensor{Name: name, Type: F32, Shape: []int64{8}})
	}
	if index == 0 {
		Set(&d.Metadata, "general.architecture", "llama")
	}
	Set(&d.Metadata, keyShard, uint16(index))
	Set(&d.Metadata, keyShards, uint16(3))
	Set(&d.Metadata, keyAllTensors, total)
	return written(t, d, filepath.Join(dir, fmt.Sprintf("m-%05d-of-00003.gguf", slot+1)))
}

func TestShards(t *testing.T) {
	dir := t.TempDir()
	first, last := shard(t, dir, 0, 0, 3), shard(t, dir, 2, 2, 3, "c")
	_, err := Open(last)
	wantFault(t, err, fault.NotFound, "m-00002-of-00003.gguf is missing")

	paths := []string{first, shard(t, dir, 1, 1, 3, "a", "b"), last}
	for _, path := range paths {
		m, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(m.Paths, paths) || m.Architecture() != "llama" || len(m.Tensors) != 3 || m.Tensors[2].Shard != 2 {
			t.Errorf("got %+v, want the whole model", m)
		}
	}

	_, err = Open(shard(t, dir, 1, 2, 3, "c"))
	wantFault(t, err, fault.Invalid, "-00003-of-00003.gguf")
	_, err = Open(first)
	wantFault(t, err, fault.Damaged, "m-00002-of-00003.gguf does not belong")
	shard(t, dir, 1, 1, 4, "a", "b")
	_, err = Open(first)
	wantFault(t, err, fault.Damaged, "m-00002-of-00003.gguf does not belong")
	_, err = Open(shard(t, dir, 1, 1, 3, "a", "c"))
	wantFault(t, err, fault.Damaged, "m-00003-of-00003.gguf does not belong")
	_, err = Open(shard(t, dir, 1, 1, 3, "a"))
	wantFault(t, err, fault.Damaged, "hold 2 tensors")
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	path := written(t, sample(), filepath.Join(t.TempDir(), "m.gguf"))
	ctx, cancel := context.WithCancel(t.Context())
	big := Tensor{Name: "a", Type: F32, Shape: []int64{1 << 19}}
	if err := draft(big, big).Write(ctx, path, func(int64, int64) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
	short := draft(big)
	short.Weights = func(int, io.Writer) error { return nil }
	if err := short.Write(t.Context(), path, nil); err == nil {
		t.Error("got no error, want one for missing weights")
	}
	left, _ := os.ReadDir(filepath.Dir(path))
	if m, err := Open(path); err != nil || m.Architecture() != "llama" || len(left) != 1 {
		t.Errorf("got %v and the files %v, want only the old file", err, left)
	}
}

func BenchmarkOpenLargeVocabulary(b *testing.B) {
	d, tokens := sample(), make([]string, 250_000)
	for i := range tokens {
		tokens[i] = fmt.Sprint("token", i)
	}
	Set(&d.Metadata, "tokenizer.ggml.tokens", tokens)
	Set(&d.Metadata, "tokenizer.ggml.merges", tokens)
	path := written(b, d, filepath.Join(b.TempDir(), "m.gguf"))
	for b.Loop() {
		if _, err := Open(path); err != nil {
			b.Fatal(err)
		}
	}
}
