"""The pytest plugin, in runs of their own."""

import pytest


def test_options_markers_and_the_environment(pytester, manifest, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "the-developers-own")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    pytester.makepyfile(f"""
        import os, pytest
        from kubernetes import client, config

        pytestmark = pytest.mark.keelson(emulated_version="1.31")

        @pytest.fixture(scope="session")
        def keelson_options():
            return {{"manifests": [{str(manifest)!r}], "emulated_version": "1.32"}}

        def minor():
            config.load_kube_config()
            client.CoreV1Api().create_namespaced_config_map("applied", {{"metadata": {{"name": "once"}}}})
            return client.VersionApi().get_code().minor

        def test_module_marker(keelson_server):
            assert minor() == "31" and "KUBERNETES_SERVICE_HOST" not in os.environ

        @pytest.mark.keelson(emulated_version="1.30")
        def test_own_marker(keelson_server):
            assert minor() == "30"

        def test_restored():
            assert os.environ["KUBECONFIG"] == "the-developers-own"

        def test_session(keelson_session_server):
            assert minor() == "32"

        def test_same_session(keelson_session_server):
            assert client.CoreV1Api().read_namespaced_config_map("once", "applied")
    """)
    pytester.runpytest_subprocess("--strict-markers", "-Werror::ResourceWarning").assert_outcomes(passed=5)


def test_paths_are_taken_from_the_root_directory(pytester, manifest, monkeypatch):
    pytester.makeini("[pytest]")
    pytester.makefile(".yaml", given=manifest.read_text())
    below = pytester.mkdir("below")
    below.joinpath("test_it.py").write_text(
        "import pytest\n@pytest.mark.keelson(manifests='given.yaml')\ndef test_it(keelson_server): ...\n"
    )
    monkeypatch.chdir(below)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_each_xdist_worker_has_its_own_server(pytester):
    pytester.makepyfile("""
        import pathlib

        def test_session(keelson_session_server, worker_id):
            pathlib.Path(worker_id + ".server").write_text(str(keelson_session_server.kubeconfig))
    """)
    pytester.runpytest_subprocess("-n2", "--dist=each").assert_outcomes(passed=2)
    kubeconfigs = {path.read_text() for path in pytester.path.glob("*.server")}
    assert len(kubeconfigs) == 2
    assert not any(pytester.path.joinpath(path).exists() for path in kubeconfigs)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("manifests=['missing.yaml']", "keelson: the server did not start: *missing.yaml*"),
        ("3", "*only keyword*"),
    ],
)
def test_a_failure_is_one_line(pytester, marker, message):
    pytester.makepyfile(f"""
        import pytest

        @pytest.mark.keelson({marker})
        def test_it(keelson_server): ...
    """)
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([message])
    result.stdout.no_fnmatch_line("*pytest_plugin.py*")
