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
		list = append(list, method{q2Format(), "avx512", planes, 72, dotQ20AVX512})
	}
	return append(list,
		method{q2Format(), "avx2", planes, 36, dotQ20AVX2},
		method{iq4Format(), "avx2", natural, 36, dotIQ4NLAVX2},
		method{q4KFormat(), "avx2", natural, 144, dotQ4KAVX2},
		method{q8Format(), "avx2", natural, 34, dotQ80AVX2},
		method{iq2XXSFormat(), "avx2", runs, 66, dotIQ2XXSAVX2},
		method{iq2XSFormat(), "avx2", runs, 74, dotIQ2XSAVX2},
		method{iq2SFormat(), "avx2", runs, 82, dotIQ2SAVX2},
		method{iq3XXSFormat(), "avx2", runs, 98, dotIQ3XXSAVX2},
		method{iq3SFormat(), "avx2", runs, 110, dotIQ3SAVX2},
	)
}
