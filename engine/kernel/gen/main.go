// Gen writes the assembly of package kernel. It is a module of its own, so that avo is no dependency of Shale.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func main() {
	ConstraintExpr("amd64")
	c := &coder{constants: map[string]Mem{}}
	c.quantizer("quantizePlanes", "four planes, one for each bit pair of a Q2_0 byte", c.storePlanes)
	c.swiglu()
	c.q2AVX2()
	c.q2AVX512()
	c.prefetch()
	pause()
	Generate()
}
