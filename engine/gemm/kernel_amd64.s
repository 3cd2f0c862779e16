#include "go_asm.h"
#include "textflag.h"

// ROW adds one weight times the panel's column in Y12 and Y13 to a row's two registers of sums.
#define ROW(row, k, weight, low, high) \
	VBROADCASTSS (4*(row*const_depth+k))(SI), weight \
	VFMADD231PS  Y12, weight, low                    \
	VFMADD231PS  Y13, weight, high

#define COLUMN(k) \
	VMOVUPS (64*k)(DX), Y12    \
	VMOVUPS (64*k+32)(DX), Y13 \
	ROW(0, k, Y14, Y0, Y1)     \
	ROW(1, k, Y15, Y2, Y3)     \
	ROW(2, k, Y14, Y4, Y5)     \
	ROW(3, k, Y15, Y6, Y7)     \
	ROW(4, k, Y14, Y8, Y9)     \
	ROW(5, k, Y15, Y10, Y11)

#define LOAD(row, low, high) \
	VMOVUPS (64*row)(DI), low \
	VMOVUPS (64*row+32)(DI), high

#define STORE(row, low, high) \
	VMOVUPS low, (64*row)(DI) \
	VMOVUPS high, (64*row+32)(DI)

// func accumulate(sums *[96]float32, weights *[2304]float32, panel []float32)
TEXT ·accumulate(SB), NOSPLIT, $0-40
	MOVQ sums+0(FP), DI
	MOVQ weights+8(FP), SI
	MOVQ panel_base+16(FP), DX
	MOVQ panel_len+24(FP), CX
	LOAD(0, Y0, Y1)
	LOAD(1, Y2, Y3)
	LOAD(2, Y4, Y5)
	LOAD(3, Y6, Y7)
	LOAD(4, Y8, Y9)
	LOAD(5, Y10, Y11)
	PCALIGN $32

columns:
	COLUMN(0)
	COLUMN(1)
	COLUMN(2)
	COLUMN(3)
	ADDQ $16, SI
	ADDQ $256, DX
	SUBQ $64, CX
	JG   columns
	STORE(0, Y0, Y1)
	STORE(1, Y2, Y3)
	STORE(2, Y4, Y5)
	STORE(3, Y6, Y7)
	STORE(4, Y8, Y9)
	STORE(5, Y10, Y11)
	VZEROUPPER
	RET

// HALF transposes four columns of the rows at SI and R8, four rows each, into four rows at DI, which it moves on.
#define HALF(at) \
	VMOVUPS     at(SI), X0               \
	VMOVUPS     at(SI)(BX*1), X1         \
	VMOVUPS     at(SI)(BX*2), X2         \
	VMOVUPS     at(SI)(R9*1), X3         \
	VINSERTF128 $1, at(R8), Y0, Y0       \
	VINSERTF128 $1, at(R8)(BX*1), Y1, Y1 \
	VINSERTF128 $1, at(R8)(BX*2), Y2, Y2 \
	VINSERTF128 $1, at(R8)(R9*1), Y3, Y3 \
	VUNPCKLPS   Y1, Y0, Y4               \
	VUNPCKHPS   Y1, Y0, Y5               \
	VUNPCKLPS   Y3, Y2, Y6               \
	VUNPCKHPS   Y3, Y2, Y7               \
	VUNPCKLPD   Y6, Y4, Y0               \
	VUNPCKHPD   Y6, Y4, Y1               \
	VUNPCKLPD   Y7, Y5, Y2               \
	VUNPCKHPD   Y7, Y5, Y3               \
	VMOVUPS     Y0, (DI)                 \
	VMOVUPS     Y1, (DI)(AX*1)           \
	LEAQ        (DI)(AX*2), DI           \
	VMOVUPS     Y2, (DI)                 \
	VMOVUPS     Y3, (DI)(AX*1)           \
	LEAQ        (DI)(AX*2), DI

// func transpose8(to *float32, toBytes int, from *float32, fromBytes, blocks int)
TEXT ·transpose8(SB), NOSPLIT, $0-40
	MOVQ to+0(FP), DI
	MOVQ toBytes+8(FP), AX
	MOVQ from+16(FP), SI
	MOVQ fromBytes+24(FP), BX
	MOVQ blocks+32(FP), CX
	LEAQ (SI)(BX*4), R8
	LEAQ (BX)(BX*2), R9

block:
	HALF(0)
	HALF(16)
	ADDQ $32, SI
	ADDQ $32, R8
	DECQ CX
	JG   block
	VZEROUPPER
	RET

// NEXT stores eight floats from Y0, and steps over their bytes at SI.
#define NEXT(bytes) \
	VMOVUPS Y0, (DI)   \
	ADDQ    $bytes, SI \
	ADDQ    $32, DI    \
	SUBQ    $8, CX

// func widenBF16(to []float32, from *byte)
TEXT ·widenBF16(SB), NOSPLIT, $0-32
	MOVQ to_base+0(FP), DI
	MOVQ to_len+8(FP), CX
	MOVQ from+24(FP), SI

eight:
	VPMOVZXWD (SI), Y0
	VPSLLD    $16, Y0, Y0
	NEXT(16)
	JG        eight
	VZEROUPPER
	RET

// func widenF16(to []float32, from *byte)
TEXT ·widenF16(SB), NOSPLIT, $0-32
	MOVQ to_base+0(FP), DI
	MOVQ to_len+8(FP), CX
	MOVQ from+24(FP), SI

eight:
	VCVTPH2PS (SI), Y0
	NEXT(16)
	JG        eight
	VZEROUPPER
	RET

// func copyF32(to []float32, from *byte)
TEXT ·copyF32(SB), NOSPLIT, $0-32
	MOVQ to_base+0(FP), DI
	MOVQ to_len+8(FP), CX
	MOVQ from+24(FP), SI

eight:
	VMOVUPS (SI), Y0
	NEXT(32)
	JG      eight
	VZEROUPPER
	RET
