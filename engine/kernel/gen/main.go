// Gen writes the assembly of package kernel. It is a module of its own, so that avo is no dependency of Shale.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func main() {
	ConstraintExpr("amd64")
	c := &coder{constants: map[string]Mem{}}
	c.quantizer("Natural", storeNatural)
	c.quantizer("Planes", c.storePlanes)
	c.quantizer("Runs", c.storeRuns)
	c.swiglu()
	c.q2AVX2()
	c.q2AVX512()
	c.iq4()
	c.q4K()
	c.q8()
	c.grids()
	c.prefetch()
	pause()
	Generate()
}
