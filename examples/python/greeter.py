"""An operator that gives each Greeting a ConfigMap."""

import kopf
from kubernetes import client, config


@kopf.on.create("example.com", "greetings")
def greet(name, namespace, spec, **_):
    config_map = {"metadata": {"name": name}, "data": {"text": f"Hello, {spec['to']}!"}}
    kopf.adopt(config_map)
    with config.new_client_from_config() as api:
        client.CoreV1Api(api).create_namespaced_config_map(namespace, config_map)
