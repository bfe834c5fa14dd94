"""`Server`: its options, its errors and its end."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kubernetes import client

import keelson


def await_removal(path):
    deadline = time.monotonic() + 60
    while os.path.exists(path):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_serves_manifests_and_leaves_nothing(core, manifest, capsys):
    with keelson.Server(manifests=manifest) as server:
        api = core(server)
        assert api.read_namespace("applied").status.phase == "Active"
        assert api.api_client.configuration.host == server.url
    server.stop()
    assert not server.kubeconfig.parent.exists()
    assert capsys.readouterr() == ("", "")


def test_an_older_release_and_flags(core, capsys):
    flags = ["--enable-admission-plugins=AlwaysPullImages", "--contention-profiling"]
    with keelson.Server(emulated_version="1.30", flags=flags) as server:
        assert client.VersionApi(core(server).api_client).get_code().minor == "30"
    assert "--contention-profiling has no effect" in capsys.readouterr().err


def test_pretend_nodes(core):
    with keelson.Server(nodes=2) as server:
        assert len(core(server).list_node().items) == 2


def test_faults(core):
    with keelson.Server(faults=["conflict,resource=namespaces,times=1"], fault_seed=7) as server:
        api, patch = core(server), {"metadata": {"labels": {"a": "b"}}}
        with pytest.raises(client.ApiException, match="409"):
            api.patch_namespace("default", patch)
        assert api.patch_namespace("default", patch).metadata.labels["a"] == "b"


def test_copies_of_a_snapshot_share_nothing(core, manifest, tmp_path):
    snapshot = keelson.save_snapshot(tmp_path / "snapshot", manifests=[manifest])
    for _ in range(2):
        with keelson.Server(snapshot=snapshot) as server:
            core(server).create_namespaced_config_map("applied", {"metadata": {"name": "once"}})


def test_a_bad_manifest_is_reported_with_the_reason(manifest):
    manifest.write_text(
        manifest.read_text() + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: Not_A_Name}\n"
    )
    with pytest.raises(keelson.Error, match=r"did not start: .*a, b\.yaml.*5.*Not_A_Name"):
        keelson.Server(manifests=[manifest])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"flags": ["--secure-prot=1"]}, keelson.Error, "unknown flag --secure-prot"),
        ({"flags": ["--help"]}, keelson.Error, "check the flags"),
        ({"emulated_version": 1.30}, TypeError, "give a string"),
        ({"manifest": "a.yaml"}, TypeError, "no option 'manifest'; it has manifests"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        keelson.Server(**options)


def test_the_program_is_found_without_path_and_can_be_replaced(monkeypatch, tmp_path):
    monkeypatch.delenv("KEELSON", raising=False)
    monkeypatch.setenv("PATH", "")
    keelson.Server().stop()
    monkeypatch.setenv("KEELSON", str(tmp_path / "missing"))
    with pytest.raises(keelson.Error, match=r"cannot run .*missing: No such file"):
        keelson.Server()


def test_the_environment_leads_only_to_this_server(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with keelson.Server() as server:
        assert server.environ()["KUBECONFIG"] == str(server.kubeconfig)
        assert "KUBERNETES_SERVICE_HOST" not in server.environ()


def test_a_server_that_died_says_so():
    server = keelson.Server()
    os.kill(server._process.pid, signal.SIGKILL)
    with pytest.raises(keelson.Error, match="killed by signal 9"):
        server.stop()
    await_removal(server.kubeconfig.parent)


def test_it_outlives_the_thread_that_started_it(core):
    with ThreadPoolExecutor() as pool:
        server = pool.submit(keelson.Server).result()
    with server:
        assert core(server).read_namespace("default")


def test_it_ends_with_a_process_that_is_killed_though_a_fork_lives_on():
    script = """
import keelson, os, sys
server = keelson.Server()
if os.fork():
    print(server.kubeconfig, flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as python:
        kubeconfig = python.stdout.readline().strip()
        assert os.path.exists(kubeconfig)
        python.kill()
        await_removal(kubeconfig)


def test_the_package_needs_no_other():
    script = "import keelson, sys; assert not {'pytest', 'kubernetes', 'typing_extensions'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)
