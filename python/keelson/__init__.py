"""A real Kubernetes API server for a test.

with keelson.Server(manifests=["config/crd"]) as server:
    subprocess.run(["kubectl", "get", "crds"], env=server.environ())
"""

from keelson._options import Options
from keelson._program import Error, program
from keelson._server import Server, save_snapshot

__all__ = ["Error", "Options", "Server", "program", "save_snapshot"]
