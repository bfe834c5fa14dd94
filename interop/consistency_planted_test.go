// The checkers of histories catch bugs that are planted around a sound server.

package interop

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

type plantedBug = func(*http.Request, http.RoundTripper) (*http.Response, error)

func TestHistoryCheckers(t *testing.T) {
	data := t.TempDir()
	s := serveOnDisk(t, data)
	c := newCampaign(t, s)
	linearizable := func(h *history) error { return checkLinearizable(h, false) }
	calm := func(r *round) { r.await(150) }
	answersEachVerb := func(h *history) error {
		other := newCampaign(t)
		return cmp.Or(other.judge(h), checkVerbs(other.checked))
	}
	sound := c.play(func(r *round) { r.await(300) })
	check(t, cmp.Or(answersEachVerb(sound), checkNothingFailed(sound)))

	rollsBack := func(r *round) {
		earlier := t.TempDir()
		for _, copy := range [][2]string{{data, earlier}, {earlier, data}} {
			calm(r)
			s.kill()
			check(t, os.RemoveAll(copy[1]))
			check(t, os.CopyFS(copy[1], os.DirFS(copy[0])))
			s.relaunch(t, s.command)
			s.awaitReady(t)
		}
		// Until the revisions have overtaken all that a watcher has seen.
		r.await(1000)
	}

	for _, planted := range []struct {
		name    string
		bug     plantedBug
		strike  func(*round)
		checker func(*history) error
		finding string
	}{
		{"a write is not stored", dropsWrites, calm, linearizable, "not linearizable"},
		{"a read is stale", cachesReads(), calm, linearizable, "not linearizable"},
		{"a patch is made twice", repeatsPatches, calm, linearizable, "not linearizable"},
		{"a 503 is given for a write that was made", deniesWrites, calm, checkWatches, "no accepted request wrote"},
		{"an event is dropped", editsEvents(func(_, b []byte) [][]byte { return [][]byte{b} }), calm, checkWatches, "has a gap"},
		{"an event is repeated", editsEvents(func(a, b []byte) [][]byte { return [][]byte{a, a, b} }), calm, checkWatches, "repeats or reorders"},
		{"two events are swapped", editsEvents(func(a, b []byte) [][]byte { return [][]byte{b, a} }), calm, checkWatches, "the watch of"},
		{"a page is repeated", repeatsPages, calm, checkWatches, "twice"},
		{"some gets fail", failsGets(8), calm, checkNothingFailed, "reads that failed with 500"},
		{"all gets fail", failsGets(1), calm, answersEachVerb, "too few answers to a"},
		{"a restart loses the latest writes", nil, rollsBack, linearizable, "not linearizable"},
	} {
		c.bug = planted.bug
		var finding error
		for try := 0; try < 20 && finding == nil; try++ {
			finding = planted.checker(c.play(planted.strike))
		}
		check(t, unless(strings.Contains(fmt.Sprint(finding), planted.finding), "when %s, the finding is: %v", planted.name, finding))
	}
}

func nowAndThen(request *http.Request, method string) bool {
	return request.Method == method && rand.IntN(8) == 0
}

func dropsWrites(request *http.Request, server http.RoundTripper) (*http.Response, error) {
	if nowAndThen(request, "PATCH") {
		request.URL.RawQuery = "dryRun=All"
	}
	return server.RoundTrip(request)
}

func repeatsPatches(request *http.Request, server http.RoundTripper) (*http.Response, error) {
	if nowAndThen(request, "PATCH") {
		if first, err := server.RoundTrip(request); err == nil {
			first.Body.Close()
		}
		request = request.Clone(request.Context())
		request.Body, _ = request.GetBody()
	}
	return server.RoundTrip(request)
}

func deniesWrites(request *http.Request, server http.RoundTripper) (*http.Response, error) {
	response, err := server.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && nowAndThen(request, "PATCH") {
		response.StatusCode = http.StatusServiceUnavailable
	}
	return response, err
}

func repeatsPages(request *http.Request, server http.RoundTripper) (*http.Response, error) {
	if request.URL.Query().Has("continue") {
		request.URL.RawQuery = ""
	}
	return server.RoundTrip(request)
}

func isGet(request *http.Request) bool {
	return request.Method == "GET" && !strings.HasSuffix(request.URL.Path, "configmaps")
}

func failsGets(oneIn int) plantedBug {
	return func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isGet(request) && rand.IntN(oneIn) == 0 {
			return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
		}
		return server.RoundTrip(request)
	}
}

// cachesReads now and then answers a get as it answered the one before.
func cachesReads() plantedBug {
	var cache sync.Map
	return func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		response, err := server.RoundTrip(request)
		if err != nil || !isGet(request) || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if earlier, isCached := cache.Swap(request.URL.Path, body); isCached && nowAndThen(request, "GET") {
			body = earlier.([]byte)
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, err
	}
}

// editsEvents replaces the tenth and the eleventh event of each watch, or ends the watch if they do not come.
func editsEvents(edit func(a, b []byte) [][]byte) plantedBug {
	return func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		response, err := server.RoundTrip(request)
		if err != nil || !request.URL.Query().Has("watch") || response.StatusCode != http.StatusOK {
			return response, err
		}
		events := response.Body
		defer time.AfterFunc(time.Second, func() { events.Close() }).Stop()
		var frames [][]byte
		for len(frames) < 11 {
			var length [4]byte
			if _, err := io.ReadFull(events, length[:]); err != nil {
				return nil, err
			}
			frame := append(length[:], make([]byte, binary.BigEndian.Uint32(length[:]))...)
			if _, err := io.ReadFull(events, frame[4:]); err != nil {
				return nil, err
			}
			frames = append(frames, frame)
		}
		frames = append(frames[:9:9], edit(frames[9], frames[10])...)
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(bytes.Join(frames, nil)), events), events}
		return response, nil
	}
}
