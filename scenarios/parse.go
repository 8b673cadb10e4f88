package scenarios

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// A reader turns the YAML or JSON of one source into nodes.
type reader struct {
	*problems
	source  *source
	text    string
	anchors map[string]*node
	// values counts the nodes made so far.
	values int
	// broken is set when the nodes are not what the author meant, so that judging
	// them would report problems that are not there.
	broken bool
}

// parse returns the one document in text, which is a null node if there is none.
// It returns nil after a problem that leaves nothing to judge.
func parse(text string, from *source, found *problems) (root *node) {
	r := &reader{problems: found, source: from, text: text, anchors: map[string]*node{}}
	defer func() {
		// The parser is not ours, and its input is anybody's.
		if recover() != nil {
			r.add(position{source: from}, "this is not valid YAML; check its brackets, tags and anchors")
			root = nil
		}
	}()
	tokens := lexer.Tokenize(text)
	if !r.withinLimits(tokens) {
		return nil
	}
	root = &node{at: position{from, 1, 1}}
	for _, document := range splitDocuments(tokens) {
		body := r.body(document)
		switch {
		case r.broken:
			return nil
		case body == nil:
		case root.shape != null:
			r.add(body.at, "a second document starts here; keep one scenario in each file")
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
func (r *reader) body(document token.Tokens) *node {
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
	at, message := position{source: r.source}, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = r.position(syntax.GetToken()), syntax.GetMessage()
	}
	remedy := "check the indentation, brackets and quotes here and on the line above"
	if stray := foreignLine.FindStringSubmatch(r.text); stray != nil {
		remedy = "remove the lines that start with " + stray[1] + ", or make them comments with #"
	} else if strings.Contains(message, "\t") || strings.Contains(message, "tab") {
		remedy = "indent with spaces, not tabs"
	}
	r.fail(at, "this is not valid YAML (%s); %s", shorten(strings.ReplaceAll(message, "\t", `\t`), 120), remedy)
}

func (r *reader) fail(at position, format string, args ...any) {
	r.add(at, format, args...)
	r.broken = true
}

func (r *reader) position(t *token.Token) position {
	if t == nil || t.Position == nil {
		return position{source: r.source}
	}
	return position{r.source, t.Position.Line, t.Position.Column}
}

func (r *reader) convert(from ast.Node) *node {
	n := &node{at: r.position(from.GetToken()), shape: scalar}
	switch from := from.(type) {
	case *ast.AnchorNode:
		// An anchor exists only once its value is whole, so no value can hold itself.
		n = r.convert(from.Value)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		return r.expand(from.Value.GetToken().Value, n.at)
	case *ast.TagNode:
		if !strings.HasPrefix(from.Start.Value, "!!") || from.Start.Value == "!!binary" {
			r.fail(n.at, "the tag %s has no meaning in a scenario; write the value itself", quote(from.Start.Value))
		}
		return r.convert(from.Value)
	case *ast.MappingNode:
		n.shape = mapping
		r.fill(n, from.Values)
		if !from.IsFlowStyle && len(from.Values) > 0 {
			n.at = r.position(from.Values[0].Key.GetToken())
		}
	case *ast.MappingValueNode:
		n.shape, n.at = mapping, r.position(from.Key.GetToken())
		r.fill(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			n.items = append(n.items, r.convert(item))
		}
	case *ast.NullNode:
		n.shape = null
	case *ast.StringNode:
		n.text = from.Value
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.IntegerNode, *ast.FloatNode:
		n.text = strings.ReplaceAll(from.GetToken().Value, "_", "")
	default:
		n.text = from.GetToken().Value
	}
	r.count(n.at)
	return n
}

// count reports whether there is room for one more node.
func (r *reader) count(at position) bool {
	r.values++
	if r.values == maxValues+1 {
		r.fail(at, "the scenario has more than %d values once its aliases are expanded; use fewer aliases", maxValues)
	}
	return r.values <= maxValues
}

// expand returns a copy of an anchored value.
func (r *reader) expand(anchor string, at position) *node {
	original, found := r.anchors[anchor]
	if !found {
		r.fail(at, "no anchor %s comes before this alias; define it above with &", quote(anchor))
		return &node{at: at}
	}
	return r.clone(original, at)
}

func (r *reader) clone(original *node, alias position) *node {
	n := &node{at: original.at, shape: original.shape, text: original.text}
	for _, item := range original.items {
		if !r.count(alias) {
			break
		}
		n.items = append(n.items, r.clone(item, alias))
	}
	for _, e := range original.entries {
		if !r.count(alias) {
			break
		}
		n.entries = append(n.entries, entry{e.key, e.at, r.clone(e.value, alias)})
	}
	return n
}

// fill gives a mapping its entries. Its own keys win over merged ones, and an
// earlier merged mapping wins over a later one.
func (r *reader) fill(n *node, pairs []*ast.MappingValueNode) {
	var merged []*node
	seen := map[string]position{}
	for _, pair := range pairs {
		key, value := r.convert(pair.Key), r.convert(pair.Value)
		if value.shape == null {
			value.at = key.at
		}
		first, duplicate := seen[key.text]
		switch {
		case key.shape != scalar:
			r.fail(key.at, "%s cannot be a key; write a name before the colon", key.describe())
		case duplicate:
			r.add(key.at, "duplicate key %s, first given on line %d; remove one of them", quote(key.text), first.line)
			continue
		case !pair.Key.IsMergeKey():
			n.entries = append(n.entries, entry{key.text, key.at, value})
		case value.shape == list:
			merged = value.items
		default:
			merged = []*node{value}
		}
		seen[key.text] = key.at
	}
	for _, other := range merged {
		if other.shape != mapping && !r.broken {
			r.fail(seen["<<"], "<< cannot merge %s; give it the alias of a mapping", other.describe())
		}
		for _, e := range other.entries {
			if _, present := seen[e.key]; !present {
				seen[e.key] = e.at
				n.entries = append(n.entries, e)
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
		keys, words int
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
			if keys++; keys > maxKeys {
				r.fail(r.position(key), "the scenario has more than %d keys; split it", maxKeys)
			} else if len(key.Value) > maxKeyLength {
				r.fail(r.position(key), "the key %s is longer than %d bytes; shorten it", quote(key.Value), maxKeyLength)
			}
		}
		if words++; words > maxTokens {
			r.fail(r.position(t), "the scenario has more than %d words and punctuation marks; shorten it", maxTokens)
		}
		if brackets+len(columns) > maxDepth {
			r.fail(r.position(t), "values are nested more than %d deep; check the brackets and the indentation", maxDepth)
		}
		if r.broken {
			return false
		}
	}
	return true
}
