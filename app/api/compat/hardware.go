package compat

import (
	"slices"
	"strings"

	"shale/engine"
	"shale/internal/units"
	"shale/telemetry"
)

type hardware struct {
	GPUs []gpu `json:"gpus"`
	allCards
	GPUPCIeGen        count       `json:"gpu_pcie_gen"`
	GPUPCIeGenMax     count       `json:"gpu_pcie_gen_max"`
	GPUPCIeWidth      count       `json:"gpu_pcie_width"`
	GPUPCIeWidthMax   count       `json:"gpu_pcie_width_max"`
	GPUPCIeBottleneck *bottleneck `json:"gpu_pcie_bottleneck"`
	CPU               amount      `json:"cpu"`
	RAMUsed           size        `json:"ram_used"`
	RAMTotal          size        `json:"ram_total"`
	DiskReadMB        amount      `json:"disk_read_mb"`
	DiskWriteMB       amount      `json:"disk_write_mb"`
	TokS              amount      `json:"tok_s"`
	PrefillTokSMean   amount      `json:"prefill_tok_s_mean"`
}

type gpu struct {
	Index        int    `json:"index"`
	Name         string `json:"name"`
	PCI          string `json:"pci"`
	Util         amount `json:"util"`
	MemUsed      size   `json:"mem_used"`
	MemTotal     size   `json:"mem_total"`
	GTTUsed      size   `json:"gtt_used"`
	GTTTotal     size   `json:"gtt_total"`
	Temp         amount `json:"temp"`
	Power        amount `json:"power"`
	PowerLimit   amount `json:"power_limit"`
	PCIeGen      count  `json:"pcie_gen"`
	PCIeGenMax   count  `json:"pcie_gen_max"`
	PCIeWidth    count  `json:"pcie_width"`
	PCIeWidthMax count  `json:"pcie_width_max"`
	PCIeRxMB     amount `json:"pcie_rx_mb"`
	PCIeTxMB     amount `json:"pcie_tx_mb"`
	PCIeHint     text   `json:"pcie_hint"`
	Problem      text   `json:"problem"`
	// Engine is nil unless the card runs the model.
	Engine *engineBytes `json:"engine"`
}

type engineBytes struct {
	Weights     int64 `json:"weights"`
	KV          int64 `json:"kv"`
	Compute     int64 `json:"compute"`
	ExpertCache int64 `json:"expert_cache"`
	FirstLayer  int   `json:"first_layer"`
	Layers      int   `json:"layers"`
}

type bottleneck struct {
	Card     int   `json:"card"`
	Gen      count `json:"gen"`
	GenMax   count `json:"gen_max"`
	Width    count `json:"width"`
	WidthMax count `json:"width_max"`
}

type hardwareStatic struct {
	GPUName         text  `json:"gpu_name"`
	GPUCount        count `json:"gpu_count"`
	GPUVRAMTotalMiB size  `json:"gpu_vram_total_mib"`
	CPUName         text  `json:"cpu_name"`
	Cores           count `json:"cores"`
	Threads         count `json:"threads"`
	Sockets         count `json:"sockets"`
	NUMANodes       count `json:"numa_nodes"`
}

// history has an entry in every list for each sample, so the lists line up.
type history struct {
	GPUUtil     []amount `json:"gpu_util"`
	GPUMemUsed  []size   `json:"gpu_mem_used"`
	GPUTemp     []amount `json:"gpu_temp"`
	GPUPower    []amount `json:"gpu_power"`
	GPUPCIeRxMB []amount `json:"gpu_pcie_rx_mb"`
	CPU         []amount `json:"cpu"`
	RAMUsed     []size   `json:"ram_used"`
	DiskReadMB  []amount `json:"disk_read_mb"`
}

