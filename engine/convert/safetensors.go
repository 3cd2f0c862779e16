package convert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"shale/internal/fault"
	"shale/internal/units"
)

const (
	singleFile = "model.safetensors"
	indexFile  = "model.safetensors.index.json"
)

// source is a tensor in a safetensors file.
type source struct {
	Type  string   `json:"dtype"`
	Shape []int64  `json:"shape"`        // outermost first
	Range [2]int64 `json:"data_offsets"` // made absolute when the header is read
	path  string
}

// readWeights lists a folder's tensors by name. As in transformers, a single file wins over an index.
func readWeights(dir string) (map[string]source, error) {
	if _, err := os.Stat(filepath.Join(dir, indexFile)); err != nil {
		return readSafetensors(filepath.Join(dir, singleFile))
	}
	if single, err := readSafetensors(filepath.Join(dir, singleFile)); !errors.Is(err, fault.NotFound) {
		return single, err
	}
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := readJSON(filepath.Join(dir, indexFile), &index); err != nil {
		return nil, err
	}
	all := map[string]source{}
	for _, name := range slices.Compact(slices.Sorted(maps.Values(index.Files))) {
		if !filepath.IsLocal(name) {
			return nil, fault.New(fault.Damaged, "%s names the file %q, which is outside the model's folder.", indexFile, name).Fix(downloadAgain)
		}
		shard, err := readSafetensors(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for tensor, s := range shard {
			if owner, listed := index.Files[tensor]; owner == name || !listed {
				all[tensor] = s
			}
		}
	}
	return all, nil
}

func readSafetensors(path string) (map[string]source, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start := make([]byte, 64)
	n, _ := file.ReadAt(start, 0) // a short file is judged by what it has
	if n < 9 || start[8] != '{' || binary.LittleEndian.Uint64(start) > maxTextBytes {
		if err := placeholder(path, start[:n]); err != nil {
			return nil, err
		}
		return nil, fault.New(fault.Damaged, "%s is not a safetensors file.", path).Fix(downloadAgain)
	}
	weightsAt := 8 + int64(binary.LittleEndian.Uint64(start))
	if weightsAt > size {
		return nil, fault.New(fault.Damaged, "%s is cut off inside its header.", path).Fix(downloadAgain)
	}
	header := make([]byte, weightsAt-8)
	if _, err := file.ReadAt(header, 8); err != nil {
		return nil, unreadable(err)
	}
	tensors, end, ok := parseHeader(header, path, weightsAt)
	if !ok {
		return nil, fault.New(fault.Damaged, "%s has a damaged header.", path).Fix(downloadAgain)
	}
	if end > size {
		return nil, fault.New(fault.Damaged, "%s is cut off: it lacks the last %s.", path, units.Bytes(end-size)).Fix(downloadAgain)
	}
	return tensors, nil
}

// parseHeader also returns where the last tensor ends.
func parseHeader(header []byte, path string, weightsAt int64) (tensors map[string]source, end int64, ok bool) {
	var entries map[string]json.RawMessage
	if json.Unmarshal(header, &entries) != nil {
		return nil, 0, false
	}
	delete(entries, "__metadata__")
	tensors = map[string]source{}
	for name, entry := range entries {
		s := source{path: path}
		if json.Unmarshal(entry, &s) != nil || s.Range[0] < 0 || s.Range[1] < s.Range[0] || s.Range[1] > 1<<60 {
			return nil, 0, false
		}
		s.Range = [2]int64{weightsAt + s.Range[0], weightsAt + s.Range[1]}
		tensors[name], end = s, max(end, s.Range[1])
	}
	return tensors, end, true
}
