// Checks that all answers and events of a round tell one story of revisions, and each stream the whole of it.
//
// No single watch is taken for the truth. That is all that any client has learnt.

package interop

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/watch"
)

// A fact is what a key held at a revision.
type fact struct {
	at     int64
	key    int
	object version
}

func checkWatches(h *history) error {
	if h.badList != nil {
		return h.badList
	}
	facts := factsOf(h)
	for _, s := range h.streams {
		if err := s.checkOrder(); err != nil {
			return fmt.Errorf("the watch of %q from revision %d %w", s.filter.labels+s.filter.fields, s.start.revision, err)
		}
	}
	if err := cmp.Or(checkFacts(h, facts), checkRevisionsRise(h.operations)); err != nil {
		return err
	}
	for _, s := range h.streams {
		if err := s.checkAgainst(facts); err != nil {
			return fmt.Errorf("the watch of %q from revision %d %w", s.filter.labels+s.filter.fields, s.start.revision, err)
		}
	}
	return nil
}

// factsOf gives them in the order of their revisions.
func factsOf(h *history) (facts []fact) {
	note := func(at int64, key int, object version) {
		if object.value != 0 && object.revision != at {
			facts = append(facts, fact{object.revision, key, object})
		}
		facts = append(facts, fact{at, key, object})
	}
	for _, o := range h.operations {
		if o.outcome == succeeded && o.verb == lists {
			for key, object := range o.list.objects {
				note(o.list.revision, key, object)
			}
		} else if o.outcome == succeeded && o.verb != deletes {
			note(o.object.revision, o.key, o.object)
		}
	}
	for _, s := range h.streams {
		// Under a label selector, an object that is gone may only have changed sides.
		knowsAbsence := func(key int) bool { return s.filter.labels == "" && s.filter.passes(key, 0) }
		for key, object := range s.start.objects {
			if s.start.revision != 0 && (object.value != 0 || knowsAbsence(key)) {
				note(s.start.revision, key, object)
			}
		}
		for _, event := range s.events {
			if event.kind == watch.Added || event.kind == watch.Modified {
				note(event.revision, event.key, event.version)
			} else if event.kind == watch.Deleted && knowsAbsence(event.key) {
				note(event.revision, event.key, version{})
			}
		}
	}
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Compare(a.at, b.at) })
	return facts
}

func checkFacts(h *history, facts []fact) error {
	keys, revisions, values := map[int64]int{}, map[int64]int64{}, map[int64]int64{}
	for _, o := range h.operations {
		if o.outcome == succeeded || o.outcome == inDoubt {
			keys[o.value] = o.key
		}
	}
	var latest [historyKeys]fact
	for _, f := range facts {
		last, object := latest[f.key], f.object
		latest[f.key] = f
		if last.object != object && (last.at == f.at || (object.value != 0 && object.revision <= last.at)) {
			return fmt.Errorf("key %d held %v at revision %d, and yet %v at %d", f.key, last.object, last.at, object, f.at)
		}
		if object.value == 0 {
			continue
		}
		if key, isWritten := keys[object.value]; !isWritten || key != f.key {
			return fmt.Errorf("key %d held %v, which no accepted request wrote", f.key, object)
		}
		if object.revision > f.at {
			return fmt.Errorf("a list at revision %d has %v", f.at, object)
		}
		if other := cmp.Or(values[object.revision], object.value); other != object.value {
			return fmt.Errorf("revision %d was used for the values %d and %d", object.revision, other, object.value)
		}
		if other := cmp.Or(revisions[object.value], object.revision); other != object.revision {
			return fmt.Errorf("the value %d was written twice, at revisions %d and %d", object.value, other, object.revision)
		}
		values[object.revision], revisions[object.value] = object.value, object.revision
	}
	return nil
}

// checkRevisionsRise orders writes and lists across keys: none is behind what was answered before it began.
func checkRevisionsRise(all []operation) error {
	revisionOf := func(o operation) int64 { return max(o.object.revision, o.list.revision) }
	begun := slices.DeleteFunc(slices.Clone(all), func(o operation) bool { return o.outcome != succeeded || o.verb == deletes })
	ended := slices.Clone(begun)
	slices.SortFunc(begun, func(a, b operation) int { return cmp.Compare(a.began, b.began) })
	slices.SortFunc(ended, func(a, b operation) int { return cmp.Compare(a.ended, b.ended) })
	var known int64
	for _, o := range begun {
		for ; len(ended) > 0 && ended[0].ended < o.began; ended = ended[1:] {
			known = max(known, revisionOf(ended[0]))
		}
		if revision := revisionOf(o); o.verb != gets && (revision < known || (revision == known && o.verb != lists)) {
			return fmt.Errorf("a %s got revision %d, after another request had got %d", o.verb, revision, known)
		}
	}
	return nil
}

func (s *stream) checkOrder() error {
	reached := s.start.revision
	for _, event := range s.events {
		if event.revision < reached || (event.revision == reached && event.kind != watch.Bookmark) {
			return fmt.Errorf("repeats or reorders: %v comes after revision %d", event, reached)
		}
		reached = event.revision
	}
	return nil
}

// checkAgainst replays the events on the list, which must then agree with each fact on the way.
func (s *stream) checkAgainst(facts []fact) error {
	objects, events := s.start.objects, s.events
	replayTo := func(revision int64) error {
		for ; len(events) > 0 && events[0].revision <= revision; events = events[1:] {
			event, held := events[0], &objects[events[0].key]
			if event.kind == watch.Bookmark {
				continue
			}
			if (event.kind == watch.Added) != (held.value == 0) || (event.kind == watch.Deleted && event.value != held.value) {
				return fmt.Errorf("has a gap: %v comes while it holds %v", event, *held)
			}
			if *held = event.version; event.kind == watch.Deleted {
				*held = version{}
			}
		}
		return nil
	}
	first := sort.Search(len(facts), func(n int) bool { return facts[n].at >= s.start.revision })
	for _, f := range facts[first:] {
		if f.at > s.reached() {
			break
		}
		if err := replayTo(f.at); err != nil {
			return err
		}
		if !s.filter.passes(f.key, f.object.value) {
			f.object = version{}
		}
		if objects[f.key] != f.object {
			return fmt.Errorf("has a gap: at revision %d it holds %v for key %d, and the truth is %v", f.at, objects[f.key], f.key, f.object)
		}
	}
	return replayTo(s.reached())
}
