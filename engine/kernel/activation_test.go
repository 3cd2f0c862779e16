package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A family is the form of a model family's experts.
type family struct {
	name       string
	activation Activation
	biases     bool
}

func families() []family {
	return []family{
		{"Qwen", Activation{}, false},
		{"Gemma", Activation{Function: GeGLU}, false},
		{"DeepSeek", Activation{Function: SwiGLUClamp, Limit: 10}, false},
		{"gpt-oss", Activation{Function: SwiGLUOAI, Limit: 7, Alpha: 1.702}, true},
		{"Nemotron", Activation{Function: ReLUSquared}, false},
		{"no gate, with biases", Activation{Function: ReLUSquared}, true},
	}
}

// job returns a random expert. Its gate and up give values of about 6, so that both the limits and the functions'
// bends matter.
func (f family) job(rng *rand.Rand, weights format, width, hidden, tokens int) Job {
	job := randomJob(rng, weights, weights, hidden, width, normals(rng, tokens, width))
	job.Activation = f.activation
	_, terms := product(decode(job.Up), widened(job.In[0]), nil)
	for _, in := range job.In {
		for i := range in {
			in[i] *= float32(6 * math.Sqrt(float64(hidden)) / terms)
		}
	}
	if f.biases {
		job.GateBias = normals(rng, 1, hidden)[0]
		job.UpBias = normals(rng, 1, hidden)[0]
		job.DownBias = normals(rng, 1, width)[0]
	}
	if f.activation.Function == ReLUSquared {
		job.Gate = Matrix{}
		job.GateBias = nil
	}
	return job
}

// defined is each function as its model's authors write it.
func defined(a Activation, g, u float64) float64 {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	if limit := float64(a.Limit); limit > 0 {
		g = min(g, limit)
		u = max(min(u, limit), -limit)
	}
	switch a.Function {
	case GeGLU:
		return 0.5 * g * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(g+0.044715*g*g*g))) * u
	case SwiGLUOAI:
		return g * sigmoid(float64(a.Alpha)*g) * (u + 1)
	case ReLUSquared:
		return math.Pow(max(u, 0), 2)
	default:
		return g * sigmoid(g) * u
	}
}

func eachFamily(t *testing.T, test func(t *testing.T, f family, rng *rand.Rand)) {
	t.Helper()
	needMethods(t)
	for _, f := range families() {
		t.Run(f.name, func(t *testing.T) { test(t, f, rand.New(rand.NewPCG(3, 4))) })
	}
}

// activated applies a to one pair of values.
func activated(a Activation, g, u float32) float64 {
	gate, up, hidden := [8]float32{g}, [8]float32{u}, [8]float32{}
	a.apply(hidden[:1], gate[:1], up[:1])
	return float64(hidden[0])
}

func TestActivationsMatchFloat64(t *testing.T) {
	gates := []float32{0, 1e-20, 1e30, -200, 88, -88, 127, -1e4}
	for g := float32(-30); g < 30; g += 0.01 {
		gates = append(gates, g)
	}
	eachFamily(t, func(t *testing.T, f family, _ *rand.Rand) {
		for _, u := range []float32{-12, -3, 0, 0.5, 12} {
			for _, g := range gates {
				got, want := activated(f.activation, g, u), defined(f.activation, float64(g), float64(u))
				// 1 + tanh loses all digits of a result below 1e-13.
				if !(math.Abs(got-want) <= 1e-5*math.Abs(want)+1e-13) {
					t.Fatalf("gate %g and up %g give %g, want %g", g, u, got, want)
				}
			}
		}
	})
}

func TestLimitsDoNotHideNaN(t *testing.T) {
	nan := float32(math.NaN())
	eachFamily(t, func(t *testing.T, f family, _ *rand.Rand) {
		if got := activated(f.activation, 1, nan); !math.IsNaN(got) {
			t.Errorf("a NaN from up gives %g", got)
		}
		if got := activated(f.activation, nan, 1); f.activation.gated() && !math.IsNaN(got) {
			t.Errorf("a NaN from gate gives %g", got)
		}
	})
}

// BF16 weights round no activations, so a bias or a limit that is slightly off shows. The families take turns on one
// team, so that what one leaves behind would spoil the next.
func TestFamiliesMatchFloat64(t *testing.T) {
	team := NewTeam(2)
	defer team.Close()
	eachFamily(t, func(t *testing.T, f family, rng *rand.Rand) {
		exact := []Job{f.job(rng, bf16Format(), 301, 203, 1), f.job(rng, bf16Format(), 256, 192, 5)}
		rounded := f.job(rng, mxfp4Format(), 352, 288, 3)
		compute(team, exact[0], rounded, exact[1])
		checkJobWithin(t, exact[0], 1e-5)
		checkJobWithin(t, exact[1], 1e-5)
		checkJob(t, rounded)
	})
}
