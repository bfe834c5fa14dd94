"""Fixtures for a server per test, or per run. pytest loads this module by itself."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import pytest

from keelson._options import Options, rooted
from keelson._program import Error
from keelson._server import IN_CLUSTER_VARIABLES, Server

# These read KUBECONFIG once, when they are imported, and would go on to the developer's own cluster.
_EAGER_CLIENTS = [
    f"{package}.{module}"
    for package in ("kubernetes", "kubernetes.aio", "kubernetes_asyncio")
    for module in ("config", "config.kube_config")
]


def pytest_configure(config: pytest.Config) -> None:
    about = "keelson(**options): options for this test's keelson_server, in place of those in keelson_options"
    config.addinivalue_line("markers", about)


@pytest.fixture(scope="session")
def keelson_options() -> Options:
    """The options of every server. Override this fixture in conftest.py."""
    return {}


@pytest.fixture
def keelson_server(request: pytest.FixtureRequest, keelson_options: Options) -> Iterator[Server]:
    """A server for this test alone, which KUBECONFIG names. The `keelson` marker changes its options."""
    options = keelson_options.copy()
    # The module's first, so that the marker nearest to the test wins.
    for marker in reversed(list(request.node.iter_markers("keelson"))):
        if marker.args:
            pytest.fail("the keelson marker takes only keyword arguments, such as nodes=3", pytrace=False)
        options.update(cast(Options, marker.kwargs))
    with _serving(request, options) as server:
        yield server


@pytest.fixture(scope="session")
def keelson_session_server(request: pytest.FixtureRequest, keelson_options: Options) -> Iterator[Server]:
    """A server for the whole run, which KUBECONFIG names. Under xdist each worker has its own."""
    with _serving(request, keelson_options) as server:
        yield server


@contextmanager
def _serving(request: pytest.FixtureRequest, options: Options) -> Iterator[Server]:
    try:
        # An editor runs a test in the test's own folder.
        server = Server(**rooted(options, request.config.rootpath))
    except Error as error:
        # The reason is in the user's manifests or flags, and our frames would bury it.
        raise pytest.fail.Exception(f"keelson: {error}", pytrace=False) from None
    with server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(server.kubeconfig))
        for name in IN_CLUSTER_VARIABLES:
            patch.delenv(name, raising=False)
        for client in filter(None, map(sys.modules.get, _EAGER_CLIENTS)):
            patch.setattr(client, "KUBE_CONFIG_DEFAULT_LOCATION", str(server.kubeconfig), raising=False)
        yield server
