package installer

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/internal/disk"
)

// Details are what is known of a model before anything is downloaded.
type Details struct {
	Model
	Outline Outline // for a model that is not Installed; of one that is, only EncoderBytes and HeadBytes
	Encoder string  // the picture encoder's file, if that is on the disk
	Head    string  // the same for a draft head
	// DiskBytes is the free space that installing it takes at its peak, without encoder and head.
	DiskBytes int64
	CopyOf    string // for a file of the user's, the id of the catalog model that it is

	source source // zero for a file of the user's
}

// Models lists the catalog, the other models that were downloaded or begun, and those that are used in place: the
// user's own and other apps'. It reads only the disk.
func (s *Store) Models() (models []Model) {
	for _, d := range s.Details() {
		models = append(models, d.Model)
	}
	return models
}

// Details is Models with what a planner needs.
func (s *Store) Details() (all []Details) {
	twins := s.twins()
	for _, src := range s.sources() {
		all = append(all, s.describe(src, twins))
	}
	for _, m := range s.ownModels() {
		all = append(all, s.describeOwn(m, twins))
	}
	return all
}

// Describe says what Install would get. It asks the hub only about a name that is new to the store.
func (s *Store) Describe(ctx context.Context, ref string) (Details, error) {
	at, err := s.locate(ref, func(r hub.Ref) (source, error) {
		repository, err := s.listRecently(ctx, r)
		if err != nil {
			return source{}, err
		}
		return sourceInRepository(r, repository)
	})
	if err != nil {
		return Details{}, err
	}
	return s.describeAt(at), nil
}

// Locate is Describe without the network.
func (s *Store) Locate(ref string) (Details, error) {
	at, err := s.locate(ref, func(hub.Ref) (source, error) { return source{}, notStored(ref) })
	if err != nil {
		return Details{}, err
	}
	return s.describeAt(at), nil
}

func (s *Store) describeAt(at location) Details {
	if at.own.Path != "" {
		return s.describeOwn(at.own, s.twins())
	}
	return s.describe(at.source, s.twins())
}

// sources lists the catalog, and then whatever else has a folder in the store.
func (s *Store) sources() (all []source) {
	for _, e := range s.config().Catalog.entries {
		all = append(all, e.source)
	}
	for _, dir := range s.modelDirs() {
		src, ok := s.sourceIn(dir)
		if ok && !slices.ContainsFunc(all, func(listed source) bool { return listed.ID == src.ID }) {
			all = append(all, src)
		}
	}
	return all
}

func (s *Store) describe(src source, twins map[string]string) Details {
	d := Details{
		Model:   Model{ID: src.ID, Name: strings.TrimSpace(src.name() + " " + src.Variant), Description: src.origin()},
		Outline: src.guess(),
		source:  src,
	}
	if e, ok := s.config().Catalog.byID(src.ID); ok {
		d.Model, d.Outline = e.model, e.outline
	}
	dir := s.modelDir(src)
	m, ok, _ := disk.ReadRecord[manifest](filepath.Join(dir, manifestName))
	if ok && m.whole(dir) {
		local := s.local(m)
		d.Installed, d.Path, d.Encoder, d.Bytes = true, local.Path, local.Encoder, download.TotalBytes(m.files())
	} else {
		d.Bytes, d.Partial = download.TotalBytes(src.Files), isModelDir(dir)
		if src.Repo != "" {
			d.MissingBytes = download.MissingBytes(src.downloadDir(dir), download.Unshared(src.Files, twins))
		}
		if d.DiskBytes = d.MissingBytes; src.needsConversion() {
			d.DiskBytes += d.Bytes
		}
	}
	d.addCompanions(src, dir, twins)
	return d
}

func (d *Details) addCompanions(src source, dir string, twins map[string]string) {
	d.Head, d.Outline.HeadBytes = src.Head.In(filepath.Join(dir, headFolder)), src.Head.bytes()
	if d.Encoder == "" {
		d.Encoder = src.Encoder.In(filepath.Join(dir, encoderFolder))
	}
	if d.Encoder != "" {
		d.Outline.EncoderBytes = disk.SizeOf(d.Encoder)
	} else if src.Encoder != nil {
		d.Outline.EncoderBytes = src.Encoder.bytes()
		d.EncoderBytes = download.MissingBytes(filepath.Join(dir, encoderFolder), download.Unshared(src.Encoder.Files, twins))
	}
	d.Images = d.Outline.EncoderBytes > 0
}

// guess outlines a model from its size. In the mixtures that are published, nine tenths of the weights or more are experts.
func (src source) guess() Outline {
	o := Outline{Architecture: src.Architecture, OtherBytes: download.TotalBytes(src.Files), TrainedTokens: src.trainedTokens, Guessed: true}
	if strings.Contains(src.Architecture, "moe") {
		o.ExpertBytes = o.OtherBytes / 10 * 9
		o.OtherBytes -= o.ExpertBytes
	}
	return o
}

// modelRoots lists the folders that can hold the store's models. New ones go to the first.
func (s *Store) modelRoots() (roots []string) {
	c := s.config()
	for _, dir := range append([]string{c.Folder, filepath.Join(s.dir, "models")}, c.Folders...) {
		if dir = disk.Tidy(dir); dir != "" && !slices.Contains(roots, disk.Absolute(dir)) {
			roots = append(roots, disk.Absolute(dir))
		}
	}
	return roots
}

// modelDirs lists the folders that the store has made for models, finished or not.
func (s *Store) modelDirs() (dirs []string) {
	for _, root := range s.modelRoots() {
		folders, _ := os.ReadDir(root) // it does not exist before the first download
		for _, folder := range folders {
			if dir := filepath.Join(root, folder.Name()); modelDirName.MatchString(folder.Name()) && isModelDir(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func isModelDir(dir string) bool {
	return slices.ContainsFunc([]string{manifestName, sourceName, download.RecordName}, func(record string) bool { return disk.Exists(filepath.Join(dir, record)) })
}

// DownloadFolder is where new models go.
func (s *Store) DownloadFolder() string { return s.modelRoots()[0] }

// FreeBytes is the room on the disk that downloads go to.
func (s *Store) FreeBytes() (int64, error) { return s.client.FreeBytes(s.DownloadFolder()) }

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}
