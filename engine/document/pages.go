package document

import (
	"bytes"
	"fmt"
	"image/jpeg"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/responses"

	"shale/internal/textfile"
)

const (
	// stampBytes is the most text that a scanner or a page number puts on a page.
	stampBytes = 80
	// scanSide is the longer side of a scan in pixels: about 135 dots an inch of A4.
	scanSide    = 1600
	scanQuality = 85
)

// pdf is a file that is open in PDFium.
type pdf struct {
	pdfium pdfium.Pdfium
	file   references.FPDF_DOCUMENT
}

func (p pdf) read() (o outcome) {
	count, err := p.pdfium.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: p.file})
	if err != nil || count.PageCount < 1 {
		return outcome{Refusal: damaged}
	}
	o.Pages = count.PageCount
	if o.Pages > MaxPages {
		o.Refusal = pastPages
		return o
	}
	var all strings.Builder
	var scans []int
	hasText := false
	for i := range o.Pages {
		text, scanned, err := p.readPage(i)
		switch {
		case err != nil:
			return failedAt(i, err)
		case all.Len()+len(text) > MaxTextBytes:
			return outcome{Refusal: pastText}
		case scanned:
			scans = append(scans, i)
			all.WriteString(strings.TrimSpace(fmt.Sprintf("[Page %d is a picture.]\n%s", i+1, text)) + "\n\n")
		case text != "":
			hasText = true
			fmt.Fprintf(&all, "[Page %d]\n%s\n\n", i+1, text)
		default: // PDFium takes a page whose content is damaged for an empty one
			fmt.Fprintf(&all, "[Page %d is blank, or cannot be read.]\n\n", i+1)
		}
	}
	o.Scanned = len(scans)
	if o.Scanned > max(MaxScans, o.Pages/2) { // a book may have many plates, and is still read for its text
		o.Refusal = pastScans
		return o
	}
	if hasText {
		o.Text = strings.TrimRight(all.String(), "\n")
	}
	for _, i := range scans[:min(len(scans), MaxScans)] {
		scan, err := p.draw(i)
		if err != nil {
			return failedAt(i, err)
		}
		o.Scans = append(o.Scans, scan)
	}
	return o
}

// failedAt tells the two causes apart by the error's text, which is all that there is. PDFium aborts when it gets no
// more memory, and WebAssembly reports that as a trap.
func failedAt(page int, err error) outcome {
	if strings.Contains(err.Error(), "wasm error: unreachable") {
		return outcome{Refusal: pastMemory}
	}
	return outcome{Refusal: damagedPage, Page: page + 1}
}

// withPage loads a page for as long as use runs.
func (p pdf) withPage(index int, use func(requests.Page) error) error {
	loaded, err := p.pdfium.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: p.file, Index: index})
	if err != nil {
		return err
	}
	if err := use(requests.Page{ByReference: &loaded.Page}); err != nil {
		return err
	}
	_, err = p.pdfium.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return err
}

// readPage flattens a page that has annotations, since what was typed into a form is otherwise no part of its text.
// That shows once the page is loaded again.
func (p pdf) readPage(index int) (text string, scanned bool, err error) {
	read := func(page requests.Page) (err error) {
		text, scanned, err = p.content(page)
		return err
	}
	flattened := false
	err = p.withPage(index, func(page requests.Page) error {
		result, err := p.pdfium.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: page, Usage: requests.FPDFPage_FlattenUsageNormalDisplay})
		flattened = err == nil && result.Result == responses.FPDFPage_FlattenResultSuccess
		if flattened {
			return nil
		}
		return read(page)
	})
	if flattened && err == nil {
		err = p.withPage(index, read)
	}
	return text, scanned, err
}

func (p pdf) content(page requests.Page) (text string, scanned bool, err error) {
	found, err := p.pdfium.GetPageText(&requests.GetPageText{Page: page})
	if err != nil {
		return "", false, err
	}
	text = cleanPageText(found.Text)
	if len(text) > stampBytes {
		return text, false, nil
	}
	objects, err := p.pdfium.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil {
		return "", false, err
	}
	if text == "" {
		return "", objects.Count > 0, nil
	}
	return text, p.pictureShare(page, objects.Count) > 0.5, nil
}

// pictureShare is how much of a page its images cover. What PDFium cannot measure counts as nothing.
func (p pdf) pictureShare(page requests.Page, objects int) (share float64) {
	size, err := p.pdfium.GetPageSize(&requests.GetPageSize{Page: page})
	if err != nil {
		return 0
	}
	for i := range objects {
		object, err := p.pdfium.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			continue
		}
		kind, err := p.pdfium.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err != nil || kind.Type != enums.FPDF_PAGEOBJ_IMAGE {
			continue
		}
		if box, err := p.pdfium.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: object.PageObject}); err == nil {
			share += float64(box.Right-box.Left) * float64(box.Top-box.Bottom) / (size.Width * size.Height)
		}
	}
	return share
}

// cleanPageText restores the hyphen at the end of a line, for which PDFium writes a control character.
func cleanPageText(text string) string {
	text = strings.NewReplacer("\x02", "-\n", "\ufffe", "-\n").Replace(textfile.Decode([]byte(text)))
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text))
}

func (p pdf) draw(index int) ([]byte, error) {
	var file bytes.Buffer
	err := p.withPage(index, func(page requests.Page) error {
		drawn, err := p.pdfium.RenderPageInPixels(&requests.RenderPageInPixels{Page: page, Width: scanSide, Height: scanSide})
		if err != nil {
			return err
		}
		defer drawn.Cleanup()
		return jpeg.Encode(&file, drawn.Result.RenderedImage, &jpeg.Options{Quality: scanQuality})
	})
	return file.Bytes(), err
}
