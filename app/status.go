package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"shale/app/api/status"
	"shale/engine"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

const (
	// Shale answers its status routes from memory, even while it loads a model.
	statusPatience = 5 * time.Second
	maxStatusBytes = units.MiB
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
			ctx, cancel := context.WithTimeout(cmd.Context(), statusPatience)
			defer cancel()
			stored := storedAPI()
			if !cmd.Flags().Changed("port") {
				port = stored.Port
			}
			m, body, err := askStatus(ctx, port, strings.TrimSpace(stored.Key))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), body) // as it came, since the running Shale may be a newer one
			}
			printStatus(cmd.OutOrStdout(), port, m)
			return nil
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "the running Shale's port on 127.0.0.1, if not the one in the settings")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print its /metrics as JSON")
	return cmd
}

// askStatus reads /metrics. It asks who has the port first, so that the key goes to no other program.
func askStatus(ctx context.Context, port int, key string) (m status.Metrics, body json.RawMessage, err error) {
	switch {
	case port < 1 || port > math.MaxUint16:
		return m, nil, fault.New(fault.Invalid, "There is no port %d.", port).Fix("Give --port a number from 1 to 65535.")
	case strings.ContainsFunc(key, unicode.IsControl):
		return m, nil, fault.New(fault.Invalid, "SHALE_API_KEY has a line break or another control character in it.").Fix("Set it to the key alone.")
	}
	var health struct{ Service string }
	if _, body, err = getLocal(ctx, port, "/health", ""); err != nil {
		return m, nil, err
	}
	if json.Unmarshal(body, &health) != nil || health.Service != "shale" {
		return m, nil, errNotShale(port)
	}
	code, body, err := getLocal(ctx, port, "/metrics", key)
	const setKey = "Set SHALE_API_KEY to the key that it was started with."
	switch {
	case err != nil:
	case code == http.StatusUnauthorized && key == "":
		err = fault.New(fault.Invalid, "The Shale on port %d needs a key.", port).Fix(setKey)
	case code == http.StatusUnauthorized:
		err = fault.New(fault.Invalid, "The Shale on port %d refused the key.", port).Fix(setKey)
	case code != http.StatusOK || json.Unmarshal(body, &m) != nil || m.Live.State == "":
		err = fault.New(fault.Network, "The Shale on port %d gave no readable status (HTTP %d).", port, code).
			Fix("It may be of another version: restart it.")
	}
	return m, body, err
}

// getLocal uses a bare transport, which takes no proxy and follows no redirect.
func getLocal(ctx context.Context, port int, route, key string) (code int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, route), nil)
	if err != nil {
		return 0, nil, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err == nil {
		defer reply.Body.Close()
		if body, err = io.ReadAll(io.LimitReader(reply.Body, maxStatusBytes)); err == nil {
			return reply.StatusCode, body, nil
		}
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return 0, nil, ctx.Err()
	case ctx.Err() != nil:
		return 0, nil, fault.New(fault.Network, "The program on port %d does not answer.", port).
			Fix("If it is Shale, restart it; if not, give Shale's port with --port.")
	case op != nil && op.Op == "dial":
		return 0, nil, fault.New(fault.NotFound, "Shale is not running on port %d.", port).
			Fix("Start it with `shale` or `shale serve`, or give its port with --port.")
	}
	return 0, nil, errNotShale(port)
}

func errNotShale(port int) error {
	return fault.New(fault.Busy, "Port %d belongs to a program that is not Shale.", port).Fix("Give Shale's port with --port.")
}

func printStatus(w io.Writer, port int, m status.Metrics) {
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

func describeWork(m status.Metrics) string {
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
	}
	return "no model is loaded"
}

func atSpeed(rate telemetry.Reading[float64]) string {
	if !rate.Known {
		return ""
	}
	return fmt.Sprintf(" at %.1f a second", rate.Value)
}
