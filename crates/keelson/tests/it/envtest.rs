//! `keelson envtest` and its stand-ins. `interop/` runs them under envtest itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use crate::harness::Process;

fn make(folder: &Path, flags: &[&str], search_path: &Path) -> Output {
    Command::new(Process::PROGRAM)
        .arg("envtest")
        .arg(folder)
        .args(flags)
        .env("PATH", search_path)
        .output()
        .unwrap()
}

#[track_caller]
fn expect_refusal(output: &Output, expected: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty() && said.contains(expected), "{said}");
}

#[test]
fn a_shell_finds_the_programs_whatever_the_folder_is_called() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, kubectl) =
        (scratch.path().join("a 'b' \"$(false)\"\n`c`\\"), scratch.path().join("kubectl"));
    let warning = make(&folder, &[], scratch.path()).stderr;
    assert!(String::from_utf8_lossy(&warning).contains("kubectl is not on PATH"));

    fs::write(&kubectl, "").unwrap();
    fs::set_permissions(&kubectl, fs::Permissions::from_mode(0o755)).unwrap();
    let exports = String::from_utf8(make(&folder, &["--controllers=*"], scratch.path()).stdout).unwrap();
    assert_eq!(fs::read_link(folder.join("kubectl")).unwrap(), kubectl);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);

    let script = r#"eval "$0"; set -e; "$TEST_ASSET_ETCD" --help; "$TEST_ASSET_KUBE_APISERVER" --help
        "$KUBEBUILDER_ASSETS/kube-apiserver" --version"#;
    let output =
        Command::new("sh").args(["-c", script, &exports]).env("KEELSON_EMULATED_VERSION", "1.30").output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    for expected in ["--listen-client-urls", "--secure-port", "Kubernetes v1.30."] {
        assert!(said.contains(expected), "{said}");
    }
    // envtest passes these if the help names them.
    assert!(!said.contains("--insecure-port") && !said.contains("--unsafe-no-fsync"));
}

#[test]
fn real_programs_are_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kube-apiserver"), "real").unwrap();
    expect_refusal(&make(folder.path(), &[], folder.path()), "did not make it");
    assert_eq!(fs::read(folder.path().join("kube-apiserver")).unwrap(), b"real");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn mistakes_are_named() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("assets");
    for (flag, expected) in [
        ("--emulated-version=1.2", "--emulated-version cannot be"),
        ("--controllers=nothing", "there is no controller"),
        ("--fault=conflict", "unknown flag --fault"),
        ("another", "unexpected argument"),
    ] {
        expect_refusal(&make(&folder, &[flag], scratch.path()), expected);
    }
    assert!(!folder.exists());

    assert!(make(&folder, &[], scratch.path()).status.success());
    fs::create_dir_all(scratch.path().join("old/member")).unwrap();
    for (line, expected) in [
        ("kube-apiserver --fault=conflict", "unknown flag --fault"),
        ("kube-apiserver --insecure-port=8080", "controller-runtime 0.9"),
        ("etcd --listen-client-urls=https://127.0.0.1:0 --data-dir=new", "one http URL"),
        ("etcd --listen-client-urls http://127.0.0.1:0", "--data-dir is missing"),
        ("etcd --listen-client-urls=http://127.0.0.1:0 --data-dir old", "the data of a real etcd"),
    ] {
        let mut words = line.split(' ');
        let mut command = Command::new(folder.join(words.next().unwrap()));
        expect_refusal(&command.args(words).current_dir(&scratch).output().unwrap(), expected);
    }
    let output = Command::new(folder.join("kube-apiserver")).env("KEELSON_CONTROLLERS", "true").output();
    expect_refusal(&output.unwrap(), "KEELSON_CONTROLLERS: ");
}
