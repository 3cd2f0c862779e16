package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMethodsMatchFloat64AtEveryEdge(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		for blocks := 1; blocks <= 2*m.stepCols()/m.blockCols()+1; blocks++ {
			for _, rows := range []int{1, 3, 4, 5, 8, 37} {
				if cols := blocks * m.blockCols(); !m.agrees(rng, rows, cols) {
					t.Fatalf("wrong product for %d rows of %d", rows, cols)
				}
			}
		}
	})
}

// Bytes that are all alike give the largest sums, which must not saturate.
func TestExtremeValuesDoNotOverflow(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method, _ *rand.Rand) {
		for code := range 256 {
			matrix := Matrix{m.typ, quad, 256, bytes.Repeat([]byte{byte(code)}, quad*m.rowBytes(256))}
			for block := range slices.Chunk(matrix.Data, m.blockBytes()) {
				m.tame(block)
			}
			in := make([]float32, matrix.Cols)
			for i, w := range m.decodeRow(matrix.Data[:m.rowBytes(256)]) {
				in[i] = float32(math.Copysign(1, w))
			}
			if !m.agreesOn(matrix, in, in) {
				t.Fatalf("wrong product for bytes of %#x", code)
			}
		}
	})
}

func TestWrongMethodGivesWayToTheNext(t *testing.T) {
	right := needMethods(t)[0]
	spoilt := func(dot dotFunc) dotFunc {
		return func(out [][]float32, from, to int, w []byte, stride int, x [][]byte, table, scratch, ahead []byte, pace int) {
			dot(out, from, to, w, stride, x, table, scratch, ahead, pace)
			out[len(out)-1][from] *= 1.01
		}
	}
	for name, dots := range map[string][2]dotFunc{
		"one token":      {spoilt(right.dotOne), right.dotMany},
		"several tokens": {right.dotOne, spoilt(right.dotMany)},
	} {
		wrong := method{right.format, "wrong", right.layout, dots[0], dots[1]}
		if got := find(verified([]method{wrong, right}), right.typ).level; got != right.level {
			t.Errorf("wrong for %s: chose %s, want %s", name, got, right.level)
		}
	}
}

func TestEveryFormatHasAKernel(t *testing.T) {
	needMethods(t)
	for _, typ := range ReferenceTypes() {
		if !Supports(typ) {
			t.Errorf("Supports(%v) = false, want true", typ)
		}
	}
}

// agreesOn also demands that a token's result is the same, to the bit, alone and among others.
func TestAnyNumberOfTokensMatchesFloat64(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		matrix := m.random(rng, 2*quad+1, 2*m.stepCols()+m.blockCols())
		var tokens [][]float32
		for range 2*maxTokens + 1 {
			tokens = append(tokens, exactActivations(rng, matrix.Cols))
		}
		for _, n := range []int{2, 3, 20, maxTokens, maxTokens + 1, 2*maxTokens + 1} {
			if !m.agreesOn(matrix, tokens[:n]...) {
				t.Fatalf("wrong product for %d tokens", n)
			}
		}
	})
}

func TestZerosGiveZerosAndNaNIsNotHidden(t *testing.T) {
	job, team := smallJob(t), NewTeam(1)
	defer team.Close()
	clear(job.In[0])
	job.In[1][77] = float32(math.NaN())
	compute(team, job)
	for r, fromZeros := range job.Out[0] {
		if fromNaN := job.Out[1][r]; fromZeros != 0 || !math.IsNaN(float64(fromNaN)) {
			t.Fatalf("row %d is %g and %g, want 0 and NaN", r, fromZeros, fromNaN)
		}
	}
	// Nothing of the NaN may stay in the buffers that a narrower job uses next.
	rng := rand.New(rand.NewPCG(9, 9))
	job = randomJob(rng, q2Format(), q2Format(), 64, 64, normals(rng, 4, 64))
	compute(team, job)
	checkJob(t, job)
}
