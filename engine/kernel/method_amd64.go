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
		list = append(list, method{q2Format(), "avx512", planes, 72, dotQ2AVX512})
	}
	return append(list, method{q2Format(), "avx2", planes, 36, dotQ2AVX2})
}
