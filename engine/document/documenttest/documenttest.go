// Package documenttest writes small PDFs for tests.
package documenttest

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"strings"
)

// Page is the content of a page, in the operators of PDF, with more entries for its dictionary. It may use the font /F.
type Page struct {
	Content, Entries string
}

// Text is a page with lines of ASCII.
func Text(lines ...string) Page {
	content := "BT /F 14 Tf 72 720 Td 18 TL "
	for _, line := range lines {
		content += fmt.Sprintf("<%x> Tj T* ", line)
	}
	return Page{Content: content + "ET"}
}

// Scan is a page that is covered by an image of one colour.
func Scan(red, green, blue byte) Page {
	return Page{Content: fmt.Sprintf("q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /RGB /BPC 8 /F /AHx ID %x> EI Q ", []byte{red, green, blue})}
}

// PDF returns a file of pages.
func PDF(pages ...Page) []byte { return File{Pages: pages}.Bytes() }

// File is a PDF. Its Objects are numbered from 4 on, and object 3 is the font.
type File struct {
	Pages   []Page
	Objects []string
	Trailer string // more entries for it
}

// Stream is an object with data, and more entries for its dictionary.
func Stream(entries, data string) string {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed) // nothing here can fail
	_, _ = packer.Write([]byte(data))
	_ = packer.Close()
	return fmt.Sprintf("<< %s /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream", entries, packed.Len(), packed.Bytes())
}

// Bytes writes the file.
func (f File) Bytes() []byte {
	objects := append([]string{"<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"}, f.Objects...)
	var kids strings.Builder
	contents := map[string]int{}
	for _, page := range f.Pages {
		if contents[page.Content] == 0 {
			objects = append(objects, Stream("", page.Content))
			contents[page.Content] = len(objects)
		}
		objects = append(objects, fmt.Sprintf("<< /Type /Page /Parent 2 0 R /Contents %d 0 R %s >>", contents[page.Content], page.Entries))
		fmt.Fprintf(&kids, "%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Kids [%s] /Count %d /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> >>", &kids, len(f.Pages))

	file := bytes.NewBufferString("%PDF-1.4\n")
	table := fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", file.Len())
		fmt.Fprintf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(file, "%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n", table, len(objects)+1, f.Trailer, file.Len())
	return file.Bytes()
}
