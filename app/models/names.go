package models

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"shale/installer"
)

var ggufEnding = regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf$`)

// ShortName names a user's own file without its folders, which API clients have no business knowing. The id of a
// download is its name.
func ShortName(id string) string {
	if !filepath.IsAbs(id) && !ggufEnding.MatchString(id) {
		return id
	}
	return cmp.Or(ggufEnding.ReplaceAllString(filepath.Base(id), ""), id)
}

// index is the installed models under their names. It is never changed.
type index struct {
	models   []Installed
	byName   map[string]int // in lower case; -1 for a name that could mean several
	chosenID string
}

// newIndex gives every model a name of its own. Of models with the same short name the oldest keeps it, so that a new
// file never takes the name that clients know. The others get an ending that is made from their place.
func newIndex(found []installer.Model) index {
	x := index{byName: map[string]int{}}
	namesakes := map[string][]int{}
	for i, m := range found {
		name := ShortName(m.ID)
		x.models = append(x.models, Installed{Ref: Ref{ID: m.ID, Name: name}, Title: m.Name, TakesPictures: m.Images && m.EncoderBytes == 0})
		namesakes[strings.ToLower(name)] = append(namesakes[strings.ToLower(name)], i)
	}
	for _, group := range namesakes {
		slices.SortStableFunc(group, func(a, b int) int { return seniority(found[a], found[b]) })
		for _, i := range group[1:] {
			x.models[i].Name = longName(found[i].ID)
		}
	}
	for i, m := range x.models {
		for _, alias := range aliases(m.ID) {
			if other, taken := x.byName[alias]; taken && other != i {
				x.byName[alias] = -1
			} else {
				x.byName[alias] = i
			}
		}
	}
	for i, m := range x.models {
		x.byName[strings.ToLower(m.Name)] = i
	}
	return x
}

// seniority puts downloads, whose names are their ids, before files, and older files before newer ones.
func seniority(a, b installer.Model) int {
	changed := func(m installer.Model) time.Time {
		info, err := os.Stat(m.ID)
		if err != nil || !filepath.IsAbs(m.ID) {
			return time.Time{}
		}
		return info.ModTime()
	}
	return changed(a).Compare(changed(b))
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

// aliases are the further names that mean a model if they mean no other: a file's long name, and a download's without
// its owner or its quantisation.
func aliases(id string) []string {
	if filepath.IsAbs(id) {
		return []string{strings.ToLower(longName(id))}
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
	if i := slices.IndexFunc(x.models, func(m Installed) bool { return m.ID == id }); i >= 0 {
		return x.models[i]
	}
	name := ShortName(id)
	if _, taken := x.find(name); taken && filepath.IsAbs(id) {
		name = longName(id)
	}
	return Installed{Ref: Ref{ID: id, Name: name}, Title: ShortName(id)}
}
