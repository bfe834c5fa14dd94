// Keeps the embedded store switching its logs, so that kills meet checkpoints.

package interop

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keepCheckpointing fills a log about every second. What it returns stops that, and adds to the counts.
func keepCheckpointing(t *testing.T, s *apiServer) func(counts map[string]int) {
	core := s.client.CoreV1().ConfigMaps("default")
	ballast := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ballast"}, BinaryData: map[string][]byte{"noise": make([]byte, 256<<10)}}
	_, err := core.Create(t.Context(), ballast, metav1.CreateOptions{})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	written, unanswered, ended := 0, 0, make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, _ = rand.Read(ballast.BinaryData["noise"])
			var refusal *apierrors.StatusError
			if _, err := core.Update(ctx, ballast, metav1.UpdateOptions{}); err == nil {
				written++
			} else if errors.As(err, &refusal) {
				t.Errorf("no kill explains the answer to a write of ballast: %v", err)
				return
			} else if ctx.Err() == nil {
				unanswered++
			}
		}
	}()
	return func(counts map[string]int) {
		cancel()
		<-ended
		counts["ballast writes"], counts["ballast writes with no answer"] = written, unanswered
		check(t, unless(written > 0, "no ballast was written"))
	}
}

// isCheckpointing reads the bit by which redb's header says that a writer has the file open.
func isCheckpointing(data string) bool {
	file, err := os.Open(filepath.Join(data, "objects.redb"))
	if err != nil {
		return false
	}
	defer file.Close()
	var header [10]byte
	_, err = file.ReadAt(header[:], 0)
	return err == nil && header[9]&2 != 0
}

// awaitCheckpoint gives up after a few logs' time.
func awaitCheckpoint(data string) {
	for deadline := time.Now().Add(3 * time.Second); !isCheckpointing(data) && time.Now().Before(deadline); {
		time.Sleep(200 * time.Microsecond)
	}
}
