//! What the program prints: its log, its help, and other users' credentials.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use keelson_object::{json, value};
use regex::Regex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::auth::eventually;
use crate::harness::{Cluster, Endpoint, Process, Protocol, text};

/// Stdout, or else stderr as the error.
fn output(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(Process::PROGRAM).current_dir(directory).args(arguments).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(out) } else { Err(error) }
}

/// The log of a server that is started under stock's name, and stopped once it is ready.
fn log_of_a_life(flags: &[&str]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("kube-apiserver");
    std::os::unix::fs::symlink(Process::PROGRAM, &program).unwrap();
    let mut command = Command::new(program);
    command.args(["--bind-address=127.0.0.1", "--secure-port=0", "--data-dir=data", "--cert-dir=."]);
    let mut server = command.args(flags).current_dir(&directory).stderr(Stdio::piped()).spawn().unwrap();
    let stop = format!("kill {}", server.id());
    let lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap).inspect(|line| {
        if line.contains(r#""ready""#) {
            Command::new("sh").args(["-c", &stop]).status().unwrap();
        }
    });
    let lines: Vec<_> = lines.collect();
    assert!(server.wait().unwrap().success(), "{lines:#?}");
    lines
}

#[test]
fn a_healthy_server_logs_a_few_lines_and_no_warning() {
    let lines = log_of_a_life(&["--contention-profiling", "--contention-profiling=true", "--profiling=true"]);
    let info = Regex::new(r"^I[0-9]{4} [0-9:]{8}\.[0-9]{6} +[0-9]+ [a-z_/-]+\.rs:[0-9]+\] [^ ]").unwrap();
    assert!(lines.len() < 20 && lines.iter().all(|line| info.is_match(line)), "{lines:#?}");
    let notices: Vec<_> = lines.iter().filter(|line| line.contains("has no effect")).collect();
    assert!(matches!(notices[..], [only] if only.contains("--contention-profiling ")), "{notices:?}");
}

#[test]
fn the_log_can_be_json() {
    let lines = log_of_a_life(&["--logging-format=json"]);
    let lines: Vec<_> = lines.iter().map(|line| json::parse(line.as_bytes()).unwrap()).collect();
    let ready = lines.iter().find(|line| text(line, "msg") == "ready").unwrap();
    assert!(text(ready, "url").starts_with("https://127.0.0.1:") && ready.get("ts").is_some());
}

#[tokio::test]
async fn requests_are_logged_by_module_or_once_the_verbosity_is_raised() {
    for (flags, answer_to_put) in [("", 200), ("--vmodule=httplog=3 --profiling=false", 404)] {
        let directory = tempfile::tempdir().unwrap();
        let log = directory.path().join("log");
        let server = Process::up_with(&format!("exec 2>{log:?}"), flags, &directory.path().join("up"));
        let client = server.endpoint.connect(Protocol::Http2).await;
        let put = |level: &'static str| client.request("PUT", "/debug/flags/v").body(level).send();
        let has = |path: &str| fs::read_to_string(&log).unwrap().contains(path);

        put("3\n").await.expect(answer_to_put);
        client.get("/loud").send().await.expect(404);
        eventually(async || has("/loud")).await;
        if answer_to_put == 200 {
            client.get("/debug/flags/v").send().await.expect(406);
            put("-1").await.expect(400);
            put("0").await.expect(200);
            client.get("/quiet").send().await.expect(404);
            server.signal("TERM");
            assert!(server.exit().await.success() && !has("/quiet"));
        }
    }
}

#[test]
fn the_page_on_flags_is_current() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let is_current =
        output(&docs, &["--help=markdown"]).ok() == fs::read_to_string(docs.join("flags.md")).ok();
    assert!(is_current, "run: cargo run -- --help=markdown > docs/flags.md");
}

