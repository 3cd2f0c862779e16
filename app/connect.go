package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"shale/installer/agents"
	"shale/internal/fault"
	"shale/internal/options"
)

func connectCommand() *cobra.Command {
	flags := overrides{}
	var write, check, asJSON bool
	cmd := &cobra.Command{
		Use:   "connect [claude|codex|opencode|qwen]",
		Short: "Show, write or try the settings that point a coding agent at Shale",
		Args:  cobra.MaximumNArgs(1),
		RunE: withService(flags, func(cmd *cobra.Command, s *service, args []string) error {
			out, wish := cmd.OutOrStdout(), agents.Wish{Agent: strings.Join(args, ""), Write: write, Check: check}
			if check && isTerminal(cmd.ErrOrStderr()) {
				fmt.Fprintln(cmd.ErrOrStderr(), "Asking the model...")
			}
			got, err := s.Connect(cmd.Context(), wish)
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(out, got)
			default:
				printConnection(out, got, wish)
			}
			if err == nil && !got.Passed() {
				return exitCode(exitFailed)
			}
			return err
		}),
	}
	flags.addClient(cmd.Flags())
	cmd.Flags().BoolVar(&write, "write", false, "put the settings into the agent's own file, after making a backup")
	cmd.Flags().BoolVar(&check, "check", false, "try a prompt and a tool call as the agent would")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// addClient adds the flag of a command that asks a running Shale.
func (o overrides) addClient(flags *pflag.FlagSet) {
	o.add(flags, "port", "api.port", "int", "Shale's port on 127.0.0.1, if not the one in the settings")
}

// Connect shows, writes or checks the settings of coding agents.
func (s *service) Connect(ctx context.Context, wish agents.Wish) (agents.Connection, error) {
	server, err := s.describeServer(ctx)
	if err != nil {
		return agents.Connection{}, err
	}
	if wish.Write && s.SettingsErr() != nil { // the port and the key may be what cannot be read
		return agents.Connection{}, s.SettingsErr()
	}
	return agents.Connect(ctx, server, wish)
}

// describeServer describes the running Shale, which may be this process, or else the one that the settings would start.
func (s *service) describeServer(ctx context.Context) (agents.Server, error) {
	now := s.InEffect()
	port := now.API.Port
	if own, _ := s.API(); own != "" {
		_, _ = fmt.Sscanf(own, "http://127.0.0.1:%d", &port) // else the setting's stands
	}
	server, err := findServer(ctx, port, now.API.Key)
	if err != nil {
		return server, err
	}
	warn := func(text string) { server.Warnings = append(server.Warnings, text) }
	if now.API.Port == 0 {
		warn("The port changes with each start. Give the setting api.port a number.")
	}
	if !server.Running {
		server.Model = displayID(now.Model)
	}
	if server.Model == "" {
		warn("No model is chosen yet, so the size of the context is missing. Run the setup, and connect again.")
		return server, nil
	}
	if !server.Loaded && server.Model == displayID(now.Model) {
		offer, _ := s.Inspect(ctx, now) // a model that is gone has no images
		server.Images = now.Engine.Vision != options.VisionOff && (offer.Images || now.MMProj != "")
		if server.ContextTokens = cmp.Or(server.ContextTokens, now.Engine.ContextTokens); server.ContextTokens == 0 {
			p, _ := s.Plan(ctx, now) // without a plan, the context stays unknown
			server.ContextTokens = p.ContextTokens
		}
	}
	if server.ContextTokens == 0 {
		warn("The size of the context is not known. Connect again once the model is loaded.")
	}
	return server, ctx.Err()
}

// findServer asks who has the port. If no Shale has, the server is not Running, and warns of it.
func findServer(ctx context.Context, port int, keys string) (agents.Server, error) {
	server := agents.Server{URL: fmt.Sprintf("http://127.0.0.1:%d", port)}
	if port < 1 || port > math.MaxUint16 {
		return server, fault.New(fault.Invalid, "Clients need a fixed port, which %d is not.", port).
			Fix("Give the setting api.port a number, or name the running Shale's with --port.")
	}
	for key := range strings.SplitSeq(keys, ",") {
		server.Key = cmp.Or(server.Key, strings.TrimSpace(key))
	}
	brief, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	var health struct {
		Service, Model string
		Loaded, Images bool
		Context        int  `json:"max_context"`
		Keyed          bool `json:"api_key"`
	}
	_, body, err := getLocal(brief, port, "/health", "")
	if err == nil && (json.Unmarshal(body, &health) != nil || health.Service != "shale") {
		err = errNotShale(port)
	}
	switch {
	case errors.Is(err, fault.NotFound):
		server.Warnings = []string{"Shale is not running, so these are its stored settings. Start it before the agent."}
	case err != nil:
		return server, err
	case health.Keyed && server.Key == "":
		return server, fault.New(fault.Invalid, "The Shale on port %d needs a key.", port).Fix("Set SHALE_API_KEY to the key that it was started with.")
	default:
		server.Running, server.Loaded = true, health.Loaded
		server.Model, server.ContextTokens, server.Images = health.Model, health.Context, health.Images
	}
	return server, nil
}

func printConnection(w io.Writer, c agents.Connection, wish agents.Wish) {
	for _, a := range c.Agents {
		if !wish.Write && !wish.Check {
			fmt.Fprintf(w, "%s, in %s:\n\n%s\n", a.Name, a.Path, a.Text)
		}
		switch {
		case a.Outcome != nil:
			fmt.Fprintln(w, a.Outcome.Summary)
		case a.Written:
			fmt.Fprintf(w, "%s has these settings.\n", a.Name)
		default:
			fmt.Fprintf(w, "%s does not have these settings yet: `shale connect %s --write` adds them.\n", a.Name, a.ID)
		}
		for _, step := range a.Steps {
			fmt.Fprintf(w, "%-4s  %s: %s\n", map[bool]string{true: "OK", false: "FAIL"}[step.Passed], step.Name, step.Detail)
		}
		for _, warning := range a.Warnings {
			fmt.Fprintln(w, "Warning:", warning)
		}
		if len(c.Agents) > 1 {
			fmt.Fprintln(w)
		}
	}
	for _, warning := range c.Server.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
}
