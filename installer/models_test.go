package installer

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"shale/installer/download"
	"shale/installer/found"
	"shale/installer/internal/check"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// sizesStore has a catalog of two sizes, a and b, which share their second shard, their encoder and their head.
func sizesStore(t *testing.T) (*Store, *fakeHub) {
	t.Helper()
	table := check.Noise(9, leastSharedBytes)
	h := newHub(t, map[string][]byte{
		"a-00001-of-00002.gguf": check.Noise(1, 100), "a-00002-of-00002.gguf": table, "mmproj.gguf": check.Noise(3, leastSharedBytes),
		"b-00001-of-00002.gguf": check.Noise(2, 100), "b-00002-of-00002.gguf": table, "mtp-a.gguf": check.Noise(4, 10),
	})
	pins := func(names ...string) (files []download.File) {
		for _, name := range names {
			files = append(files, download.File{Path: name, Bytes: int64(len(h.files[name])), SHA256: check.DigestOf(h.files[name])})
		}
		return files
	}
	var c Catalog
	for _, id := range []string{"a", "b"} {
		c.entries = append(c.entries, entry{model: Model{ID: id, Licence: "MIT"}, source: source{
			ID: id, Repo: testRepo, Commit: h.commit, Variant: id, Files: pins(id+"-00001-of-00002.gguf", id+"-00002-of-00002.gguf"),
			Encoder: &companion{testRepo, h.commit, pins("mmproj.gguf")}, Head: &companion{testRepo, h.commit, pins("mtp-a.gguf")},
		}})
	}
	s := newStore(t, h)
	s.Configure(Config{Catalog: c})
	return s, h
}

func secondShard(l Files) string {
	return filepath.Join(filepath.Dir(l.Path), l.ID+"-00002-of-00002.gguf")
}

func TestASharedShardIsDownloadedOnceAndOutlivesEitherModel(t *testing.T) {
	for _, links := range []bool{true, false} {
		s, h := sizesStore(t)
		if !links {
			s.client.Link = func(string, string) error { return errors.ErrUnsupported }
		}
		var b Files
		for _, id := range []string{"a", "b"} {
			if got := s.Models()[1]; id == "b" && (got.MissingBytes != 100 || got.EncoderBytes != 0 || !got.Images) {
				t.Errorf("b = %+v, want only its first shard missing", got)
			}
			b = fetch(t, s, id, Converter{})
			_, err := s.InstallEncoder(t.Context(), b, nil)
			check.Must(t, err)
		}
		check.WantList(t, "downloads", h.downloads(), "a-00001-of-00002.gguf", "a-00002-of-00002.gguf", "mmproj.gguf", "b-00001-of-00002.gguf")
		ofA, _ := os.Stat(secondShard(fetch(t, s, "a", Converter{})))
		if ofB, _ := os.Stat(secondShard(b)); os.SameFile(ofA, ofB) != links {
			t.Errorf("the shard is one file: %v, want %v", !links, links)
		}
		check.Must(t, s.Delete("a"))
		if hashed, err := s.Verify(t.Context(), "b", nil); err != nil || hashed != 3 || s.Models()[0].Installed || s.Models()[0].Partial {
			t.Errorf("after deleting a: %d files of b are sound, %v, and a is %+v", hashed, err, s.Models()[0])
		}
	}
}

func TestVerifyFindsAChangedByteAndFetchMendsIt(t *testing.T) {
	s, h := sizesStore(t)
	a, b := fetch(t, s, "a", Converter{}), fetch(t, s, "b", Converter{})
	check.Must(t, os.WriteFile(secondShard(a), check.Noise(8, leastSharedBytes), 0o644)) // and so b's too
	_, err := s.Verify(t.Context(), "b", nil)
	check.WantFault(t, err, fault.Damaged, "b-00002-of-00002.gguf")
	fetch(t, s, "b", Converter{})
	check.WantContent(t, secondShard(b), h.files["b-00002-of-00002.gguf"])
	check.WantList(t, "further downloads", h.downloads()[3:], "b-00002-of-00002.gguf")
}

