package kind

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// apiClient asks the API servers what is no part of the load, and of the history.
type apiClient struct{ client *http.Client }

func newAPIClient(login *tls.Config) apiClient {
	return apiClient{&http.Client{Transport: &http.Transport{TLSClientConfig: login}, Timeout: 70 * time.Second}}
}

func (a apiClient) close() { a.client.CloseIdleConnections() }

// A statusError is an answer with an error's status.
type statusError struct {
	status  int
	message string
}

func (r *statusError) Error() string { return fmt.Sprintf("%d %.300s", r.status, r.message) }

// ignoreStatus drops the error of an answer with a status.
func ignoreStatus(status int, err error) error {
	if r, is := errors.AsType[*statusError](err); is && r.status == status {
		return nil
	}
	return err
}

func (a apiClient) send(ctx context.Context, verb, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, verb, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	status := metav1.Status{Message: response.Status}
	_ = json.Unmarshal(answer, &status) // /readyz answers in plain text.
	return nil, &statusError{response.StatusCode, status.Message}
}

func get[Object any](ctx context.Context, a apiClient, url string) (object Object, err error) {
	answer, err := a.send(ctx, http.MethodGet, url, "")
	if err != nil {
		return object, err
	}
	err = json.Unmarshal(answer, &object)
	return object, err
}

// retry repeats a step that is safe to repeat, and gives its last error if ctx ends first.
func retry(ctx context.Context, step func() error) error {
	var last error
	for {
		err := step()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return fmt.Errorf("%w: %w", last, context.Cause(ctx))
		}
	}
}
