package installer

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Converter turns a folder of safetensors into a GGUF file. With the zero Converter, Install refuses such models.
type Converter struct {
	// Version changes when the output does. A model that another version converted is converted again.
	Version int
	// Check refuses a model from its config.json, before any weights are downloaded.
	Check func(configJSON []byte) error
	// CheckFolder, which may be nil, does the same from all its files but the weights.
	CheckFolder func(dir string) error
	// Convert reads the model in dir, which it must not change, and writes the file out.
	Convert func(ctx context.Context, dir, out string, progress func(doneBytes, totalBytes int64)) error
	// HasEncoder reports whether a model has a picture encoder, which Encoder then writes as Convert writes the model.
	// Both may be nil.
	HasEncoder func(configJSON []byte) bool
	Encoder    func(ctx context.Context, dir, out string, progress func(doneBytes, totalBytes int64)) error
}

const (
	configName     = "config.json"
	maxConfigBytes = 16 << 20
	poolingFolder  = "1_Pooling" // of an embedding model
)

// safetensorsOf picks the files that a conversion reads, config.json first.
func safetensorsOf(files []download.File, where string) ([]download.File, error) {
	weights := filter(files, func(f download.File) bool {
		return path.Ext(f.Path) == ".safetensors" && !strings.Contains(f.Path, "/")
	})
	// Some repositories hold the weights a second time, as consolidated.safetensors.
	if usual := filter(weights, func(f download.File) bool { return strings.HasPrefix(f.Path, "model") }); len(usual) > 0 {
		weights = usual
	}
	if len(weights) == 0 {
		return nil, fault.New(fault.NotFound, "%s holds no GGUF or safetensors model.", where).
			Fix("Choose a GGUF version of the model.")
	}
	var picked []download.File
	for _, name := range []string{configName, "generation_config.json", "tokenizer.json", "tokenizer_config.json",
		"special_tokens_map.json", "chat_template.jinja", "chat_template.json", "preprocessor_config.json",
		"model.safetensors.index.json", "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json",
		poolingFolder + "/" + configName} {
		i := slices.IndexFunc(files, func(f download.File) bool { return f.Path == name })
		if i >= 0 {
			picked = append(picked, files[i])
		} else if name == configName || name == "tokenizer.json" {
			return nil, fault.New(fault.Unsupported, "%s has safetensors but no %s, which converting needs.", where, name).
				Fix("Choose a GGUF version of the model.")
		}
	}
	if picked[0].Bytes > maxConfigBytes {
		return nil, fault.New(fault.Damaged, "The %s of %s is too large to be a model's.", configName, where).
			Fix("Choose a GGUF version of the model.")
	}
	return append(picked, weights...), nil
}

// convert makes the GGUF for src. The caller holds the model's lock. A failure keeps the downloaded sources, and
// any earlier conversion.
func (s *Store) convert(ctx context.Context, src source, c Converter, t *download.Tracker) (Files, error) {
	if c.Check == nil || c.Convert == nil {
		return Files{}, fault.New(fault.Unsupported, "%s is a safetensors model, and there is no converter.", src.ID).
			Fix("Choose a GGUF version of the model.")
	}
	dir := s.modelDir(src)
	work, downloads := filepath.Join(dir, workFolder), filepath.Join(dir, sourceFolder)
	if err := disk.EmptyDir(work); err != nil {
		return Files{}, err
	}
	defer disk.Discard(work)

	from := src.ID
	var err error
	if src.Repo != "" {
		from = src.downloadDir(dir)
		err = s.downloadSources(ctx, src, from, c, t)
	} else if err = checkConfig(c, from); err == nil {
		err = s.client.NeedSpace(dir, src.name(), download.TotalBytes(src.Files))
	}
	if err != nil {
		return Files{}, err
	}

	m := manifest{source: src, Converter: c.Version}
	job := conversion{from: from, work: work, to: dir, meter: download.Meter{To: t}}
	if m.GGUF, err = job.write(ctx, c.Convert, src.name()+".gguf", "Converting "+src.ID); err != nil {
		return Files{}, err
	}
	if config, _ := os.ReadFile(filepath.Join(from, configName)); c.HasEncoder != nil && c.HasEncoder(config) { // checkConfig has read it
		if m.MMProj, err = job.write(ctx, c.Encoder, "mmproj-"+src.name()+".gguf", "Converting the picture encoder"); err != nil {
			return Files{}, err
		}
	}
	local, err := s.record(m)
	if err == nil {
		disk.Discard(downloads)
	}
	return local, err
}

// conversion writes files in a work folder, and moves each to its place when it is whole.
type conversion struct {
	from, work, to string
	meter          download.Meter
}

func (c *conversion) write(ctx context.Context, with func(context.Context, string, string, func(int64, int64)) error, name, step string) ([]download.File, error) {
	f := download.File{Path: name}
	c.meter.Show(step, 0, 0)
	err := with(ctx, c.from, f.In(c.work), func(done, total int64) { c.meter.Show(step, done, total) })
	if err == nil {
		f.Bytes = disk.SizeOf(f.In(c.work))
		f.SHA256, err = download.HashFile(f.In(c.work), c.meter.Counter(ctx, "Checking "+name, 0, f.Bytes)) // for Verify
	}
	if err == nil {
		err = disk.Publish(f.In(c.work), f.In(c.to))
	}
	return []download.File{f}, disk.CancelledOr(ctx, err)
}

// downloadSources gets the weights last, once all that describes them has passed its checks.
func (s *Store) downloadSources(ctx context.Context, src source, dir string, c Converter, t *download.Tracker) error {
	// A download keeps no folders, and the pooling's file has the name of the model's own.
	inPooling := func(f download.File) bool { return path.Dir(f.Path) == poolingFolder }
	pooling := src
	pooling.Files = filter(src.Files, inPooling)
	src.Files = slices.DeleteFunc(slices.Clone(src.Files), inPooling)

	d, err := s.hubDownload(src, dir, t)
	if err != nil {
		return err
	}
	if err := d.One(ctx, src.Files[0]); err != nil {
		return err
	}
	if err := checkConfig(c, dir); err != nil {
		return err
	}
	if err := s.downloadPooling(ctx, pooling, dir, t); err != nil {
		return err
	}
	if err := checkDescriptions(ctx, d, c); err != nil {
		return err
	}
	return d.All(ctx, download.TotalBytes(src.Files)) // the GGUF is about as large as its sources
}

func (s *Store) downloadPooling(ctx context.Context, pooling source, dir string, t *download.Tracker) error {
	if len(pooling.Files) == 0 {
		return nil
	}
	d, err := s.hubDownload(pooling, filepath.Join(dir, poolingFolder), t)
	if err != nil {
		return err
	}
	return d.One(ctx, pooling.Files[0])
}

// checkDescriptions gets all files but the weights, for the converter to judge.
func checkDescriptions(ctx context.Context, d *download.Download, c Converter) error {
	if c.CheckFolder == nil {
		return nil
	}
	for _, f := range d.Files {
		if path.Ext(f.Path) == ".safetensors" {
			continue
		}
		if err := d.One(ctx, f); err != nil {
			return err
		}
	}
	return c.CheckFolder(d.Dir)
}

func checkConfig(c Converter, dir string) error {
	config, err := os.ReadFile(filepath.Join(dir, configName))
	if err != nil {
		return disk.ReadFault(err)
	}
	return c.Check(config)
}
