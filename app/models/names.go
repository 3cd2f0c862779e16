package models

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shale/installer"
	"shale/installer/found"
	"shale/installer/hub"
)

// ShortName names a model that is used in place without its folders, which API clients have no business knowing. The id of
// a download is its name.
func ShortName(id string) string {
	if !filepath.IsAbs(id) && !hub.IsGGUF(id) {
		return id
	}
	return found.Name(id)
}

// giveNames gives every model a ShortName of its own, which is also the title of one that is used in place. Of models with
// the same short name the oldest keeps it, so that a new file never takes the name that clients know. The others get an
// ending that is made from their place.
func giveNames(all []installer.Details) {
	namesakes := map[string][]int{}
	for i := range all {
		all[i].ShortName = ShortName(all[i].ID)
		key := strings.ToLower(all[i].ShortName)
		namesakes[key] = append(namesakes[key], i)
	}
	for _, group := range namesakes {
		if len(group) == 1 {
			continue
		}
		since := map[int]time.Time{}
		for _, i := range group {
			since[i] = presentSince(all[i].ID)
		}
		slices.SortStableFunc(group, func(a, b int) int { return since[a].Compare(since[b]) })
		for _, i := range group[1:] {
			all[i].ShortName = longName(all[i].ID)
		}
	}
	for i := range all {
		if all[i].Own {
			all[i].Name = all[i].ShortName
		}
	}
}

// presentSince puts the catalog and the downloads, whose names are their ids, before all files.
func presentSince(id string) time.Time {
	info, err := os.Stat(id)
	if err != nil || !filepath.IsAbs(id) {
		return time.Time{}
	}
	return info.ModTime()
}

// index is the installed models under their names. It is never changed.
type index struct {
	models   []Installed
	byID     map[string]int
	paths    map[string]string // of the GGUF files, by id
	byName   map[string]int    // in lower case; -1 for a name that could mean several
	chosenID string
}

// newIndex takes models that have been given their names.
func newIndex(all []installer.Details) index {
	x := index{byID: map[string]int{}, paths: map[string]string{}, byName: map[string]int{}}
	for _, m := range all {
		if m.Installed {
			x.paths[m.ID] = m.Path
			x.models = append(x.models, Installed{Ref: Ref{ID: m.ID, Name: m.ShortName}, Title: m.Name, TakesPictures: m.Images && m.EncoderBytes == 0})
		}
	}
	for i, m := range x.models {
		for _, alias := range append(aliases(m.ID), strings.ToLower(m.Title)) {
			if other, taken := x.byName[alias]; taken && other != i {
				x.byName[alias] = -1
			} else {
				x.byName[alias] = i
			}
		}
	}
	for i, m := range x.models {
		x.byID[m.ID] = i
		x.byName[strings.ToLower(m.Name)] = i
	}
	return x
}

// ExactName is a name that means the model with this id and no other, whatever else is installed.
func ExactName(id string) string {
	if filepath.IsAbs(id) {
		return longName(id)
	}
	return id
}

func longName(id string) string {
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%s-%x", ShortName(id), sum[:3])
}

// aliases are the further names that mean a model if they mean no other: a file's long name, Ollama's without ":latest",
// and a download's without its owner or its quantisation.
func aliases(id string) []string {
	if filepath.IsAbs(id) {
		names := []string{strings.ToLower(longName(id))}
		if untagged, ok := strings.CutSuffix(strings.ToLower(ShortName(id)), ":latest"); ok {
			names = append(names, untagged)
		}
		return names
	}
	whole := strings.ToLower(id)
	repo, variant, _ := strings.Cut(whole, ":")
	_, bare, hasOwner := strings.Cut(repo, "/")
	switch {
	case !hasOwner:
		return nil
	case variant == "":
		return []string{bare}
	}
	return []string{repo, bare, bare + ":" + variant}
}

func (x index) find(name string) (Installed, bool) {
	i, ok := x.byName[strings.ToLower(strings.TrimSpace(name))]
	if !ok || i < 0 {
		return Installed{}, false
	}
	return x.models[i], true
}

// describe also names a model that is not in the index, without taking the name of one that is.
func (x index) describe(id string) Installed {
	if i, ok := x.byID[id]; ok {
		return x.models[i]
	}
	name := ShortName(id)
	if _, taken := x.find(name); taken && filepath.IsAbs(id) {
		name = longName(id)
	}
	return Installed{Ref: Ref{ID: id, Name: name}, Title: ShortName(id)}
}
