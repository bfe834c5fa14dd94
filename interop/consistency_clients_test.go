// One round of a campaign: clients that write, read and list a few ConfigMaps, and what they record.

package interop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	historyKeys    = 4
	historyWriters = 6
	// Past this many operations a round's clients slow down, since the check's memory grows with the square.
	historyPlenty = 20_000
)

// A version is an object, or none if its value is 0. No two writes of a round have the same value.
type version struct{ value, revision int64 }

type snapshot struct {
	revision int64
	objects  [historyKeys]version
}

type historyVerb string

const (
	creates historyVerb = "create"
	updates historyVerb = "update"
	patches historyVerb = "patch"
	deletes historyVerb = "delete"
	gets    historyVerb = "get"
	lists   historyVerb = "list"
)

// In the proportions in which they are sent.
var historyVerbs = []historyVerb{creates, creates, updates, updates, patches, patches, deletes, gets, gets, lists}

type historyOutcome string

const (
	succeeded     historyOutcome = "ok"
	notFound      historyOutcome = "not found"
	alreadyExists historyOutcome = "already exists"
	conflicted    historyOutcome = "conflict"
	// It may take effect at any later time, or never.
	inDoubt historyOutcome = "in doubt"
	// It must have no effect, and so is only counted.
	turnedAway historyOutcome = "turned away"
)

type operation struct {
	client int
	verb   historyVerb
	key    int
	value  int64
	// What an update or a deletion requires, unless it is zero.
	expected     version
	began, ended time.Duration

	outcome historyOutcome
	object  version
	// The value that a patch says that it replaced.
	replaced int64
	list     snapshot
}

type history struct {
	namespace  string
	operations []operation
	streams    []stream
	ending     snapshot
	// How many requests got no usable answer, by their kind and code.
	failures map[string]int
	// What a list has shown to be wrong all by itself.
	badList error
}

type round struct {
	*campaign
	history
	mutex     sync.Mutex
	began     time.Time
	values    atomic.Int64
	answered  atomic.Int64
	isClosing atomic.Bool
	// Closed once `lastWrite` is set: the revision of a write that every watch must see.
	closed    chan struct{}
	lastWrite int64
}

// play has the clients work for as long as `meanwhile` takes.
func (c *campaign) play(meanwhile func(*round)) *history {
	c.counts["rounds"]++
	r := &round{campaign: c, began: time.Now(), closed: make(chan struct{})}
	r.failures = map[string]int{}
	r.namespace = fmt.Sprint("round-", c.counts["rounds"])
	eventually(c.t, func() error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}
		_, err := c.servers[0].client.CoreV1().Namespaces().Create(c.t.Context(), namespace, metav1.CreateOptions{})
		return unless(err == nil || apierrors.IsAlreadyExists(err), "%v", err)
	})

	var writers, watchers sync.WaitGroup
	watching, stopWatching := context.WithCancel(c.t.Context())
	defer func() {
		r.isClosing.Store(true)
		stopWatching()
		writers.Wait()
		watchers.Wait()
	}()
	start := func(group *sync.WaitGroup, number int, work func(*historyClient)) {
		client := r.connect(number)
		group.Add(1)
		go func() {
			defer group.Done()
			defer client.disconnect()
			work(client)
		}()
	}
	for number := range historyWriters {
		start(&writers, number, (*historyClient).work)
	}
	for number, filter := range historyFilters {
		start(&watchers, number, func(client *historyClient) { client.follow(watching, filter) })
	}

	meanwhile(r)
	r.isClosing.Store(true)
	writers.Wait()
	r.close()
	stalled := time.AfterFunc(patience, stopWatching)
	watchers.Wait()
	check(c.t, unless(stalled.Stop(), "a watch of %s does not bring revision %d", r.namespace, r.lastWrite))
	check(c.t, unless(!c.t.Failed(), "a client has had an answer that no fault explains"))
	return &r.history
}