func TestDeleteSparesWhatIsTheUsers(t *testing.T) {
	s, _ := sizesStore(t)
	dir := filepath.Dir(fetch(t, s, "a", Converter{}).Path)
	check.WriteFiles(t, dir, check.Named("mine.gguf"))
	check.Must(t, s.Delete("A"))
	check.WantList(t, "files left", check.FileNames(t, dir), "mine.gguf")
	check.WantFault(t, s.Delete(filepath.Join(dir, "mine.gguf")), fault.Invalid, "your own file")
	check.WantFault(t, s.Delete("b"), fault.NotFound, "shale models")
	if got := s.Models(); got[0].Partial || len(got) != 3 || !got[2].Own {
		t.Errorf("Models = %+v, want a gone and the user's file listed", got)
	}

	sources := t.TempDir()
	check.WriteFiles(t, sources, safetensorsRepo())
	before := check.FileNames(t, sources)
	converted := fetch(t, s, sources, copier(1, new(int)))
	check.Must(t, s.Delete(sources))
	if check.WantList(t, "the user's files", check.FileNames(t, sources), before...); disk.Exists(converted.Path) {
		t.Error("the conversion is still there")
	}
}

func TestAPartialDownloadIsListedAndDeleted(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	got := s.Models()
	if len(got) != 1 || !got[0].Partial || got[0].MissingBytes != 60_000 {
		t.Fatalf("Models = %+v, want one with 60,000 bytes to go", got)
	}
	check.Must(t, s.Delete(got[0].ID))
	if disk.Exists(filepath.Dir(partPath(s))) || len(s.Models()) > 0 {
		t.Error("the download is still there")
	}
}

func TestFoldersAreSearchedAndDownloadsStayWhereTheyAre(t *testing.T) {
	s, h := sizesStore(t)
	a := fetch(t, s, "a", Converter{})
	other, mine := t.TempDir(), t.TempDir()
	check.WriteFiles(t, mine, check.Named("x/deep/m.gguf", "x/deep/mmproj-F16.gguf", "short-00001-of-00002.gguf", ".trash/old.gguf"))
	check.WriteFiles(t, mine, map[string][]byte{"b-00001-of-00002.gguf": h.files["b-00001-of-00002.gguf"], "b-00002-of-00002.gguf": h.files["b-00002-of-00002.gguf"]})
	s.Configure(Config{Catalog: s.config().Catalog, Folder: other, Folders: []string{mine, mine + "/x", mine + "/unplugged"}})
	if b := fetch(t, s, "b", Converter{}); filepath.Dir(filepath.Dir(b.Path)) != other || fetch(t, s, "a", Converter{}) != a {
		t.Errorf("b is in %s; want it in %s, and a where it was", b.Path, other)
	}
	known := filepath.Join(mine, "b-00001-of-00002.gguf")
	got := s.Models()
	if len(got) != 4 || got[2].ID != known || got[2].Licence != "MIT" || got[3].Name != "m" || !got[3].Images {
		t.Fatalf("Models = %+v, want the catalog, the user's copy of b, and m with images", got)
	}
	head, err := s.InstallHead(t.Context(), fetch(t, s, known, Converter{}), nil)
	check.Must(t, err)
	check.WantContent(t, head, h.files["mtp-a.gguf"])
	check.Must(t, os.WriteFile(known, check.Noise(7, 100), 0o644))
	_, err = s.Verify(t.Context(), known, nil)
	check.WantFault(t, err, fault.Damaged, "Not as published")
	check.WantContent(t, known, check.Noise(7, 100))
}

func TestTheEncoderBesideAModel(t *testing.T) {
	for _, tc := range []struct {
		files []string // the model first
		want  string
	}{
		{[]string{"A-Q4_0.gguf", "A-Q8_0.gguf", "mmproj-F32.gguf", "mmproj-F16.gguf", "._mmproj-F16.gguf"}, "mmproj-F16.gguf"},
		{[]string{"A-Q4_0.gguf", "mmproj-model-f16.gguf"}, "mmproj-model-f16.gguf"},
		{[]string{"A-Q4_0.gguf", "B-Q4_0.gguf", "mmproj-F16.gguf"}, ""},
		{[]string{"A-Q4_0.gguf", "B-Q4_0.gguf", "mmproj-B-F16.gguf", "A.mmproj-Q8_0.gguf"}, "A.mmproj-Q8_0.gguf"},
		{[]string{"Granite.gguf", "mmproj-Smol-F16.gguf"}, ""},
		{[]string{"Q2_0/Next-GSQ-Q2_0.gguf", "mmproj-Next-BF16.gguf"}, "mmproj-Next-BF16.gguf"},
		{[]string{"other/A.gguf", "mmproj-F16.gguf"}, ""},
	} {
		dir := t.TempDir()
		check.WriteFiles(t, dir, check.Named(tc.files...))
		if got, err := found.At(filepath.Join(dir, tc.files[0])); err != nil || got.Encoder != filepath.Join(dir, tc.want) && got.Encoder+tc.want != "" {
			t.Errorf("%q: got %+v, %v; want %q", tc.files, got, err, tc.want)
		}
	}
}

