package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"shale/app"
	"shale/app/setup"
	"shale/app/terminal"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// terminalSetup is the setup in a terminal. It calls what the dialogs call, and asks nothing that a flag has answered.
type terminalSetup struct {
	app   *app.App
	flags setupFlags
	in    *bufio.Scanner
	out   io.Writer
	draft settings.Settings
}

func newTerminalSetup(a *app.App, flags setupFlags, in io.Reader, out io.Writer) *terminalSetup {
	return &terminalSetup{app: a, flags: flags, in: bufio.NewScanner(in), out: out}
}

// run returns nothing if the user declines at the end.
func (v *terminalSetup) run(ctx context.Context) (got installed, err error) {
	if err := v.prepare(ctx); err != nil {
		return got, err
	}
	if ok, err := v.confirm(ctx, "Go ahead?", true); !ok || err != nil {
		fmt.Fprintln(v.out, "Nothing was changed.")
		return got, err
	}
	ended := make(chan error, 1)
	go func() { ended <- v.app.Setup.Install(ctx, v.draft) }()
	if err := terminal.ShowLoad(v.out, v.app.Pool, v.app.Store, ended); err != nil {
		return got, err
	}
	fmt.Fprintf(v.out, "The settings are in %s. Start Shale with `shale`, or without a window with `shale serve`.\n", v.app.Settings.SettingsPath())
	got.Model = v.app.Pool.Stats().Model.Path
	got.Runtime, err = v.app.Store.Runtimes.Present()
	return got, err
}

