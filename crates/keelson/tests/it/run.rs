//! `keelson run`. What depends on having a terminal, or none, is in `python/tests/test_terminal.py`.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::auth::eventually;
use crate::harness::{Endpoint, Process, Protocol, soon};

const NAMESPACE: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: applied}\n";
/// Reports, and then lasts until it reads a line.
const HOLD: &str = r#"echo "$KUBECONFIG"; read -r line"#;
/// Lasts a minute, and runs its traps meanwhile.
const WAIT: &str = "n=0; while [ $((n += 1)) -lt 600 ]; do sleep 0.1; done";

/// A working directory, with the temporary directory inside.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        fs::create_dir(place.0.path().join("tmp")).unwrap();
        place
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TMPDIR", self.0.path().join("tmp"));
        command
    }

    fn run(&self, flags: &[&str], script: &str) -> Command {
        let mut command = self.command(Process::PROGRAM);
        command.arg("run").args(flags).args(["--", "sh", "-c", script]);
        command
    }

    fn is_clean(&self) -> bool {
        fs::read_dir(self.0.path().join("tmp")).unwrap().next().is_none()
    }

    fn output(&self, command: &mut Command) -> Output {
        let output = command.output().unwrap();
        assert!(self.is_clean());
        output
    }
}

/// A run whose command has printed `KUBECONFIG`.
struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
    kubeconfig: PathBuf,
    endpoint: Endpoint,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut line).unwrap();
        let kubeconfig = PathBuf::from(line.trim_end());
        Self { child, stdout, endpoint: Endpoint::from_kubeconfig(&kubeconfig), kubeconfig }
    }

    async fn has(&self, path: &str) {
        self.endpoint.connect(Protocol::Http2).await.get(path).send().await.expect(200);
    }

    fn release(mut self) -> Option<i32> {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        self.child.wait().unwrap().code()
    }

    /// The output closes once the server and the command are both gone. Their input stays open.
    async fn end_by(self, signal: Signal) -> (String, Option<i32>) {
        let Self { mut child, mut stdout, .. } = self;
        kill_process(Pid::from_child(&child), signal).unwrap();
        let (sender, rest) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let mut rest = String::new();
            stdout.read_to_string(&mut rest).unwrap();
            sender.send(rest)
        });
        (soon(rest).await.unwrap(), child.wait().unwrap().code())
    }
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[tokio::test]
async fn the_command_gets_a_private_server_with_the_manifests() {
    let place = Place::new().with("a.yaml", NAMESPACE);
    let running = Running::start(&mut place.run(&["--apply", "a.yaml"], HOLD));
    running.has("/api/v1/namespaces/applied").await;
    for path in running.kubeconfig.ancestors().take(2) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert_eq!(running.release(), Some(0));
    assert!(place.is_clean());
}

#[test]
fn arguments_and_output_are_the_commands_alone() {
    let place = Place::new();
    let mut command = place.run(&[], r#"printf '%s|' "$0" "$@" "${KUBERNETES_SERVICE_HOST-unset}""#);
    command.args(["--help", "--", ""]).arg(OsStr::from_bytes(b"\xff"));
    let output = place.output(command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1"));
    assert_eq!((&output.stdout[..], stderr(&output)), (&b"--help|--||\xff|unset|"[..], ""));
}

#[test]
fn the_log_has_warnings_unless_more_is_asked_for() {
    let place = Place::new();
    let log = |flag| stderr(&place.output(&mut place.run(&[flag], "true"))).to_owned();
    let quiet = log("--contention-profiling");
    assert!(quiet.lines().count() == 1 && quiet.contains("has no effect"), "{quiet}");
    assert!(log("-v=1").lines().any(|line| line.starts_with('I')));
}

#[test]
fn a_repeated_key_is_warned_of_with_its_place() {
    let place = Place::new().with("a.yaml", &format!("# One\n{NAMESPACE}kind: Namespace\n"));
    let output = place.output(&mut place.run(&["--apply=a.yaml"], "true"));
    let log = stderr(&output);
    assert!(output.status.success() && log.contains("duplicate field") && log.contains("a.yaml:2"), "{log}");
}

#[test]
fn the_commands_ending_is_ours() {
    let place = Place::new();
    for (script, code, signal) in [
        ("exit 0", Some(0), None),
        ("exit 7", Some(7), None),
        ("kill -s TERM $$", None, Some(15)),
        ("kill -s KILL $$", None, Some(9)),
        ("kill -s PIPE $$", None, Some(13)),
    ] {
        let status = place.output(&mut place.run(&[], script)).status;
        assert_eq!((status.code(), status.signal()), (code, signal), "{script}");
    }
}

#[test]
fn a_command_that_never_ran_has_a_status_of_its_own() {
    let bad = format!("{NAMESPACE}---\n{}", NAMESPACE.replace("applied", "Not_A_Name"));
    let place = Place::new().with("bad.yaml", &bad);
    for (line, code, parts) in [
        ("-- no-such-program", 127, &["no-such-program"][..]),
        ("-- ./bad.yaml", 126, &["bad.yaml", "ermission denied"]),
        ("--apply=bad.yaml -- echo ran", 125, &["bad.yaml", "5", "Not_A_Name"]),
        ("--apply=missing.yaml -- echo ran", 125, &["missing.yaml"]),
        ("--snapshot=bad.yaml -- echo ran", 125, &["bad.yaml"]),
        ("--save-snapshot=missing/saved -- echo ran", 125, &["missing/saved"]),
        ("--save-snapshot=tmp -- echo ran", 125, &["give a file"]),
        ("--secure-prot=1 -- echo ran", 125, &["unknown flag"]),
        ("--dir=here -- echo ran", 125, &["--dir"]),
        ("--", 125, &["-- COMMAND"]),
        ("echo ran", 125, &["-- COMMAND"]),
    ] {
        let output = place.output(place.command(Process::PROGRAM).arg("run").args(line.split(' ')));
        let error = stderr(&output);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(code), &[][..]), "{line}: {error}");
        assert!(error.lines().count() == 1 && parts.iter().all(|part| error.contains(part)), "{error}");
    }
    let output = place.output(place.run(&[], "true").env("TMPDIR", "missing"));
    assert!(stderr(&output).contains("check TMPDIR"), "{}", stderr(&output));
}

