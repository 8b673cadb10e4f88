package yamltree

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/etcdbench/etcdbench/internal/words"
)

// Files come from strangers, so the work that one can cause is bounded.
const (
	MaxKeys  = 10_000
	MaxDepth = 16
	// MaxTokens counts words and punctuation marks, but not comments.
	MaxTokens = 100_000
	// maxValues counts keys and values, with every alias expanded.
	maxValues    = 100_000
	maxKeyLength = 100
)

// A reader turns the YAML or JSON of one source into nodes.
type reader struct {
	*Problems
	source  *Source
	text    string
	anchors map[string]*Node
	// values counts the nodes made so far.
	values int
	// broken is set when the nodes are not what the author meant, so that judging
	// them would report problems that are not there.
	broken bool
}

// Parse returns the one document in text, which is a null node if there is none.
// It returns nil after a problem that leaves nothing to judge.
func Parse(text string, from *Source, found *Problems) (root *Node) {
	r := &reader{Problems: found, source: from, text: text, anchors: map[string]*Node{}}
	defer func() {
		// The parser is not ours, and its input is anybody's.
		if recover() != nil {
			r.Add(Position{Source: from}, "this is not valid YAML; check its brackets, tags and anchors")
			root = nil
		}
	}()
	tokens := lexer.Tokenize(text)
	if !r.withinLimits(tokens) {
		return nil
	}
	root = &Node{At: Position{from, 1, 1}}
	for _, document := range splitDocuments(tokens) {
		body := r.body(document)
		switch {
		case r.broken:
			return nil
		case body == nil:
		case root.Kind != Null:
			r.Add(body.At, "a second document starts here; keep one scenario in each file")
			return root
		default:
			root = body
		}
	}
	return root
}

// splitDocuments drops comments, directives and document markers. The parser
// would lose whatever follows an empty document.
func splitDocuments(tokens token.Tokens) []token.Tokens {
	documents := []token.Tokens{nil}
	directiveLine := 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			documents = append(documents, nil)
		case t.Type != token.CommentType && t.Position.Line != directiveLine:
			documents[len(documents)-1] = append(documents[len(documents)-1], t)
		}
	}
	return documents
}

// body returns the value of a document, or nil if it has none.
func (r *reader) body(document token.Tokens) *Node {
	if len(document) == 0 {
		return nil
	}
	file, err := parser.Parse(document, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.syntaxError(err)
		return nil
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return nil
	}
	return r.convert(file.Docs[0].Body)
}

// foreignLine matches a Markdown fence, or a comment of another language.
var foreignLine = regexp.MustCompile("(?m)^[ \t]*(```|//)")

func (r *reader) syntaxError(err error) {
	at, message := Position{Source: r.source}, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = r.position(syntax.GetToken()), syntax.GetMessage()
	}
	remedy := "check the indentation, brackets and quotes here and on the line above"
	if stray := foreignLine.FindStringSubmatch(r.text); stray != nil {
		remedy = "remove the lines that start with " + stray[1] + ", or make them comments with #"
	} else if strings.Contains(message, "\t") || strings.Contains(message, "tab") {
		remedy = "indent with spaces, not tabs"
	}
	r.fail(at, "this is not valid YAML (%s); %s", words.Shorten(strings.ReplaceAll(message, "\t", `\t`), 120), remedy)
}

func (r *reader) fail(at Position, format string, args ...any) {
	r.Add(at, format, args...)
	r.broken = true
}

func (r *reader) position(t *token.Token) Position {
	if t == nil || t.Position == nil {
		return Position{Source: r.source}
	}
	return Position{r.source, t.Position.Line, t.Position.Column}
}

func (r *reader) convert(from ast.Node) *Node {
	n := &Node{At: r.position(from.GetToken()), Kind: Scalar}
	switch from := from.(type) {
	case *ast.AnchorNode:
		// An anchor exists only once its value is whole, so no value can hold itself.
		n = r.convert(from.Value)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		return r.expand(from.Value.GetToken().Value, n.At)
	case *ast.TagNode:
		if !strings.HasPrefix(from.Start.Value, "!!") || from.Start.Value == "!!binary" {
			r.fail(n.At, "the tag %s has no meaning in a scenario; write the value itself", words.Quote(from.Start.Value))
		}
		return r.convert(from.Value)
	case *ast.MappingNode:
		n.Kind = Mapping
		r.fill(n, from.Values)
		if !from.IsFlowStyle && len(from.Values) > 0 {
			n.At = r.position(from.Values[0].Key.GetToken())
		}
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range from.Values {
			n.Items = append(n.Items, r.convert(item))
		}
	case *ast.NullNode:
		n.Kind = Null
	case *ast.StringNode:
		n.Text = from.Value
	case *ast.LiteralNode:
		n.Text = from.Value.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		n.Text = strings.ReplaceAll(from.GetToken().Value, "_", "")
		n.Raw = true
	default:
		n.Text = from.GetToken().Value
	}
	r.count(n.At)
	return n
}

