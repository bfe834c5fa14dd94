// Checks with Porcupine that every request took effect at one moment between its call and its answer.

package interop

import (
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/anishathalye/porcupine"
)

// The state of one key is its value. Since no value is written twice, it stands for the resourceVersion too.
var configMapModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		o, value := input.(*operation), state.(int64)
		outcome, next := o.on(value)
		isRead := o.verb == gets && o.object.value == value
		isWritten := o.verb != gets && o.object.value == next && (o.verb != patches || o.replaced == value)
		return o.outcome == inDoubt || (o.outcome == outcome && (outcome != succeeded || isRead || isWritten)), next
	},
	DescribeOperation: func(input, _ any) string {
		o := input.(*operation)
		return fmt.Sprintf("%s %d if %d: %s %v, replacing %d", o.verb, o.value, o.expected.value, o.outcome, o.object, o.replaced)
	},
}

// on is how a server with no faults and no other client answers, and the value that it leaves.
func (o *operation) on(value int64) (historyOutcome, int64) {
	switch {
	case o.verb == creates && value != 0:
		return alreadyExists, value
	case o.verb != creates && value == 0:
		return notFound, value
	case o.expected.value != 0 && o.expected.value != value:
		return conflicted, value
	case o.verb == gets:
		return succeeded, value
	case o.verb == deletes:
		return succeeded, 0
	}
	return succeeded, o.value
}

// checkLinearizable takes a list for a get of each key. That it shows one moment is for checkWatches.
func checkLinearizable(h *history, drawsFindings bool) error {
	var byKey [historyKeys][]porcupine.Operation
	add := func(o operation) {
		// One in doubt that never took effect goes last.
		if o.outcome == inDoubt {
			o.ended = math.MaxInt64
		}
		byKey[o.key] = append(byKey[o.key], porcupine.Operation{ClientId: o.client, Input: &o, Call: int64(o.began), Return: int64(o.ended)})
	}
	for _, o := range h.operations {
		if o.verb != lists {
			add(o)
			continue
		}
		for key, object := range o.list.objects {
			get := operation{client: o.client, verb: gets, key: key, began: o.began, ended: o.ended, outcome: succeeded, object: object}
			if object.value == 0 {
				get.outcome = notFound
			}
			add(get)
		}
	}
	for key, operations := range byKey {
		switch porcupine.CheckOperationsTimeout(configMapModel, operations, patience) {
		case porcupine.Unknown:
			return fmt.Errorf("the %d operations on key %d take too long to check", len(operations), key)
		case porcupine.Illegal:
			if !drawsFindings {
				return fmt.Errorf("key %d is not linearizable", key)
			}
			_, finding := porcupine.CheckOperationsVerbose(configMapModel, operations, patience)
			page := filepath.Join(os.TempDir(), fmt.Sprint("keelson-history-", os.Getpid(), ".html"))
			if err := porcupine.VisualizePath(configMapModel, finding, page); err != nil {
				return err
			}
			return fmt.Errorf("key %d is not linearizable: see %s", key, page)
		}
	}
	return nil
}
