package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const lineBytes = 64

func (c *coder) prefetch() {
	c.function("prefetch", "func(data []byte)", "starts to bring data into the core's cache.", 0)
	at, left := base("data"), Load(Param("data").Len(), GP64())
	Label("line")
	PREFETCHT1(at)
	ADDQ(Imm(lineBytes), at.Base)
	SUBQ(Imm(lineBytes), left)
	JG(LabelRef("line"))
	RET()
}

func pause() {
	TEXT("pause", NOSPLIT, "func()")
	Doc("pause tells the core that the thread is spinning.")
	PAUSE()
	RET()
}
