"""Finds the `keelson` program."""

import os
from importlib import metadata
from pathlib import Path


class Error(Exception):
    """A server did not start, or failed. The message is the server's own reason."""


def program() -> Path:
    """The program that the `KEELSON` variable names, or else the one that came with this package.

    PATH is not searched, since a virtual environment need not be active.
    """
    if given := os.environ.get("KEELSON"):
        return Path(given)
    try:
        files = metadata.files("keelson") or []
    except metadata.PackageNotFoundError:
        files = []
    installed = [Path(str(file.locate())) for file in files if file.name == "keelson"]
    # `pip install --target` puts it here, and records another place.
    for path in [*installed, Path(__file__).parent.parent / "bin" / "keelson"]:
        if path.is_file():
            return path.resolve()
    raise Error("the keelson program is not installed; install the wheel again, or set KEELSON to its path")
