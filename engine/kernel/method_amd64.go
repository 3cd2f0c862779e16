package kernel

import "golang.org/x/sys/cpu"

// methods lists what the CPU claims to run, fastest first.
func methods() []method {
	// Every CPU with these has F16C too, which package cpu does not report.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	var list []method
	if cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VNNI {
		list = append(list, method{q2Format(), "avx512", widePlanes, dotOneQ20AVX512, dotManyQ20AVX512})
	}
	return append(list,
		method{q2Format(), "avx2", planes, dotOneQ20AVX2, dotManyQ20AVX2},
		method{q4Format(), "avx2", runs, dotOneQ40AVX2, dotManyQ40AVX2},
		method{q41Format(), "avx2", runs, dotOneQ41AVX2, dotManyQ41AVX2},
		method{q5Format(), "avx2", runs, dotOneQ50AVX2, dotManyQ50AVX2},
		method{q51Format(), "avx2", runs, dotOneQ51AVX2, dotManyQ51AVX2},
		method{q8Format(), "avx2", runs, dotOneQ80AVX2, dotManyQ80AVX2},
		method{iq4NLFormat(), "avx2", runs, dotOneIQ4NLAVX2, dotManyIQ4NLAVX2},
		method{mxfp4Format(), "avx2", runs, dotOneMXFP4AVX2, dotManyMXFP4AVX2},
		method{f16Format(), "avx2", floats, dotOneF16AVX2, dotManyF16AVX2},
		method{bf16Format(), "avx2", floats, dotOneBF16AVX2, dotManyBF16AVX2},
		method{q2KFormat(), "avx2", runs, dotOneQ2KAVX2, dotManyQ2KAVX2},
		method{q3KFormat(), "avx2", runs, dotOneQ3KAVX2, dotManyQ3KAVX2},
		method{q4KFormat(), "avx2", runs, dotOneQ4KAVX2, dotManyQ4KAVX2},
		method{q5KFormat(), "avx2", runs, dotOneQ5KAVX2, dotManyQ5KAVX2},
		method{q6KFormat(), "avx2", runs, dotOneQ6KAVX2, dotManyQ6KAVX2},
		method{iq4XSFormat(), "avx2", runs, dotOneIQ4XSAVX2, dotManyIQ4XSAVX2},
		method{iq1SFormat(), "avx2", runs, dotOneIQ1SAVX2, dotManyIQ1SAVX2},
		method{iq1MFormat(), "avx2", runs, dotOneIQ1MAVX2, dotManyIQ1MAVX2},
		method{iq2XXSFormat(), "avx2", runs, dotOneIQ2XXSAVX2, dotManyIQ2XXSAVX2},
		method{iq2XSFormat(), "avx2", runs, dotOneIQ2XSAVX2, dotManyIQ2XSAVX2},
		method{iq2SFormat(), "avx2", runs, dotOneIQ2SAVX2, dotManyIQ2SAVX2},
		method{iq3XXSFormat(), "avx2", runs, dotOneIQ3XXSAVX2, dotManyIQ3XXSAVX2},
		method{iq3SFormat(), "avx2", runs, dotOneIQ3SAVX2, dotManyIQ3SAVX2},
	)
}
