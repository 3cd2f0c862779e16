package installer

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shale/internal/fault"
	"shale/internal/units"
)

// variant is one GGUF model among the files of a repository or folder.
type variant struct {
	label string // the quantisation if no other variant has it, else the stem
	stem  string // the path without shard number and extension
	quant string // "Q4_K_M"; may be empty
	files []file // in shard order
}

var (
	shardName = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.(?i:gguf))$`)
	quantName = regexp.MustCompile(`(?:^|[-_./])((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|(?:MX|NV)FP4(?:_MOE)?))(?:$|[-_./])`)
	floatName = regexp.MustCompile(`(?:^|[-_./])(B?FP?16|FP?32)(?:$|[-_./])`)
	// Image projectors, draft heads and macOS's side files end in .gguf, but are not models.
	companionName = regexp.MustCompile(`(?i)mmproj[^/]*$|(^|/)(mtp|dflash)[-_./]|(^|/)\._`)
	mtpInName     = regexp.MustCompile(`(?i)[-_.]mtp($|[-_.])`)
)

func isGGUF(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }

// shardsOf returns the names of all shards of the model that name belongs to, and what they have in common.
func shardsOf(name string) (stem string, shards []string) {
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

func quantOf(stem string) string {
	for _, text := range []string{path.Base(stem), stem} {
		for _, name := range []*regexp.Regexp{quantName, floatName} { // "bf16-Q4_0" is a Q4_0 made from BF16
			if m := name.FindStringSubmatch(strings.ToUpper(text)); m != nil {
				return m[1]
			}
		}
	}
	return ""
}

// variantsOf groups the GGUF files into models, in the order of their names.
func variantsOf(files []file) []variant {
	var all []variant
	byFirstShard := map[string]int{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return cmp.Compare(a.Path, b.Path) }) {
		stem, shards := shardsOf(f.Path)
		importanceMatrix := strings.Contains(path.Base(stem), "imatrix") && quantOf(stem) == ""
		if !isGGUF(f.Path) || companionName.MatchString(f.Path) || importanceMatrix {
			continue
		}
		i, ok := byFirstShard[shards[0]]
		if !ok {
			i = len(all)
			byFirstShard[shards[0]] = i
			all = append(all, variant{stem: stem, quant: quantOf(stem)})
		}
		all[i].files = append(all[i].files, f)
	}
	// "Model-MTP-Q8_0" is a draft head beside "Model-Q8_0", but a whole model in a repository that has only such names.
	if plain := filter(all, func(v variant) bool { return !mtpInName.MatchString(path.Base(v.stem)) }); len(plain) > 0 {
		all = plain
	}
	for i, v := range all {
		switch {
		case v.quant != "" && len(filter(all, func(o variant) bool { return o.quant == v.quant })) == 1:
			all[i].label = v.quant
		case len(filter(all, func(o variant) bool { return o.stem == v.stem })) == 1:
			all[i].label = v.stem
		default: // the same model, both whole and in shards
			all[i].label = v.files[0].Path
		}
	}
	return all
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// checkShards names the shards that the variant lacks.
func (v variant) checkShards(where string) error {
	_, shards := shardsOf(v.files[0].Path)
	missing := filter(shards, func(name string) bool {
		return !slices.ContainsFunc(v.files, func(f file) bool { return f.Path == name })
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

// matching returns the variants that r could mean: one if it is clear.
func matching(all []variant, r hubRef) []variant {
	found := candidates(all, r)
	if len(found) > 1 && !slices.ContainsFunc(found, func(v variant) bool { return v.stem != found[0].stem }) {
		// One model, published both whole and in shards.
		return []variant{slices.MinFunc(found, func(a, b variant) int { return len(a.files) - len(b.files) })}
	}
	return found
}

func candidates(all []variant, r hubRef) []variant {
	if r.variant != "" {
		exact := filter(all, func(v variant) bool { return strings.EqualFold(v.label, r.variant) })
		if len(exact) > 0 {
			return exact
		}
		return filter(all, func(v variant) bool {
			return slices.ContainsFunc([]string{v.quant, strings.TrimPrefix(v.quant, "UD-"), v.stem, v.files[0].Path},
				func(name string) bool { return strings.EqualFold(name, r.variant) })
		})
	}
	if isGGUF(r.path) || r.path != "" && !isDocument(r.path) {
		all = filter(all, func(v variant) bool {
			return slices.ContainsFunc(v.files, func(f file) bool { return f.Path == r.path || strings.HasPrefix(f.Path, r.path+"/") })
		})
	}
	if len(all) == 0 {
		return nil
	}
	best := slices.MinFunc(all, func(a, b variant) int {
		return cmp.Or(cmp.Compare(rank(a.quant), rank(b.quant)), cmp.Compare(a.quant, b.quant))
	})
	return filter(all, func(v variant) bool { return v.quant == best.quant })
}

// isDocument reports whether an address points at a file that says nothing about which variant is meant.
func isDocument(name string) bool { return slices.Contains([]string{".md", ".json"}, path.Ext(name)) }

// choices lists variants for an error message.
func choices(all []variant, name func(variant) string) string {
	var names []string
	for _, v := range all {
		names = append(names, fmt.Sprintf("%s (%s)", name(v), units.Bytes(totalBytes(v.files))))
	}
	return strings.Join(names, ", ")
}
