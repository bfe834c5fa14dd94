"""What a server can be asked for, and the flags of `keelson run` that say it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword arguments of `Server`."""

    manifests: StrPath | Sequence[StrPath]
    """Files and directories to apply, CRDs first."""
    snapshot: StrPath | None
    """A file from `save_snapshot`, of which the server starts as a copy."""
    nodes: int
    """How many pretend nodes there are, on which workloads become ready."""
    emulated_version: str | None
    """The release of Kubernetes to be, such as "1.30"."""
    faults: str | Sequence[str]
    """Requests to fail or delay, each written as for `--fault`."""
    fault_seed: int | None
    """Makes the same requests fail on each run."""
    flags: Sequence[str]
    """Any other flags of a server, such as "--feature-gates=NAME=true"."""


_PREFIXES = {
    "manifests": "--apply=",
    "snapshot": "--snapshot=",
    "nodes": "--nodes=",
    "emulated_version": "--emulated-version=",
    "faults": "--fault=",
    "fault_seed": "--fault-seed=",
    "flags": "",
}


def to_flags(options: Options) -> list[str]:
    if unknown := sorted(options.keys() - _PREFIXES.keys()):
        raise TypeError(f"keelson has no option {unknown[0]!r}; it has {', '.join(_PREFIXES)}")
    return [
        prefix + _text(name, value)
        for name, prefix in _PREFIXES.items()
        for value in _each(options.get(name))
    ]


def rooted(options: Options, root: Path) -> Options:
    """The same, with relative paths taken from `root`."""
    result = options.copy()
    result["manifests"] = [root / _text("manifests", path) for path in _each(options.get("manifests"))]
    if snapshot := options.get("snapshot"):
        result["snapshot"] = root / snapshot
    return result


def _each(given: object) -> Iterable[object]:
    if given is None:
        return []
    return (
        given if isinstance(given, Iterable) and not isinstance(given, str | bytes | os.PathLike) else [given]
    )


def _text(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int):
        return str(value)
    # A float above all: 1.30 would be release 1.3.
    raise TypeError(f"{name} cannot be {value!r}; give a string")
