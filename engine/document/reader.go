package document

import (
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/klippa-app/go-pdfium"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

//nolint:gochecknoinits // Every program that reads PDFs must be able to be their reader, and so every test binary.
func init() { readers.Serve(prepareReader, func(outcome) { debug.FreeOSMemory() }) }

// prepareReader compiles PDFium, which comes as WebAssembly. It gets no files and no network.
func prepareReader() (func([]byte) outcome, error) {
	const wasmPageBytes, mostCompilers = 1 << 16, 8
	compilers := min(runtime.NumCPU(), mostCompilers)
	before := runtime.GOMAXPROCS(compilers)
	defer runtime.GOMAXPROCS(before)
	debug.SetMemoryLimit(pdfiumBytes) // so that garbage does not count against a file
	pool, err := webassembly.Init(webassembly.Config{
		Context: experimental.WithCompilationWorkers(context.Background(), compilers),
		RuntimeConfig: wazero.NewRuntimeConfig().WithMemoryLimitPages(pdfiumBytes / wasmPageBytes).
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling),
		FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard, MaxTotal: 1,
	})
	return func(data []byte) outcome { return readWithPDFium(pool, data) }, err
}

// readWithPDFium gives each file an instance of its own, so that none can leave anything to the next.
func readWithPDFium(pool pdfium.Pool, data []byte) outcome {
	instance, err := pool.GetInstanceWithContext(context.Background())
	if err != nil {
		return outcome{Refusal: pastMemory}
	}
	defer instance.Kill() //nolint:errcheck // Close would run more of PDFium, which the file may have broken
	opened, err := instance.OpenDocument(&requests.OpenDocument{File: &data})
	switch {
	case errors.Is(err, pdfiumerrors.ErrPassword), errors.Is(err, pdfiumerrors.ErrSecurity):
		return outcome{Refusal: locked}
	case err != nil:
		return outcome{Refusal: damaged}
	}
	return pdf{instance, opened.Document}.read()
}
