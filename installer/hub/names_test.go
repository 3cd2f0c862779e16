package hub

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"shale/installer/download"
	"shale/installer/internal/disk"
)

func TestDefaultVariant(t *testing.T) {
	for _, tc := range []struct{ files, want string }{
		{"m-F16.gguf m-Q2_K.gguf m-Q4_0.gguf m-Q4_K_M.gguf m-Q8_0.gguf", "Q4_K_M"},
		{"m.fp16.gguf m.q2_k.gguf m.q8_0.gguf", "Q8_0"},
		{"m_Q6_K.gguf m_Q5_K_S.gguf", "Q5_K_S"},
		{"Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf Qwen3.6-35B-A3B-Q8_0.gguf mmproj-F16.gguf", "UD-Q4_K_XL"},
		{"Q2_0/Next-GSQ-RCO-Q2_0.gguf IQ3_S/Next-GSQ-RCO-IQ3_S.gguf IQ2_XS/Next-GSQ-RCO-IQ2_XS.gguf", "IQ3_S"},
		{"Q4_K_S/model.gguf BF16/model.gguf", "Q4_K_S"},
		{"oss-20b-mxfp4.gguf oss-20b-F16.gguf", "MXFP4"},
		{"m-bf16-Q4_K_M.gguf m-bf16-Q8_0.gguf m-bf16.gguf", "Q4_K_M"},
		{"m-Q8_0.gguf MTP/m-shared-Q4_K_M.gguf mtp-m-Q4_0.gguf m-mtp-Q4_0.gguf dflash-m-Q4_0.gguf m.mmproj-Q4_0.gguf", "Q8_0"},
		{"m-MTP-Q8_0.gguf m-MTP-Q4_0.gguf", "Q4_0"},
		{"model.gguf imatrix_unsloth.gguf m.imatrix.gguf ._model.gguf", "model"},
		{"m-Q4_0-imatrix.gguf m-Q8_0-imatrix.gguf", "Q4_0"},
		{"m-Q4_0.gguf m-Q4_0-00001-of-00002.gguf m-Q4_0-00002-of-00002.gguf", "m-Q4_0.gguf"},
	} {
		var files []download.File
		for name := range strings.FieldsSeq(tc.files) {
			files = append(files, download.File{Path: name})
		}
		if got, err := Choose(VariantsOf(files), Ref{}); got.Label != tc.want {
			t.Errorf("%s: got %q, %v; want %q", tc.files, got.Label, err, tc.want)
		}
	}
}

func randomText(rng *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range 1 + rng.IntN(7) {
		text.WriteString(pieces[rng.IntN(len(pieces))])
	}
	return text.String()
}

func TestEveryListedChoiceSelectsItsOwnVariant(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var files []download.File
		for range 6 {
			name := "m" + randomText(rng, "-Q4_0", "-UD-Q4_0", "-F16", "/x", "-00001-of-00002", "-00002-of-00002", "-00003-of-00000", " é")
			files = append(files, download.File{Path: name + ".gguf"})
		}
		all := VariantsOf(files)
		for _, v := range all {
			r, ok := ParseName(Ref{Repo: "owner/Tiny"}.ID(v.Label))
			if got := Matching(all, r); !ok || len(got) != 1 || !slices.Equal(got[0].Files, v.Files) {
				t.Fatalf("among %v, %q selects %v", files, v.Label, got)
			}
		}
	}
}

func TestParsedNamesStayInTheirPlaceInAnAddress(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	accepted := 0
	for range 20_000 {
		text := randomText(rng, "a/b", "a", "/", "..", "%2F", "%", "?", "#", "@", ":", " ", `"`, "\n", "é", "/tree/", "main")
		if once := disk.Tidy(text); disk.Tidy(once) != once {
			t.Fatalf("tidy(%q) = %q, which is not tidy", text, once)
		}
		r, err := ParseAddress("hf.co/" + text)
		if err != nil {
			continue
		}
		accepted++
		owner, name, _ := strings.Cut(r.Repo, "/")
		if url.PathEscape(owner) != owner || url.PathEscape(name) != name || !disk.SafeName(r.Repo) || r.Revision == ".." {
			t.Fatalf("%q gives %+v", text, r)
		}
		if again, _ := ParseName(r.ID(r.Variant)); again.ID(again.Variant) != r.ID(r.Variant) {
			t.Fatalf("%q gives %+v, which reads back as %+v", text, r, again)
		}
	}
	if accepted < 100 {
		t.Errorf("only %d addresses were accepted", accepted)
	}
}
