// A KMS v2 plugin, behind upstream's gRPC server.

package interop

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/kms/pkg/service"
)

// The plugin wraps under a key that it derives from the key ID, and needs its annotation back to unwrap.
type kmsPlugin struct {
	socket string
	keyID  atomic.Value
}

const kmsAnnotation = "context.kms.example.com"

func startKMS(t *testing.T) *kmsPlugin {
	// A socket's path is short, and a test's own folder may not be.
	folder, err := os.MkdirTemp("", "kms")
	check(t, err)
	plugin := &kmsPlugin{socket: filepath.Join(folder, "socket")}
	plugin.keyID.Store("key-one")
	server := service.NewGRPCService(plugin.socket, patience, plugin)
	go func() { _ = server.ListenAndServe() }()
	t.Cleanup(func() {
		server.Close()
		_ = os.RemoveAll(folder)
	})
	return plugin
}

func wrapper(keyID string) cipher.AEAD {
	key := sha256.Sum256([]byte(keyID))
	block, _ := aes.NewCipher(key[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

func (p *kmsPlugin) Status(context.Context) (*service.StatusResponse, error) {
	return &service.StatusResponse{Version: "v2", Healthz: "ok", KeyID: p.keyID.Load().(string)}, nil
}

func (p *kmsPlugin) Encrypt(_ context.Context, uid string, seed []byte) (*service.EncryptResponse, error) {
	keyID := p.keyID.Load().(string)
	return &service.EncryptResponse{
		Ciphertext:  wrapper(keyID).Seal(nil, nil, seed, []byte(uid)),
		KeyID:       keyID,
		Annotations: map[string][]byte{kmsAnnotation: []byte(uid)},
	}, nil
}

func (p *kmsPlugin) Decrypt(_ context.Context, _ string, request *service.DecryptRequest) ([]byte, error) {
	return wrapper(request.KeyID).Open(nil, nil, request.Ciphertext, request.Annotations[kmsAnnotation])
}
