package api

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/app/api/apitest"
	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/llama"
	"shale/internal/options"
)

// benchThreads is one for each core, as by default, unless GOMAXPROCS allows fewer.
func benchThreads() int { return min(llama.Cores(), runtime.GOMAXPROCS(0)) }

// serveEmbedder serves SmolLM2 and all-MiniLM-L6-v2 on the CPU, with a user's defaults otherwise.
func serveEmbedder(b *testing.B) (pool *models.Pool, url string) {
	o := options.Engine{CPUOnly: true, Threads: benchThreads()}
	pool, _ = modelstest.NewPool(b, models.Config{},
		modelstest.Spec(b, modelID, engine.Files{Model: enginetest.Smol(b)}, o),
		modelstest.Spec(b, apitest.EmbedderID, engine.Files{Model: enginetest.Embedder(b)}, o))
	server := httptest.NewServer(Handler(&apitest.Real{Pool: pool}, Options{}))
	b.Cleanup(server.Close)
	return pool, server.URL
}

// startPeer runs the llama-server that SHALE_TEST_LLAMA_SERVER names, on the same file and as many threads.
func startPeer(b *testing.B) (url string) {
	program := os.Getenv("SHALE_TEST_LLAMA_SERVER")
	if program == "" {
		b.Skip("SHALE_TEST_LLAMA_SERVER does not name a llama-server")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(free.Addr().String())
	_ = free.Close() // the peer reports a port that is still taken
	peer := exec.CommandContext(b.Context(), program, "--model", enginetest.Embedder(b), "--embeddings", "--device", "none",
		"--threads", strconv.Itoa(benchThreads()), "--host", "127.0.0.1", "--port", port, "--log-disable")
	if err := peer.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = peer.Wait() }) // it has been killed
	url = "http://127.0.0.1:" + port
	for range 600 {
		if _, err := timeBatch(url, batchOf(1, 1, 1)); err == nil {
			return url
		}
		time.Sleep(100 * time.Millisecond)
	}
	b.Fatal("the peer does not answer")
	return ""
}

// batchOf is a request for texts of so many words, each of which is one token.
func batchOf(texts, leastWords, mostWords int) string {
	words := strings.Fields("the card has memory for a large model and every game needs more light when rain falls on old roads")
	random := rand.New(rand.NewPCG(1, 2))
	inputs := make([]string, texts)
	for i := range inputs {
		for range leastWords + random.IntN(mostWords-leastWords+1) {
			inputs[i] += words[random.IntN(len(words))] + " "
		}
	}
	list, _ := json.Marshal(inputs) // any strings can be encoded
	return fmt.Sprintf(`{"model": %q, "encoding_format": "base64", "input": %s}`, apitest.EmbedderID, list)
}

func timeBatch(url, body string) (seconds float64, err error) {
	began := time.Now()
	reply, err := http.Post(url+embeddingsRoute, "application/json", strings.NewReader(body)) //nolint:noctx // it ends with the server
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.200s", reply.Status, text)
	}
	return time.Since(began).Seconds(), err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkEmbeddings sends each batch to Shale and to llama-server by turns. x-peer is the median of the peer's time
// over Shale's, so above 1 Shale is faster.
func BenchmarkEmbeddings(b *testing.B) {
	_, own := serveEmbedder(b)
	urls := [2]string{own, startPeer(b)}
	for _, c := range []struct{ name, body string }{
		{"1 query", batchOf(1, 10, 10)}, {"64 sentences", batchOf(64, 5, 30)}, {"16 passages", batchOf(16, 100, 250)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var ratios, times []float64
			for round := -1; round < 0 || b.Loop(); round++ { // the first only warms up
				var seconds [2]float64
				for _, who := range []int{round & 1, 1 - round&1} {
					var err error
					if seconds[who], err = timeBatch(urls[who], c.body); err != nil {
						b.Fatal(err)
					}
				}
				if round >= 0 {
					ratios = append(ratios, seconds[1]/seconds[0])
					times = append(times, seconds[0])
				}
			}
			b.ReportMetric(median(ratios), "x-peer")
			b.ReportMetric(1000*median(times), "ms/batch")
		})
	}
}

// BenchmarkReplyBesideEmbeddings writes a reply alone, and while batches are embedded without a pause on the same cores.
// x-alone is its speed then, and gap-ms the longest wait for a token.
func BenchmarkReplyBesideEmbeddings(b *testing.B) {
	pool, url := serveEmbedder(b)
	batch := batchOf(16, 100, 250)
	if _, err := timeBatch(url, batch); err != nil {
		b.Fatal(err)
	}
	var ratios []float64
	var longestGap time.Duration
	for b.Loop() {
		alone, _ := timeReply(b, pool)
		done := make(chan struct{})
		var embedding sync.WaitGroup
		embedding.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
				}
				if _, err := timeBatch(url, batch); err != nil {
					b.Error(err)
					return
				}
			}
		})
		beside, gap := timeReply(b, pool)
		close(done)
		embedding.Wait()
		ratios = append(ratios, beside/alone)
		longestGap = max(longestGap, gap)
	}
	b.ReportMetric(median(ratios), "x-alone")
	b.ReportMetric(float64(longestGap.Milliseconds()), "gap-ms")
}

func timeReply(b *testing.B, pool *models.Pool) (rate float64, longestGap time.Duration) {
	const tokens = 48
	request := engine.Request{Model: modelID, Messages: []chat.Message{{Role: chat.User, Text: "Tell a story."}}, MinTokens: tokens, MaxTokens: tokens}
	var last time.Time
	result, err := pool.Generate(b.Context(), request, func(e engine.Event) {
		if e.Kind != engine.Answer {
			return
		}
		if !last.IsZero() {
			longestGap = max(longestGap, time.Since(last))
		}
		last = time.Now()
	})
	if err != nil {
		b.Fatal(err)
	}
	return result.ReplyRate(), longestGap
}
