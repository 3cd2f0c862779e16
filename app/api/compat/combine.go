package compat

import (
	"shale/internal/units"
	"shale/telemetry"
)

// allCards shows the cards as one, for clients that know of one GPU.
type allCards struct {
	GPUUtil       amount `json:"gpu_util"`
	GPUMemUsed    size   `json:"gpu_mem_used"`
	GPUMemTotal   size   `json:"gpu_mem_total"`
	GPUTemp       amount `json:"gpu_temp"`
	GPUPower      amount `json:"gpu_power"`
	GPUPowerLimit amount `json:"gpu_power_limit"`
	GPUPCIeRxMB   amount `json:"gpu_pcie_rx_mb"`
	GPUPCIeTxMB   amount `json:"gpu_pcie_tx_mb"`
}

func combine(cards []telemetry.Card) allCards {
	type card = telemetry.Card
	return allCards{
		GPUUtil:       mean(each(cards, func(c card) amount { return c.LoadPercent })),
		GPUMemUsed:    sum(each(cards, func(c card) size { return c.VRAMUsedBytes })),
		GPUMemTotal:   sum(each(cards, func(c card) size { return c.VRAMTotalBytes })),
		GPUTemp:       highest(each(cards, func(c card) amount { return c.TemperatureCelsius })),
		GPUPower:      sum(each(cards, func(c card) amount { return c.PowerWatts })),
		GPUPowerLimit: sum(each(cards, func(c card) amount { return c.PowerLimitWatts })),
		GPUPCIeRxMB:   per(sum(each(cards, func(c card) amount { return c.Link.ReceiveBytesPerS })), units.MiB),
		GPUPCIeTxMB:   per(sum(each(cards, func(c card) amount { return c.Link.SendBytesPerS })), units.MiB),
	}
}

// sum is unknown if any term is: leaving one out would count it as zero.
func sum[T number](readings []telemetry.Reading[T]) telemetry.Reading[T] {
	var total T
	known := len(readings) > 0
	for _, r := range readings {
		total, known = total+r.Value, known && r.Known
	}
	return when(known, total)
}

// mean is that of the known readings.
func mean(readings []amount) amount {
	total, n := 0.0, 0.0
	for _, r := range readings {
		if r.Known {
			total, n = total+r.Value, n+1
		}
	}
	return when(n > 0, total/n)
}

func highest(readings []amount) (top amount) {
	for _, r := range readings {
		if r.Known && (!top.Known || r.Value > top.Value) {
			top = r
		}
	}
	return top
}