func TestTheEncoderOfARepositoryComesOnRequest(t *testing.T) {
	h := newHub(t, ggufRepo())
	s := newStore(t, h)
	d, err := s.Describe(t.Context(), testRepo+":Q8_0")
	if err != nil || !d.Images || d.MissingBytes != 19 || d.Partial || len(h.downloads()) > 0 {
		t.Fatalf("got %+v, %v after %q; want its sizes, with no download", d, err, h.downloads())
	}
	encoder, err := s.InstallEncoder(t.Context(), fetch(t, s, d.ID, Converter{}), nil)
	check.Must(t, err)
	h.Close()
	check.WantContent(t, encoder, []byte("mmproj-Q4_K_M.gguf"))
	if got := fetch(t, s, d.ID, Converter{}).Encoder; got != encoder {
		t.Errorf("offline, the encoder is %q, want %q", got, encoder)
	}
}

func TestAConversionAlsoWritesItsEncoder(t *testing.T) {
	s := newStore(t, newHub(t, safetensorsRepo()))
	c := copier(1, new(int))
	c.HasEncoder, c.Encoder = func([]byte) bool { return true }, c.Convert
	local := fetch(t, s, testRepo, c)
	if hashed, err := s.Verify(t.Context(), testRepo, nil); filepath.Base(local.Encoder) != "mmproj-Tiny.gguf" || hashed != 2 || err != nil {
		t.Errorf("got %+v with %d sound files, %v; want a model and an encoder", local, hashed, err)
	}
}

func TestTheMirrorOfTheSettings(t *testing.T) {
	h, content := oneFileHub(t)
	s := newStore(t, h)
	s.endpoint = ""
	s.Configure(Config{Endpoint: h.URL + "/"})
	check.WantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
}

func TestAModelIsDeletedByAnyNameThatMeansOnlyIt(t *testing.T) {
	s := newStore(t, newHub(t, check.Named("m-Q4_K_M.gguf", "m-Q8_0.gguf")))
	four, eight := fetch(t, s, testRepo+":Q4_K_M", Converter{}), fetch(t, s, testRepo+":Q8_0", Converter{})
	check.WantFault(t, s.Delete(testRepo), fault.NotFound, "shale models")
	check.Must(t, s.Delete("https://huggingface.co/owner/Tiny/blob/main/m-Q8_0.gguf"))
	if !disk.Exists(four.Path) || disk.Exists(eight.Path) {
		t.Fatalf("left %+v, want only Q4_K_M", s.Models())
	}
	check.Must(t, s.Delete("Owner/tiny"))

	sources := t.TempDir()
	check.WriteFiles(t, sources, safetensorsRepo())
	t.Chdir(filepath.Dir(sources))
	fetch(t, s, filepath.Base(sources), copier(1, new(int)))
	check.Must(t, s.Delete(filepath.Base(sources)))
	if left, err := os.ReadDir(s.modelRoots()[0]); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v; want nothing, not even a lock", left, err)
	}
}

func TestAnInstalledModelKeepsItsNameWhenTheCatalogGainsItsRepository(t *testing.T) {
	h := newHub(t, map[string][]byte{"m-Q8_0.gguf": check.Noise(1, 100)})
	s := newStore(t, h)
	want, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	check.Must(t, err)

	pin := download.File{Path: "m-Q4_K_M.gguf", Bytes: 50, SHA256: check.DigestOf(check.Noise(2, 50))}
	s.Configure(Config{Catalog: Catalog{entries: []entry{
		{source: source{ID: "m", Repo: testRepo, Commit: h.commit, Variant: "Q4_K_M", Files: []download.File{pin}}},
	}}})
	h.Close()
	if got, err := s.Install(t.Context(), testRepo, Converter{}, nil); err != nil || got.Path != want.Path {
		t.Errorf("got %q and %v, want %q", got.Path, err, want.Path)
	}
}