// close makes a write that passes every filter, and a last list.
func (r *round) close() {
	client := r.connect(historyWriters)
	defer client.disconnect()
	for _, verbs := range [][]historyVerb{{patches, creates}, {lists}} {
		eventually(r.t, func() error {
			for _, verb := range verbs {
				if o := client.do(operation{verb: verb, value: 2 * r.values.Add(1)}); o.outcome == succeeded {
					r.lastWrite, r.ending = max(r.lastWrite, o.object.revision), o.list
					return nil
				}
			}
			return fmt.Errorf("cannot %v after the faults", verbs)
		})
	}
	close(r.closed)
}

// await returns once so many more requests have been answered.
func (r *round) await(count int) {
	wanted := r.answered.Load() + int64(count)
	for deadline := time.Now().Add(patience); r.answered.Load() < wanted; time.Sleep(time.Millisecond) {
		check(r.t, unless(time.Now().Before(deadline), "the clients get no answers"))
	}
}

// A historyClient has a connection of its own to each server, and never repeats a request.
type historyClient struct {
	*round
	number      int
	random      *rand.Rand
	connections []rest.Interface
	transports  []*http.Transport
}

type tamperer func(*http.Request) (*http.Response, error)

func (t tamperer) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

func (r *round) connect(number int) *historyClient {
	client := &historyClient{round: r, number: number, random: rand.New(rand.NewPCG(r.campaign.random.Uint64(), 0))}
	for _, s := range r.servers {
		security, err := rest.TLSConfigFor(s.config)
		check(r.t, err)
		transport := &http.Transport{TLSClientConfig: security, ForceAttemptHTTP2: true}
		core, err := typedcorev1.NewForConfigAndClient(s.config, &http.Client{Transport: tamperer(func(request *http.Request) (*http.Response, error) {
			if r.bug == nil || r.isClosing.Load() {
				return transport.RoundTrip(request)
			}
			return r.bug(request, transport)
		})})
		check(r.t, err)
		client.connections, client.transports = append(client.connections, core.RESTClient()), append(client.transports, transport)
	}
	return client
}

func (c *historyClient) disconnect() {
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
}

func (c *historyClient) request(server int, method string) *rest.Request {
	return c.connections[server%len(c.connections)].Verb(method).Namespace(c.namespace).Resource("configmaps").MaxRetries(0)
}

func (c *historyClient) work() {
	var seen [historyKeys]version
	for !c.isClosing.Load() {
		o := operation{verb: historyVerbs[c.random.IntN(len(historyVerbs))], key: c.random.IntN(historyKeys), value: 2*c.values.Add(1) + c.random.Int64N(2)}
		if o.verb == updates || (o.verb == deletes && c.random.IntN(2) == 0) {
			o.expected = seen[o.key]
		}
		switch o = c.do(o); {
		case o.outcome == turnedAway || o.outcome == inDoubt || c.answered.Add(1) > historyPlenty:
			time.Sleep(10 * time.Millisecond)
		case o.outcome == succeeded && o.verb == lists:
			seen = o.list.objects
		case o.outcome == succeeded:
			seen[o.key] = o.object
		}
	}
}

