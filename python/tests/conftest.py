"""What these tests share. They test the installed wheel."""

import pytest
from kubernetes import client, config

pytest_plugins = ["pytester"]


@pytest.fixture
def core():
    return lambda server: client.CoreV1Api(config.new_client_from_config(str(server.kubeconfig)))


@pytest.fixture
def manifest(tmp_path):
    path = tmp_path / "-a, b.yaml"
    path.write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: applied}\n")
    return path