#[tokio::test]
async fn a_snapshot_is_saved_only_after_success() {
    let place = Place::new().with("a.yaml", NAMESPACE);
    for (script, is_saved) in [("false", false), ("true", true)] {
        place.output(&mut place.run(&["--apply=a.yaml", "--save-snapshot=saved"], script));
        assert_eq!(place.0.path().join("saved").exists(), is_saved);
    }
    let running = Running::start(&mut place.run(&["--snapshot=saved"], HOLD));
    running.has("/api/v1/namespaces/applied").await;
    assert_eq!(running.release(), Some(0));
}

#[tokio::test]
async fn audit_events_in_a_batch_are_written_at_the_end() {
    let policy = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}";
    let place = Place::new().with("policy", policy);
    let flags = "--audit-policy-file=policy --audit-log-path=audit --audit-log-mode=batch \
                 --audit-log-batch-max-size=100 --audit-log-batch-max-wait=1h";
    let running = Running::start(&mut place.run(&flags.split(' ').collect::<Vec<_>>(), HOLD));
    running.has("/api/v1/pods").await;
    assert_eq!(running.release(), Some(0));
    assert!(fs::read_to_string(place.0.path().join("audit")).unwrap().contains("/api/v1/pods"));
}

#[tokio::test]
async fn signals_are_passed_on() {
    for (name, signal) in [("TERM", Signal::TERM), ("INT", Signal::INT), ("USR1", Signal::USR1)] {
        let place = Place::new();
        let script = format!(r#"trap 'echo got; exit 3' {name}; echo "$KUBECONFIG"; {WAIT}"#);
        let running = Running::start(place.run(&[], &script).stderr(Stdio::null()));
        assert_eq!(running.end_by(signal).await, ("got\n".into(), Some(3)));
        assert!(place.is_clean());
    }
}

#[tokio::test]
async fn nothing_outlasts_kill_9_of_it_or_of_its_parent() {
    // The stubborn command takes SIGKILL to end.
    for script in [HOLD.into(), format!("trap '' TERM; {HOLD}")] {
        let (own, parents) = (Place::new(), Place::new());
        let mut parent = parents.command("sh");
        parent.args(["-c", r#""$0" run -- sh -c "$1"; echo survived"#, Process::PROGRAM, &script]);
        let end = async |command: &mut Command, place: &Place| {
            assert_eq!(
                Running::start(command.stderr(Stdio::null())).end_by(Signal::KILL).await,
                (String::new(), None)
            );
            eventually(async || place.is_clean()).await;
        };
        let mut direct = own.run(&[], &script);
        tokio::join!(end(&mut direct, &own), end(&mut parent, &parents));
    }
}

#[test]
fn a_kill_9_as_the_command_begins_ends_it_too() {
    for _ in 0..5 {
        let script = format!("kill -s KILL $PPID; {WAIT}; echo survived");
        assert_eq!(Place::new().run(&[], &script).output().unwrap().stdout, b"");
    }
}

#[tokio::test]
async fn it_outlives_the_thread_that_started_it() {
    let place = Place::new();
    let mut command = place.run(&[], HOLD);
    let running = std::thread::spawn(move || Running::start(&mut command)).join().unwrap();
    running.has("/readyz").await;
    assert_eq!(running.release(), Some(0));
}
