package document

import (
	"bytes"
	"context"
	"errors"
	"time"

	"shale/internal/child"
	"shale/internal/fault"
	"shale/internal/units"
)

// The limits of the process that reads a PDF.
const (
	pdfiumBytes = 384 * units.MiB // PDFium's own memory, which holds the file too
	readerBytes = units.GiB       // that, and the copies that are made as it grows
	readTime    = 60 * time.Second
)

// readers has one child at a time, which stays for a moment since PDFs often come several together.
var readers = child.NewPool[[]byte, outcome](child.Kind{
	Flag: "--pdf-reader", Most: 1, MemoryBytes: readerBytes, IdleTime: 20 * time.Second, MostJobTime: readTime,
})

// outcome is a reader's answer: a document, or why there is none.
type outcome struct {
	Document
	Refusal refusal
	Page    int // at which it was damaged
}

type refusal int

const (
	accepted refusal = iota
	locked
	damaged
	damagedPage
	pastPages
	pastText
	pastScans
	pastMemory
)

// isPDF allows for the bytes that some programs put first. A text that only speaks of PDFs has no PDF's objects.
func isPDF(data []byte) bool {
	const header, headerBytes = "%PDF-", 1024
	at := bytes.Index(data[:min(len(data), headerBytes)], []byte(header))
	return at == 0 || at > 0 && bytes.Contains(data, []byte("\nendobj")) && bytes.Contains(data, []byte("\nstartxref"))
}

// cutOff looks for the end mark, since PDFium would show the pages that are left as if they were all. A file that is
// made for the web has a first such mark near its start.
func cutOff(data []byte) bool {
	end := bytes.LastIndex(data, []byte("%%EOF"))
	return end < 0 || bytes.Contains(data[end:], []byte(" obj"))
}

func readPDF(ctx context.Context, name string, data []byte) (Document, error) {
	if cutOff(data) {
		return Document{}, fault.New(fault.Damaged, "%s is cut off: the end of the PDF is missing.", name).Fix("Save or download it again.")
	}
	result, err := readers.Run(ctx, data, patience(len(data)))
	switch {
	case errors.Is(err, child.ErrTime):
		err = fault.New(fault.Invalid, "%s takes longer to read than the limit of %.0f seconds.", name, patience(len(data)).Seconds()).Fix(printAgain)
	case errors.Is(err, child.ErrMemory):
		err = outcome{Refusal: pastMemory}.explain(name)
	case errors.Is(err, child.ErrUnavailable):
		err = fault.New(fault.Runtime, "Shale cannot start its PDF reader: %w.", err).
			Fix("Try again. If it goes on, let your virus scanner allow Shale to start itself.")
	case err == nil:
		err = result.explain(name)
	}
	if err != nil {
		return Document{}, err
	}
	if result.Text == "" && result.Scanned == 0 {
		return Document{}, fault.New(fault.Invalid, "%s has only blank pages.", name).Fix("Check it in a PDF viewer.")
	}
	return result.Document, nil
}

// patience grows with the file, so that a small one which never ends is given up soon.
func patience(fileBytes int) time.Duration {
	return min(30*time.Second+time.Duration(fileBytes)*5*time.Second/units.MiB, readTime).Truncate(time.Second)
}

const printAgain = "Open it in a PDF viewer, and print the pages that you need to a new PDF."

func (o outcome) explain(name string) error {
	switch o.Refusal {
	case locked:
		return fault.New(fault.Unsupported, "%s is encrypted: it opens only with a password.", name).Fix(printAgain)
	case damaged:
		return fault.New(fault.Damaged, "%s is a damaged PDF.", name).Fix("Save or download it again.")
	case damagedPage:
		return fault.New(fault.Damaged, "Page %d of %s is damaged.", o.Page, name).Fix(printAgain)
	case pastPages:
		return fault.New(fault.Invalid, "%s has %s pages, and the limit is %s.", name, units.Count(o.Pages), units.Count(MaxPages)).Fix(printAgain)
	case pastText:
		return tooMuchText(name)
	case pastScans:
		return fault.New(fault.Invalid, "%s is a scan of %s pages, and the limit for scans is %d.", name, units.Count(o.Pages), MaxScans).Fix(printAgain)
	case pastMemory:
		return fault.New(fault.Invalid, "%s takes more memory to read than the limit of %s.", name, units.Bytes(pdfiumBytes)).Fix(printAgain)
	default:
		return nil
	}
}
