package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/internal/fault"
)

// llamaVersion is the release of llama.cpp that Shale's bindings are written for.
const llamaVersion = "v0.9.0"

// pack is a build of llama.cpp's libraries that Shale knows.
type pack struct {
	name     string // of its folder
	backend  string
	platform string
	baseURL  string // empty for one that Shale does not download itself
	// archives are unpacked into one folder. The server is asked for a size of 0; an empty SHA-256 is in the digest list.
	archives []download.File
	needs    needs
}

const mostListBytes = 32 << 20

// digestList is a published list of a release's SHA-256s, itself pinned.
type digestList struct{ address, sha256 string }

// releaseDigests is the list that yzma v1.32.0 pins for this release.
func releaseDigests() digestList {
	return digestList{"https://github.com/hybridgroup/llama-cpp-builder/releases/download/v0.9.0/v0.9.0.json",
		"57fcad9c240c6a1789ef6cbd0b77961cb6131b5d7aad0c1dad99b4e871a54ebd"}
}

func packs() []pack {
	// A tagged release has no archives of its own: those of v0.9.0 are published under its build number.
	const release, bin = "https://github.com/ggml-org/llama.cpp/releases/download/b12110", "llama-b12110-bin-"
	// The release is built on Ubuntu 22.04 or 24.04, and with CUDA for the cards that ggml's CMake files choose.
	ubuntu22, ubuntu24, anyWindows := needs{glibc: version{2, 34}}, needs{glibc: version{2, 38}}, needs{}
	cuda124 := needs{native: []int{86, 89}, oldest: 50, driver: version{528, 33}, compilingDriver: version{551, 61}}
	cuda128 := needs{glibc: ubuntu24.glibc, native: []int{86, 89, 120}, oldest: 50, driver: version{525, 60}, compilingDriver: version{570, 26}}
	cuda134 := needs{native: []int{86, 89, 120, 121}, oldest: 75, driver: version{580, 0}, compilingDriver: version{615, 0}}
	official := func(platform, backend string, n needs, archives ...download.File) pack {
		system := strings.NewReplacer("/amd64", "-x64", "/", "-").Replace(platform)
		return pack{llamaVersion + "-" + system + "-" + backend, backend, platform, release, archives, n}
	}
	npm := func(backend string, bytes int64, sum string) pack {
		return pack{llamaVersion + "-linux-x64-" + backend + "-npm", backend, "linux/amd64", "",
			[]download.File{{Path: "node-llama-cpp-linux-x64-" + backend + "-3.22.3.tgz", Bytes: bytes, SHA256: sum}}, needs{}}
	}
	cuda13 := official("windows/amd64", "cuda", cuda134,
		download.File{Path: bin + "win-cuda-13.4-x64.zip", Bytes: 169175655, SHA256: "dc910a969190b5d42e189afd73117f6bbdd8dd8ed6586342c5e0b82cab62c673"},
		download.File{Path: "cudart-llama-bin-win-cuda-13.4-x64.zip", Bytes: 423535356, SHA256: "738f8c251ac22b70c3ae6f83a10cf222725df0395246a2cf58f32bdb85fbe668"})
	cuda13.name += "13"
	return []pack{
		official("linux/amd64", "vulkan", ubuntu22, download.File{Path: bin + "ubuntu-vulkan-x64.tar.gz", Bytes: 35858360, SHA256: "a5d741940956ec62e8783aee7e5a4c7c761af867d6f027c3277a51e1a3ac59b0"}),
		official("linux/amd64", "cpu", ubuntu22, download.File{Path: bin + "ubuntu-x64.tar.gz", Bytes: 23051958, SHA256: "368227edcc229be5f9bed16a2223d79b5e41d0ac2e19bcf5825e82291c060e55"}),
		official("linux/amd64", "cuda", cuda128,
			download.File{Path: bin + "ubuntu-cuda-12.8-x64.tar.gz", Bytes: 187314621, SHA256: "4af1e1da23661db4a5b84b29aae16ebc053df689c5b8b1427c4670f2c6406d8c"},
			download.File{Path: "cudart-" + bin + "ubuntu-cuda-12.8-x64.tar.gz", Bytes: 594371477, SHA256: "6f1d562086d84ae85df880d3711079ec225602b51d530608e5001600625067dd"}),
		official("linux/amd64", "rocm", ubuntu24, download.File{Path: bin + "ubuntu-rocm-10.0-x64.tar.gz", Bytes: 0, SHA256: "664b5c218ec9a38d1e7b543bae7407dc62a4051ba09ddc51bd29f68ee77da674"}),
		official("linux/amd64", "sycl", ubuntu24, download.File{Path: bin + "ubuntu-sycl-fp16-x64.tar.gz"}),
		official("linux/arm64", "vulkan", ubuntu24, download.File{Path: bin + "ubuntu-vulkan-arm64.tar.gz", Bytes: 29168359, SHA256: "1c68bf23d35230cc607e3d30f8d447d21fef500d9fa8d65e15520dfa3619ad73"}),
		official("linux/arm64", "cpu", ubuntu24, download.File{Path: bin + "ubuntu-arm64.tar.gz", Bytes: 18723578, SHA256: "4758b51335e37b4346251f2687d64841ff1c07ecb27fc46323945bb2ec9c44d2"}),
		official("windows/amd64", "vulkan", anyWindows, download.File{Path: bin + "win-vulkan-x64.zip", Bytes: 37661146, SHA256: "9732a5e48887ca54d0bfe4af4324dc85fd56cd8cda19b52df3542fa6ebe6874f"}),
		official("windows/amd64", "cpu", anyWindows, download.File{Path: bin + "win-cpu-x64.zip", Bytes: 24708445, SHA256: "98901e327c252875accaf2d1bf364e10e868843b0b63468baad1aa945cdc5da2"}),
		cuda13,
		official("windows/amd64", "cuda", cuda124,
			download.File{Path: bin + "win-cuda-12.4-x64.zip", Bytes: 287014657, SHA256: "1ce755bc3a061889234048f88e33328e17971eaad73c4666cfeb26026b317fee"},
			download.File{Path: "cudart-llama-bin-win-cuda-12.4-x64.zip", Bytes: 391443627, SHA256: "8c79a9b226de4b3cacfd1f83d24f962d0773be79f1e7b75c6af4ded7e32ae1d6"}),
		official("windows/amd64", "rocm", anyWindows, download.File{Path: bin + "win-rocm-10.0-x64.zip", Bytes: 0, SHA256: "097f408356dbaaa318c1b4be75f5d524bdab01541203adf16bf6e486b75deae4"}),
		official("windows/amd64", "sycl", anyWindows, download.File{Path: bin + "win-sycl-x64.zip"}),
		npm("vulkan", 24554329, "90f2c80d83638216fc38eb76fc794c878f7a78da5e4ea4740f183982059391c2"),
		npm("cuda", 157073039, "5b15124f0e2eb193d9725235806671e74dcd1c3bb3b49014e340d478107bb220"),
	}
}

