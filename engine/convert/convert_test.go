package convert

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"shale/engine/gguf"
	"shale/internal/fault"
)

func (f folder) converted(t *testing.T) (*gguf.Model, []byte) {
	t.Helper()
	path, err := f.convert(t)
	if err != nil {
		t.Fatal(err)
	}
	m, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return m, file
}

// edit returns a change that replaces the first old in a file.
func edit(file, old, with string) func(folder) {
	return func(f folder) { f[file] = strings.Replace(f[file], old, with, 1) }
}

func put(file, contents string) func(folder) { return func(f folder) { f[file] = contents } }

func TestMatricesKeepTheirBits(t *testing.T) {
	f := fixtures()["granite"]
	f.sharded = false
	files := f.folder()
	m, file := files.converted(t)
	for _, x := range m.Tensors {
		want := gguf.BF16
		if len(x.Shape) == 1 || strings.Contains(x.Name, "gate_inp") {
			want = gguf.F32
		}
		if x.Type != want {
			t.Errorf("%s: got %v, want %v", x.Name, x.Type, want)
		}
		if x.Type != gguf.BF16 {
			continue
		}
		for row := range slices.Chunk(file[x.Offset:][:x.Bytes()], int(x.Type.RowBytes(x.Shape[0]))) {
			if !strings.Contains(files[singleFile], string(row)) {
				t.Fatalf("%s: got a row that is not in the source", x.Name)
			}
		}
	}
}

func TestWidenHalf(t *testing.T) {
	for half, want := range map[uint32]float32{
		0x0000: 0, 0x0001: 0x1p-24, 0x83ff: -0x3ffp-24, 0x0400: 0x1p-14, 0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0x7c00: float32(math.Inf(1)),
	} {
		if got := math.Float32frombits(widenHalf(half)); got != want {
			t.Errorf("%#04x: got %v, want %v", half, got, want)
		}
	}
}

