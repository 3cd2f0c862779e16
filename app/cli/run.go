package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/client"
	"shale/app/models"
	"shale/app/terminal"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/picture"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/textfile"
	"shale/internal/units"
)

// mostPromptBytes bounds a prompt on standard input. It is far more than any context holds.
const mostPromptBytes = 32 * units.MiB

// inputPatience is how long run waits for its input without a word. A program may leave the pipe open by mistake.
const inputPatience = 5 * time.Second

// runFlags are the flags of `shale run`.
type runFlags struct {
	load        settings.Overrides
	request     engine.Request
	pictures    []string
	system      string
	temperature float64
	seed        int64
}

func runCommand() *cobra.Command {
	f := &runFlags{load: settings.Overrides{}, request: engine.Request{Client: "run", Transient: true}}
	cmd := &cobra.Command{
		Use:   `run MODEL ["prompt"]`,
		Short: "Chat with a model in the terminal, or have it answer one prompt",
		Long: "Answer a prompt, or without one start a conversation. MODEL is a name from `shale models`, a GGUF file, a folder, or a " +
			"Hugging Face name. A running Shale answers, unless a flag says how to load the model.\n\n" +
			"Text that is piped in goes before the prompt, or is the prompt if there is none or it is -. It may be UTF-8, or UTF-16 with a BOM, " +
			"up to 32 MiB. The answer goes to standard output; progress, thinking and speed go to standard error.\n\n" +
			conversationHelp,
		Example: `  shale run starter
  shale run starter "Why is the sky blue?"
  git diff | shale run qwen3:8b --think=off "Write a commit message"`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: firstArgument(completeModel(anyModel)),
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.system, "system", "", "a system prompt")
	flags.IntVar(&f.request.MaxTokens, "max-tokens", 0, "end a reply after this many tokens")
	flags.Float64Var(&f.temperature, "temperature", 0, "0 always takes the likeliest token (default: the model's own)")
	flags.Int64Var(&f.seed, "seed", 0, "repeat a sampled reply")
	flags.StringArrayVar(&f.pictures, "image", nil, "show the model the picture in this `file` with the first message; may be repeated")
	flags.VarPF((*thinking)(&f.request.Effort), "think", "", "think before answering; also --think=off, low, medium, high or max (default: the model's own)").NoOptDefVal = "on"
	_ = cmd.RegisterFlagCompletionFunc("think", cobra.FixedCompletions(thinkingLevels, cobra.ShellCompDirectiveNoFileComp)) // the flag is there
	addLoadFlags(flags, f.load)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) (err error) {
	model, words := args[0], args[1:]
	converses := len(words) == 0 && terminal.IsTerminal(cmd.InOrStdin())
	if cmd.Flags().Changed("think") && len(words) > 0 && slices.Contains(thinkingLevels, words[0]) {
		return fault.New(fault.Invalid, "%q would be taken for the prompt.", words[0]).Fix("Write --think=%s.", words[0])
	}
	message := chat.Message{Role: chat.User}
	if !converses {
		hint := time.AfterFunc(inputPatience, func() { fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for standard input to end...") })
		message.Text, err = readPrompt(words, cmd.InOrStdin())
		hint.Stop()
	}
	if err != nil {
		return err
	}
	for _, path := range f.pictures {
		p, err := picture.Open(path)
		if err != nil {
			return err
		}
		message.Pictures = append(message.Pictures, chat.Picture{Data: p.Bytes()})
	}
	opening := f.opening(cmd)
	request := opening
	request.Messages = append(slices.Clip(opening.Messages), message)
	if err := request.Validate(); err != nil {
		return err
	}
	return f.withModel(cmd, model, func(p printer) error {
		if converses {
			return converse(cmd.Context(), p, cmd.InOrStdin(), opening, message.Pictures)
		}
		_, err := p.answer(cmd.Context(), request)
		return err
	})
}

// opening is the request before its first message.
func (f *runFlags) opening(cmd *cobra.Command) engine.Request {
	request := f.request
	if f.system != "" {
		request.Messages = []chat.Message{{Role: chat.System, Text: f.system}}
	}
	if cmd.Flags().Changed("temperature") {
		request.Sampling.Temperature = &f.temperature
	}
	if cmd.Flags().Changed("seed") {
		request.Sampling.Seed = &f.seed
	}
	return request
}

// readPrompt joins the words, and puts whatever is piped in before them. The word - stands for standard input alone.
func readPrompt(words []string, stdin io.Reader) (string, error) {
	prompt := strings.Join(words, " ")
	if prompt == "-" || !terminal.IsTerminal(stdin) {
		text, err := readInput(stdin)
		switch {
		case errors.Is(err, syscall.EBADF) && prompt != "-": // nohup leaves an input that cannot be read
		case err != nil:
			return "", err
		case prompt == "-" || strings.TrimSpace(prompt) == "":
			prompt = text
		case strings.TrimSpace(text) != "":
			prompt = text + "\n\n" + prompt
		}
	}
	if strings.TrimSpace(prompt) == "" {
		return "", fault.New(fault.Invalid, "The prompt is empty.").Fix(`Write one, as in: shale run starter "Why is the sky blue?"`)
	}
	return prompt, nil
}

// readInput reads text as Notepad and PowerShell write it too: with a BOM, in UTF-16, with CRLF.
func readInput(stdin io.Reader) (string, error) {
	text, err := textfile.ReadAll(stdin, mostPromptBytes)
	if errors.Is(err, textfile.ErrTooLarge) {
		return "", fault.New(fault.TooLong, "The prompt is longer than %s.", units.Bytes(mostPromptBytes)).Fix("Shorten it.")
	}
	if err != nil {
		return "", fault.New(fault.Invalid, "Standard input cannot be read: %w.", err).Fix("Give the prompt as an argument.")
	}
	return strings.TrimRight(text, "\n"), nil
}

// withModel calls use with the running Shale if that can serve, and else loads the model.
func (f *runFlags) withModel(cmd *cobra.Command, model string, use func(printer) error) error {
	flags, p := f.load, printer{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	delegates := len(flags) == 0 || len(flags) == 1 && flags["downloads.speed_cap"] != ""
	flags["model"] = model
	flags["prompt_cache.disk"] = "off" // the command leaves no conversation on the disk
	a, err := app.Open(app.Options{Flags: flags})
	if err != nil {
		return err
	}
	defer a.Close()
	terminal.ReportSettings(stderr, a.Settings)
	if delegates {
		running, name, err := findRunning(ctx, a, model, stderr)
		if err != nil {
			return err
		}
		if name != "" {
			fmt.Fprintf(stderr, "The running Shale answers with %s.\n", name)
			p.generate = running.Generate
			p.model = name
			return use(p)
		}
	}
	if err := terminal.ShowLoad(stderr, a.Pool, a.Store, a.Setup.Start(ctx, model)); err != nil {
		return err
	}
	p.generate = a.Pool.Generate
	return use(p)
}

// findRunning returns the Shale that serves from this home, and its name for a model, which is downloaded if need be.
// The name is empty if no Shale is running, or it does not list the model.
func findRunning(ctx context.Context, a *app.App, model string, stderr io.Writer) (running client.Client, name string, err error) {
	running, found := client.Running(ctx, a.Store.Dir(), strings.TrimSpace(a.Settings.InEffect().API.Key))
	if !found {
		return running, "", nil
	}
	line := terminal.NewLine(stderr)
	defer line.Clear()
	files, err := a.Setup.Download(ctx, a.Library.Resolve(model), line.Tracker())
	if err != nil {
		return running, "", err
	}
	return running, running.NameOf(ctx, models.ExactName(files.ID)), nil
}
