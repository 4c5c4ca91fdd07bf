package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// format is the value of -o. It is empty for text.
type format string

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("expected json or yaml")
	}
	*f = format(value)
	return nil
}

// console talks to the user. With -o, standard output holds only the result, and the rest goes to standard error.
type console struct {
	genericiooptions.IOStreams

	format      format
	yes, dryRun bool
	// width is 0 unless the output is a terminal, so that lines in a pipe stay whole.
	width int
	mu    sync.Mutex
}

func newConsole(streams genericiooptions.IOStreams) *console {
	c := &console{IOStreams: streams}
	if file, ok := streams.Out.(*os.File); ok {
		c.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return c
}

func (c *console) text() io.Writer {
	if c.format != "" {
		return c.ErrOut
	}
	return c.Out
}

// say prints a paragraph. Its leading spaces indent all of it.
func (c *console) say(format string, args ...any) { c.write(c.text(), fmt.Sprintf(format, args...)) }

var command = regexp.MustCompile(`: (kubectl .*)`)

func (c *console) write(w io.Writer, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.width > 0 {
		text = command.ReplaceAllString(text, ":\n  $1")
	}
	for line := range strings.SplitSeq(text, "\n") {
		body := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(body)]
		// A command stays on one line, to be copied.
		if c.width > len(indent)+20 && len(line) > c.width && !strings.HasPrefix(body, "kubectl ") {
			body = wordwrap.WrapString(body, uint(c.width-len(indent)))
		}
		for part := range strings.SplitSeq(body, "\n") {
			fmt.Fprintln(w, indent+printers.EscapeTerminal(part))
		}
	}
}

// The API server's preamble names a webhook or a policy, which tells the user nothing.
var preamble = regexp.MustCompile(`admission webhook "[^"]*driftguard\.io[^"]*" denied the request: |ValidatingAdmissionPolicy 'driftguard' with binding 'driftguard' denied request: `)

func plainly(err error) string { return preamble.ReplaceAllString(err.Error(), "") }

func (c *console) complain(err error) { c.write(c.ErrOut, "error: "+plainly(err)) }

// HandleWarningHeaderWithContext shows the server's warnings.
func (c *console) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if ctx.Value(quietKey{}) == nil {
		c.write(c.ErrOut, "Warning: "+text)
	}
}

type quietKey struct{}

// quietly hides the warnings that a dry run of the same request has shown.
func quietly(ctx context.Context) context.Context { return context.WithValue(ctx, quietKey{}, true) }

type colour string

// Every code has the same length, which keeps a table's columns in line.
const (
	plain  colour = "\x1b[39m"
	red    colour = "\x1b[31m"
	green  colour = "\x1b[32m"
	yellow colour = "\x1b[33m"
)

type row struct {
	colour colour
	cells  []string
}

func (c *console) table(indent string, header []string, rows []row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := tabwriter.NewWriter(c.text(), 0, 0, 2, ' ', 0)
	for _, r := range append([]row{{plain, header}}, rows...) {
		line := printers.EscapeTerminal(strings.Join(r.cells, "\t"))
		if c.width > 0 && c.format == "" && os.Getenv("NO_COLOR") == "" {
			line = string(r.colour) + line + string(plain)
		}
		fmt.Fprintln(w, indent+line)
	}
	_ = w.Flush()
}

// emit prints the result, if -o asks for it.
func emit[T any](c *console, result T) error {
	if c.format == "" {
		return nil
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(result)
	out := []byte(data.String())
	if err == nil && c.format == "yaml" {
		out, err = yaml.JSONToYAML(out)
		out = append([]byte("---\n"), out...)
	}
	if err == nil {
		_, err = c.Out.Write(out)
	}
	return err
}

// unchanged ends a verb that confirm has stopped. A dry run still has a result.
func unchanged[T any](c *console, declined error, result T) error {
	if declined != nil {
		return declined
	}
	return emit(c, result)
}

// asks adds the flags of a verb that calls confirm.
func (c *console) asks(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan, and change nothing")
	return cmd
}

// confirm reports whether to go ahead with the plan just shown. Only a dry run stops without an error.
func (c *console) confirm(ctx context.Context) (bool, error) {
	if c.dryRun {
		c.say("This was a dry run: nothing has changed.")
		return false, nil
	}
	if c.yes {
		return true, nil
	}
	fmt.Fprint(c.ErrOut, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(c.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true, nil
		}
	case <-ctx.Done():
	}
	return false, errors.New("not confirmed, so nothing has changed; --yes skips the question")
}
