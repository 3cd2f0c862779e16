package installer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"shale/internal/fault"
)

const (
	hubRemedy   = "Check the connection and try again; a download continues where it stopped. HF_ENDPOINT selects a mirror."
	gatedRemedy = "If the model is private or gated, accept its terms on " + hubHost + " and set HF_TOKEN."

	maxAnswerBytes = 32 << 20
	maxPages       = 50 // of 1,000 files each
)

var (
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256ID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>;\s*rel="next"`)
)

// resolve asks the hub which files r stands for.
func (s *Store) resolve(ctx context.Context, r hubRef) (source, error) {
	src, files, err := s.list(ctx, r)
	if err != nil {
		return source{}, err
	}
	if all := variantsOf(files); len(all) > 0 {
		v, err := choose(all, r)
		if err != nil {
			return source{}, err
		}
		src.Variant, src.Files = v.label, v.files
		if f, ok := encoderAmong(files, v.stem, true); ok && f.storable() {
			src.Encoder = &companion{src.Repo, src.Commit, []file{f}}
		}
	} else if src.Files, err = safetensorsOf(files, r.repo); err != nil {
		return source{}, err
	} else if r.namesGGUF() {
		return source{}, fault.New(fault.NotFound, "%s has no GGUF files to choose from, only safetensors.", r.repo).
			Fix("Name it as %s, and Shale converts it.", r.id(""))
	}
	src.ID = r.id(src.Variant)
	for _, f := range src.Files {
		if !f.storable() {
			return source{}, fault.New(fault.Damaged, "%s lists a file that Shale cannot store: %q.", r.repo, f.Path).
				Fix("Choose another repository, or check HF_ENDPOINT.")
		}
	}
	return src, nil
}

func (f file) storable() bool { return safeName(f.Path) && f.Bytes >= 0 && f.Bytes <= 1<<50 }

func (r hubRef) namesGGUF() bool { return r.variant != "" || isGGUF(r.path) }

// safeName reports whether a name from a server or an archive stays inside a folder, on every OS.
func safeName(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && !strings.ContainsAny(name, "\\:\x00")
}

func choose(all []variant, r hubRef) (variant, error) {
	label := func(v variant) string { return v.label }
	switch found := matching(all, r); len(found) {
	case 0:
		return variant{}, fault.New(fault.NotFound, "%s has no model %q.", r.repo, cmp.Or(r.variant, r.path)).
			Fix("Name it as %s, with one of: %s.", r.id("CHOICE"), choices(all, label))
	case 1:
		return found[0], found[0].checkShards(r.repo)
	default:
		return variant{}, fault.New(fault.Invalid, "%s holds several models.", r.repo).
			Fix("Name it as %s, with one of: %s.", r.id("CHOICE"), choices(all, label))
	}
}

// hubFile is an entry of the hub's tree listing.
type hubFile struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	LFS  struct {
		OID string `json:"oid"`
	} `json:"lfs"`
}

// list returns the repository at the commit that r's revision stands at, and all its files.
func (s *Store) list(ctx context.Context, r hubRef) (src source, files []file, err error) {
	api := "/api/models/" + r.repo
	infoPath := api
	if r.revision != "" {
		infoPath += "/revision/" + url.PathEscape(r.revision)
	}
	info, _, err := ask[struct {
		SHA  string `json:"sha"`
		GGUF struct {
			Architecture string `json:"architecture"`
		} `json:"gguf"`
	}](ctx, s, r, infoPath)
	if err != nil {
		return src, nil, err
	}
	if !commitID.MatchString(info.SHA) {
		return src, nil, fault.New(fault.Network, "The server named no revision for %s.", r.repo).Fix("Check HF_ENDPOINT.")
	}
	query := "recursive=true"
	for range maxPages {
		page, next, err := ask[[]hubFile](ctx, s, r, api+"/tree/"+info.SHA+"?"+query)
		if err != nil {
			return src, nil, err
		}
		for _, f := range page {
			if f.Type == "file" {
				// The hub masks the digests of a gated repository with asterisks.
				files = append(files, file{f.Path, f.Size, sha256ID.FindString(f.LFS.OID)})
			}
		}
		if query = next; query == "" {
			return source{Repo: r.repo, Revision: r.revision, Commit: info.SHA, Architecture: info.GGUF.Architecture}, files, nil
		}
	}
	return src, nil, fault.New(fault.Unsupported, "%s has too many files to list.", r.repo).
		Fix("Download the GGUF file yourself and give its path.")
}

// ask decodes one answer of the hub's API. Of the link to the next page it returns only the query, since a mirror
// passes on links to the hub itself.
func ask[T any](ctx context.Context, s *Store, r hubRef, apiPath string) (answer T, nextQuery string, err error) {
	if err := s.checkEndpoint(); err != nil {
		return answer, "", err
	}
	err = s.retry(ctx, lookup{}, func() (bool, error) {
		return false, s.get(ctx, s.hubURL()+apiPath, "", func(resp *http.Response) error {
			if m := nextPage.FindStringSubmatch(resp.Header.Get("Link")); m != nil {
				nextQuery = m[1]
			}
			data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
			if err == nil && json.Unmarshal(data, &answer) != nil {
				return fault.New(fault.Network, "%s did not answer like Hugging Face.", resp.Request.URL.Host).
					Fix("Check HF_ENDPOINT, and whether your network wants you to sign in.")
			}
			return err
		})
	})
	if refused(err) {
		// The hub gives the same answer for a repository that is private and one that does not exist.
		return answer, "", fault.New(fault.NotFound, "Hugging Face has no public model %s (%w).", r.id(""), err).
			Fix("Check the spelling. %s", gatedRemedy)
	}
	return answer, nextQuery, networkFault(ctx, err, "the file list of "+r.repo, s.hubURL(), hubRemedy)
}

// checkEndpoint is called only before a request, so that a wrong HF_ENDPOINT does not block installed models.
func (s *Store) checkEndpoint() error {
	if u, err := url.Parse(s.hubURL()); err != nil || u.Host == "" || !webAddress.MatchString(s.hubURL()) {
		return fault.New(fault.Invalid, "HF_ENDPOINT is %q, which is not a web address.", s.hubURL()).
			Fix("Set it to one that starts with https://, or unset it.")
	}
	return nil
}

// hubDownload prepares dir to receive the files of src.
func (s *Store) hubDownload(src source, dir string, p Progress) (*download, error) {
	if err := s.checkEndpoint(); err != nil {
		return nil, err
	}
	d := s.newDownload(download{
		name: src.ID, dir: dir, commit: src.Commit, files: src.Files, remedy: hubRemedy, meter: meter{to: p},
		baseURL: fmt.Sprintf("%s/%s/resolve/%s", s.hubURL(), src.Repo, src.Commit),
	})
	return d, d.prepare()
}
