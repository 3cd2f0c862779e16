// Package hub knows Hugging Face: the names and addresses of models, how repositories name their GGUF files, and its API.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"shale/installer/download"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

const (
	hubRemedy   = "Check the connection and try again; a download continues where it stopped."
	gatedRemedy = "If the model is private or gated, accept its terms on " + download.HubHost + " and set HF_TOKEN."

	maxAnswerBytes = 32 << 20
	maxPages       = 50 // of 1,000 files each
)

var (
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256ID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>;\s*rel="next"`)
)

// NamesGGUF reports whether the name asks for one of several GGUF models.
func (r Ref) NamesGGUF() bool { return r.Variant != "" || IsGGUF(r.Path) }

// Choose returns the one variant that a name means.
func Choose(all []Variant, r Ref) (Variant, error) {
	label := func(v Variant) string { return v.Label }
	switch found := Matching(all, r); len(found) {
	case 0:
		return Variant{}, fault.New(fault.NotFound, "%s has no model %q.", r.Repo, cmp.Or(r.Variant, r.Path)).
			Fix("Name it as %s, with one of: %s.", r.ID("CHOICE"), Choices(all, label))
	case 1:
		return found[0], found[0].CheckShards(r.Repo)
	default:
		return Variant{}, fault.New(fault.Invalid, "%s holds several models.", r.Repo).
			Fix("Name it as %s, with one of: %s.", r.ID("CHOICE"), Choices(all, label))
	}
}

// Storable reports whether a file that a server lists can be kept in a folder.
func Storable(f download.File) bool { return disk.SafeName(f.Path) && f.Bytes >= 0 && f.Bytes <= 1<<50 }

// Server is Hugging Face, or a mirror of it.
type Server struct {
	URL    string // without a last slash
	Client *download.Client
}

// Repository is a repository at one commit.
type Repository struct {
	Commit        string
	Architecture  string // of its GGUF files, if the hub knows it
	TrainedTokens int    // their longest context, likewise
	Files         []download.File
}

// Source returns the address and the remedies for a download from a commit of a repository.
func (s Server) Source(repo, commit string) (download.Source, error) {
	return download.Source{
		BaseURL: fmt.Sprintf("%s/%s/resolve/%s", s.URL, repo, commit), Commit: commit, Remedy: hubRemedy, DeniedRemedy: gatedRemedy,
	}, s.checkEndpoint()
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

// List returns the repository at the commit that r's revision stands at, and all its files.
func (s Server) List(ctx context.Context, r Ref) (Repository, error) {
	var files []download.File
	api := "/api/models/" + r.Repo
	infoPath := api
	if r.Revision != "" {
		infoPath += "/revision/" + url.PathEscape(r.Revision)
	}
	info, _, err := ask[struct {
		SHA  string `json:"sha"`
		GGUF struct {
			Architecture string `json:"architecture"`
			Context      int    `json:"context_length"`
		} `json:"gguf"`
	}](ctx, s, infoPath)
	if err != nil {
		return Repository{}, s.listFault(ctx, r, err)
	}
	if !commitID.MatchString(info.SHA) {
		return Repository{}, fault.New(fault.Network, "The server named no revision for %s.", r.Repo).Fix("Check HF_ENDPOINT.")
	}
	query := "recursive=true"
	for range maxPages {
		page, next, err := ask[[]hubFile](ctx, s, api+"/tree/"+info.SHA+"?"+query)
		if err != nil {
			return Repository{}, s.listFault(ctx, r, err)
		}
		for _, f := range page {
			if f.Type == "file" {
				// The hub masks the digests of a gated repository with asterisks.
				files = append(files, download.File{Path: f.Path, Bytes: f.Size, SHA256: sha256ID.FindString(f.LFS.OID)})
			}
		}
		if query = next; query == "" {
			return Repository{Commit: info.SHA, Architecture: info.GGUF.Architecture, TrainedTokens: info.GGUF.Context, Files: files}, nil
		}
	}
	return Repository{}, fault.New(fault.Unsupported, "%s has too many files to list.", r.Repo).
		Fix("Download the GGUF file yourself and give its path.")
}

// ask decodes one answer of the hub's API. Of the link to the next page it returns only the query, since a mirror
// passes on links to the hub itself.
func ask[T any](ctx context.Context, s Server, apiPath string) (answer T, nextQuery string, err error) {
	if err := s.checkEndpoint(); err != nil {
		return answer, "", err
	}
	err = s.Client.Ask(ctx, s.URL+apiPath, func(resp *http.Response) error {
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
	return answer, nextQuery, err
}

func (s Server) listFault(ctx context.Context, r Ref, err error) error {
	if download.Refused(err) {
		// The hub gives the same answer for a repository that is private and one that does not exist.
		return fault.New(fault.NotFound, "Hugging Face has no public model %s (%w).", r.ID(""), err).
			Link("Open its page", "https://"+download.HubHost+"/"+r.Repo).Fix("Check the spelling. %s", gatedRemedy)
	}
	return download.NetworkFault(ctx, err, "the file list of "+r.Repo, s.URL, hubRemedy)
}

// checkEndpoint is called only before a request, so that a wrong HF_ENDPOINT does not block installed models.
func (s Server) checkEndpoint() error {
	if u, err := url.Parse(s.URL); err != nil || u.Host == "" || !webAddress.MatchString(s.URL) {
		return fault.New(fault.Invalid, "HF_ENDPOINT is %q, which is not a web address.", s.URL).
			Fix("Set it to one that starts with https://, or unset it.")
	}
	return nil
}