// do asks the client's own server, so that one that hangs does not stop all clients.
func (c *historyClient) do(o operation) operation {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	name, side := fmt.Sprint(o.key), fmt.Sprint(o.value%2)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"side": side}},
		Data: map[string]string{"value": fmt.Sprint(o.value)}}
	var conditions metav1.Preconditions
	if o.expected.value != 0 {
		object.ResourceVersion = fmt.Sprint(o.expected.revision)
		conditions.ResourceVersion = &object.ResourceVersion
	}
	var err error
	answer := &corev1.ConfigMap{}
	o.client, o.began = c.number, time.Since(c.began)
	switch o.verb {
	case creates:
		err = c.request(c.number, "POST").Body(object).Do(ctx).Into(answer)
	case updates:
		err = c.request(c.number, "PUT").Name(name).Body(object).Do(ctx).Into(answer)
	case patches:
		patch := fmt.Appendf(nil, `[{"op": "copy", "from": "/data/value", "path": "/data/replaced"},
			{"op": "replace", "path": "/data/value", "value": "%d"}, {"op": "replace", "path": "/metadata/labels/side", "value": %q}]`, o.value, side)
		err = c.request(c.number, "PATCH").SetHeader("Content-Type", string(types.JSONPatchType)).Name(name).Body(patch).Do(ctx).Into(answer)
	case deletes:
		err = c.request(c.number, "DELETE").Name(name).Body(&metav1.DeleteOptions{Preconditions: &conditions}).Do(ctx).Error()
	case gets:
		err = c.request(c.number, "GET").Name(name).Do(ctx).Into(answer)
	case lists:
		o.list, err = c.list(ctx, c.number, metav1.ListOptions{Limit: 2 * c.random.Int64N(2)})
	}
	o.ended, o.outcome = time.Since(c.began), c.outcomeOf(o.verb, err)
	o.object, o.replaced = versionOf(answer), numberIn(answer.Data["replaced"])
	if o.outcome == turnedAway || o.outcome == inDoubt {
		c.noteFailure(map[bool]string{true: "reads", false: "writes"}[o.verb == gets || o.verb == lists], err)
	}
	if o.outcome != turnedAway {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.operations = append(c.operations, o)
	}
	return o
}

func (r *round) noteFailure(requests string, err error) {
	what := requests + " with no answer"
	if status := (*apierrors.StatusError)(nil); errors.As(err, &status) {
		what = fmt.Sprint(requests, " that failed with ", status.ErrStatus.Code)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.failures[what]++
}

func (r *round) noteBadList(err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.badList = cmp.Or(r.badList, err)
}

func (c *historyClient) outcomeOf(verb historyVerb, err error) historyOutcome {
	var network *net.OpError
	var status *apierrors.StatusError
	switch {
	case err == nil:
		return succeeded
	case apierrors.IsNotFound(err):
		return notFound
	case apierrors.IsAlreadyExists(err):
		return alreadyExists
	case apierrors.IsConflict(err):
		return conflicted
	case apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err), apierrors.IsResourceExpired(err),
		errors.As(err, &network) && network.Op == "dial":
		return turnedAway
	case errors.As(err, &status) && status.ErrStatus.Code < 500:
		c.t.Errorf("%s: %v", verb, err)
	}
	if verb == gets || verb == lists {
		return turnedAway
	}
	return inDoubt
}

// list asks any server for the later pages.
func (c *historyClient) list(ctx context.Context, server int, options metav1.ListOptions) (found snapshot, err error) {
	for {
		var page corev1.ConfigMapList
		if err := c.request(server, "GET").VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Into(&page); err != nil {
			return found, err
		}
		for _, object := range page.Items {
			c.noteBadList(found.add(&object))
		}
		revision := numberIn(page.ResourceVersion)
		found.revision = cmp.Or(found.revision, revision)
		c.noteBadList(unless(revision == found.revision, "a list at revision %d goes on at %d", found.revision, revision))
		if page.Continue == "" {
			return found, nil
		}
		options.Continue, server = page.Continue, c.random.IntN(len(c.connections))
	}
}

func (s *snapshot) add(object *corev1.ConfigMap) error {
	earlier := s.objects[keyOf(object)]
	s.objects[keyOf(object)] = versionOf(object)
	return unless(earlier == version{}, "a list has key %s twice, as %v and as %v", object.Name, earlier, versionOf(object))
}

func keyOf(object *corev1.ConfigMap) int {
	return int(numberIn(object.Name))
}

func versionOf(object *corev1.ConfigMap) version {
	return version{numberIn(object.Data["value"]), numberIn(object.ResourceVersion)}
}

func numberIn(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}