func TestChatSettings(t *testing.T) {
	const settings, generation = "tokenizer_config.json", "generation_config.json"
	for _, c := range []struct {
		name      string
		change    func(folder)
		key, want string
	}{
		{"template", func(folder) {}, "tokenizer.chat_template", "é{{ x }}"},
		{"template file", put("chat_template.jinja", "\ufeffa\r\nb"), "tokenizer.chat_template", "a\nb"},
		{"named templates", put(settings, `{"chat_template": [{"name": "rag", "template": "r"}, {"name": "default", "template": "d"}]}`),
			"tokenizer.chat_template", "d"},
		{"first end token", put(generation, `{"eos_token_id": [9, 2, 7]}`), "tokenizer.ggml.eos_token_id", "2"},
		{"second end token", put(generation, `{"eos_token_id": 9}`), "tokenizer.ggml.eot_token_id", "9"},
		{"third end token", put(generation, `{"eos_token_id": [9, 2, 640, 7]}`), "tokenizer.ggml.eom_token_id", "7"},
		{"temperature", put(generation, `{"temperature": 0.5, "eos_token_id": null}`), "general.sampling.temp", "0.5"},
		{"top_k", put(generation, `{"top_k": 20}`), "general.sampling.top_k", "20"},
		{"top_p", put(generation, `{"top_p": 0.75}`), "general.sampling.top_p", "0.75"},
		{"min_p", put(generation, `{"min_p": 0.125}`), "general.sampling.min_p", "0.125"},
		{"repetition", put(generation, `{"repetition_penalty": 1.25}`), "general.sampling.penalty_repeat", "1.25"},
		{"no recommendation", put(generation, `{"temperature": null}`), "general.sampling.temp", ""},
		{"NFC", edit("tokenizer.json", `"model"`, `"normalizer": {"type": "NFC"}, "model"`), "tokenizer.ggml.pre", "smollm"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := fixtures()["tied"].folder()
			c.change(f)
			m, _ := f.converted(t)
			got, _ := m.String(c.key)
			if number, ok := m.Float(c.key); ok {
				got = fmt.Sprint(number)
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatLlamaCppHasNoKeyForIsStored(t *testing.T) {
	f := fixtures()["tied"].folder()
	if m, _ := f.converted(t); !reflect.DeepEqual(m.TextRules(), gguf.TextRules{}) {
		t.Errorf("got %+v, want no rules", m.TextRules())
	}
	edit("tokenizer.json", `"model"`, `"normalizer": {"type": "NFC"}, "model"`)(f)
	put("generation_config.json", `{"eos_token_id": [9, 2, 7, 11, 640, 12]}`)(f)
	put("tokenizer_config.json", `{"added_tokens_decoder": {
		"2": {"content": "</s>", "special": true, "rstrip": true}, "3": {"content": "<tool>", "lstrip": true}}}`)(f)
	want := gguf.TextRules{NFC: true, StripLeft: []string{"<tool>"}, StripRight: []string{"</s>"}, MoreEnds: []int32{11, 12}}
	if m, _ := f.converted(t); !reflect.DeepEqual(m.TextRules(), want) {
		t.Errorf("got %+v, want %+v", m.TextRules(), want)
	}
}

func TestTextAsEditorsSaveIt(t *testing.T) {
	wide := func(order binary.ByteOrder, mark string) func(string) string {
		return func(s string) string {
			b, _ := binary.Append(nil, order, utf16.Encode([]rune(mark+s)))
			return string(b)
		}
	}
	_, want := fixtures()["granite"].folder().converted(t)
	for name, save := range map[string]func(string) string{
		"BOM":                func(s string) string { return "\ufeff" + s },
		"CRLF":               func(s string) string { return strings.ReplaceAll(s+"\n", "\n", "\r\n") },
		"UTF-16":             wide(binary.LittleEndian, "\ufeff"),
		"UTF-16, big-endian": wide(binary.BigEndian, "\ufeff"),
	} {
		f := fixtures()["granite"].folder()
		for file, text := range f {
			if strings.HasSuffix(file, ".json") {
				f[file] = save(text)
			}
		}
		if _, got := f.converted(t); !bytes.Equal(got, want) || Check([]byte(f[configFile])) != nil {
			t.Errorf("%s: got another result than for plain UTF-8", name)
		}
	}
}

func TestRefusals(t *testing.T) {
	const tokens, shard = "tokenizer.json", "model-00002-of-00002.safetensors"
	setting := func(s string) func(folder) { return edit(configFile, "{", "{"+s+",") }
	for _, c := range []struct {
		name   string
		change func(folder)
		early  bool // Check finds it too
		kind   fault.Kind
		words  string
	}{
		{"architecture", put(configFile, `{"model_type": "mamba", "hidden_size": [1]}`), true, fault.Unsupported, `"mamba"`},
		{"classifier", edit(configFile, "CausalLM", "SequenceClassification"), true, fault.Unsupported, "does not write text"},
		{"quantized", setting(`"quantization_config": {"quant_method": "awq"}`), true, fault.Unsupported, "awq"},
		{"activation", setting(`"hidden_act": "gelu"`), true, fault.Unsupported, "gelu"},
		{"RoPE scaling", edit(configFile, `"llama3"`, `"yarn"`), true, fault.Unsupported, "yarn"},
		{"heads", edit(configFile, `heads": 2`, `heads": 3`), true, fault.Damaged, "num_key_value_heads"},
		{"layers", edit(configFile, `layers": 2`, `layers": 99999999999`), true, fault.Damaged, "num_hidden_layers"},
		{"text for a number", edit(configFile, `layers": 2`, `layers": "2"`), true, fault.Damaged, "num_hidden_layers"},
		{"null for a number", setting(`"rms_norm_eps": null`), true, fault.Damaged, "rms_norm_eps"},
		{"text for a factor", setting(`"rms_norm_eps": "N/A"`), true, fault.Damaged, "rms_norm_eps"},
		{"syntax", edit(configFile, `"llama",`, `"llama"`), true, fault.Damaged, "line 2"},
		{"web page", put(configFile, "<!DOCTYPE html>"), true, fault.Damaged, "web page"},
		{"no tokenizer", func(f folder) { delete(f, tokens) }, false, fault.NotFound, tokens},
		{"no weights", func(f folder) { delete(f, indexFile) }, false, fault.NotFound, singleFile},
		{"missing shard", func(f folder) { delete(f, shard) }, false, fault.NotFound, shard},
		{"shard elsewhere", edit(indexFile, shard, "../"+shard), false, fault.Damaged, "outside"},
		{"pointer", put(shard, "version https://git-lfs.github.com/spec/v1"), false, fault.Damaged, "git lfs pull"},
		{"cut off", func(f folder) { f[shard] = f[shard][:len(f[shard])-5] }, false, fault.Damaged, "last 5 B"},
		{"type", edit(shard, `"F32"`, `"I32"`), false, fault.Unsupported, "I32"},
		{"size", edit(shard, `"F32"`, `"F16"`), false, fault.Damaged, "wrong size"},
		{"shape", edit(configFile, "96", "97"), false, fault.Damaged, "calls for [97 64]"},
		{"missing tensor", edit(configFile, `layers": 2`, `layers": 3`), false, fault.Damaged, "model.layers.2."},
		{"extra tensor", edit(configFile, `layers": 2`, `layers": 1`), false, fault.Unsupported, "model.layers.1."},
		{"unigram", edit(tokens, `"BPE"`, `"Unigram"`), false, fault.Unsupported, "Unigram"},
		{"pre-tokenizer", edit(tokens, "{1,3}", "{1,4}"), false, fault.Unsupported, "{1,4}"},
		{"normalizer", edit(tokens, `"model"`, `"normalizer": {"type": "Lowercase"}, "model"`), false, fault.Unsupported, "Lowercase"},
		{"token past the embedding", edit(tokens, `"id": 3`, `"id": 640`), false, fault.Damaged, "<tool>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := fixtures()["llama3"].folder()
			c.change(f)
			out, err := f.convert(t)
			if !errors.Is(err, c.kind) {
				t.Fatalf("got %v, want a fault of kind %s", err, c.kind)
			}
			if _, remedy := fault.Explain(err); remedy == "" || !strings.Contains(err.Error(), c.words) {
				t.Errorf("got %q, want %q and a remedy", err, c.words)
			}
			if early := Check([]byte(f[configFile])); errors.Is(early, c.kind) != c.early {
				t.Errorf("Check: got %v, want a refusal: %t", early, c.early)
			}
			if left, _ := os.ReadDir(filepath.Dir(out)); len(left) > 0 {
				t.Errorf("got the files %v, want none", left)
			}
		})
	}
}

func TestRandomCorruption(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	clean, out := fixtures()["granite"].folder(), filepath.Join(t.TempDir(), "out.gguf")
	dir := clean.save(t, t.TempDir())
	for _, name := range []string{configFile, indexFile, "tokenizer.json", "tokenizer_config.json", "model-00001-of-00002.safetensors"} {
		for range 60 {
			data := []byte(clean[name])
			data[rng.IntN(min(len(data), 1200))] = "0019-\"{[ \x00\xff"[rng.IntN(11)]
			if rng.IntN(5) == 0 {
				data = data[:rng.IntN(min(len(data), 1200))]
			}
			folder{name: string(data)}.save(t, dir)
			if err := Convert(t.Context(), dir, out, nil); err != nil {
				if _, remedy := fault.Explain(err); remedy == "" {
					t.Fatalf("%s: got %v, want a fault with a remedy", name, err)
				}
			} else if _, err := gguf.Open(out); err != nil {
				t.Fatalf("%s: got %v, want a whole file", name, err)
			}
		}
		clean.save(t, dir)
	}
}

func TestProgressAndCancel(t *testing.T) {
	dir, out := fixtures()["tied"].folder().save(t, t.TempDir()), filepath.Join(t.TempDir(), "out.gguf")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Convert(ctx, dir, out, nil)
	if left, _ := os.ReadDir(filepath.Dir(out)); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v and the files %v, want cancellation and none", err, left)
	}
	var done, total int64
	if err := Convert(t.Context(), dir, out, func(d, all int64) { done, total = d, all }); err != nil {
		t.Fatal(err)
	}
	if file, _ := os.ReadFile(out); done != total || total != int64(len(file)) {
		t.Errorf("got %d of %d bytes, want %d of as many", done, total, len(file))
	}
}
