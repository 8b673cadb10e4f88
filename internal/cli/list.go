package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

// listed is a built-in as list shows it.
type listed struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Question    string   `json:"question"`
	Variants    []string `json:"variants"`
}

func listCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the built-in scenarios, by the question that they answer",
		Long: `List groups the built-in scenarios by the question that they answer. On a terminal
each group has a heading. Elsewhere every line starts with a name and ends with its question.`,
		Args: arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			if asJSON {
				return json.NewEncoder(out).Encode(listBuiltIns())
			}
			return printList(out, listBuiltIns(), terminalWidth(out) > 0)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}

// listBuiltIns keeps the questions in the order of their first built-ins.
func listBuiltIns() []listed {
	var (
		entries   []listed
		questions []string
	)
	for _, builtIn := range scenarios.BuiltIns() {
		entry := listed{builtIn.Name, builtIn.Description, builtIn.Question, []string{}}
		for _, variant := range builtIn.Variants {
			entry.Variants = append(entry.Variants, variant.Name)
		}
		entries, questions = append(entries, entry), append(questions, builtIn.Question)
	}
	slices.SortStableFunc(entries, func(a, b listed) int {
		return slices.Index(questions, a.Question) - slices.Index(questions, b.Question)
	})
	return entries
}

func printList(out io.Writer, entries []listed, headings bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, e := range entries {
		line := e.Name + "\t" + e.Description
		if len(e.Variants) > 0 {
			line += " (--variant " + strings.Join(e.Variants, ", ") + ")"
		}
		switch {
		case !headings:
			line += "\t[" + e.Question + "]"
		case i == 0:
			line = "# " + e.Question + "\n" + line
		case e.Question != entries[i-1].Question:
			line = "\n# " + e.Question + "\n" + line
		}
		fmt.Fprintln(table, line)
	}
	return table.Flush()
}