// prepare makes the draft and prints its plan. It changes nothing.
func (v *terminalSetup) prepare(ctx context.Context) error {
	if err := v.app.Settings.SettingsErr(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{v.begin, v.cards, v.model, v.images, v.plan, v.check} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (v *terminalSetup) begin(ctx context.Context) (err error) {
	var notes []string
	if v.flags.strata != "" {
		v.draft, notes, err = v.app.Setup.ImportStrata(ctx, v.flags.strata)
	} else {
		v.draft, notes, err = v.app.Setup.Propose(ctx)
	}
	if err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(v.out, note)
	}
	v.draft = v.draft.With("", v.flags.choices)
	for _, path := range []*string{&v.draft.MMProj, &v.draft.Engine.DraftModel} {
		if *path != "" {
			*path = installer.TypedPath(*path) // it is going to be stored
		}
	}
	return v.app.Settings.Check(v.draft)
}

// ask repeats a question until take accepts the answer. An empty answer takes the default.
func (v *terminalSetup) ask(ctx context.Context, question, usual string, take func(answer string) error) error {
	if v.flags.yes {
		return take(usual)
	}
	for {
		fmt.Fprintf(v.out, "%s [%s] ", question, usual)
		read := make(chan bool, 1)
		go func() { read <- v.in.Scan() }() // a read of the terminal cannot be cancelled; the process ends instead
		select {
		case <-ctx.Done():
			return ctx.Err()
		case ok := <-read:
			if !ok {
				return fault.New(fault.Invalid, "The input ended before the setup did.").Fix("Add --yes to go on without questions.")
			}
		}
		err := take(cmp.Or(strings.Trim(v.in.Text(), " \t\ufeff"), usual))
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		terminal.Report(v.out, err)
	}
}

func (v *terminalSetup) confirm(ctx context.Context, question string, usual bool) (yes bool, err error) {
	err = v.ask(ctx, question, map[bool]string{true: "yes", false: "no"}[usual], func(answer string) error {
		answer = strings.ToLower(answer)
		yes = answer == "y" || answer == "yes"
		if !yes && answer != "n" && answer != "no" {
			return fault.New(fault.Invalid, "%q is neither yes nor no.", answer).Fix("Type y or n.")
		}
		return nil
	})
	return yes, err
}

func (v *terminalSetup) cards(ctx context.Context) error {
	pc := v.app.Setup.Survey(ctx)
	fmt.Fprintf(v.out, "RAM: %s, of which %s is free.\n", units.Bytes(pc.TotalRAMBytes), units.Bytes(pc.FreeRAMBytes))
	for i, c := range pc.Cards {
		fmt.Fprintln(v.out, strings.TrimSpace(fmt.Sprintf("Card %d: %s, %s. %s", i, c.Name, units.Bytes(c.TotalBytes), c.Problem)))
	}
	if len(pc.Cards) == 0 {
		fmt.Fprintln(v.out, "No graphics card was found, so the model runs on the CPU.")
	}
	e := &v.draft.Engine
	take := func(answer string) (err error) {
		var keys []string
		if answer != options.Auto {
			if keys, err = pc.Resolve(strings.Split(answer, ",")); err != nil {
				return err
			}
		}
		if len(keys) != len(e.Split) {
			e.Split = nil
		}
		e.Cards = keys
		return nil
	}
	usual := cmp.Or(strings.Join(e.Cards, ","), options.Auto)
	if len(pc.Machine().Cards) < 2 || e.CPUOnly || v.flags.choices["engine.gpus"] != "" {
		return take(usual)
	}
	return v.ask(ctx, "Which cards? Give their numbers, such as 0,1.", usual, take)
}

func (v *terminalSetup) model(ctx context.Context) error {
	if v.flags.choices["model"] != "" || v.flags.strata != "" {
		return nil
	}
	offers := v.app.Setup.Offers(ctx, v.draft)
	if v.app.Settings.Settings().Model != v.draft.Model {
		v.draft = v.draft.For(setup.FirstChoice(offers)).With("", v.flags.choices) // for the cards as they are chosen now
	}
	if v.flags.yes {
		return nil
	}
	rows := [][]string{{"#", "MODEL", "SIZE", "QUALITY", "ON THIS PC", "LICENCE"}}
	for i, o := range offers {
		rows = append(rows, []string{strconv.Itoa(i + 1), o.ShortName, units.Bytes(o.Bytes), quality(o.Model), standing(o), o.Licence})
	}
	fmt.Fprintln(v.out)
	terminal.Table(v.out, rows)
	return v.ask(ctx, "Which model? Give its number or name, a path or a Hugging Face name.", v.draft.Model, func(answer string) error {
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(offers) {
			answer = offers[n-1].ID
		}
		draft := v.draft.For(answer).With("", v.flags.choices)
		offer, err := v.app.Setup.Inspect(ctx, draft)
		switch {
		case err != nil:
			return err
		case offer.Fit == installer.TooLarge:
			return fault.New(fault.TooLarge, "%s is too large.", offer.Name).Fix("%s", offer.Reason)
		}
		v.draft = draft
		return nil
	})
}

func quality(m installer.Model) string {
	if m.Quality == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f", m.Quality)
}

func standing(o installer.Offer) string {
	words := []string{string(o.Fit)}
	if o.Basis == installer.BySize && o.Fit != installer.FitUnknown {
		words[0] = "probably " + words[0]
	}
	if o.Recommended {
		words = append(words, "recommended")
	}
	if o.Installed || o.Partial {
		words = append(words, state(o.Model))
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ", ")
}

func (v *terminalSetup) images(ctx context.Context) error {
	offer, err := v.app.Setup.Inspect(ctx, v.draft)
	if err != nil {
		return err
	}
	if e := &v.draft.Engine; offer.Images && v.flags.choices["engine.vision"] == "" {
		question := "Should it read pictures?"
		if offer.EncoderBytes > 0 {
			question += " That adds " + units.Bytes(offer.EncoderBytes) + " to the download."
		}
		wanted, err := v.confirm(ctx, question, e.Vision != options.VisionOff)
		switch {
		case err != nil:
			return err
		case !wanted:
			e.Vision = options.VisionOff
		case e.Vision == options.VisionOff:
			e.Vision = ""
		}
	}
	fmt.Fprintf(v.out, "\nModel: %s", offer.Name)
	if offer.MissingBytes > 0 {
		fmt.Fprintf(v.out, ", with %s to download", units.Bytes(offer.MissingBytes))
	}
	if offer.Licence != "" {
		fmt.Fprintf(v.out, ". Licence: %s", offer.Licence)
	}
	fmt.Fprintln(v.out, ".")
	if folder, free, err := v.app.Setup.DownloadRoom(); err == nil && offer.MissingBytes > 0 {
		fmt.Fprintf(v.out, "It goes to %s, where %s is free.\n", folder, units.Bytes(free))
	}
	printSpeed(v.out, offer.Speed)
	return nil
}

func (v *terminalSetup) check(ctx context.Context) error {
	return v.app.Setup.CheckInstall(ctx, v.draft)
}

func (v *terminalSetup) plan(ctx context.Context) error {
	p, err := v.app.Setup.Plan(ctx, v.draft)
	if offer, _ := v.app.Setup.Inspect(ctx, v.draft); offer.Basis == installer.BySize && (err == nil || errors.Is(err, fault.TooLarge)) {
		fmt.Fprintln(v.out, offer.Reason) // a guess has no figures to show, and is no ground to refuse
		return nil
	}
	if err != nil {
		return err
	}
	for _, reason := range p.Reasons {
		fmt.Fprintln(v.out, reason.Text)
	}
	for _, note := range p.Notes {
		fmt.Fprintln(v.out, note)
	}
	return nil
}