// count reports whether there is room for one more node.
func (r *reader) count(at Position) bool {
	r.values++
	if r.values == maxValues+1 {
		r.fail(at, "the scenario has more than %d values once its aliases are expanded; use fewer aliases", maxValues)
	}
	return r.values <= maxValues
}

// expand returns a copy of an anchored value.
func (r *reader) expand(anchor string, at Position) *Node {
	original, found := r.anchors[anchor]
	if !found {
		r.fail(at, "no anchor %s comes before this alias; define it above with &", words.Quote(anchor))
		return &Node{At: at}
	}
	clone := original.cloneWhile(func() bool { return r.count(at) })
	clone.Key = ""
	return clone
}

// fill gives a mapping its entries. Its own keys win over merged ones, and an
// earlier merged mapping wins over a later one.
func (r *reader) fill(n *Node, pairs []*ast.MappingValueNode) {
	var merged []*Node
	seen := map[string]Position{}
	for _, pair := range pairs {
		key, value := r.convert(pair.Key), r.convert(pair.Value)
		if value.Kind == Null {
			value.At = key.At
		}
		first, duplicate := seen[key.Text]
		switch {
		case key.Kind != Scalar:
			r.fail(key.At, "%s cannot be a key; write a name before the colon", key.Describe())
		case duplicate:
			r.Add(key.At, "duplicate key %s, first given on line %d; remove one of them", words.Quote(key.Text), first.Line)
			continue
		case !pair.Key.IsMergeKey():
			value.Key, value.KeyAt = key.Text, key.At
			n.Entries = append(n.Entries, value)
		case value.Kind == List:
			merged = value.Items
		default:
			merged = []*Node{value}
		}
		seen[key.Text] = key.At
	}
	for _, other := range merged {
		if other.Kind != Mapping && !r.broken {
			r.fail(seen["<<"], "<< cannot merge %s; give it the alias of a mapping", other.Describe())
		}
		for _, e := range other.Entries {
			if _, present := seen[e.Key]; !present {
				seen[e.Key] = e.KeyAt
				n.Entries = append(n.Entries, e)
			}
		}
	}
}

// withinLimits runs before the parser, which keeps the whole path of every value:
// deep nesting or long keys in a small file would cost it gigabytes.
func (r *reader) withinLimits(tokens token.Tokens) bool {
	var (
		brackets int
		// columns holds the indentation of each open block.
		columns     []int
		keys, count int
	)
	open := func(t *token.Token) {
		if brackets > 0 {
			return
		}
		for len(columns) > 0 && columns[len(columns)-1] >= t.Position.Column {
			columns = columns[:len(columns)-1]
		}
		columns = append(columns, t.Position.Column)
	}
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType:
			open(t)
		case token.CommentType:
			continue
		case token.AnchorType, token.AliasType:
			if i >= 2 && (tokens[i-1].Type == t.Type || tokens[i-2].Type == t.Type && t.Type == token.AnchorType) {
				r.fail(r.position(t), "this is not valid YAML (%s comes twice); remove one", t.Value)
			}
		case token.MappingKeyType:
			r.fail(r.position(t), "keys that start with ? are not supported; write key: value")
		case token.MappingValueType:
			key := tokens[max(i-1, 0)]
			open(key)
			if keys++; keys > MaxKeys {
				r.fail(r.position(key), "the scenario has more than %d keys; split it", MaxKeys)
			} else if len(key.Value) > maxKeyLength {
				r.fail(r.position(key), "the key %s is longer than %d bytes; shorten it", words.Quote(key.Value), maxKeyLength)
			}
		}
		if count++; count > MaxTokens {
			r.fail(r.position(t), "the scenario has more than %d words and punctuation marks; shorten it", MaxTokens)
		}
		if brackets+len(columns) > MaxDepth {
			r.fail(r.position(t), "values are nested more than %d deep; check the brackets and the indentation", MaxDepth)
		}
		if r.broken {
			return false
		}
	}
	return true
}
