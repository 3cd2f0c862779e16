package hub

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shale/installer/download"
	"shale/internal/fault"
	"shale/internal/units"
)

// Variant is one GGUF model among the files of a repository or folder.
type Variant struct {
	Label string          // the quantisation if no other variant has it, else the stem
	Stem  string          // the path without shard number and extension
	Quant string          // "Q4_K_M"; may be empty
	Files []download.File // in shard order
}

var (
	shardName = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.(?i:gguf))$`)
	quantName = regexp.MustCompile(`(?:^|[-_./])((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|(?:MX|NV)FP4(?:_MOE)?))(?:$|[-_./])`)
	floatName = regexp.MustCompile(`(?:^|[-_./])(B?FP?16|FP?32)(?:$|[-_./])`)
	// Image projectors, draft heads and macOS's side files end in .gguf, but are not models.
	companionName = regexp.MustCompile(`(?i)mmproj[^/]*$|(^|/)(mtp|dflash)[-_./]|(^|/)\._`)
	mtpInName     = regexp.MustCompile(`(?i)[-_.]mtp($|[-_.])`)
)

// IsGGUF goes by the name's ending.
func IsGGUF(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }

// ShardsOf returns the names of all shards of the model that name belongs to, and what they have in common.
func ShardsOf(name string) (stem string, shards []string) {
	if m := shardName.FindStringSubmatch(name); m != nil {
		count, _ := strconv.Atoi(m[3])
		for i := range count {
			shards = append(shards, fmt.Sprintf("%s-%05d-of-%s%s", m[1], i+1, m[3], m[4]))
		}
		if slices.Contains(shards, name) {
			return m[1], shards
		}
	}
	return strings.TrimSuffix(name, path.Ext(name)), []string{name}
}

// QuantOf returns the quantisation that a name states, or "".
func QuantOf(stem string) string {
	for _, text := range []string{path.Base(stem), stem} {
		for _, name := range []*regexp.Regexp{quantName, floatName} { // "bf16-Q4_0" is a Q4_0 made from BF16
			if m := name.FindStringSubmatch(strings.ToUpper(text)); m != nil {
				return m[1]
			}
		}
	}
	return ""
}

// VariantsOf groups the GGUF files into models, in the order of their names.
func VariantsOf(files []download.File) []Variant {
	var all []Variant
	byFirstShard := map[string]int{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b download.File) int { return cmp.Compare(a.Path, b.Path) }) {
		stem, shards := ShardsOf(f.Path)
		importanceMatrix := strings.Contains(path.Base(stem), "imatrix") && QuantOf(stem) == ""
		if !IsGGUF(f.Path) || companionName.MatchString(f.Path) || importanceMatrix {
			continue
		}
		i, ok := byFirstShard[shards[0]]
		if !ok {
			i = len(all)
			byFirstShard[shards[0]] = i
			all = append(all, Variant{Stem: stem, Quant: QuantOf(stem)})
		}
		all[i].Files = append(all[i].Files, f)
	}
	// "Model-MTP-Q8_0" is a draft head beside "Model-Q8_0", but a whole model in a repository that has only such names.
	if plain := filter(all, func(v Variant) bool { return !mtpInName.MatchString(path.Base(v.Stem)) }); len(plain) > 0 {
		all = plain
	}
	quants, stems := map[string]int{}, map[string]int{}
	for _, v := range all {
		quants[v.Quant]++
		stems[v.Stem]++
	}
	for i, v := range all {
		switch {
		case v.Quant != "" && quants[v.Quant] == 1:
			all[i].Label = v.Quant
		case stems[v.Stem] == 1:
			all[i].Label = v.Stem
		default: // the same model, both whole and in shards
			all[i].Label = v.Files[0].Path
		}
	}
	return all
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// CheckShards names the shards that the variant lacks.
func (v Variant) CheckShards(where string) error {
	_, shards := ShardsOf(v.Files[0].Path)
	missing := filter(shards, func(name string) bool {
		return !slices.ContainsFunc(v.Files, func(f download.File) bool { return f.Path == name })
	})
	if len(missing) == 0 {
		return nil
	}
	if len(missing) > 5 {
		missing = append(missing[:5], fmt.Sprintf("and %d more", len(missing)-5))
	}
	return fault.New(fault.NotFound, "The model has %d parts, but %s lacks %s.", len(shards), where, strings.Join(missing, ", ")).
		Fix("All parts must be in one folder. Get the missing ones, or choose another model.")
}

// rank orders quantisations for someone who named none: about four bits a weight, then more, then fewer, and last
// the unquantised ones.
func rank(quant string) int {
	order := []string{"Q4_K_M", "Q4_K_XL", "Q4_K_S", "IQ4_XS", "Q4", "IQ4", "MXFP4", "Q5_K_M", "Q5", "Q6", "Q8_0", "Q8",
		"IQ3_S", "Q3_K_M", "Q3", "IQ3", "IQ2", "Q2", "IQ1", "Q1", "TQ", "BF16", "F16", "F"}
	plain := strings.TrimPrefix(quant, "UD-")
	if i := slices.IndexFunc(order, func(prefix string) bool { return strings.HasPrefix(plain, prefix) }); i >= 0 {
		return i
	}
	return len(order)
}

// Matching returns the variants that r could mean: one if it is clear.
func Matching(all []Variant, r Ref) []Variant {
	found := candidates(all, r)
	if len(found) > 1 && !slices.ContainsFunc(found, func(v Variant) bool { return v.Stem != found[0].Stem }) {
		// One model, published both whole and in shards.
		return []Variant{slices.MinFunc(found, func(a, b Variant) int { return len(a.Files) - len(b.Files) })}
	}
	return found
}

func candidates(all []Variant, r Ref) []Variant {
	if r.Variant != "" {
		exact := filter(all, func(v Variant) bool { return strings.EqualFold(v.Label, r.Variant) })
		if len(exact) > 0 {
			return exact
		}
		return filter(all, func(v Variant) bool {
			return slices.ContainsFunc([]string{v.Quant, strings.TrimPrefix(v.Quant, "UD-"), v.Stem, v.Files[0].Path},
				func(name string) bool { return strings.EqualFold(name, r.Variant) })
		})
	}
	if IsGGUF(r.Path) || r.Path != "" && !isDocument(r.Path) {
		all = filter(all, func(v Variant) bool {
			return slices.ContainsFunc(v.Files, func(f download.File) bool { return f.Path == r.Path || strings.HasPrefix(f.Path, r.Path+"/") })
		})
	}
	if len(all) == 0 {
		return nil
	}
	best := slices.MinFunc(all, func(a, b Variant) int {
		return cmp.Or(cmp.Compare(rank(a.Quant), rank(b.Quant)), cmp.Compare(a.Quant, b.Quant))
	})
	return filter(all, func(v Variant) bool { return v.Quant == best.Quant })
}

// isDocument reports whether an address points at a file that says nothing about which variant is meant.
func isDocument(name string) bool { return slices.Contains([]string{".md", ".json"}, path.Ext(name)) }

// Choices lists variants for an error message.
func Choices(all []Variant, name func(Variant) string) string {
	var names []string
	for _, v := range all {
		names = append(names, fmt.Sprintf("%s (%s)", name(v), units.Bytes(download.TotalBytes(v.Files))))
	}
	return strings.Join(names, ", ")
}