func newHardware(machine telemetry.Snapshot, s engine.Stats) hardware {
	host, now := machine.Host, newLive(s)
	h := hardware{
		GPUs: make([]gpu, len(machine.Cards)), allCards: combine(machine.Cards),
		CPU: host.CPUPercent, RAMUsed: host.RAMUsedBytes, RAMTotal: host.RAMTotalBytes,
		DiskReadMB: per(host.DiskReadBytesPerS, units.MiB), DiskWriteMB: per(host.DiskWriteBytesPerS, units.MiB),
		TokS: replyRate(s), PrefillTokSMean: now.PrefillTokSMean,
	}
	if len(machine.Cards) == 0 {
		return h
	}
	for i, card := range machine.Cards {
		h.GPUs[i] = newGPU(i, card)
	}
	g := h.GPUs[0]
	for _, d := range slices.Backward(s.Model.Devices) {
		if used := machine.Index(d.Key); used >= 0 {
			h.GPUs[used].Engine = &engineBytes{d.WeightBytes, d.KVBytes, d.ComputeBytes, d.CacheBytes, d.FirstLayer, d.Layers}
			g = h.GPUs[used]
		}
	}
	h.GPUPCIeGen, h.GPUPCIeGenMax, h.GPUPCIeWidth, h.GPUPCIeWidthMax = g.PCIeGen, g.PCIeGenMax, g.PCIeWidth, g.PCIeWidthMax
	h.GPUPCIeBottleneck = slowestSlot(h.GPUs)
	return h
}

func newGPU(index int, c telemetry.Card) gpu {
	return gpu{
		Index: index, Name: c.Name, PCI: c.PCI, Util: c.LoadPercent,
		MemUsed: c.VRAMUsedBytes, MemTotal: c.VRAMTotalBytes, GTTUsed: c.GTTUsedBytes, GTTTotal: c.GTTTotalBytes,
		Temp: c.TemperatureCelsius, Power: c.PowerWatts, PowerLimit: c.PowerLimitWatts,
		PCIeGen: c.Link.Now.Generation, PCIeWidth: c.Link.Now.Width,
		PCIeGenMax: c.Link.Slot.Generation, PCIeWidthMax: c.Link.Slot.Width,
		PCIeRxMB: per(c.Link.ReceiveBytesPerS, units.MiB), PCIeTxMB: per(c.Link.SendBytesPerS, units.MiB),
		PCIeHint: set(c.Link.Hint), Problem: set(c.Problem),
	}
}

// slowestSlot compares what the links can do, since an idle card slows its own to save power.
func slowestSlot(gpus []gpu) (slowest *bottleneck) {
	least := 0
	for _, g := range gpus {
		rate := g.PCIeWidthMax.Value << g.PCIeGenMax.Value // each generation doubles a lane's rate
		if g.PCIeGenMax.Known && g.PCIeWidthMax.Known && (slowest == nil || rate < least) {
			slowest, least = &bottleneck{g.Index, g.PCIeGen, g.PCIeGenMax, g.PCIeWidth, g.PCIeWidthMax}, rate
		}
	}
	return slowest
}

func newHardwareStatic(machine telemetry.Snapshot) hardwareStatic {
	host := machine.Host
	names := each(machine.Cards, func(c telemetry.Card) string { return c.Name })
	return hardwareStatic{
		GPUName:         set(strings.Join(names, " + ")),
		GPUCount:        when(!machine.Time.IsZero(), len(machine.Cards)),
		GPUVRAMTotalMiB: wholeMiB(combine(machine.Cards).GPUMemTotal),
		CPUName:         set(host.CPUName), Cores: host.Cores, Threads: host.Threads, Sockets: host.Sockets, NUMANodes: host.NUMANodes,
	}
}

func newHistory(samples []telemetry.Snapshot) history {
	all := each(samples, func(s telemetry.Snapshot) hardware { return newHardware(s, engine.Stats{}) })
	return history{
		GPUUtil:     each(all, func(h hardware) amount { return h.GPUUtil }),
		GPUMemUsed:  each(all, func(h hardware) size { return h.GPUMemUsed }),
		GPUTemp:     each(all, func(h hardware) amount { return h.GPUTemp }),
		GPUPower:    each(all, func(h hardware) amount { return h.GPUPower }),
		GPUPCIeRxMB: each(all, func(h hardware) amount { return h.GPUPCIeRxMB }),
		CPU:         each(all, func(h hardware) amount { return h.CPU }),
		RAMUsed:     each(all, func(h hardware) size { return h.RAMUsed }),
		DiskReadMB:  each(all, func(h hardware) amount { return h.DiskReadMB }),
	}
}

// each never returns nil, which JSON would write as null.
func each[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
