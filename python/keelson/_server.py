"""Starts and stops a server, by way of `keelson run`."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from keelson._options import Options, StrPath, to_flags
from keelson._program import Error, program

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# The command that `keelson run` runs: it reports, and lasts until it reads a line or its input closes.
_HOLD = ["/bin/sh", "-c", 'printf "%s\\n" "$KUBECONFIG"; read -r line; exit 0']
_SECONDS_TO_STOP = 30

# In a Pod, clients would take these for the way to their cluster, and some prefer it to KUBECONFIG.
IN_CLUSTER_VARIABLES = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")


class Server:
    """A throwaway API server on loopback, which is ready once this is constructed.

    It ends at `stop`, at the end of a `with` block, or with this process, even on `kill -9`.
    Raises `Error` if it cannot start.
    """

    kubeconfig: Path
    """An administrator's kubeconfig, which lasts as long as the server."""
    url: str
    """As in `https://127.0.0.1:41234`."""

    def __init__(self, **options: Unpack[Options]) -> None:
        arguments = [str(program()), "run", *to_flags(options), "--", *_HOLD]
        # Not a pipe, which nobody would be reading when it filled.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, so that after Ctrl-C it still serves the tests' teardown.
            self._process = subprocess.Popen(
                arguments,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise Error(f"cannot run {arguments[0]}: {error.strerror}") from error
        try:
            self._await_ready()
        except BaseException:
            with self._log, self._process:
                self._process.kill()
            raise

    def _await_ready(self) -> None:
        assert self._process.stdout
        report = self._process.stdout.readline()
        if not report:
            raise Error(self._failure("did not start"))
        self.kubeconfig = Path(os.fsdecode(report.removesuffix(b"\n")))
        url = self.kubeconfig.is_file() and re.search(r"https://[^\s\"']+", self.kubeconfig.read_text())
        if not url:
            raise Error(f"the server printed {report!r} and did not start; check the flags")
        self.url = url[0]

    def environ(self) -> dict[str, str]:
        """This process's environment, changed so that a program which gets it uses this server."""
        kept = {name: value for name, value in os.environ.items() if name not in IN_CLUSTER_VARIABLES}
        return {**kept, "KUBECONFIG": str(self.kubeconfig)}

    def stop(self) -> None:
        """Ends the server, and copies what it logged to stderr. Raises `Error` if it had failed."""
        if self._log.closed:
            return
        with self._log, self._process:
            try:
                # Closing the pipe would not do: a forked process may hold it open.
                self._process.communicate(b"\n", timeout=_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                raise Error(f"the server did not stop in {_SECONDS_TO_STOP} s, and was killed") from None
            finally:
                self._process.kill()
            if self._process.returncode != 0:
                raise Error(self._failure("failed"))
            sys.stderr.write(self._logged())

    def _failure(self, what: str) -> str:
        code = self._process.wait()
        ending = f"it was killed by signal {-code}" if code < 0 else ""
        reason = "\n".join(filter(None, [self._logged().strip().removeprefix("keelson: "), ending]))
        return f"the server {what}: {reason or f'it exited with {code}'}"

    def _logged(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<keelson.Server at {getattr(self, 'url', 'no address yet')}>"


def save_snapshot(path: StrPath, **options: Unpack[Options]) -> Path:
    """Prepares a server once, and saves its objects at `path`, for the `snapshot` option of others."""
    path = Path(path).absolute()
    Server(flags=[*to_flags(options), f"--save-snapshot={path}"]).stop()
    return path
