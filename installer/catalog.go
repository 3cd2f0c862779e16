package installer

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"shale/installer/download"
)

// Catalog holds the models that Shale offers. Their files are pinned, so fetching one asks the hub for nothing else.
type Catalog struct{ entries []entry }

// Outline is what is known of a model's weights before they are downloaded.
type Outline struct {
	Architecture  string `json:"-"`
	Experts       int    `json:"-"` // in a layer, if not the architecture's usual number
	ExpertBytes   int64  `json:"expert_bytes"`
	OtherBytes    int64  `json:"other_bytes"`   // all other weights but for those below
	TableBytes    int64  `json:"table_bytes"`   // the n-gram table
	EncoderBytes  int64  `json:"encoder_bytes"` // the picture encoder; 0 without one
	HeadBytes     int64  `json:"-"`             // a draft head in a file of its own
	TrainedTokens int    `json:"-"`             // the longest context, if the hub says; 0 for a catalog model, whose architecture does
	Guessed       bool   `json:"-"`             // from the size of the files alone
}

// entry is one size of a catalog model.
type entry struct {
	source
	model   Model // what does not depend on the disk
	outline Outline
	rank    int
}

type catalogFamily struct {
	Name         string     `json:"name"`
	Description  string     `json:"description"`
	Licence      string     `json:"licence"`
	Repo         string     `json:"repo"`
	Commit       string     `json:"commit"`
	Superseded   bool       `json:"superseded"` // the repository's name alone means a later commit
	Architecture string     `json:"architecture"`
	Experts      int        `json:"experts"`
	Starter      bool       `json:"starter"`
	Encoder      *companion `json:"encoder"`
	Head         *companion `json:"head"`
	Sizes        []struct {
		ID      string          `json:"id"`
		Variant string          `json:"variant"`
		Quality float64         `json:"quality"`
		Rank    int             `json:"rank"` // 1 is recommended first; 0 never
		Files   []download.File `json:"files"`
		Outline
	} `json:"sizes"`
}

// ParseCatalog reads assets.Catalog.
func ParseCatalog(text string) (Catalog, error) {
	var data struct {
		Version  int             `json:"version"`
		Families []catalogFamily `json:"families"`
	}
	in := json.NewDecoder(strings.NewReader(text))
	in.DisallowUnknownFields()
	if err := in.Decode(&data); err != nil {
		return Catalog{}, fmt.Errorf("reading the catalog: %w", err)
	}
	var c Catalog
	for _, f := range data.Families {
		c.entries = append(c.entries, f.entries()...)
	}
	return c, nil
}

func (f catalogFamily) entries() (all []entry) {
	for _, size := range f.Sizes {
		e := entry{
			source: source{ID: size.ID, Repo: f.Repo, Commit: f.Commit, Variant: size.Variant, Files: size.Files, Encoder: f.Encoder, Head: f.Head},
			model: Model{
				ID: size.ID, Name: strings.TrimSpace(f.Name + " " + size.Variant), Description: f.Description,
				Family: f.Name, Variant: size.Variant, Licence: f.Licence, Quality: size.Quality, Starter: f.Starter,
			},
			outline: size.Outline, rank: size.Rank,
		}
		if f.Superseded {
			e.Revision = f.Commit
		}
		e.outline.Architecture, e.outline.Experts, e.outline.HeadBytes = f.Architecture, f.Experts, f.Head.bytes()
		e.outline.EncoderBytes += f.Encoder.bytes()
		all = append(all, e)
	}
	return all
}

// Ranked lists the ids that setup may recommend, the best first.
func (c Catalog) Ranked() (ids []string) {
	ranked := filter(c.entries, func(e entry) bool { return e.rank > 0 })
	slices.SortFunc(ranked, func(a, b entry) int { return a.rank - b.rank })
	for _, e := range ranked {
		ids = append(ids, e.ID)
	}
	return ids
}

func (c Catalog) find(match func(entry) bool) (entry, bool) {
	if i := slices.IndexFunc(c.entries, match); i >= 0 {
		return c.entries[i], true
	}
	return entry{}, false
}

func (c Catalog) byID(id string) (entry, bool) {
	return c.find(func(e entry) bool { return strings.EqualFold(e.ID, id) })
}

// byFile recognises a catalog model that another program has downloaded, by its shards' names and sizes.
func (c Catalog) byFile(first string) (entry, bool) {
	return c.find(func(e entry) bool {
		return path.Base(e.Files[0].Path) == filepath.Base(first) && download.Whole(filepath.Dir(first), e.Files)
	})
}
