package app

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"shale/app/mcp"
	"shale/installer"
	"shale/installer/agents"
	"shale/internal/fault"
)

func mcpCommand() *cobra.Command {
	flags := overrides{}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an agent install, start and watch Shale, as an MCP server on standard input and output",
		Args:  cobra.NoArgs,
		RunE: withService(flags, func(cmd *cobra.Command, s *service, _ []string) error {
			return mcp.Serve(cmd.Context(), mcpService{s}, mcp.Options{Home: s.store.Dir(), Version: version}, cmd.InOrStdin(), cmd.OutOrStdout())
		}),
	}
	flags.addClient(cmd.Flags())
	return cmd
}

// mcpService is the service in the terms of the MCP tools.
type mcpService struct{ *service }

func (s mcpService) Find(ctx context.Context) (agents.Server, error) {
	if err := s.SettingsErr(); err != nil { // the port and the key may be what cannot be read
		return agents.Server{}, err
	}
	a := s.InEffect().API
	return findServer(ctx, a.Port, a.Key)
}

func (s mcpService) Status(ctx context.Context) (mcp.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	a := s.InEffect().API
	m, _, err := askStatus(ctx, a.Port, strings.TrimSpace(a.Key))
	if err != nil {
		return mcp.Status{}, err
	}
	var text strings.Builder
	printStatus(&text, a.Port, m)
	return mcp.Status{Text: text.String(), Work: describeWork(m), Busy: m.Live.Running+m.Live.Queued > 0}, nil
}

func (s mcpService) Models(ctx context.Context) (offers []installer.Offer, chosen string, err error) {
	now := s.Settings()
	return s.Offers(ctx, now), now.Model, ctx.Err()
}

// Plan takes the steps of `shale setup --yes` up to its last question.
func (s mcpService) Plan(ctx context.Context, args []string) (model, plan string, err error) {
	f, flags := setupFlags{choices: overrides{}, yes: true}, pflag.NewFlagSet("setup", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	f.choices.addModel(flags)
	f.choices.addLoad(flags)
	if err := flags.Parse(args); err != nil {
		return "", "", fault.New(fault.Invalid, "An answer is wrong: %w", err)
	} else if flags.ArgsLenAtDash() >= 0 || flags.NArg() > 0 {
		return "", "", fault.New(fault.Invalid, "Not all of %q are flags.", args).Fix("Write each as --name=value.")
	}
	s.survey(ctx, 0) // a stop may just have freed memory
	var text strings.Builder
	v := newInterview(s.service, f, strings.NewReader(""), &text)
	err = v.prepare(ctx)
	if runtime, _ := s.store.Runtimes.Present(); runtime == "" { // a wrong SHALE_RUNTIME is reported by the load
		text.WriteString("A runtime for this PC's cards is downloaded too.\n")
	}
	return v.draft.Model, text.String(), err
}

func (s mcpService) Launch(ctx context.Context, model string) (mcp.Launch, error) {
	now := s.InEffect()
	if model = cmp.Or(model, now.Model); model == "" {
		return mcp.Launch{}, fault.New(fault.NoModel, "No model is chosen.").Fix("Call install first.")
	}
	d, err := s.models().Describe(ctx, model)
	if err != nil {
		return mcp.Launch{}, err
	}
	if runtime, err := s.store.Runtimes.Present(); err != nil || runtime == "" || !d.Installed {
		return mcp.Launch{}, cmp.Or(err, fault.New(fault.NotFound, "%s or its runtime is not installed.", d.ID).Fix("Call install first."))
	}
	args := []string{"serve", "--port=" + strconv.Itoa(now.API.Port), "--model=" + d.ID}
	if d.EncoderBytes > 0 && now.For(d.ID).MMProj == "" { // its encoder is not downloaded
		args = append(args, "--vision=off")
	}
	return mcp.Launch{ID: displayID(d.ID), Args: args}, nil
}
