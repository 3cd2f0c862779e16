package ggml

// Op mirrors enum ggml_op. Its values change between releases, so Ops holds them as the library names them.
type Op int32

// Ops are the operations that the tier recognises or builds. The zero Op does nothing.
type Ops struct {
	MulMat, MulMatID, GetRows, SetRows, View, Reshape, Copy, Concat, Repeat, SoftMax Op
	Permute, Attend                                                                  Op
	Add, AddID, Mul, Scale, Clamp, Square, Root, Unary, GLU                          Op

	SwiGLU, GeGLU, SwiGLUClamp, SwiGLUOAI int32 // Params[0] of a GLU node
	ReLU, Sigmoid, Softplus               int32 // Params[0] of a Unary node
}

func (l *Library) lookUpOps() Ops {
	// const char * ggml_op_name(enum ggml_op), and likewise ggml_glu_op_name and ggml_unary_op_name.
	// None checks its argument; the version check has made sure that every name is there.
	find := func(nameOf function, name string) int32 {
		var id int32
		for goString(nameOf.call(uintptr(id))) != name {
			id++
		}
		return id
	}
	op := func(name string) Op { return Op(find(l.fn.opName, name)) }
	glu := func(name string) int32 { return find(l.fn.gluName, name) }
	unary := func(name string) int32 { return find(l.fn.unaryName, name) }
	return Ops{
		MulMat: op("MUL_MAT"), MulMatID: op("MUL_MAT_ID"), GetRows: op("GET_ROWS"), SetRows: op("SET_ROWS"), View: op("VIEW"),
		Reshape: op("RESHAPE"), Copy: op("CPY"), Concat: op("CONCAT"), Repeat: op("REPEAT"), SoftMax: op("SOFT_MAX"),
		Add: op("ADD"), AddID: op("ADD_ID"), Mul: op("MUL"), Scale: op("SCALE"), Clamp: op("CLAMP"),
		Square: op("SQR"), Root: op("SQRT"), Unary: op("UNARY"), GLU: op("GLU"), Permute: op("PERMUTE"), Attend: op("FLASH_ATTN_EXT"),

		SwiGLU: glu("SWIGLU"), GeGLU: glu("GEGLU"), SwiGLUClamp: glu("SWIGLU_CLAMP"), SwiGLUOAI: glu("SWIGLU_OAI"),
		ReLU: unary("RELU"), Sigmoid: unary("SIGMOID"), Softplus: unary("SOFTPLUS"),
	}
}
