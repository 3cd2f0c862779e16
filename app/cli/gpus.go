package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"shale/installer"
	"shale/internal/units"
	"shale/telemetry"
)

const unknown = "unknown"

// machineReport is what `shale gpus --json` prints.
type machineReport struct {
	GPUs []telemetry.Card `json:"gpus"`
	Host telemetry.Host   `json:"host"`
}

func gpusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "gpus",
		Short: "Show each graphics card's load, memory, temperature, power and PCIe link",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var o telemetry.Options
			if store, err := installer.Open(); err == nil { // without Shale's folder, only the disk is unknown
				o.Folder = store.Dir()
			}
			machine := telemetry.Read(cmd.Context(), o)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), machineReport{machine.Cards, machine.Host})
			}
			printMachine(cmd.OutOrStdout(), machine)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the readings as JSON")
	return cmd
}

func printMachine(w io.Writer, machine telemetry.Snapshot) {
	if len(machine.Cards) == 0 {
		fmt.Fprintf(w, "No graphics card was found. Shale looked at %s.\n", telemetry.Sought())
		fmt.Fprint(w, "If there is a card, install its driver; in a container or a virtual machine, pass it in.\n\n")
	}
	for i, card := range machine.Cards {
		printCard(w, i, card)
		fmt.Fprintln(w)
	}
	h := machine.Host
	fmt.Fprintln(w, "Host")
	printRow(w, "CPU", cmp.Or(h.CPUName, unknown))
	printRow(w, "Cores", shown("%d", h.Cores))
	printRow(w, "Threads", shown("%d", h.Threads))
	printRow(w, "Load", shown("%.0f%%", h.CPUPercent))
	printRow(w, "RAM", usedOf(h.RAMUsedBytes, h.RAMTotalBytes))
	printRow(w, "Free disk", usedOf(h.DiskFreeBytes, h.DiskTotalBytes))
}

func printCard(w io.Writer, index int, c telemetry.Card) {
	fmt.Fprintf(w, "GPU %d: %s\n", index, c.Name)
	printRow(w, "Address", c.PCI)
	if c.Asleep {
		printRow(w, "State", "asleep")
	}
	printRow(w, "Load", shown("%.0f%%", c.LoadPercent))
	printRow(w, "VRAM", usedOf(c.VRAMUsedBytes, c.VRAMTotalBytes))
	if c.GTTUsedBytes.Known || c.GTTTotalBytes.Known {
		printRow(w, "Shared RAM", usedOf(c.GTTUsedBytes, c.GTTTotalBytes))
	}
	printRow(w, "Temperature", shown("%.0f °C", c.TemperatureCelsius))
	printRow(w, "Power", partOf(shown("%.0f W", c.PowerWatts), shown("%.0f W", c.PowerLimitWatts)))
	switch link := c.Link; {
	case c.Integrated:
		printRow(w, "PCIe", "none (integrated)")
	case link.Now != link.Slot && link.Now != telemetry.LinkMode{}:
		printRow(w, "PCIe", fmt.Sprintf("%v (now %v)", link.Slot, link.Now))
	default:
		printRow(w, "PCIe", link.String())
	}
	printRow(w, "Read by", strings.Join(c.Readers, ", "))
	printRow(w, "Hint", c.Link.Hint)
	printRow(w, "Problem", c.Problem)
}

// printRow leaves out a row that has nothing to say.
func printRow(w io.Writer, label, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-12s %s\n", label, value)
	}
}

func shown[T any](format string, r telemetry.Reading[T]) string {
	if !r.Known {
		return unknown
	}
	return fmt.Sprintf(format, r.Value)
}

func usedOf(part, whole telemetry.Reading[int64]) string {
	size := func(r telemetry.Reading[int64]) string {
		if !r.Known {
			return unknown
		}
		return units.Bytes(r.Value)
	}
	return partOf(size(part), size(whole))
}

func partOf(part, whole string) string {
	if whole == unknown {
		return part
	}
	return part + " of " + whole
}
