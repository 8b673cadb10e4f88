package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
)

func historyCommand() *cobra.Command {
	var key, prefix, from, to string
	cmd := &cobra.Command{
		Use:   "history DIR",
		Short: "Print a saved run's history as JSON lines",
		Long: `History prints one record a line. The field "record" names its type, and "seconds"
is its time on the history's clock, which the evidence of a violation uses too.

With --key or --prefix it prints only the calls that touch those keys, their
answers and their watch events. Lists and watch messages are cut down to them.`,
		Example: `  etcdbench history DIR --key /registry/leases/kube-node-lease/lease-heartbeats-7
  etcdbench history DIR --from 4s --to 6s | jq 'select(.outcome == "unknown")'`,
		Args: arguments(1, 1, "one argument, a result folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter := newHistoryFilter()
			var err error
			if cmd.Flags().Changed("from") {
				if filter.from, err = units.ParseDuration(from); err != nil {
					return fmt.Errorf("--from: %w", err)
				}
			}
			if filter.to = math.MaxInt64; cmd.Flags().Changed("to") {
				if filter.to, err = units.ParseDuration(to); err != nil {
					return fmt.Errorf("--to: %w", err)
				}
			}
			if filter.to < filter.from {
				return errors.New("--to is before --from, so no record could match")
			}
			switch {
			case cmd.Flags().Changed("key"):
				filter.keys = &keyRange{key, key + "\x00"}
			case prefix != "":
				filter.keys = withPrefix(prefix)
			}
			file, err := savedHistory(args[0])
			if err != nil {
				return err
			}
			return printHistory(cmd.OutOrStdout(), history.Open(file), filter)
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "print only what concerns this `KEY`")
	cmd.Flags().StringVar(&prefix, "prefix", "", "print only what concerns keys that start with `PREFIX`")
	cmd.Flags().StringVar(&from, "from", "", "print only records at or after this `TIME`, such as 4.5s")
	cmd.Flags().StringVar(&to, "to", "", "print only records at or before this `TIME`")
	cmd.MarkFlagsMutuallyExclusive("key", "prefix")
	return cmd
}

// printHistory prints all that comes before any damage.
func printHistory(w io.Writer, records history.Records, filter *historyFilter) (err error) {
	out := bufio.NewWriterSize(w, 1<<16)
	defer func() { err = errors.Join(err, out.Flush()) }()
	var fields bytes.Buffer
	encoder := json.NewEncoder(&fields)
	encoder.SetEscapeHTML(false)
	names := map[reflect.Type]string{}
	for record, err := range records {
		if err != nil {
			return err
		}
		if !filter.keep(record) {
			continue
		}
		fields.Reset()
		if err := encoder.Encode(record); err != nil {
			return err
		}
		kind := reflect.TypeOf(record).Elem()
		if names[kind] == "" {
			names[kind] = strings.ToLower(wordStart.ReplaceAllString(kind.Name(), "-$0"))
		}
		if _, err := fmt.Fprintf(out, `{"record":%q,"seconds":%.6f,%s`, names[kind], record.When().Seconds(), fields.Bytes()[1:]); err != nil {
			// Flush returns it.
			return nil
		}
	}
	return nil
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)
