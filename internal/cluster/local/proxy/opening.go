package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// opening is how a connection begins.
type opening struct {
	to Destination
	// request goes to the destination ahead of the caller's further bytes, and answer
	// to the caller once the destination has accepted.
	request, answer []byte
}

// readOpening reads as much of a request to an HTTP proxy as says whom it is for.
func readOpening(caller io.Reader, peers map[string]Destination) (opening, error) {
	const longestHead = 16 << 10
	reader := bufio.NewReader(io.LimitReader(caller, longestHead))
	line, err := reader.ReadString('\n')
	if err != nil {
		return opening{}, err
	}
	method, target, _ := strings.Cut(line, " ")
	target, _, _ = strings.Cut(target, " ")

	var o opening
	if method == http.MethodConnect {
		for line != "\r\n" {
			if line, err = reader.ReadString('\n'); err != nil {
				return opening{}, err
			}
		}
		o.answer = []byte("HTTP/1.1 200 OK\r\n\r\n")
	} else {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return opening{}, err
		}
		// Go would send its next request on this connection, whichever peer that is
		// for. With this header the peer serves only one, and says so in its answer.
		target, o.request = address.Host, []byte(line+"Connection: close\r\n")
	}
	var known bool
	if o.to, known = peers[target]; !known {
		return opening{}, fmt.Errorf("%q is no peer", target)
	}
	ahead, err := reader.Peek(reader.Buffered())
	o.request = slices.Concat(o.request, ahead)
	return o, err
}
