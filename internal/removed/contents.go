package removed

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/tofu"
)

// contents is what a state manages.
type contents struct {
	objects []object
	// sealed marks an encrypted state that is too long to be empty. Its objects are not known.
	sealed bool
}

type object struct {
	address addr.Instance
	// marks are texts that another state has only if it manages the same object.
	marks []string
}

// longestEmpty is the length of the ciphertext of an empty state, with room to spare. One resource adds more than that.
const longestEmpty = 400

func parseContents(data []byte) (contents, error) {
	parsed, err := state.Parse(data)
	switch {
	case errors.Is(err, state.ErrAbsent):
		return contents{}, nil
	case errors.Is(err, state.ErrEncrypted):
		envelope, err := tofu.ParseState(data)
		return contents{sealed: err == nil && len(envelope.Encrypted) > longestEmpty}, err
	case err != nil:
		return contents{}, err
	}
	return contentsOf(parsed), nil
}

// uniqueID matches the ids that no other account or cluster has: a UUID, an Azure path, AWS's subnet-0a1b2c3d, and null_resource's number.
var uniqueID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^/subscriptions/|^[a-z]+-[0-9a-f]{8,17}$|^\d{16,}$`)

func contentsOf(s *state.State) (c contents) {
	for _, o := range s.Managed() {
		var attributes struct {
			ID, ARN  string
			SelfLink string `json:"self_link"`
			Metadata []struct{ UID string }
		}
		o.Attributes(&attributes)
		id := cmp.Or(attributes.ARN, attributes.SelfLink)
		if len(attributes.Metadata) > 0 {
			id = cmp.Or(id, attributes.Metadata[0].UID)
		}
		if uniqueID.MatchString(attributes.ID) {
			id = cmp.Or(id, attributes.ID)
		}
		marks := []string{s.Lineage + " " + o.Address.String(), o.Address.String() + " " + o.Digest()}
		if kind, _, _ := strings.Cut(o.Address.Name, "."); id != "" {
			marks = append(marks, kind+" "+id)
		}
		c.objects = append(c.objects, object{o.Address, marks})
	}
	return c
}

func (c contents) isEmpty() bool { return len(c.objects) == 0 && !c.sealed }

// count is negative if it is not known.
func (c contents) count() int {
	if c.sealed {
		return -1
	}
	return len(c.objects)
}

func (c contents) blocks() (blocks []addr.Block) {
	for _, o := range c.objects {
		blocks = append(blocks, o.address.Block())
	}
	return blocks
}

// managers says which stack manages the object with each mark.
type managers map[string]string

func (m managers) add(stack string, c contents) {
	for _, o := range c.objects {
		for _, mark := range o.marks {
			m[mark] = stack
		}
	}
}

// of gives the stack that manages an object, or "".
func (m managers) of(o object) string {
	if at := slices.IndexFunc(o.marks, func(mark string) bool { return m[mark] != "" }); at >= 0 {
		return m[o.marks[at]]
	}
	return ""
}
