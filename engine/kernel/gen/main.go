// Gen writes the assembly of package kernel, one family of functions a run. It is a module of its own, so that avo is
// no dependency of Shale.
package main

import (
	"flag"
	"log"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func main() {
	c := &coder{constants: map[string]Mem{}}
	families := map[string]func(){
		"support": c.support,
		"simple":  c.simpleKernels,
		"kquant":  c.kQuantKernels,
		"grid":    c.gridKernels,
	}
	flag.Parse()
	emit, known := families[flag.Arg(0)]
	if !known {
		log.Fatalf("%q is no family of functions", flag.Arg(0))
	}
	ConstraintExpr("amd64")
	emit()
	Generate()
}

// support writes all that is not a product with weights.
func (c *coder) support() {
	c.quantizer("Runs", avx2, nil)
	c.quantizer("Planes", avx2, c.toPlanes)
	c.quantizer("WidePlanes", avx512, c.toPlanes)
	c.copyFloats()
	c.gatedUnit()
	c.prefetch()
	pause()
}
