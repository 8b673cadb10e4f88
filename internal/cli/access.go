package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/words"
)

// accessFlags are etcdctl's flags for the way into a running cluster.
type accessFlags struct {
	endpoints         []string
	metricsURLs       []string
	cacert, cert, key string
	skipVerify        bool
	user, password    string
}

var (
	tlsFlagNames   = []string{"cacert", "cert", "key", "insecure-skip-tls-verify"}
	loginFlagNames = []string{"user", "password"}
)

func (f *accessFlags) add(cmd *cobra.Command) {
	f.addEndpoints(cmd)
	cmd.Flags().StringArrayVar(&f.metricsURLs, "metrics-urls", nil,
		"read the members' /metrics at `URL,...`, if their endpoints do not serve it")
}

// addEndpoints is add for a command that reads no metrics.
func (f *accessFlags) addEndpoints(cmd *cobra.Command) {
	flags := cmd.Flags()
	// A slice flag would repeat a URL that it cannot split, with any password in it.
	flags.StringArrayVar(&f.endpoints, "endpoints", nil, "use the running cluster whose members are at `URL,...`")
	flags.StringVar(&f.cacert, "cacert", "", "verify the members with the CA bundle in `FILE` (or ETCDCTL_CACERT)")
	flags.StringVar(&f.cert, "cert", "", "identify with the client certificate in `FILE` (or ETCDCTL_CERT)")
	flags.StringVar(&f.key, "key", "", "take the client certificate's key from `FILE` (or ETCDCTL_KEY)")
	flags.BoolVar(&f.skipVerify, "insecure-skip-tls-verify", false, "do not verify the members' certificates")
	flags.StringVar(&f.user, "user", "", "log in as `NAME[:PASSWORD]`, and ask for the password if there is none (or ETCDCTL_USER)")
	flags.StringVar(&f.password, "password", "", "log in with `PASSWORD` (or ETCDCTL_PASSWORD)")
}

// firstGiven returns the first of the flags that is on the command line, if any.
func firstGiven(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// resolve completes the flags from the environment, and reads the files that they
// name. The endpoints never come from there, so that no load goes to a cluster
// just because a shell was set up for it.
func (f *accessFlags) resolve(cmd *cobra.Command) (access external.Access, err error) {
	for _, name := range []string{"cacert", "cert", "key", "user", "password"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return access, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	f.cacert = cmp.Or(f.cacert, os.Getenv("ETCDCTL_CACERT"))
	f.cert = cmp.Or(f.cert, os.Getenv("ETCDCTL_CERT"))
	f.key = cmp.Or(f.key, os.Getenv("ETCDCTL_KEY"))
	withTLS := f.cacert != "" || f.cert != "" || f.key != "" || f.skipVerify
	if access.Members, err = external.ParseEndpoints(strings.Join(f.endpoints, ","), withTLS); err != nil {
		return access, err
	}
	if len(f.metricsURLs) > 0 {
		if access.MetricsURLs, err = external.ParseMetricsURLs(strings.Join(f.metricsURLs, ",")); err != nil {
			return access, err
		}
	}
	if access.Secure() {
		access.TLS, err = f.loadTLS()
	} else if name := firstGiven(cmd, tlsFlagNames...); name != "" {
		err = fmt.Errorf("--%s has no effect on http endpoints; write https://, or leave it out", name)
	}
	if err == nil {
		access.User, access.Password, err = f.login(cmd)
		// A later run of the same command must not ask again.
		f.user, f.password = access.User, access.Password
	}
	return access, err
}

func (f *accessFlags) loadTLS() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.skipVerify}
	if f.cacert != "" {
		bundle, err := os.ReadFile(f.cacert)
		if err != nil {
			return nil, fmt.Errorf("--cacert cannot be read: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("--cacert %s holds no PEM certificate", f.cacert)
		}
	}
	if (f.cert == "") != (f.key == "") {
		return nil, errors.New("--cert and --key go together; give both")
	}
	if f.cert != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return nil, fmt.Errorf("--cert and --key cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// login takes each part from a flag before it takes it from the environment.
func (f *accessFlags) login(cmd *cobra.Command) (user, password string, err error) {
	user, password, hasPassword := strings.Cut(f.user, ":")
	if hasPassword && f.password != "" {
		return "", "", errors.New("--user has a password after its colon, and --password gives another; keep one")
	}
	envUser, envPassword, _ := strings.Cut(os.Getenv("ETCDCTL_USER"), ":")
	if f.user == "" {
		user = envUser
	}
	if user != envUser {
		envPassword = ""
	}
	if user == "" {
		if hasPassword || f.password != "" {
			err = errors.New("a password needs a user; give --user NAME")
		}
		return "", "", err
	}
	if !hasPassword {
		if password = cmp.Or(f.password, envPassword, os.Getenv("ETCDCTL_PASSWORD")); password == "" {
			password, err = askPassword(cmd, user)
		}
	}
	if err == nil && password == "" {
		err = fmt.Errorf("the user %q has no password; set ETCDCTL_PASSWORD, or give --password", user)
	}
	return user, password, err
}

// askPassword returns nothing if there is no terminal to ask.
func askPassword(cmd *cobra.Command, user string) (string, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return "", nil
	}
	// Left to itself, Ctrl-C would end the process with the terminal's echo off.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintf(cmd.ErrOrStderr(), "Password for %s: ", user)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	typed := make(chan []byte, 1)
	go func() {
		// A failure to read leaves the password empty, which the caller reports.
		password, _ := term.ReadPassword(stdin)
		typed <- password
	}()
	select {
	case password := <-typed:
		return string(password), nil
	case <-ctx.Done():
		return "", errors.Join(errors.New("interrupted"), term.Restore(stdin, state))
	}
}

// commandLine gives resolved flags as a shell takes them from any folder, less the password.
func (f *accessFlags) commandLine(access external.Access) string {
	var endpoints []string
	for _, m := range access.Members {
		endpoints = append(endpoints, m.Endpoint)
	}
	args := []string{"--endpoints", words.ShellQuote(strings.Join(endpoints, ","))}
	for _, file := range []struct{ flag, path string }{{"cacert", f.cacert}, {"cert", f.cert}, {"key", f.key}} {
		if file.path == "" || !access.Secure() {
			continue
		}
		if path, err := filepath.Abs(file.path); err == nil {
			file.path = path
		}
		args = append(args, "--"+file.flag, words.ShellQuote(file.path))
	}
	if f.skipVerify {
		args = append(args, "--insecure-skip-tls-verify")
	}
	if access.User != "" {
		args = append(args, "--user", words.ShellQuote(access.User))
	}
	return strings.Join(args, " ")
}
