package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/api/compat"
	"shale/app/client"
	"shale/engine"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/units"
	"shale/telemetry"
)

func statusCommand() *cobra.Command {
	var (
		port   int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what the running Shale is doing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := clientOfHome(cmd.Context())
			if cmd.Flags().Changed("port") {
				c.Port = port
			}
			m, body, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), body) // as it came, since the running Shale may be a newer one
			}
			printStatus(cmd.OutOrStdout(), c.Port, m)
			return nil
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "the running Shale's port on 127.0.0.1, if it serves from another Shale home")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print its /metrics as JSON")
	return cmd
}

// clientOfHome is the way to the Shale that serves from this home, or else to the port in the settings. It creates nothing.
func clientOfHome(ctx context.Context) client.Client {
	home, err := installer.Home()
	if err != nil {
		slog.Debug("no settings", "error", err)
		return clientOf(settings.Default().WithEnvironment().API)
	}
	stored := clientOf(app.Settings(home, nil).InEffect().API)
	if running, found := client.Running(ctx, home, stored.Key); found {
		return running
	}
	return stored
}

func clientOf(api settings.API) client.Client {
	return client.Client{Port: api.Port, Key: strings.TrimSpace(api.Key)}
}

func printStatus(w io.Writer, port int, m compat.Metrics) {
	e, h := m.Engine, m.Hardware
	fmt.Fprintf(w, "%s is running at http://127.0.0.1:%d/v1\n", strings.TrimSpace("Shale "+e.Version.Value), port)
	printRow(w, "State", describeWork(m))
	printRow(w, "Model", e.Model.Value)
	if e.MaxContext.Known {
		printRow(w, "Context", units.Count(e.MaxContext.Value)+" tokens")
	}
	printRow(w, "Placement", e.Placement.Value)
	printRow(w, "Problem", e.Error.Value)
	if e.ExpertHitRate.Known {
		printRow(w, "Expert hits", fmt.Sprintf("%.0f%%", 100*e.ExpertHitRate.Value))
	}
	if v := m.Vision; v != nil {
		printRow(w, "Pictures", fmt.Sprintf("%s read on %s", units.Count(int(v.Images)), v.Device.Value))
	}
	for _, other := range m.Models {
		if !other.Default {
			printRow(w, "Also", describeOther(other))
		}
	}
	printRow(w, "Requests", fmt.Sprintf("%s finished, %d waiting", units.Count(int(m.Totals.Requests)), m.Live.Queued))
	if len(m.Requests) > 0 && m.Requests[0].DecodeTokS.Known {
		printRow(w, "Last reply", units.Count(m.Requests[0].OutputTokens)+" tokens"+atSpeed(m.Requests[0].DecodeTokS))
	}
	printRow(w, "CPU", shown("%.0f%%", h.CPU))
	printRow(w, "RAM", usedOf(h.RAMUsed, h.RAMTotal))
	for _, g := range h.GPUs {
		name := g.Name
		if g.Engine != nil {
			name += " (in use)"
		}
		printRow(w, fmt.Sprintf("GPU %d", g.Index), fmt.Sprintf("%s: load %s, VRAM %s, temperature %s, power %s, PCIe %v",
			name, shown("%.0f%%", g.Util), usedOf(g.MemUsed, g.MemTotal), shown("%.0f °C", g.Temp), shown("%.0f W", g.Power),
			telemetry.LinkMode{Generation: g.PCIeGenMax, Width: g.PCIeWidthMax}))
		printRow(w, "", g.Problem.Value)
	}
}

func describeOther(m compat.LoadedModel) string {
	text := fmt.Sprintf("%s: %s", m.Model, m.State)
	if m.MaxContext.Known {
		text += fmt.Sprintf(", with a context of %s tokens. %s", units.Count(m.MaxContext.Value), m.Placement.Value)
	}
	return text
}

func describeWork(m compat.Metrics) string {
	switch l := m.Live; {
	case m.Engine.State == engine.Failed && l.State != "unloaded":
		return "cannot answer"
	case m.Engine.State == engine.Loading:
		return strings.TrimSuffix("loading: "+l.Phase.Value, ": ")
	case l.Running > 1:
		return fmt.Sprintf("answering %d requests%s", l.Running, atSpeed(m.Hardware.TokS))
	case l.PromptRead.Known:
		return fmt.Sprintf("reading a prompt: %s of %s tokens%s",
			units.Count(l.PromptRead.Value), units.Count(l.PromptTotal.Value), atSpeed(l.PrefillTokSMean))
	case l.Generated.Known:
		return fmt.Sprintf("writing a reply: %s tokens%s", units.Count(l.Generated.Value), atSpeed(l.TokS))
	case m.Engine.State == engine.Ready || m.Engine.State == engine.Working:
		return "idle"
	case len(m.Models) > 0:
		return "the default model is not loaded"
	}
	return "no model is loaded"
}

func atSpeed(rate telemetry.Reading[float64]) string {
	if !rate.Known {
		return ""
	}
	return fmt.Sprintf(" at %.1f a second", rate.Value)
}
