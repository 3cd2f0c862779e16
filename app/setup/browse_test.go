package setup_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/installer"
	"shale/installer/hub"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

const smolRepo = "owner/SmolLM2-GGUF"

// countingFile counts the bytes that are served of it.
type countingFile struct {
	io.ReadSeeker
	served *atomic.Int64
}

func (f countingFile) Read(p []byte) (int, error) {
	n, err := f.ReadSeeker.Read(p)
	f.served.Add(int64(n))
	return n, err
}

// serveHub answers as Hugging Face's API does. smolRepo has the real SmolLM2 as its Q8_0, and two sizes that are only listed.
func serveHub(t *testing.T) (served *atomic.Int64) {
	t.Helper()
	path, served := enginetest.Smol(t), new(atomic.Int64)
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	const config = `{"max_position_embeddings": 8192}`
	trees := map[string]map[string]int64{
		smolRepo:      {"SmolLM2-Q2_K.gguf": info.Size() / 3, "SmolLM2-Q8_0.gguf": info.Size(), "SmolLM2-F32.gguf": 200 * info.Size(), "README.md": 9},
		"owner/Plain": {"config.json": int64(len(config)), "tokenizer.json": 2, "model.safetensors": info.Size()},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models", func(w http.ResponseWriter, r *http.Request) {
		if q := r.URL.Query(); q.Get("search") != "smol & co" || q.Get("filter") != "gguf" || q.Get("sort") != "downloads" {
			fmt.Fprint(w, "[]")
			return
		}
		fmt.Fprintf(w, `[{"_id":"1","id":%q,"likes":3,"downloads":900,"tags":["gguf"],"pipeline_tag":"text-generation"},
			{"id":"owner/Smol-Painter","downloads":80,"pipeline_tag":"text-to-image"}, {"id":"../up","downloads":9}, {"id":"owner/Untagged","downloads":7}]`, smolRepo)
	})
	mux.HandleFunc("/api/models/owner/{name}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha":"%040d"}`, 1) })
	mux.HandleFunc("/api/models/owner/{name}/tree/{commit}", func(w http.ResponseWriter, r *http.Request) {
		var entries []string
		for name, size := range trees["owner/"+r.PathValue("name")] {
			entries = append(entries, fmt.Sprintf(`{"type":"file","path":%q,"size":%d}`, name, size))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(entries, ","))
	})
	mux.HandleFunc("/owner/Plain/resolve/{commit}/config.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, config) })
	mux.HandleFunc("/"+smolRepo+"/resolve/{commit}/SmolLM2-Q8_0.gguf", func(w http.ResponseWriter, r *http.Request) {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			http.ServeContent(w, r, "", time.Time{}, countingFile{file, served})
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	return served
}

func TestASearchLeadsToSizesThatSayWhetherTheyFit(t *testing.T) {
	apptest.NewHome(t, "")
	serveHub(t)
	s := apptest.Open(t, nil, 16).Setup
	hits, err := s.SearchHub(t.Context(), ` "smol  & co" `)
	if want := []hub.Hit{{Repo: smolRepo, Downloads: 900, Likes: 3}, {Repo: "owner/Untagged", Downloads: 7}}; err != nil || !slices.Equal(hits, want) {
		t.Fatalf("got %v, %v; want %v", hits, err, want)
	}
	if _, err := s.SearchHub(t.Context(), strings.Repeat("a", 201)); !errors.Is(err, fault.Invalid) {
		t.Errorf("got %v for too long a search", err)
	}
	sizes, err := s.Sizes(t.Context(), settings.Default().For(hits[0].Repo))
	var got []string
	for _, o := range sizes {
		got = append(got, fmt.Sprintf("%s %s %s %d", o.ID, o.Fit, o.Basis, o.TrainedTokens))
	}
	want := []string{smolRepo + ":Q2_K fits outline 8192", smolRepo + ":Q8_0 fits header 8192", smolRepo + ":F32 too large outline 8192"}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if sizes[0].Speed.Least <= sizes[1].Speed.Least || sizes[1].Speed.Least == 0 || sizes[2].Speed.Most != 0 {
		t.Errorf("got %+v, want the smaller size faster, and no speed for the one that is too large", sizes)
	}
}

func TestAModelOnTheHubIsPlannedFromItsHeader(t *testing.T) {
	home := filepath.Dir(apptest.NewHome(t, ""))
	served := serveHub(t)
	s := apptest.Open(t, nil, 16, apptest.Card(apptest.FirstSlot, "AMD", 8)).Setup
	want, errHere := s.Plan(t.Context(), settings.Default().For(enginetest.Smol(t)))
	got, err := s.Plan(t.Context(), settings.Default().For(smolRepo+":Q8_0"))
	if err != nil || errHere != nil || !reflect.DeepEqual(got, want) || got.Parts[0].KVBytes != 180*units.MiB {
		text, _ := json.Marshal(got)
		t.Errorf("got %s, %v, %v; want the plan of the file on the disk, with 180 MiB of KV", text, err, errHere)
	}
	if _, err := os.Stat(filepath.Join(home, "models")); served.Load() > 8*units.MiB || err == nil {
		t.Errorf("%d bytes were served, and the store has a folder (%v); want only the header read", served.Load(), err)
	}
	for name, trained := range map[string]int{"owner/Plain": 8192, smolRepo + ":Q2_K": 0} {
		o, err := s.Inspect(t.Context(), settings.Default().For(name))
		if err != nil || o.Basis != installer.BySize || o.TrainedTokens != trained || o.Speed.Most != 0 || !strings.Contains(o.Reason, "guess") {
			t.Errorf("%s has no header to read: got %+v, %v; want a guess that says so", name, o, err)
		}
	}
}
