package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"slices"
	"sync"

	"shale/installer/internal/disk"
)

// A file is NAME.part until it is whole and checked. One that is written in order says by its size how far it has come;
// one that is written in several places at once has a record of its gaps in NAME.part.json.
const (
	partSuffix = ".part"
	gapsSuffix = ".part.json"
)

// gap is a range that a part lacks, without the byte To.
type gap struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

type gapsRecord struct {
	Gaps []gap `json:"gaps"`
}

// part is a file that is being downloaded. Several goroutines may call write and next; one calls the rest.
type part struct {
	file      *os.File
	gapsPath  string
	sizeBytes int64
	recorded  bool
	digest    hash.Hash
	hashed    int64

	mu   sync.Mutex // guards gaps
	gaps []gap      // in order; a filled one stays, empty
}

// gapsOf says what is missing of a file that is to become final.
func gapsOf(final string, sizeBytes int64) (gaps []gap, recorded bool) {
	have := max(disk.SizeOf(final+partSuffix), 0)
	if !disk.Exists(final + gapsSuffix) {
		return []gap{{min(have, sizeBytes), sizeBytes}}, false
	}
	record, ok, _ := disk.ReadRecord[gapsRecord](final + gapsSuffix)
	var end, written int64
	for _, g := range append(slices.Clone(record.Gaps), gap{sizeBytes, sizeBytes}) {
		if ok = ok && end <= g.From && g.From <= g.To; g.From > end {
			written = g.From
		}
		end = g.To
	}
	if !ok || written > have {
		return []gap{{0, sizeBytes}}, true
	}
	return record.Gaps, true
}

func gapBytes(gaps []gap) (n int64) {
	for _, g := range gaps {
		n += g.To - g.From
	}
	return n
}

// MissingBytes is how much of the files is still to be downloaded into dir.
func MissingBytes(dir string, files []File) (n int64) {
	for _, f := range files {
		if disk.SizeOf(f.In(dir)) != f.Bytes {
			gaps, _ := gapsOf(f.In(dir), f.Bytes)
			n += gapBytes(gaps)
		}
	}
	return n
}

func openPart(final string, sizeBytes int64) (*part, error) {
	p := &part{gapsPath: final + gapsSuffix, sizeBytes: sizeBytes, digest: sha256.New()}
	p.gaps, p.recorded = gapsOf(final, sizeBytes)
	var err error
	p.file, err = os.OpenFile(final+partSuffix, os.O_CREATE|os.O_RDWR, 0o644)
	return p, disk.Fault(err)
}

// RemovePart removes what an unfinished download of a file has left.
func RemovePart(final string) error {
	return disk.RemoveFiles(final+partSuffix, final+gapsSuffix)
}

func (p *part) open() []gap {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.gaps), func(g gap) bool { return g.From >= g.To })
}

// divide cuts the gaps into pieces, or with pieceBytes 0 joins them into one that runs to the end. It returns their number.
func (p *part) divide(pieceBytes int64) (int, error) {
	gaps := p.open()
	p.gaps = nil
	if pieceBytes == 0 && len(gaps) > 0 {
		gaps, pieceBytes = []gap{{gaps[0].From, p.sizeBytes}}, p.sizeBytes
	}
	for _, g := range gaps {
		for g.From < g.To {
			end := min((g.From/pieceBytes+1)*pieceBytes, g.To)
			p.gaps, g.From = append(p.gaps, gap{g.From, end}), end
		}
	}
	p.recorded = p.recorded || len(p.gaps) > 1
	return len(p.gaps), p.save()
}

// save makes what has arrived outlast a kill or a power cut: the record never claims a byte that is not on the disk.
func (p *part) save() error {
	if !p.recorded {
		return nil
	}
	var gaps []gap
	for _, g := range p.open() {
		if last := len(gaps) - 1; last >= 0 && gaps[last].To == g.From {
			gaps[last].To = g.To
		} else {
			gaps = append(gaps, g)
		}
	}
	if err := p.file.Sync(); err != nil {
		return disk.Fault(err)
	}
	return disk.WriteRecord(p.gapsPath, gapsRecord{gaps})
}

// next returns what piece i still lacks.
func (p *part) next(i int) gap {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gaps[i]
}

// write continues piece i.
func (p *part) write(i int, data []byte) (int, error) {
	n, err := p.file.WriteAt(data, p.next(i).From)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gaps[i].From += int64(n)
	return n, disk.Fault(err)
}

// catchUp hashes up to mostBytes of what has arrived in order, while it is still in the OS's cache, and reports
// whether more is waiting.
func (p *part) catchUp(ctx context.Context, mostBytes int64) (more bool, err error) {
	ready := p.sizeBytes
	if gaps := p.open(); len(gaps) > 0 {
		ready = gaps[0].From
	}
	n, err := io.CopyN(p.digest, io.NewSectionReader(p.file, p.hashed, ready-p.hashed), min(mostBytes, ready-p.hashed))
	if p.hashed += n; ctx.Err() != nil {
		return false, ctx.Err()
	}
	return p.hashed < ready, disk.Fault(err)
}

// matches reports whether a part that is whole and hashed has the published contents.
func (p *part) matches(f File) bool {
	return disk.SizeOf(p.file.Name()) == f.Bytes && (f.SHA256 == "" || hex.EncodeToString(p.digest.Sum(nil)) == f.SHA256)
}

// Unshared returns the files that no other model has.
func Unshared(files []File, twins map[string]string) []File {
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return disk.SizeOf(twins[f.SHA256]) == f.Bytes })
}
