package document

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"shale/engine/document/documenttest"
	"shale/internal/fault"
)

var (
	first  = documenttest.Text("The locker code is 7391.", "It is near the swim-", "ming pool.")
	second = documenttest.Text("The end")
	red    = documenttest.Scan(255, 0, 0)
)

func wantFault(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), "a.pdf") {
		t.Errorf("got %v, want a fault of the kind %s with the file's name and %q", err, kind, words)
	}
}

func TestAPDFGivesItsTextByPage(t *testing.T) {
	const want = "[Page 1]\nThe locker code is 7391.\nIt is near the swim-\nming pool.\n\n[Page 2 is blank, or cannot be read.]\n\n[Page 3]\nThe end"
	clean := documenttest.PDF(first, documenttest.Page{}, second)
	for name, data := range map[string][]byte{
		"clean":         clean,
		"after a mark":  slices.Concat([]byte("\ufeff\r\n"), clean),
		"padded at end": slices.Concat(clean, make([]byte, 4096)),
	} {
		got, err := Read(t.Context(), "a.pdf", data)
		if err != nil || got.Text != want || got.Pages != 3 || got.Scanned != 0 {
			t.Errorf("%s: got %+v and %v, want %q", name, got, err, want)
		}
	}
}

func TestWhatWasTypedIntoAFormIsRead(t *testing.T) {
	page := documenttest.Text("Name:")
	page.Entries = "/Annots [4 0 R]"
	file := documenttest.File{Pages: []documenttest.Page{page}, Objects: []string{
		"<< /Type /Annot /Subtype /Widget /FT /Tx /T (name) /V (Marlin) /F 4 /Rect [130 715 330 735] /AP << /N 5 0 R >> >>",
		documenttest.Stream("/Subtype /Form /BBox [0 0 200 20] /Resources << /Font << /F 3 0 R >> >>", "BT /F 14 Tf 2 5 Td (Marlin) Tj ET"),
	}}
	got, err := Read(t.Context(), "a.pdf", file.Bytes())
	if want := "[Page 1]\nName:\nMarlin"; err != nil || got.Text != want {
		t.Errorf("got %q and %v, want %q", got.Text, err, want)
	}
}

func TestAScannedPageBecomesAPicture(t *testing.T) {
	stamped := documenttest.Page{Content: red.Content + documenttest.Text("Scanned with a phone").Content}
	for name, tc := range map[string]struct {
		pages []documenttest.Page
		text  string
	}{
		"alone":        {[]documenttest.Page{red}, ""},
		"with a stamp": {[]documenttest.Page{stamped}, ""},
		"beside text":  {[]documenttest.Page{red, second}, "[Page 1 is a picture.]\n\n[Page 2]\nThe end"},
	} {
		got, err := Read(t.Context(), "a.pdf", documenttest.PDF(tc.pages...))
		if err != nil || got.Text != tc.text || got.Scanned != 1 || len(got.Scans) != 1 {
			t.Fatalf("%s: got %q, %d scans and %v; want %q and one scan", name, got.Text, len(got.Scans), err, tc.text)
		}
		pixels, err := jpeg.Decode(bytes.NewReader(got.Scans[0]))
		if err != nil {
			t.Fatal(err)
		}
		if r, _, b, _ := pixels.At(600, 800).RGBA(); r < 0xf000 || b > 0x1000 || pixels.Bounds().Dy() != scanSide {
			t.Errorf("%s: got %v in %v, want a red page", name, pixels.At(600, 800), pixels.Bounds())
		}
	}
}

func TestABadPDFGetsItsCause(t *testing.T) {
	whole := documenttest.PDF(first, second)
	key := "<" + strings.Repeat("ab", 32) + ">"
	encrypted := documenttest.File{
		Pages: []documenttest.Page{first}, Trailer: "/Encrypt 4 0 R /ID [<01> <01>]",
		Objects: []string{"<< /Filter /Standard /V 1 /R 2 /P -4 /O " + key + " /U " + key + " >>"},
	}
	for name, tc := range map[string]struct {
		data  []byte
		kind  fault.Kind
		words string
	}{
		"encrypted":         {encrypted.Bytes(), fault.Unsupported, "password"},
		"cut off":           {whole[:len(whole)*2/3], fault.Damaged, "cut off"},
		"cut off, for web":  {slices.Concat(whole, []byte("9 0 obj\n<< /Len")), fault.Damaged, "cut off"},
		"garbage":           {[]byte("%PDF-1.4\nnothing\n%%EOF"), fault.Damaged, "damaged"},
		"blank":             {documenttest.PDF(documenttest.Page{}), fault.Invalid, "blank"},
		"too large":         {slices.Concat(whole, make([]byte, MaxBytes)), fault.Invalid, "64 MiB"},
		"too many pages":    {documenttest.PDF(slices.Repeat([]documenttest.Page{second}, MaxPages+1)...), fault.Invalid, "2,001 pages"},
		"too long for scan": {documenttest.PDF(slices.Repeat([]documenttest.Page{red}, MaxScans+1)...), fault.Invalid, "scan of 21 pages"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(t.Context(), "a.pdf", tc.data)
			wantFault(t, err, tc.kind, tc.words)
		})
	}
}

func TestAMangledPDFIsReadOrIsAFault(t *testing.T) {
	random, whole := rand.New(rand.NewPCG(1, 2)), documenttest.PDF(first, second)
	for range 10 {
		data := slices.Clone(whole)
		for range 1 + random.IntN(8) {
			data[random.IntN(len(data))] = byte(random.IntN(256))
		}
		_, err := Read(t.Context(), "a.pdf", data)
		if _, isFault := errors.AsType[*fault.Error](err); err != nil && !isFault || errors.Is(err, fault.Runtime) {
			t.Fatalf("got %v for %q, want a fault of the file", err, data)
		}
	}
}

// nested is a small file whose page draws a form ten times, which draws another ten times, and so on.
func nested(depth int, innermost string) []byte {
	const resources = "/Resources << /Font << /F 3 0 R >> /XObject << /X %d 0 R >> >>"
	file := documenttest.File{Pages: []documenttest.Page{{Content: "/X Do", Entries: fmt.Sprintf(resources, 4)}}}
	for i := range depth {
		content := strings.Repeat("/X Do ", 10)
		if i == depth-1 {
			content = innermost
		}
		file.Objects = append(file.Objects, documenttest.Stream("/Subtype /Form /BBox [0 0 612 792] "+fmt.Sprintf(resources, 5+i), content))
	}
	return file.Bytes()
}

func TestAPDFThatExplodesFailsAlone(t *testing.T) {
	if os.Getenv("SHALE_TEST_LONG") == "" {
		t.Skip("it takes as long as the limits allow; set SHALE_TEST_LONG=1")
	}
	for name, tc := range map[string]struct {
		data  []byte
		words string
	}{
		"a stream that inflates": {documenttest.PDF(documenttest.Page{Content: strings.Repeat(" ", 600<<20)}), "more memory"},
		"a billion objects":      {nested(10, second.Content), "limit of"},
		"endless drawing":        {nested(5, red.Content), "longer to read"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(t.Context(), "a.pdf", tc.data)
			wantFault(t, err, fault.Invalid, tc.words)
			if got, err := Read(t.Context(), "a.pdf", documenttest.PDF(second)); err != nil || got.Pages != 1 {
				t.Errorf("the next file: got %+v and %v", got, err)
			}
		})
	}
}