#[test]
fn a_commands_help_has_its_own_flags() {
    for (command, own, others) in [
        (
            "run",
            &["--apply PATH", "--nodes COUNT", "--emulated-version", "`keelson --help`"][..],
            "--etcd-servers",
        ),
        ("envtest", &["KEELSON_NODES"], "--apply"),
    ] {
        let help = output(Path::new("/"), &[command, "--help"]).unwrap();
        assert!(own.iter().all(|part| help.contains(part)) && !help.contains(others), "{help}");
    }
}

#[test]
fn the_version_is_that_of_the_emulated_release() {
    let version = output(Path::new("/"), &["--version", "--emulated-version=1.29"]).unwrap();
    assert!(version.starts_with("Kubernetes v1.29."), "{version}");
}

#[test]
fn shells_complete_the_flags_and_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = output(Path::new("/"), &["completion", shell]).unwrap();
        assert!(["tls-san", "valid-for"].iter().all(|flag| script.contains(flag)), "{shell}");
        assert!(!script.contains("peer-ca-file"), "{shell}");
    }
    assert!(output(Path::new("/"), &["completion", "sh"]).unwrap_err().contains("give bash"));
}

#[tokio::test]
async fn up_certifies_the_names_that_it_is_given() {
    let cluster = Cluster::start(&["--tls-san=k8s.home.example,192.0.2.7"]).await;
    let certificate =
        CertificateDer::from_pem_file(cluster.directory.path().join("pki/apiserver.crt")).unwrap();
    let certificate = rustls::server::ParsedCertificate::try_from(&certificate).unwrap();
    for (name, is_named) in [("k8s.home.example", true), ("192.0.2.7", true), ("other.example", false)] {
        assert_eq!(
            rustls::client::verify_server_name(&certificate, &name.try_into().unwrap()).is_ok(),
            is_named
        );
    }
}

#[tokio::test]
async fn kubeconfig_issues_credentials_for_a_running_server() {
    let cluster = Cluster::start(&[]).await;
    let here = cluster.directory.path();
    let arguments = ["kubeconfig", "--dir=.", "--user=Zoë: \"z\"", "--group=a,b", "--group=c", "--group=d"];
    fs::write(here.join("zoe"), output(here, &arguments).unwrap()).unwrap();

    let client = Endpoint::from_kubeconfig(&here.join("zoe")).connect(Protocol::Http2).await;
    let review = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &value!({})).await;
    assert_eq!(text(&review, "status.userInfo.username"), "Zoë: \"z\"");
    let groups = review.at(["status", "userInfo", "groups"]).unwrap();
    assert_eq!(json::to_string(groups), r#"["a,b","c","d","system:authenticated"]"#);

    for (arguments, expected) in [
        (&["kubeconfig", "--dir=."][..], "there is no --user"),
        (&["kubeconfig", "--user=a"], "is not a directory of `keelson up`"),
        (&["kubeconfig", "--user=a", "--secure-port=1"], "unknown flag"),
    ] {
        assert!(output(here, arguments).unwrap_err().contains(expected), "{arguments:?}");
    }
    assert!(!here.join(".keelson").exists());
}

#[tokio::test]
async fn kubeconfig_hides_its_key_and_warns_of_a_name_that_is_not_certified() {
    let cluster = Cluster::start(&["--tls-san=*.home.example"]).await;
    let file = cluster.directory.path().join("ann");
    for (host, is_named) in [("k8s.home.example", true), ("[::1]", true), ("[::2]", false), ("nas", false)] {
        let out = fs::File::create(&file).unwrap();
        out.set_permissions(fs::Permissions::from_mode(0o644)).unwrap();
        let mut command = Command::new(Process::PROGRAM);
        command.args(["kubeconfig", "--dir=.", "--user=ann", &format!("--server=https://{host}:6443")]);
        let ran = command.current_dir(&cluster.directory).stdout(out).output().unwrap();
        assert!(ran.status.success());
        assert_eq!(String::from_utf8_lossy(&ran.stderr).contains("--tls-san="), !is_named, "{host}");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    }
}
