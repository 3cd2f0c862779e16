package installer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shale/internal/fault"
)

// sizesStore has a catalog of two sizes, a and b, which share their second shard, their encoder and their head.
func sizesStore(t *testing.T) (*Store, *fakeHub) {
	t.Helper()
	table := noise(9, leastSharedBytes)
	h := newHub(t, map[string][]byte{
		"a-00001-of-00002.gguf": noise(1, 100), "a-00002-of-00002.gguf": table, "mmproj.gguf": noise(3, leastSharedBytes),
		"b-00001-of-00002.gguf": noise(2, 100), "b-00002-of-00002.gguf": table, "mtp-a.gguf": noise(4, 10),
	})
	pins := func(names ...string) (files []file) {
		for _, name := range names {
			files = append(files, file{name, int64(len(h.files[name])), digestOf(h.files[name])})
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

func secondShard(l Local) string {
	return filepath.Join(filepath.Dir(l.Path), l.ID+"-00002-of-00002.gguf")
}

func TestASharedShardIsDownloadedOnceAndOutlivesEitherModel(t *testing.T) {
	for _, links := range []bool{true, false} {
		s, h := sizesStore(t)
		if !links {
			s.link = func(string, string) error { return errors.ErrUnsupported }
		}
		var b Local
		for _, id := range []string{"a", "b"} {
			if got := s.Models()[1]; id == "b" && (got.MissingBytes != 100 || got.EncoderBytes != 0 || !got.Images) {
				t.Errorf("b = %+v, want only its first shard missing", got)
			}
			b = fetch(t, s, id, Converter{})
			_, err := s.FetchEncoder(t.Context(), b, nil)
			must(t, err)
		}
		wantList(t, "downloads", h.downloads(), "a-00001-of-00002.gguf", "a-00002-of-00002.gguf", "mmproj.gguf", "b-00001-of-00002.gguf")
		ofA, _ := os.Stat(secondShard(fetch(t, s, "a", Converter{})))
		if ofB, _ := os.Stat(secondShard(b)); os.SameFile(ofA, ofB) != links {
			t.Errorf("the shard is one file: %v, want %v", !links, links)
		}
		must(t, s.Delete("a"))
		if hashed, err := s.Verify(t.Context(), "b", nil); err != nil || hashed != 3 || s.Models()[0].Installed || s.Models()[0].Partial {
			t.Errorf("after deleting a: %d files of b are sound, %v, and a is %+v", hashed, err, s.Models()[0])
		}
	}
}

func TestVerifyFindsAChangedByteAndFetchMendsIt(t *testing.T) {
	s, h := sizesStore(t)
	a, b := fetch(t, s, "a", Converter{}), fetch(t, s, "b", Converter{})
	must(t, os.WriteFile(secondShard(a), noise(8, leastSharedBytes), 0o644)) // and so b's too
	_, err := s.Verify(t.Context(), "b", nil)
	wantFault(t, err, fault.Damaged, "b-00002-of-00002.gguf")
	fetch(t, s, "b", Converter{})
	wantContent(t, secondShard(b), h.files["b-00002-of-00002.gguf"])
	wantList(t, "further downloads", h.downloads()[3:], "b-00002-of-00002.gguf")
}

func TestDeleteSparesWhatIsTheUsers(t *testing.T) {
	s, _ := sizesStore(t)
	dir := filepath.Dir(fetch(t, s, "a", Converter{}).Path)
	writeFiles(t, dir, named("mine.gguf"))
	must(t, s.Delete("A"))
	wantList(t, "files left", fileNames(t, dir), "mine.gguf")
	wantFault(t, s.Delete(filepath.Join(dir, "mine.gguf")), fault.Invalid, "your own file")
	wantFault(t, s.Delete("b"), fault.NotFound, "shale models")
	if got := s.Models(); got[0].Partial || len(got) != 3 || !got[2].Own {
		t.Errorf("Models = %+v, want a gone and the user's file listed", got)
	}

	sources := t.TempDir()
	writeFiles(t, sources, safetensorsRepo())
	before := fileNames(t, sources)
	converted := fetch(t, s, sources, copier(1, new(int)))
	must(t, s.Delete(sources))
	if wantList(t, "the user's files", fileNames(t, sources), before...); exists(converted.Path) {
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
	must(t, s.Delete(got[0].ID))
	if exists(filepath.Dir(partPath(s))) || len(s.Models()) > 0 {
		t.Error("the download is still there")
	}
}

func TestFoldersAreSearchedAndDownloadsStayWhereTheyAre(t *testing.T) {
	s, h := sizesStore(t)
	a := fetch(t, s, "a", Converter{})
	other, mine := t.TempDir(), t.TempDir()
	writeFiles(t, mine, named("x/deep/m.gguf", "x/deep/mmproj-F16.gguf", "short-00001-of-00002.gguf", ".trash/old.gguf"))
	writeFiles(t, mine, map[string][]byte{"b-00001-of-00002.gguf": h.files["b-00001-of-00002.gguf"], "b-00002-of-00002.gguf": h.files["b-00002-of-00002.gguf"]})
	s.Configure(Config{Catalog: s.config().Catalog, Folder: other, Folders: []string{mine, mine + "/x", mine + "/unplugged"}})
	if b := fetch(t, s, "b", Converter{}); filepath.Dir(filepath.Dir(b.Path)) != other || fetch(t, s, "a", Converter{}) != a {
		t.Errorf("b is in %s; want it in %s, and a where it was", b.Path, other)
	}
	known := filepath.Join(mine, "b-00001-of-00002.gguf")
	got := s.Models()
	if len(got) != 4 || got[2].ID != known || got[2].Licence != "MIT" || got[3].Name != "m" || !got[3].Images {
		t.Fatalf("Models = %+v, want the catalog, the user's copy of b, and m with images", got)
	}
	head, err := s.FetchHead(t.Context(), fetch(t, s, known, Converter{}), nil)
	must(t, err)
	wantContent(t, head, h.files["mtp-a.gguf"])
	must(t, os.WriteFile(known, noise(7, 100), 0o644))
	_, err = s.Verify(t.Context(), known, nil)
	wantFault(t, err, fault.Damaged, "Not as published")
	wantContent(t, known, noise(7, 100))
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
		writeFiles(t, dir, named(tc.files...))
		if got := encoderBeside(filepath.Join(dir, tc.files[0])); got != filepath.Join(dir, tc.want) && got+tc.want != "" {
			t.Errorf("%q: got %q, want %q", tc.files, got, tc.want)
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
	encoder, err := s.FetchEncoder(t.Context(), fetch(t, s, d.ID, Converter{}), nil)
	must(t, err)
	h.Close()
	wantContent(t, encoder, []byte("mmproj-Q4_K_M.gguf"))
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
	wantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
}

func TestAPackOfSeveralArchivesWithListedDigests(t *testing.T) {
	libraries, vendors := zipOf(t, "llama.dll", "ggml.dll", "ggml-sycl.dll"), zipOf(t, "sycl8.dll", "kernels.spv")
	list := []byte(`{"sources": {"ggml-org/llama.cpp": {"assets": {"a.zip": {"sha256": "` + digestOf(libraries) + `"}}}}}`)
	s, h := packStore(t, "windows/amd64", "a.zip", libraries)
	h.files["b.zip"], h.files["list"] = vendors, list
	s.packs[0].backend, s.packs[0].archives = "sycl", []file{{Path: "a.zip"}, {"b.zip", 0, digestOf(vendors)}}
	s.digests = digestList{s.packs[0].baseURL + "/list", digestOf([]byte("another list"))}
	_, err := s.Pack(t.Context(), "sycl", nil, nil)
	wantFault(t, err, fault.Damaged, "not the pinned one")
	s.digests.sha256 = digestOf(list)
	dir, err := s.Pack(t.Context(), "sycl", nil, nil)
	must(t, err)
	wantList(t, "files", fileNames(t, dir), "ggml-sycl.dll", "ggml.dll", "kernels.spv", "llama.dll", packRecordName, "sycl8.dll")
	if present, _ := s.PresentRuntime(); present != "" {
		t.Errorf("%s is in use before it was selected", present)
	}
	if must(t, s.Select(dir)); runtimeOf(t, s) != dir {
		t.Errorf("the selected pack is not in use")
	}
}

func TestAShippedPackNeedsNoDownload(t *testing.T) {
	for _, folder := range []string{"bin/runtime", "lib/shale/runtime"} {
		s, h := linuxPackStore(t)
		root := t.TempDir()
		s.programDir = filepath.Join(root, "bin")
		writeFiles(t, filepath.Join(root, folder), named("libllama.so", "libggml.so", "libggml-vulkan.so"))
		dir, err := s.Pack(t.Context(), "vulkan", nil, nil)
		must(t, errors.Join(err, s.Select(dir)))
		if want := filepath.Join(root, folder); dir != want || runtimeOf(t, s) != want || h.requestCount() > 0 {
			t.Errorf("got %s after %d requests, want %s after none", dir, h.requestCount(), want)
		}
	}
}

func TestEveryDesktopHasEveryPack(t *testing.T) {
	for _, platform := range []string{"linux/amd64", "windows/amd64"} {
		for _, backend := range []string{"cuda", "rocm", "sycl", "vulkan", "cpu"} {
			if !slices.ContainsFunc(packs(), func(k pack) bool { return k.platform == platform && k.backend == backend && k.baseURL != "" }) {
				t.Errorf("there is no %s pack for %s", backend, platform)
			}
		}
	}
}

func TestAModelIsDeletedByAnyNameThatMeansOnlyIt(t *testing.T) {
	s := newStore(t, newHub(t, named("m-Q4_K_M.gguf", "m-Q8_0.gguf")))
	four, eight := fetch(t, s, testRepo+":Q4_K_M", Converter{}), fetch(t, s, testRepo+":Q8_0", Converter{})
	wantFault(t, s.Delete(testRepo), fault.NotFound, "shale models")
	must(t, s.Delete("https://huggingface.co/owner/Tiny/blob/main/m-Q8_0.gguf"))
	if !exists(four.Path) || exists(eight.Path) {
		t.Fatalf("left %+v, want only Q4_K_M", s.Models())
	}
	must(t, s.Delete("Owner/tiny"))

	sources := t.TempDir()
	writeFiles(t, sources, safetensorsRepo())
	t.Chdir(filepath.Dir(sources))
	fetch(t, s, filepath.Base(sources), copier(1, new(int)))
	must(t, s.Delete(filepath.Base(sources)))
	if left, err := os.ReadDir(s.modelRoots()[0]); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v; want nothing, not even a lock", left, err)
	}
}
