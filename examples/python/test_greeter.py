"""Runs the operator against a real API server. In the root of the repository:

pip install . pytest kopf kubernetes
pytest examples/python
"""

import time
from pathlib import Path

import pytest
from kopf.testing import KopfRunner
from kubernetes import client, config

HERE = Path(__file__).parent
GREETINGS = ("example.com", "v1", "default", "greetings")


@pytest.mark.keelson(manifests=[HERE / "crd.yaml"])
def test_a_greeting_owns_a_config_map(keelson_server):
    api = config.new_client_from_config(str(keelson_server.kubeconfig))
    custom, core = client.CustomObjectsApi(api), client.CoreV1Api(api)

    def texts():
        found = core.list_namespaced_config_map("default", field_selector="metadata.name=hello")
        return [config_map.data["text"] for config_map in found.items]

    with KopfRunner(["run", "--standalone", "--namespace=default", str(HERE / "greeter.py")]):
        greeting = {
            "apiVersion": "example.com/v1",
            "kind": "Greeting",
            "metadata": {"name": "hello"},
            "spec": {},
        }
        custom.create_namespaced_custom_object(*GREETINGS, greeting)
        # The server filled in the schema's default.
        eventually(lambda: texts() == ["Hello, world!"])

        # The server collects what the Greeting owned.
        custom.delete_namespaced_custom_object(*GREETINGS, "hello")
        eventually(lambda: texts() == [])


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
