// Headless Chromium, driven through its debugging pipe.

package interop

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"
)

type browser struct {
	commands, answers *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
	// What the tab has asked for, and each uncaught exception and breach of its security policy.
	requests, faults []string
}

// startBrowser opens one tab. It can look up no name, so it reaches only 127.0.0.1.
func startBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	profile := t.TempDir()
	command := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	theirIn, commands, err := os.Pipe()
	check(t, err)
	answers, theirOut, err := os.Pipe()
	check(t, err)
	command.Env = append(os.Environ(), "HOME="+profile)
	command.ExtraFiles, command.Stderr = []*os.File{theirIn, theirOut}, createLog(t, "chromium")
	check(t, command.Start())
	check(t, theirIn.Close())
	check(t, theirOut.Close())
	t.Cleanup(func() {
		// It ends in good order, helpers and all, once its pipe closes.
		_ = commands.Close()
		defer time.AfterFunc(patience, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		_ = answers.Close()
	})

	b := &browser{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	target := b.call(t, "Target.createTarget", "url", "about:blank").TargetID
	b.session = b.call(t, "Target.attachToTarget", "targetId", target, "flatten", true).SessionID
	for _, domain := range []string{"Network", "Log", "Runtime"} {
		b.call(t, domain+".enable")
	}
	return b
}

// The fields that are used, of any method's result.
type browserResult struct {
	TargetID, SessionID string
	Result              struct{ Value any }
}

// call takes its parameters as names and values in turn.
func (b *browser) call(t *testing.T, method string, parameters ...any) browserResult {
	t.Helper()
	b.lastID++
	named := map[string]any{}
	for i := 0; i < len(parameters); i += 2 {
		named[parameters[i].(string)] = parameters[i+1]
	}
	request, err := json.Marshal(struct {
		ID         int            `json:"id"`
		Session    string         `json:"sessionId,omitempty"`
		Method     string         `json:"method"`
		Parameters map[string]any `json:"params"`
	}{b.lastID, b.session, method, named})
	check(t, err)
	_, err = b.commands.Write(append(request, 0))
	check(t, err)

	check(t, b.answers.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.reader.ReadBytes(0)
		check(t, err)
		var message struct {
			ID     int
			Method string
			Result browserResult
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Source, Level string }
			}
		}
		check(t, json.Unmarshal(text[:len(text)-1], &message))
		switch entry := message.Params.Entry; {
		case message.ID == b.lastID:
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", entry.Level == "error" && entry.Source != "network":
			b.faults = append(b.faults, string(text))
		}
	}
}

// evaluate gives nil if the expression throws, or if the tab is between two pages.
func (b *browser) evaluate(t *testing.T, expression string) any {
	t.Helper()
	return b.call(t, "Runtime.evaluate", "expression", expression, "returnByValue", true).Result.Value
}

// await waits until an expression is true.
func (b *browser) await(t *testing.T, expression string) {
	t.Helper()
	eventually(t, func() error {
		if b.evaluate(t, expression) == true {
			return nil
		}
		if len(b.faults) > 0 {
			t.Fatal(b.faults)
		}
		return unless(false, "not %s in\n%v", expression, b.evaluate(t, "document.body.innerText.slice(0, 6000)"))
	})
}

// awaitText waits until the element that a selector finds shows each phrase.
func (b *browser) awaitText(t *testing.T, selector string, phrases ...string) {
	t.Helper()
	list, err := json.Marshal(phrases)
	check(t, err)
	b.await(t, string(list)+".every((phrase) => document.querySelector('"+selector+"').innerText.includes(phrase))")
}

// press types a key. Its text is that of a character, or "\r" for Enter.
func (b *browser) press(t *testing.T, key, text string) {
	t.Helper()
	b.call(t, "Input.dispatchKeyEvent", "type", "keyDown", "key", key, "text", text)
	b.call(t, "Input.dispatchKeyEvent", "type", "keyUp", "key", key)
}
