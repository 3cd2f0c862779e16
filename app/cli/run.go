package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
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

func runCommand() *cobra.Command {
	var (
		flags       = settings.Overrides{}
		images      []string
		request     = engine.Request{Client: "run", Transient: true}
		system      string
		temperature float64
		seed        int64
	)
	cmd := &cobra.Command{
		Use:   `run MODEL "prompt"`,
		Short: "Answer one prompt in the terminal",
		Long: "Answer one prompt. MODEL is " + modelHelp + ".\nA running Shale answers it, unless a flag says how to load the model.\nText that is piped in goes before the prompt; a prompt of - is that text alone. " +
			"The answer goes to standard output; progress, thinking and speed go to standard error.",
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			hint := time.AfterFunc(inputPatience, func() { fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for standard input to end...") })
			prompt, err := readPrompt(args[1:], cmd.InOrStdin())
			hint.Stop()
			if err != nil {
				return err
			}
			if system != "" {
				request.Messages = append(request.Messages, chat.Message{Role: chat.System, Text: system})
			}
			message := chat.Message{Role: chat.User, Text: prompt}
			for _, path := range images {
				p, err := picture.Open(path)
				if err != nil {
					return err
				}
				message.Pictures = append(message.Pictures, chat.Picture{Data: p.Bytes()})
			}
			request.Messages = append(request.Messages, message)
			if cmd.Flags().Changed("temperature") {
				request.Sampling.Temperature = &temperature
			}
			if cmd.Flags().Changed("seed") {
				request.Sampling.Seed = &seed
			}
			return answer(cmd, args[0], flags, request)
		},
	}
	cmd.Flags().StringVar(&system, "system", "", "a system prompt")
	cmd.Flags().IntVar(&request.MaxTokens, "max-tokens", 0, "end the reply after this many tokens")
	cmd.Flags().Float64Var(&temperature, "temperature", 0, "0 always takes the likeliest token (default: the model's own)")
	cmd.Flags().Int64Var(&seed, "seed", 0, "repeat a sampled reply")
	cmd.Flags().StringArrayVar(&images, "image", nil, "show the model the picture in this `file` before the prompt; may be repeated")
	addLoadFlags(cmd.Flags(), flags)
	return cmd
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

// generator is the pool's Generate, or a running Shale's.
type generator func(context.Context, engine.Request, func(engine.Event)) (engine.Result, error)

func answer(cmd *cobra.Command, model string, flags settings.Overrides, request engine.Request) error {
	if err := request.Validate(); err != nil {
		return err
	}
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	delegates := len(flags) == 0 || len(flags) == 1 && flags["downloads.speed_cap"] != ""
	flags["model"] = model
	flags["prompt_cache.disk"] = "off" // one answer leaves no conversation on the disk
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
			request.Model = name
			return printAnswer(cmd, running.Generate, request)
		}
	}
	if err := terminal.ShowLoad(stderr, a.Pool, a.Store, a.Setup.Start(ctx, model)); err != nil {
		return err
	}
	return printAnswer(cmd, a.Pool.Generate, request)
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

func printAnswer(cmd *cobra.Command, generate generator, request engine.Request) error {
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	var open io.Writer // the stream whose last line has not ended
	result, err := generate(cmd.Context(), request, func(e engine.Event) {
		if e.Text == "" {
			return
		}
		w := stdout
		if e.Kind == engine.Thinking {
			w = stderr
		}
		if open != nil && open != w {
			fmt.Fprintln(open)
		}
		open = w
		fmt.Fprint(w, e.Text)
	})
	if open != nil {
		fmt.Fprintln(open)
	}
	if err == nil {
		fmt.Fprintln(stderr, summary(result))
	}
	return err
}

func summary(r engine.Result) string {
	text := fmt.Sprintf("Prompt: %s tokens at %.0f a second. Reply: %s tokens", units.Count(r.PromptTokens), r.PrefillRate(), units.Count(r.ReplyTokens))
	if rate := r.ReplyRate(); rate > 0 {
		text += fmt.Sprintf(" at %.1f a second", rate)
	}
	if r.Finish == engine.FinishLength {
		text += ", cut off by --max-tokens or the end of the context"
	}
	if r.Pictures > 0 {
		text += fmt.Sprintf(". Pictures: %s of the prompt's tokens, encoded in %.1f s", units.Count(r.PictureTokens), r.EncodeTime.Seconds())
	}
	return text + "."
}
