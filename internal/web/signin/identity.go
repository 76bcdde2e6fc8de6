package signin

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Identity is a person as Kubernetes' role bindings name them.
type Identity struct {
	User   string
	Groups []string
}

// Naming says how a token's claims become an Identity.
type Naming struct {
	UsernameClaim, GroupsClaim, Prefix string
	// Groups are the only ones that count, without the prefix.
	Groups []string
}

func (n Naming) identify(claims map[string]any) (Identity, error) {
	name, _ := claims[n.UsernameClaim].(string)
	if name == "" {
		return Identity{}, fmt.Errorf("the provider's token has no claim %q. Ask for the scope that brings it, or choose another with --oidc-username-claim", n.UsernameClaim)
	}
	// Some providers write the truth as a string.
	if n.UsernameClaim == "email" && fmt.Sprint(claims["email_verified"]) != "true" {
		return Identity{}, fmt.Errorf("the provider does not say that %q is verified. Verify it there, or choose another claim with --oidc-username-claim", name)
	}
	who := Identity{User: n.Prefix + name}
	member, isList := claims[n.GroupsClaim].([]any)
	if !isList {
		member = []any{claims[n.GroupsClaim]}
	}
	for _, group := range n.Groups {
		if slices.Contains(member, any(group)) {
			who.Groups = append(who.Groups, n.Prefix+group)
		}
	}
	for _, name := range append([]string{who.User}, who.Groups...) {
		// A header loses the spaces at its ends, which would make one name another.
		if strings.HasPrefix(name, "system:") || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return Identity{}, fmt.Errorf("the page does not act as %q, which is Kubernetes' own name or has stray characters", name)
		}
	}
	return who, nil
}
