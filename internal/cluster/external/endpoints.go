package external

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/control"
)

// Access is the way into a cluster.
type Access struct {
	// Members come from ParseEndpoints, and MetricsURLs, in any order, from ParseMetricsURLs.
	// The package comment names the one case in which another address is dialled.
	Members     []control.Member
	MetricsURLs []string
	cluster.Credentials
}

// Secure reports whether the endpoints are https.
func (a Access) Secure() bool { return secure(a.Members[0]) }

func secure(m control.Member) bool { return strings.HasPrefix(m.Endpoint, "https://") }

// ParseEndpoints reads endpoints between commas, and names them m0, m1 and so on.
// One without a scheme is https if withTLS is set, as in etcdctl. No error repeats
// a part of a URL that could be a secret.
func ParseEndpoints(list string, withTLS bool) ([]control.Member, error) {
	if strings.Contains(list, "@") {
		return nil, errors.New("an endpoint has credentials in its URL; give them with --user")
	}
	var members []control.Member
	for i, text := range strings.Split(list, ",") {
		endpoint, ok := parseEndpoint(strings.TrimSpace(text), withTLS)
		m := control.Member{Name: "m" + strconv.Itoa(i), Endpoint: endpoint}
		switch {
		case !ok:
			return nil, fmt.Errorf("endpoint number %d is not http://HOST:PORT, https://HOST:PORT or HOST:PORT", i+1)
		case slices.ContainsFunc(members, func(other control.Member) bool { return other.Endpoint == endpoint }):
			return nil, fmt.Errorf("the endpoint %s is given twice", endpoint)
		case i > 0 && secure(m) != secure(members[0]):
			return nil, fmt.Errorf("the endpoints %s and %s mix http and https; use one of them for all", members[0].Endpoint, endpoint)
		}
		members = append(members, m)
	}
	return members, nil
}

func parseEndpoint(text string, withTLS bool) (endpoint string, ok bool) {
	switch {
	case strings.Contains(text, "://"):
	case withTLS:
		text = "https://" + text
	default:
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", false
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	bare := (u.Path == "" || u.Path == "/") && u.RawQuery == "" && u.Fragment == ""
	return (&url.URL{Scheme: u.Scheme, Host: u.Host}).String(), err == nil && port > 0 && bare
}

// label starts a sentence on a member.
func label(m control.Member) string { return fmt.Sprintf("%s (%s)", m.Endpoint, m.Name) }
