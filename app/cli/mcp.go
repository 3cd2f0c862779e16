package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"shale/app"
	"shale/app/api/compat"
	"shale/app/client"
	"shale/app/mcp"
	"shale/installer"
	"shale/installer/agents"
	"shale/installer/settings"
	"shale/internal/fault"
)

func mcpCommand() *cobra.Command {
	flags := settings.Overrides{}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an agent install, start and watch Shale, as an MCP server on standard input and output",
		Args:  cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			return mcp.Serve(cmd.Context(), mcpService{a}, mcp.Options{Home: a.Store.Dir(), Version: app.Version()}, cmd.InOrStdin(), cmd.OutOrStdout())
		}),
	}
	addClientFlag(cmd.Flags(), flags)
	return cmd
}

// mcpService is the app in the terms of the MCP tools.
type mcpService struct{ app *app.App }

func (s mcpService) Find(ctx context.Context) (agents.Server, error) {
	if err := s.app.Settings.SettingsErr(); err != nil { // the port and the key may be what cannot be read
		return agents.Server{}, err
	}
	return s.client().Find(ctx)
}

func (s mcpService) client() client.Client { return clientOf(s.app.Settings.InEffect().API) }

func (s mcpService) Connect(ctx context.Context, request agents.Request) (agents.Connection, error) {
	return s.app.Setup.ConnectAgents(ctx, request, 0)
}

func (s mcpService) Status(ctx context.Context) (mcp.Status, error) {
	c := s.client()
	m, _, err := c.Status(ctx)
	if err != nil {
		return mcp.Status{}, err
	}
	var text strings.Builder
	printStatus(&text, c.Port, m)
	busy := slices.ContainsFunc(m.Models, func(other compat.LoadedModel) bool { return other.Running+other.Queued > 0 })
	return mcp.Status{Text: text.String(), Work: describeWork(m), Busy: busy || m.Live.Running+m.Live.Queued > 0}, nil
}

func (s mcpService) Models(ctx context.Context) (offers []installer.Offer, chosen string, err error) {
	now := s.app.Settings.Settings()
	return s.app.Setup.Offers(ctx, now), now.Model, ctx.Err()
}

// Plan takes the steps of `shale setup --yes` up to its last question.
func (s mcpService) Plan(ctx context.Context, args []string) (model, plan string, err error) {
	f, flags := setupFlags{choices: settings.Overrides{}, yes: true}, pflag.NewFlagSet("setup", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	addModelFlags(flags, f.choices)
	if err := flags.Parse(args); err != nil {
		return "", "", fault.New(fault.Invalid, "An answer is wrong: %w", err)
	} else if flags.ArgsLenAtDash() >= 0 || flags.NArg() > 0 {
		return "", "", fault.New(fault.Invalid, "Not all of %q are flags.", args).Fix("Write each as --name=value.")
	}
	s.app.Setup.FreshSurvey(ctx) // a stop may just have freed memory
	var text strings.Builder
	v := newTerminalSetup(s.app, f, strings.NewReader(""), &text)
	err = v.prepare(ctx)
	if runtime, _ := s.app.Store.Runtimes.Present(); runtime == "" { // a wrong SHALE_RUNTIME is reported by the load
		text.WriteString("A runtime for this PC's cards is downloaded too.\n")
	}
	return v.draft.Model, text.String(), err
}

func (s mcpService) Launch(ctx context.Context, model string) (mcp.Launch, error) {
	now := s.app.Settings.InEffect()
	model = cmp.Or(model, now.Model)
	if model == "" {
		return mcp.Launch{}, fault.New(fault.NoModel, "No model is chosen.").Fix("Call install first.")
	}
	d, err := s.app.Library.Store().Describe(ctx, s.app.Library.Resolve(model))
	if err != nil {
		return mcp.Launch{}, err
	}
	if runtime, err := s.app.Store.Runtimes.Present(); err != nil || runtime == "" || !d.Installed {
		return mcp.Launch{}, cmp.Or(err, fault.New(fault.NotFound, "%s or its runtime is not installed.", d.ID).Fix("Call install first."))
	}
	args := []string{"serve", "--port=" + strconv.Itoa(now.API.Port), "--model=" + d.ID}
	if d.EncoderBytes > 0 && s.app.Library.Settings(d.ID).MMProj == "" { // its encoder is not downloaded
		args = append(args, "--vision=off")
	}
	return mcp.Launch{ID: s.app.Library.NameOf(d.ID), Args: args}, nil
}
