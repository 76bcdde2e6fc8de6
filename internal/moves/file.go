package moves

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
)

// RootOf gives the folder whose moves.hcl holds for dir: the root of the repository. Outside one it is
// the nearest folder that has the file, or "".
func RootOf(dir string) string {
	if root := fsutil.RepoRoot(dir); root != "" {
		return root
	}
	for ; !fsutil.Exists(filepath.Join(dir, FileName)); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// Read reads the moves.hcl in root. Without one, there are no moves.
func Read(root string) (*File, error) {
	path := filepath.Join(root, FileName)
	text, err := os.ReadFile(path)
	if root == "" || errors.Is(err, fs.ErrNotExist) {
		return &File{Root: root}, nil
	} else if err != nil {
		return nil, err
	}
	return Parse(text, path)
}

var (
	loneReturn = regexp.MustCompile(`\r[^\r\n]`)
	fileSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "format_version"}, {Name: "start_empty"}}, Blocks: []hcl.BlockHeaderSchema{{Type: "moved"}}}
	moveSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "from", Required: true}, {Name: "to", Required: true}, {Name: "id"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "from_state"}},
	}
)

// Parse reads the text of the file at path. An error is hcl.Diagnostics.
func Parse(text []byte, path string) (*File, error) {
	// To HCL that ends no comment, so the blocks after one would be passed over.
	if at := loneReturn.FindIndex(text); at != nil {
		start := hcl.Pos{Line: 1 + bytes.Count(text[:at[0]], []byte("\n")), Column: 1}
		return nil, problem("Unknown line ending", "This line ends in CR alone. Save the file with LF or CRLF.", hcl.Range{Filename: path, Start: start, End: start})
	}
	syntax, diags := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	content, diags := syntax.Body.Content(fileSchema)
	// A later format may have anything in it, so its number is the error to give.
	if diags := checkVersion(content); diags.HasErrors() {
		return nil, diags
	}
	file, first := &File{Root: filepath.Dir(path)}, map[string]int{}
	if attribute := content.Attributes["start_empty"]; attribute != nil {
		diags = append(diags, gohcl.DecodeExpression(attribute.Expr, nil, &file.StartEmpty)...)
		for i, stack := range file.StartEmpty {
			var ok bool
			if file.StartEmpty[i], ok = cleanPath(stack); !ok {
				diags = append(diags, problem("Invalid path", notAFolder(stack).Error()+".", attribute.Range)...)
			}
		}
	}
	for _, block := range content.Blocks {
		m, more := parseMove(block, text)
		if diags = append(diags, more...); more.HasErrors() {
			continue
		}
		if line, repeated := first[m.Key()]; repeated {
			diags = append(diags, problem("Repeated move", fmt.Sprintf(`Line %d has the same move. Remove one, or if it was made twice, add id = "2" to this one.`, line), m.Range)...)
		}
		first[m.Key()], file.Moves = m.Range.Start.Line, append(file.Moves, m)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return file, nil
}

func checkVersion(content *hcl.BodyContent) hcl.Diagnostics {
	attribute := content.Attributes["format_version"]
	if attribute == nil {
		if len(content.Blocks) == 0 {
			return nil
		}
		return problem("Missing format_version", "Add `format_version = 1` at the top of the file.", content.Blocks[0].DefRange)
	}
	var version int
	if diags := gohcl.DecodeExpression(attribute.Expr, nil, &version); diags.HasErrors() || version == FormatVersion {
		return diags
	}
	return problem("Unknown format", fmt.Sprintf("The file has format %d, and this yuba reads format %d. Correct the number, or upgrade yuba.", version, FormatVersion), attribute.Range)
}

func parseMove(block *hcl.Block, text []byte) (Move, hcl.Diagnostics) {
	content, diags := block.Body.Content(moveSchema)
	var from, to, id string
	for _, field := range []struct {
		name string
		into *string
	}{{"from", &from}, {"to", &to}, {"id", &id}} {
		if attribute := content.Attributes[field.name]; attribute != nil {
			if len(attribute.Expr.Variables()) > 0 {
				return Move{}, problem("Invalid move", `Write it in quotes, as in from = "live/web:aws_db_instance.main".`, attribute.Expr.Range())
			}
			diags = append(diags, gohcl.DecodeExpression(attribute.Expr, nil, field.into)...)
		}
	}
	if diags.HasErrors() {
		return Move{}, diags
	}
	m, err := New(from, to)
	if err != nil {
		return m, problem("Invalid move", "In this block, "+err.Error()+".", block.DefRange)
	}
	m.ID, m.Range = id, block.DefRange
	for _, nested := range content.Blocks {
		if m.FromState != nil {
			return m, problem("Repeated from_state", "A state has one location. Remove one of the blocks.", nested.DefRange)
		}
		if m.FromState, diags = parseLocation(nested, text); diags.HasErrors() {
			return m, diags
		}
	}
	if m.From.Stack == m.To.Stack && m.FromState == nil {
		return m, problem("Invalid move", "Both sides are the same stack. If its state has moved, add a from_state block that says where it was.", block.DefRange)
	}
	return m, nil
}

// New makes a move from its two sides, spelled as in the file: PATH, PATH:ADDRESS or, for from, PATH:*.
// A `to` without an address keeps that of from.
func New(from, to string) (m Move, err error) {
	stack, merges := strings.CutSuffix(from, ":*")
	if m.From, err = parseEndpoint(stack); err != nil {
		return m, err
	}
	if m.To, err = parseEndpoint(to); err != nil {
		return m, err
	}
	switch {
	case m.From.IsStack() && !m.To.IsStack():
		return m, fmt.Errorf("a whole stack cannot move to the address %s. Move its resources one by one", m.To.Block)
	case merges && !m.From.IsStack():
		return m, fmt.Errorf("%q has both an address and *. Leave out one", from)
	case merges:
		m.Kind = Merge
	case !m.From.IsStack():
		m.Kind, m.To.Block = Block, cmp.Or(m.To.Block, m.From.Block)
	}
	if m.Kind != Rename && m.From.Stack == m.To.Stack {
		return m, errors.New("both sides are in one stack. Use tofu's own moved block, in the stack's code")
	}
	if m.Kind == Block && typeOf(m.From.Block) != typeOf(m.To.Block) {
		return m, fmt.Errorf("%s cannot become %s. Keep its type", m.From.Block, m.To.Block)
	}
	return m, nil
}

func typeOf(block addr.Block) string { return block.Name[:strings.LastIndexByte(block.Name, '.')] }

func parseEndpoint(text string) (e Endpoint, err error) {
	stack, address, hasAddress := strings.Cut(text, ":")
	var ok bool
	if e.Stack, ok = cleanPath(stack); !ok {
		return e, notAFolder(stack)
	}
	if !hasAddress {
		return e, nil
	}
	if e.Block, err = addr.ParseBlock(address); err != nil {
		return e, err
	}
	switch kind, _, _ := strings.Cut(e.Block.Name, "."); {
	case kind == "var", kind == "local", kind == "output", kind == "ephemeral", kind == "check", kind == "provider", strings.HasPrefix(kind, "provider["):
		return e, fmt.Errorf("%s has no state to move. Name a resource or a module", address)
	}
	return e, nil
}

func notAFolder(path string) error {
	return fmt.Errorf("%q is not a stack's folder. Write its path from the folder of %s, with forward slashes", path, FileName)
}

// Text is the move as a block of the file.
func (m Move) Text() string {
	text := "moved {\nfrom = " + quote(m.Source()) + "\nto = " + quote(m.To.String()) + "\n"
	if m.ID != "" {
		text += "id = " + quote(m.ID) + "\n"
	}
	if m.FromState != nil {
		text += "\n" + m.FromState.text()
	}
	return string(hclwrite.Format([]byte(text + "}\n")))
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

const header = `# The states follow these moves in the next plan and apply, from top to bottom.
# A block that has been carried out everywhere may be deleted.
`

// Append gives the file's text, which may be empty, with more moves at its end. It keeps all that was there.
func Append(text []byte, more ...Move) ([]byte, error) {
	if _, err := Parse(text, FileName); err != nil {
		return nil, err
	}
	added := ""
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		added = "\n"
	}
	if syntax, _ := hclsyntax.ParseConfig(text, FileName, hcl.InitialPos); syntax.Body.(*hclsyntax.Body).Attributes["format_version"] == nil {
		added += fmt.Sprintf("%sformat_version = %d\n", header, FormatVersion)
	}
	for _, m := range more {
		added += "\n" + m.Text()
	}
	if bytes.Contains(text, []byte("\r\n")) {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	text = append(bytes.Clone(text), added...)
	_, err := Parse(text, FileName)
	return text, err
}

func problem(summary, detail string, at hcl.Range) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}