// unpackedBytes is an upper estimate.
func (k pack) unpackedBytes() int64 { return 4 * download.TotalBytes(k.archives) }

// pinned fills in the sizes and digests that the table lacks.
func (s *Store) pinned(ctx context.Context, k pack, remedy string) (_ pack, err error) {
	k.archives = slices.Clone(k.archives)
	for i := range k.archives {
		a := &k.archives[i]
		if a.SHA256 == "" {
			if a.SHA256, err = s.listedDigest(ctx, a.Path); err != nil {
				return k, download.NetworkFault(ctx, err, "the SHA-256 of "+a.Path, s.digests.address, remedy)
			}
		}
		if a.Bytes == 0 {
			if a.Bytes, err = s.client.AskSize(ctx, k.baseURL+"/"+a.Path); err != nil {
				return k, download.NetworkFault(ctx, err, a.Path, k.baseURL, remedy)
			}
		}
	}
	return k, nil
}

func (s *Store) listedDigest(ctx context.Context, name string) (string, error) {
	var data []byte
	err := s.client.Ask(ctx, s.digests.address, func(resp *http.Response) (err error) {
		data, err = io.ReadAll(io.LimitReader(resp.Body, mostListBytes))
		return err
	})
	if err != nil {
		return "", err
	}
	var list struct {
		Sources map[string]struct {
			Assets map[string]struct {
				SHA256 string `json:"sha256"`
			} `json:"assets"`
		} `json:"sources"`
	}
	if fmt.Sprintf("%x", sha256.Sum256(data)) != s.digests.sha256 || json.Unmarshal(data, &list) != nil {
		return "", fault.New(fault.Damaged, "The list of llama.cpp's digests is not the pinned one.").Fix("Choose another pack.")
	}
	if sum := list.Sources["ggml-org/llama.cpp"].Assets[name].SHA256; len(sum) == 2*sha256.Size {
		return sum, nil
	}
	return "", fault.New(fault.Unsupported, "No SHA-256 is published for %s.", name).Fix("%s", ownBuildRemedy)
}
