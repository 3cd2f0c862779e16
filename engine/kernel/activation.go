package kernel

import "math"

// Function is the way that an expert makes a hidden value from g and u, the results of its gate and up matrices.
type Function int

// The functions are those of ggml's operations of the same names. silu(x) is x * sigmoid(x).
const (
	// SwiGLU is silu(g) * u.
	SwiGLU Function = iota
	// GeGLU is gelu(g) * u, with the GELU that is approximated by tanh.
	GeGLU
	// SwiGLUClamp is SwiGLU after g is cut off above Limit, and u beyond ±Limit.
	SwiGLUClamp
	// SwiGLUOAI is gpt-oss's: g * sigmoid(Alpha * g) * (u + 1), after the cuts of SwiGLUClamp.
	SwiGLUOAI
	// ReLUSquared is max(u, 0)², for experts that have no gate.
	ReLUSquared
)

// Activation is a Function with its parameters. The zero value is SwiGLU.
type Activation struct {
	Function Function
	Limit    float32 // positive for SwiGLUClamp and SwiGLUOAI, and else 0
	Alpha    float32 // positive for SwiGLUOAI, and else 0
}

func (a Activation) gated() bool { return a.Function != ReLUSquared }

// valid reports whether the function has just the parameters that it takes.
func (a Activation) valid() bool {
	switch a.Function {
	case SwiGLU, GeGLU, ReLUSquared:
		return a.Limit == 0 && a.Alpha == 0
	case SwiGLUClamp:
		return a.Limit > 0 && a.Alpha == 0
	case SwiGLUOAI:
		return a.Limit > 0 && a.Alpha > 0
	}
	return false
}

// apply sets hidden from gate and up. All three must come from an arena, as gatedUnit runs past their ends.
func (a Activation) apply(hidden, gate, up []float32) {
	unlimited := float32(math.Inf(1))
	switch a.Function {
	case SwiGLU:
		gatedUnit(hidden, gate, up, 1, 0, unlimited, 0)
	case GeGLU:
		// (1 + tanh(z)) / 2 is sigmoid(2z), and z is sqrt(2/π) * (g + 0.044715 g³).
		const slope = 2 * math.Sqrt2 / math.SqrtPi
		gatedUnit(hidden, gate, up, slope, slope*0.044715, unlimited, 0)
	case SwiGLUClamp:
		gatedUnit(hidden, gate, up, 1, 0, a.Limit, 0)
	case SwiGLUOAI:
		gatedUnit(hidden, gate, up, a.Alpha, 0, a.Limit, 1)
	case ReLUSquared:
		for i, u := range up {
			positive := max(u, 0)
			hidden[i] = positive * positive
		}
	}
}
