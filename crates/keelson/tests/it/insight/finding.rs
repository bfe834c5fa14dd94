//! What the commands share: how they find a cluster, log in, and say what went wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use keelson_object::{json, value};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::harness::{Authority, Mock, Process, Received, soon, text};

pub(super) const AS_KEELSON: [(&str, &str); 1] = [("keelson-version", "0")];

/// A home directory, whose kubeconfig leads to a mock.
pub(super) struct Home {
    pub(super) server: Mock,
    authority: Authority,
    directory: TempDir,
}

impl Home {
    /// `user` and `cluster` are fields for the kubeconfig, in YAML.
    pub(super) async fn new(user: &str, cluster: &str) -> Self {
        let authority = Authority::new();
        let server = Mock::secure(authority.issue("127.0.0.1"), &authority).await;
        let home = Self { server, authority, directory: tempfile::tempdir().unwrap() };
        let kubeconfig = format!(
            "current-context: a
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
users: [{{name: a, user: {{{user}}}}}]
clusters: [{{name: a, cluster: {{server: 'https://127.0.0.1:{}/via/', certificate-authority: ca, {cluster}}}}}]",
            home.server.port
        );
        home.write(".kube/config", &kubeconfig);
        home.write(".kube/ca", &home.authority.certificate.pem());
        home
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// It is installed by another process: a file that this one has open may be inherited, and then cannot run.
    pub(super) fn script(&self, name: &str, text: &str) {
        self.write("draft", &format!("#!/bin/sh\n{text}\n"));
        assert!(Command::new("cp").args([self.path("draft"), self.path(name)]).status().unwrap().success());
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(Process::PROGRAM);
        command.args(line.split(' ')).env_clear().env("HOME", self.path("")).stdin(Stdio::null());
        command
    }
}

/// The exit code, stdout and stderr.
fn start(mut command: Command) -> JoinHandle<(i32, String, String)> {
    tokio::task::spawn_blocking(move || {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    })
}

/// Runs `top` with these flags, and shows `check` its request.
async fn ask(home: &mut Home, flags: &str, check: impl FnOnce(&Received)) {
    let running = start(home.command(format!("top -ojson {flags}").trim_end()));
    let request = home.server.next().await;
    check(&request);
    request.reply(200, &AS_KEELSON, "{}");
    assert_eq!(running.await.unwrap(), (0, "{}\n".into(), String::new()));
}

/// A plugin's line that prints this status.
pub(super) fn credential(status: &str) -> String {
    let head = r#""apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential""#;
    format!(r#"printf %s '{{{head}, "status": {status}}}'"#)
}

pub(super) const PLUGIN: &str = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, args: [a b], \
    env: [{name: REALM, value: shop}], provideClusterInfo: true, installHint: Ask Ann.}";

#[tokio::test]
async fn files_are_found_beside_the_kubeconfig_and_flags_win() {
    let mut home = Home::new("tokenFile: token, as: ann, as-user-extra: {a/b: [c]}", "").await;
    home.write(".kube/token", "from-file\r\n");
    ask(&mut home, "", |request| {
        assert!(request.line().starts_with("GET /via/keelson/top"));
        assert_eq!(request.header("authorization"), "Bearer from-file");
        assert_eq!(
            ["impersonate-user", "impersonate-extra-a%2fb"].map(|it| request.header(it)),
            ["ann", "c"]
        );
    })
    .await;
    ask(&mut home, "--token given --as=bob --as-group a --as-group b", |request| {
        let shown = ["authorization", "impersonate-user", "impersonate-group"].map(|it| request.header(it));
        assert_eq!(shown, ["Bearer given", "bob", "a, b"]);
    })
    .await;

    home.write("first", "users: [{name: a, user: {token: first}}]");
    let mut command = home.command("top -o json");
    command.env("KUBECONFIG", ":missing:first:.kube/config").current_dir(home.path(""));
    let _running = start(command);
    assert_eq!(home.server.next().await.header("authorization"), "Bearer first");
}

#[tokio::test]
async fn a_plain_server_gets_no_credentials() {
    let (home, mut proxy) = (Home::new(PLUGIN, "").await, Mock::plain().await);
    let _running = start(home.command(&format!("top --as=ann -s http://127.0.0.1:{}", proxy.port)));
    let request = proxy.next().await;
    assert_eq!(["authorization", "impersonate-user"].map(|it| request.header(it)), ["", "ann"]);
}

#[tokio::test]
async fn a_plugin_gives_a_token_or_a_certificate() {
    let mut home = Home::new(PLUGIN, "").await;
    let note = r#"printf '{"given": "%s", "info": %s}' "$1,$REALM" "$KUBERNETES_EXEC_INFO" >"$HOME/seen""#;
    home.script(".kube/login", &format!("{note}\n{}", credential(r#"{"token": "minted"}"#)));
    ask(&mut home, "", |request| assert_eq!(request.header("authorization"), "Bearer minted")).await;
    let seen = json::parse(&fs::read(home.path("seen")).unwrap()).unwrap();
    assert_eq!(text(&seen, "given"), "a b,shop");
    assert_eq!(seen.at(["info", "spec", "interactive"]), Some(&false.into()));
    assert!(text(&seen, "info.spec.cluster.certificate-authority-data").starts_with("LS0tLS1CRUdJTi"));

    let (certificate, key) = home.authority.issue("ann");
    let status = value!({"clientCertificateData": certificate.pem(), "clientKeyData": key.serialize_pem()});
    home.script(".kube/login", &credential(&json::to_string(&status)));
    ask(&mut home, "", |request| assert!(request.is_certified)).await;
}

#[tokio::test]
async fn a_plugins_failure_is_named_and_its_output_is_not() {
    let home = Home::new(PLUGIN, "").await;
    for (script, expected) in [
        (None, "; Ask Ann."),
        (Some("echo s3cret; exit 3".into()), "failed with exit status: 3"),
        (Some("echo s3cret".into()), "printed no ExecCredential"),
        (Some(credential(r#"{"other": "s3cret"}"#)), "printed neither a token nor a certificate"),
    ] {
        script.inspect(|script| home.script(".kube/login", script));
        let (code, _, error) = start(home.command("top")).await.unwrap();
        assert!(code == 1 && error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
    assert!(home.server.is_undisturbed());
}

#[tokio::test]
async fn a_server_never_runs_a_plugin() {
    let home = Home::new(PLUGIN, "").await;
    home.script(".kube/login", r#": >"${0%/*}/ran""#);
    let flag = format!("--authentication-token-webhook-config-file={}", home.path(".kube/config").display());
    let config = keelson::Config::from_flags(["--secure-port=0", &flag]).unwrap().in_memory();
    let error = keelson::LocalCluster::start(home.path("up"), config).await.err().unwrap().to_string();
    assert!(error.contains("exec is not supported") && !home.path(".kube/ran").exists(), "{error}");
}

#[tokio::test]
async fn a_proxy_url_carries_the_calls() {
    for scheme in ["http", "socks5"] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("proxy-url: '{scheme}://{}'", listener.local_addr().unwrap());
        let mut home = Home::new("token: t", &url).await;
        let (port, _running) = (home.server.port, start(home.command("top")));
        let (mut near, _) = soon(listener.accept()).await.unwrap();
        if scheme == "http" {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(near.read_u8().await.unwrap());
            }
            assert!(head.starts_with(format!("CONNECT 127.0.0.1:{port} ").as_bytes()));
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        } else {
            let mut request = [0; 10];
            near.read_exact(&mut request[..3]).await.unwrap();
            near.write_all(&[5, 0]).await.unwrap();
            near.read_exact(&mut request).await.unwrap();
            assert_eq!(request[..], [&[5, 1, 0, 1, 127, 0, 0, 1][..], &port.to_be_bytes()].concat());
            near.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        }
        let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        assert_eq!(home.server.next().await.header("authorization"), "Bearer t");
    }
}

#[tokio::test]
async fn a_refusal_is_one_inert_line() {
    let mut home = Home::new("token: t", "").await;
    let hostile = r#"{"message": "no\u001b[2J\n\u202e"}"#;
    for (code, headers, expected) in [
        (404, &[][..], "is not keelson"),
        (403, &[], "is not keelson"),
        (401, &[], "does not accept these credentials"),
        (502, &[], r"no\u{1b}"),
        (403, &AS_KEELSON, r"keelson: no\u{1b}[2J\n\u{202e}"),
    ] {
        let running = start(home.command("top"));
        home.server.next().await.reply(code, headers, hostile);
        let (code, out, error) = running.await.unwrap();
        assert!(
            code == 1 && out.is_empty() && error.lines().count() == 1 && error.contains(expected),
            "{error}"
        );
    }
    fs::remove_file(home.path(".kube/config")).unwrap();
    assert!(start(home.command("top")).await.unwrap().2.contains("no cluster is configured"));
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let mut home = Home::new("token: t", "").await;
    let mut command = home.command("top -o json");
    command.stdout(std::io::pipe().unwrap().1);
    let running = start(command);
    home.server.next().await.reply(200, &AS_KEELSON, "{}");
    assert_eq!(running.await.unwrap(), (0, String::new(), String::new()));
}

#[tokio::test]
async fn as_the_plugin_it_has_that_name_and_starts_no_server() {
    let home = Home::new("token: t", "").await;
    std::os::unix::fs::symlink(Process::PROGRAM, home.path("kubectl-keelson")).unwrap();
    for (line, code, expected) in [
        ("", 0, "\n  kubectl keelson top "),
        ("ui -h", 0, "\n  -n, --namespace NAME\n"),
        ("-n top ui --help", 0, "\n  kubectl keelson ui "),
        ("--context=b top", 1, "kubectl keelson: the kubeconfig has no context named \"b\""),
        ("--wrong top", 1, "`kubectl keelson top --help` lists the flags"),
        ("up", 1, "give one of "),
    ] {
        let mut command = Command::new(home.path("kubectl-keelson"));
        command
            .args(line.split_whitespace())
            .env_clear()
            .env("HOME", home.path(""))
            .current_dir(home.path(""));
        let (exit, out, error) = start(command).await.unwrap();
        assert!(exit == code && [&out, &error][code as usize].contains(expected), "{line}: {out}{error}");
    }
}
