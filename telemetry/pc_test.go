package telemetry

// The Windows PC of testdata/fakes, as all its readers together see it.
const (
	pcR9700  = "0000:03:00.0 AMD Radeon AI PRO R9700 [adl dxgi pcie] 96% 29.3/32GiB 71C 287/?W; slot Gen5 x4, now Gen5 x4, card Gen5 x16; GTT 2/48; budget 31; hint"
	pcRX9070 = "0000:07:00.0 AMD Radeon RX 9070 XT [adl dxgi pcie] 0% 1.17/16GiB 52C 14/?W; slot Gen5 x8, now Gen1 x8, card Gen5 x16; GTT ?/48; budget 15; hint"
)
