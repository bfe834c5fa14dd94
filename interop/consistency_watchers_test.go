// The watchers of a round. Each lists, watches, and resumes on any server, as an informer does.

package interop

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

type historyFilter struct {
	labels, fields string
	passes         func(key int, value int64) bool
}

var historyFilters = []historyFilter{
	{passes: func(int, int64) bool { return true }},
	{labels: "side=0", passes: func(_ int, value int64) bool { return value%2 == 0 }},
	{fields: "metadata.name=0", passes: func(key int, _ int64) bool { return key == 0 }},
}

// A stream is one list, and the events of all the watches that continued it.
type stream struct {
	filter      historyFilter
	start       snapshot
	events      []streamEvent
	resumptions int
	hasExpired  bool
}

type streamEvent struct {
	kind watch.EventType
	key  int
	version
}

func (s *stream) reached() int64 {
	if len(s.events) == 0 {
		return s.start.revision
	}
	return s.events[len(s.events)-1].revision
}

// follow returns once it has seen the round's last write.
func (c *historyClient) follow(ctx context.Context, filter historyFilter) {
	for isDone := false; !isDone && ctx.Err() == nil; {
		s, options := stream{filter: filter}, metav1.ListOptions{LabelSelector: filter.labels, FieldSelector: filter.fields}
		// A consistent list, one that may be old, or none, and then the watch begins with the objects.
		if way := c.random.IntN(3); way < 2 {
			first := options
			first.ResourceVersion = []string{"", "0"}[way]
			if list, err := c.list(ctx, c.random.IntN(len(c.connections)), first); err == nil {
				s.start = list
			} else {
				c.noteFailure("reads", err)
			}
		}
		for isDone = c.hasSeenAll(&s); !isDone && !s.hasExpired && ctx.Err() == nil; isDone = c.hasSeenAll(&s) {
			err := c.watchOnce(ctx, &s, options)
			s.hasExpired = apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
			if err != nil {
				c.noteFailure("watches", err)
				time.Sleep(10 * time.Millisecond)
			}
		}
		c.mutex.Lock()
		c.streams = append(c.streams, s)
		c.mutex.Unlock()
	}
}

func (c *historyClient) hasSeenAll(s *stream) bool {
	select {
	case <-c.closed:
		return s.reached() >= c.lastWrite
	default:
		return false
	}
}

// watchOnce hangs up after a random number of events.
func (c *historyClient) watchOnce(ctx context.Context, s *stream, options metav1.ListOptions) error {
	isListing, before := s.start.revision == 0, len(s.events)
	options.Watch, options.AllowWatchBookmarks = true, true
	if isListing {
		options.SendInitialEvents, options.ResourceVersionMatch = &[]bool{true}[0], metav1.ResourceVersionMatchNotOlderThan
	} else {
		options.ResourceVersion = fmt.Sprint(s.reached())
	}
	events, err := c.request(c.random.IntN(len(c.connections)), "GET").VersionedParams(&options, metav1.ParameterCodec).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	var listed snapshot
	for closed, enough := c.closed, before+1+c.random.IntN(300); len(s.events) < enough && !c.hasSeenAll(s); {
		select {
		case <-closed:
			closed = nil
		case event, isOpen := <-events.ResultChan():
			object, isObject := event.Object.(*corev1.ConfigMap)
			switch {
			case !isOpen:
				return context.Canceled
			case !isObject:
				return apierrors.FromObject(event.Object)
			case isListing && event.Type == watch.Bookmark:
				listed.revision = numberIn(object.ResourceVersion)
				s.start, isListing = listed, false
			case isListing:
				c.noteBadList(listed.add(object))
			default:
				if before > 0 && len(s.events) == before {
					s.resumptions++
				}
				s.events = append(s.events, streamEvent{event.Type, keyOf(object), versionOf(object)})
			}
		}
	}
	return nil
}
