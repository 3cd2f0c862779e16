package prefix

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"shale/internal/atomicfile"
	"shale/internal/units"
)

// A file is a fileHeader, a filePart for each part, the tokens, a checksum of all that, and the parts' data.
// docs/requests.md has the layout.
const (
	fileMagic   = "SHALEPRM"
	fileVersion = 2
	// fixedParts is how many parts come before the snapshots: the state and the head's.
	fixedParts = 2
	// pieceBytes is how much is read or written between two chances to stop.
	pieceBytes = 64 * units.MiB
)

type fileHeader struct {
	Magic                         [8]byte
	Version                       uint32
	Identity                      [32]byte
	Tokens, Settled, Floor, Parts uint32
}

type filePart struct {
	Bytes               uint64
	At, Place, Checksum uint32
}

var (
	errDamaged  = errors.New("it is damaged or of another model")
	errLater    = errors.New("it is of a later version of Shale")
	errUnwanted = errors.New("it is no longer wanted")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// indexBytes is the size of all that comes before the parts' data.
func indexBytes(parts, tokens int64) int64 {
	return int64(binary.Size(fileHeader{})) + parts*int64(binary.Size(filePart{})) + 4*tokens + 4
}

func fileBytes(p *Parked) int64 {
	parts := p.parts()
	bytes := indexBytes(int64(len(parts)), int64(len(p.Tokens)))
	for _, part := range parts {
		bytes += int64(len(part))
	}
	return bytes
}

// writeFile asks wanted before each piece, so that a conversation that is forgotten meanwhile gets no further.
func writeFile(path string, identity [32]byte, p *Parked, wanted func() bool) error {
	data := p.parts()
	parts := make([]filePart, len(data))
	for i := range parts {
		parts[i] = filePart{Bytes: uint64(len(data[i])), Checksum: checksum(data[i])}
	}
	for i, s := range p.Snapshots {
		parts[fixedParts+i].At, parts[fixedParts+i].Place = uint32(s.At), uint32(s.Place)
	}
	// Append fails only for types without a fixed size.
	index, _ := binary.Append(nil, binary.LittleEndian, fileHeader{
		Magic: [8]byte([]byte(fileMagic)), Version: fileVersion, Identity: identity,
		Tokens: uint32(len(p.Tokens)), Settled: uint32(p.Settled), Floor: uint32(p.Floor), Parts: uint32(len(parts)),
	})
	index, _ = binary.Append(index, binary.LittleEndian, parts)
	index, _ = binary.Append(index, binary.LittleEndian, p.Tokens)
	index = binary.LittleEndian.AppendUint32(index, checksum(index))
	return atomicfile.Stream(path, 0o600, func(w io.Writer) error {
		for _, part := range append([][]byte{index}, data...) {
			for piece := range slices.Chunk(part, pieceBytes) {
				if !wanted() {
					return errUnwanted
				}
				if _, err := w.Write(piece); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func readHeader(f *os.File) (h fileHeader, err error) {
	err = binary.Read(io.NewSectionReader(f, 0, int64(binary.Size(h))), binary.LittleEndian, &h)
	switch {
	case err != nil || string(h.Magic[:]) != fileMagic || h.Version < fileVersion:
		return h, errDamaged
	case h.Version > fileVersion:
		return h, errLater
	}
	return h, nil
}

// checkVersion returns errLater for a later format, and errDamaged for an earlier one or none.
func checkVersion(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = readHeader(f)
	return err
}

// readIndex checks and reads a file up to the parts' data.
func readIndex(f *os.File, identity [32]byte) (c Conversation, parts []filePart, err error) {
	h, err := readHeader(f)
	if err != nil {
		return c, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return c, nil, err
	}
	size := indexBytes(int64(h.Parts), int64(h.Tokens))
	if h.Identity != identity || h.Parts < fixedParts || size > min(info.Size(), 64*units.MiB) {
		return c, nil, errDamaged
	}
	index := make([]byte, size)
	if _, err := io.ReadFull(f, index); err != nil || checksum(index[:size-4]) != binary.LittleEndian.Uint32(index[size-4:]) {
		return c, nil, errDamaged
	}
	c, parts = Conversation{Tokens: make([]int32, h.Tokens), Settled: int(h.Settled), Floor: int(h.Floor)}, make([]filePart, h.Parts)
	// Decode fails only where bytes are missing.
	n, _ := binary.Decode(index[binary.Size(h):], binary.LittleEndian, parts)
	_, _ = binary.Decode(index[binary.Size(h)+n:], binary.LittleEndian, c.Tokens)
	for i, part := range parts {
		size += int64(min(part.Bytes, uint64(info.Size())))
		if i >= fixedParts {
			c.Snapshots = append(c.Snapshots, Snapshot{At: int(part.At), Place: Place(part.Place)})
		}
	}
	if size != info.Size() {
		return c, nil, errDamaged
	}
	return c, parts, nil
}

func readOutline(path string, identity [32]byte) (Conversation, error) {
	f, err := os.Open(path)
	if err != nil {
		return Conversation{}, err
	}
	defer f.Close()
	c, _, err := readIndex(f, identity)
	if err != nil {
		return c, fmt.Errorf("reading %s: %w", path, err)
	}
	return c, nil
}

// readFile reads a conversation with the snapshots of its first keep tokens.
func readFile(ctx context.Context, path string, identity [32]byte, keep int) (*Parked, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	c, parts, err := readIndex(f, identity)
	c.Snapshots = c.Snapshots[:c.snapshotsUpTo(keep)]
	data := make([][]byte, fixedParts+len(c.Snapshots))
	for i := 0; err == nil && i < len(data); i++ {
		data[i], err = readPart(ctx, f, parts[i])
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	for i := range c.Snapshots {
		c.Snapshots[i].Data = data[fixedParts+i]
	}
	return &Parked{Conversation: c, State: data[0], Head: data[1]}, nil
}

func readPart(ctx context.Context, r io.Reader, part filePart) ([]byte, error) {
	data := make([]byte, part.Bytes)
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(r, piece); err != nil {
			return nil, err
		}
	}
	if checksum(data) != part.Checksum {
		return nil, errDamaged
	}
	return data, nil
}
