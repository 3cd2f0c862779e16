package installer

import (
	"context"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/internal/fault"
)

// resolve asks the hub which files r stands for.
func (s *Store) resolve(ctx context.Context, r hub.Ref) (source, error) {
	repository, err := s.hub().List(ctx, r)
	if err != nil {
		return source{}, err
	}
	return sourceInRepository(r, repository)
}

func sourceInRepository(r hub.Ref, repository hub.Repository) (_ source, err error) {
	files := repository.Files
	src := source{Repo: r.Repo, Revision: r.Revision, Commit: repository.Commit, Architecture: repository.Architecture, trainedTokens: repository.TrainedTokens}
	if all := hub.VariantsOf(files); len(all) > 0 {
		v, err := hub.Choose(all, r)
		if err != nil {
			return source{}, err
		}
		src.Variant, src.Files = v.Label, v.Files
		if f, ok := hub.EncodersAmong(files).Of(v.Stem, true); ok && hub.Storable(f) {
			src.Encoder = &companion{src.Repo, src.Commit, []download.File{f}}
		}
	} else if src.Files, err = safetensorsOf(files, r.Repo); err != nil {
		return source{}, err
	} else if r.NamesGGUF() {
		return source{}, fault.New(fault.NotFound, "%s has no GGUF files to choose from, only safetensors.", r.Repo).
			Fix("Name it as %s, and Shale converts it.", r.ID(""))
	}
	src.ID = r.ID(src.Variant)
	for _, f := range src.Files {
		if !hub.Storable(f) {
			return source{}, fault.New(fault.Damaged, "%s lists a file that Shale cannot store: %q.", r.Repo, f.Path).
				Fix("Choose another repository, or check HF_ENDPOINT.")
		}
	}
	return src, nil
}

// hubDownload prepares dir to receive the files of src.
func (s *Store) hubDownload(src source, dir string, t *download.Tracker) (*download.Download, error) {
	from, err := s.hub().Source(src.Repo, src.Commit)
	if err != nil {
		return nil, err
	}
	from.Name = src.ID
	from.Dir = dir
	from.Files = src.Files
	from.Twins = s.twins()
	return s.client.Prepare(from, t)
}
