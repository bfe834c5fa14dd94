// Generated requests go to stock and to keelson, which must authorize the same and let the same through.
// `cargo xtask faults access` runs this.

package interop

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"testing"
)

var (
	accessSeed     = flag.Uint64("access.seed", 1, "picks the roles and the requests")
	accessRequests = flag.Int("access.requests", 0, "how many requests; 0 skips the campaign")
	accessFindings = flag.Int("access.findings", 1, "after how many findings to stop")
	accessReport   = flag.String("access.report", "", "a file for the counts, in JSON")
)

func TestAccess(t *testing.T) {
	if *accessRequests == 0 {
		t.Skip("`cargo xtask faults` runs this")
	}
	g := newGenerator(startRealm(t), *accessSeed)
	g.settle()
	untouched := maps.Clone(g.objects)
	// Stock remembers a token for 10 s, which pass meanwhile.
	confirmOnStock := g.checkRevocations()
	counts := g.compareRequests()
	g.checkPlantedBugs()
	g.checkStrangersAreSentAway()
	confirmOnStock()

	for path, made := range untouched {
		// The servers write the status of these.
		if kind := made.GetKind(); kind != "CustomResourceDefinition" && kind != "APIService" {
			now, err := g.keelson.write(t, "GET", path, nil)
			check(t, err)
			check(t, unless(now.GetResourceVersion() == made.GetResourceVersion(), "a dry run has changed %s", path))
		}
	}
	for _, s := range []*apiServer{g.keelson, g.unwitnessed} {
		check(t, unless(!bytes.Contains(s.log(t), []byte("panicked")), "a server has panicked"))
	}
	t.Logf("%s", jsonOf(counts))
	if *accessReport != "" {
		check(t, os.WriteFile(*accessReport, jsonOf(counts), 0o600))
	}
}

func (g *generator) compareRequests() map[string]int {
	const compared = "compared requests"
	p, findings := newProber(g.realm), 0
	for number := 0; p.counts[compared] < *accessRequests; number++ {
		a := g.request()
		outcome, err := p.compare(a)
		if a.isReadInPartByStock() {
			p.counts["more requests, escaped for stock"]++
		} else if p.counts[compared]++; err == nil {
			p.counts["requests "+outcome]++
		}
		if err != nil {
			g.t.Errorf("request %d: %v", number, err)
			if findings++; findings >= *accessFindings {
				g.t.FailNow()
			}
		}
	}
	if *accessRequests >= 1000 {
		for _, outcome := range []string{wasServed, notAuthenticated, notAuthorized, notAdmitted} {
			check(g.t, unless(p.counts["requests "+outcome] > *accessRequests/50, "too few were %s: %v", outcome, p.counts))
		}
		for _, form := range []string{"in JSON", "in YAML", "in protobuf", "in a Table", "as metadata"} {
			check(g.t, unless(p.counts["objects checked "+form] > 0, "no object came %s: %v", form, p.counts))
		}
	}
	return p.counts
}

// settle waits until both servers act on all that has been made. Stock follows each kind by itself.
func (r *realm) settle() {
	p, last := newProber(r), fmt.Sprint("settled-", len(r.objects))
	r.grant(userNamed("plain"), "", "", ruleFor("get", "", "nodes", last))
	r.grant(userNamed("plain"), "one", "one", ruleFor("get", "", "pods", last))
	for _, s := range []*apiServer{r.stock, r.keelson, r.unwitnessed} {
		for path, code := range map[string]int{"/api/v1/nodes/" + last: 404, "/api/v1/namespaces/one/pods/" + last: 404, "/apis/echo.example.com/v1": 200} {
			eventually(r.t, func() error {
				answer := p.send(s, accessRequest{caller: &caller{header: bearing("token-plain")}, method: "GET", path: path})
				return unless(answer.code == code, "%s: %v", path, answer)
			})
		}
	}
}

// compare says what became of a request.
func (p *prober) compare(a accessRequest) (string, error) {
	theirs, ours := p.send(p.stock, a.escapedForStock()), p.send(p.keelson, a)
	outcome, err := judgeAccess(a, theirs, ours)
	if err == nil && ours.isServed() {
		err = p.checkServed(a, ours)
	}
	if err == nil {
		other := p.send(p.unwitnessed, a)
		err = unless(other.code == ours.code, "without a webhook the answer is %v", other)
	}
	if err != nil {
		return outcome, fmt.Errorf("%w\nrequest: %v\nstock:   %v\nkeelson: %v", err, a, theirs, ours)
	}
	return outcome, nil
}
