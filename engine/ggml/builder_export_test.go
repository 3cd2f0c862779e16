package ggml

// AttendPlainly is the way of Attend that the CPU never takes.
func (b *Builder) AttendPlainly(q, k, v *Tensor, scale float32) *Tensor {
	return b.attendPlainly(q, k, v, scale)
}
