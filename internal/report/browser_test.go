package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// layout is what the script inspect finds out about a page.
type layout struct {
	Overflow, Strays, Drawn, Clipped int
	SmallestText                     float64
	Background, Line                 string
}

const inspect = `(() => {
	const all = selector => [...document.querySelectorAll(selector)], root = document.documentElement;
	const boxes = all('svg text').map(e => e.getBoundingClientRect());
	return {
		Overflow: root.scrollWidth - root.clientWidth,
		Strays: all('script, img, iframe, [src]').length,
		Drawn: all('.plot .line').filter(e => e.getBoundingClientRect().width > 50).length,
		Clipped: boxes.filter(b => b.left < 0 || b.right > root.clientWidth).length,
		SmallestText: Math.min(...boxes.map(b => b.height)),
		Background: getComputedStyle(document.body).backgroundColor,
		Line: getComputedStyle(document.querySelector('.plot .line')).stroke,
	};
})()`

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("ETCDBENCH_TEST_BROWSER") == "" {
		t.Skip("chromium is not on the PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	for _, name := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "no-first-run"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return ctx
}

func TestPagesInChromium(t *testing.T) {
	ctx := startBrowser(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var mu sync.Mutex
	var requests []string
	must(chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, "data:") {
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, sent.Request.URL)
		}
	}))
	long := hostile + strings.Repeat("W", 80)
	var opened []string
	for name, page := range map[string]string{"report": pageOf(t, everything(t, long)), "curves": pageOfCurves(t, someCurves(long))} {
		file := filepath.Join(t.TempDir(), name+".html")
		must(os.WriteFile(file, []byte(page), 0o666))
		opened = append(opened, "file://"+file)
		must(chromedp.Do(ctx, chromedp.EmulateViewport(380, 800), chromedp.Navigate("file://"+file)))
		var seen []layout
		for _, scheme := range []string{"light", "dark"} {
			_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(err)
			l, err := chromedp.Run(ctx, chromedp.Evaluate[layout](inspect))
			must(err)
			if l.Overflow > 0 || l.Strays > 0 || l.Drawn == 0 || l.Clipped > 0 || l.SmallestText < 10 {
				t.Errorf("the %s in %s, at 380 px: %+v", name, scheme, l)
			}
			seen = append(seen, l)
		}
		if seen[0].Background == seen[1].Background || seen[0].Line == seen[1].Line {
			t.Errorf("the %s has the same colours in light and dark: %+v", name, seen)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(requests, opened) {
		t.Errorf("the browser asked for %q, want only %q", requests, opened)
	}
}
