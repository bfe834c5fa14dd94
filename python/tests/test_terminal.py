"""`keelson run` at a terminal and without one, which Python can arrange and Rust's library cannot."""

import os
import pty
import select
import signal
import subprocess
import sys

import pytest

import keelson

RUN = [str(keelson.program()), "run", "--"]

# Signals are kept in order, so a doubled SIGINT would come before the SIGTERM that is sent later.
COUNTER = """
import os, signal, sys
if sys.argv[1:]:
    os.setpgid(0, 0)
wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
count = 0
while signal.sigwait(wanted) == signal.SIGINT:
    count += 1
    print("interrupted", flush=True)
sys.exit(count)
"""


def read_until(descriptor, wanted):
    """With `None`, until every writer has gone."""
    seen = b""
    while wanted is None or wanted not in seen:
        assert select.select([descriptor], [], [], 60)[0], seen
        chunk = os.read(descriptor, 1)
        if not chunk:
            assert wanted is None, seen
            break
        seen += chunk
    return seen


class Terminal:
    def __init__(self, *arguments):
        self.pid, self.keyboard = pty.fork()
        if self.pid == 0:
            try:
                os.execvp(arguments[0], arguments)
            finally:
                os._exit(99)

    def type(self, keys, wanted):
        os.write(self.keyboard, keys)
        read_until(self.keyboard, wanted)

    def status(self):
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.keyboard)
        return code


@pytest.mark.parametrize("own_group", [[], ["yes"]])
def test_ctrl_c_arrives_once(own_group):
    terminal = Terminal(*RUN, sys.executable, "-c", COUNTER, *own_group)
    terminal.type(b"", b"ready")
    # Stopped, so that a copy which it sent could not merge with the keyboard's.
    if not own_group:
        os.kill(terminal.pid, signal.SIGSTOP)
        os.waitpid(terminal.pid, os.WUNTRACED)
    terminal.type(b"\x03", b"interrupted")
    os.kill(terminal.pid, signal.SIGCONT)
    os.kill(terminal.pid, signal.SIGTERM)
    assert terminal.status() == 1


def test_a_sigint_that_is_sent_at_a_terminal_is_passed_on():
    terminal = Terminal(*RUN, sys.executable, "-c", COUNTER)
    terminal.type(b"", b"ready")
    os.kill(terminal.pid, signal.SIGINT)
    terminal.type(b"", b"interrupted")
    os.kill(terminal.pid, signal.SIGTERM)
    assert terminal.status() == 1


def test_an_interactive_shell_has_the_terminal_and_job_control():
    terminal = Terminal(*RUN, "env", "PS1=prompt>", "HISTFILE=", "bash", "--norc", "--noediting", "-i")
    terminal.type(b"", b"prompt>")
    for key in (b"\x03", b"\x1a"):
        terminal.type(b"sh -c 'echo $((6 * 7)); exec sleep 60'\n", b"42")
        terminal.type(key, b"prompt>")
    terminal.type(b"kill -9 %%; wait; test -f $KUBECONFIG && echo $((7 * 7))\n", b"49")
    os.write(terminal.keyboard, b"exit 5\nexit 5\n")
    assert terminal.status() == 5


def without_terminal(*command):
    return subprocess.Popen([*RUN, *command], stdout=subprocess.PIPE, start_new_session=True)


def test_a_signal_to_the_group_arrives_once():
    with without_terminal(sys.executable, "-c", COUNTER) as run:
        read_until(run.stdout.fileno(), b"ready")
        os.killpg(run.pid, signal.SIGINT)
        read_until(run.stdout.fileno(), b"interrupted")
        run.terminate()
        assert run.wait() == 1


@pytest.mark.parametrize("ending", ["exit", "kill", "killpg"])
def test_the_commands_children_end_too(ending):
    script = f"sleep 120 & echo $KUBECONFIG; {'exit' if ending == 'exit' else 'wait'}"
    with without_terminal("sh", "-c", script) as run:
        kubeconfig = read_until(run.stdout.fileno(), b"\n").strip()
        if ending != "exit":
            getattr(os, ending)(run.pid, signal.SIGKILL)
        read_until(run.stdout.fileno(), None)
        assert not os.path.exists(kubeconfig)
