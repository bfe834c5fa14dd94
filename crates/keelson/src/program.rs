//! What the program does with its command line: print, or serve until a signal comes.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::flags::{self, Options};
use crate::run::{SWEEP, run_command, sweep};
use crate::transfer::Transfer;
use crate::{Error, LocalCluster, Server, egress, envtest, files, inspect, log};

const DEFAULT_DIR: &str = ".keelson";
const PLUGIN: &str = "kubectl keelson";

/// Runs the `keelson` program. `arguments` does not include its name.
#[doc(hidden)]
pub fn run(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.collect();
    match arguments.split_first() {
        _ if is_plugin() => run_plugin(&arguments).inspect_err(report).unwrap_or(ExitCode::FAILURE),
        Some((first, rest)) if let Some(command) = flags::inspecting().find(|name| first == name) => {
            as_text(rest).inspect_err(report).map_or(ExitCode::FAILURE, |rest| inspect::run(command, &rest))
        }
        Some((first, rest)) if first == "run" => run_command(rest),
        Some((first, [])) if first == SWEEP => sweep(),
        _ => obey(&arguments).inspect_err(report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    }
}

/// What the user typed to run this program.
pub(crate) fn name() -> &'static str {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if path.ends_with("kubectl-keelson") { PLUGIN } else { "keelson" }
}

pub(crate) fn is_plugin() -> bool {
    name() == PLUGIN
}

/// It has only the commands that ask a cluster. As with kubectl, flags may come before the command.
fn run_plugin(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let mut arguments = as_text(arguments)?;
    if let Some(place) = flags::place_of_command(&arguments) {
        let command = arguments.remove(place);
        return Ok(inspect::run(&command, &arguments));
    }
    if !arguments.iter().all(|argument| matches!(argument.as_str(), "help" | "-h" | "--help")) {
        let commands = flags::inspecting().collect::<Vec<_>>().join(", ");
        return Err(Error::new("the plugin only asks a cluster", format_args!("give one of {commands}")));
    }
    print(&flags::help_of_plugin()).map(|()| ExitCode::SUCCESS)
}

pub(crate) fn report(error: &Error) {
    if log::is_json() {
        tracing::error!(%error, "exiting");
    } else {
        _ = writeln!(io::stderr(), "{}: {error}", name());
    }
}

pub(crate) fn as_text(arguments: &[OsString]) -> Result<Vec<String>, Error> {
    let not_text =
        |argument| Error::new(format_args!("the argument {argument:?} is not UTF-8"), "use another name");
    arguments.iter().map(|argument| argument.clone().into_string().map_err(not_text)).collect()
}

fn obey(arguments: &[OsString]) -> Result<(), Error> {
    let arguments = as_text(arguments)?;
    let text = match arguments.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        Some(("completion", rest)) => flags::completion(rest)?,
        Some(("kubeconfig", rest)) => match flags::parse_command("kubeconfig", rest)? {
            Options { printout: Some(text), .. } => text,
            Options { grant, dir, .. } => {
                let kubeconfig = grant.issue(&dir.unwrap_or_else(|| DEFAULT_DIR.into()))?;
                if let Err(error) = files::make_stdout_private() {
                    _ = writeln!(
                        io::stderr(),
                        "Warning: the output has a key, and may be open to others: {error}"
                    );
                }
                kubeconfig
            }
        },
        Some((command @ ("backup" | "restore"), rest)) => match flags::parse_command(command, rest)? {
            Options { printout: Some(text), .. } => text,
            Options { transfer, dir, .. } => {
                let dir = dir.or_else(|| transfer.names_no_store().then(|| DEFAULT_DIR.into()));
                let run = if command == "backup" { Transfer::backup } else { Transfer::restore };
                return run(&transfer, dir.as_deref());
            }
        },
        Some(("migrate", rest)) => match flags::parse_command("migrate", rest)? {
            Options { printout: Some(text), .. } => text,
            Options { transfer, config, .. } => return transfer.migrate(config),
        },
        Some(("envtest", rest)) => match flags::parse_command("envtest", rest)? {
            Options { printout: Some(text), .. } => text,
            Options { envtest, .. } => envtest::assets::make(envtest)?,
        },
        Some((envtest::AS_ETCD, [flag])) if flag == "--help" => envtest::etcd::HELP.into(),
        Some((envtest::AS_ETCD, rest)) => return envtest::etcd::run(rest),
        Some((envtest::AS_API_SERVER, rest)) => {
            return run_server(envtest::api_server::parse(rest)?, Mode::Envtest);
        }
        Some(("up", rest)) => return run_server(flags::parse(rest)?, Mode::Up),
        _ => return run_server(flags::parse(&arguments)?, Mode::Plain),
    };
    print(&text)
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Up,
    Envtest,
}

fn run_server(mut options: Options, mode: Mode) -> Result<(), Error> {
    if let Some(text) = &options.printout {
        return print(text);
    }
    settle_in(&mut options)?;
    raise_file_limit();
    let runtime = tokio::runtime::Runtime::new().map_err(Error::cannot_run)?;
    let outcome = match mode {
        Mode::Envtest => runtime.block_on(envtest::while_test_runs(serve(options, mode))),
        Mode::Plain | Mode::Up => runtime.block_on(serve(options, mode)),
    };
    runtime.shutdown_background();
    outcome
}

/// What the program does for a server, and the library leaves to its user.
pub(crate) fn settle_in(options: &mut Options) -> Result<(), Error> {
    std::mem::take(&mut options.log).install()?;
    options.config.https_proxy = egress::of_environment();
    options.config.port.set_verbosity = Some(log::set_verbosity);
    Ok(())
}

/// Each connection takes a descriptor, and the usual soft limit is 1024, or 256 on macOS.
pub(crate) fn raise_file_limit() {
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

async fn serve(Options { config, dir, .. }: Options, mode: Mode) -> Result<(), Error> {
    let (started, mut signals) = (Instant::now(), Signals::listen().map_err(Error::cannot_run)?);
    let announce = |server: &Server| {
        tracing::info!(url = server.url(), after = %format_args!("{:.1?}", started.elapsed()), "ready");
        notify(NotifyState::Ready);
        #[cfg(feature = "mimalloc")]
        tokio::spawn(crate::resident::keep_small());
    };
    if mode == Mode::Up {
        let has_nodes = config.nodes > 0;
        let cluster = LocalCluster::start(dir.unwrap_or_else(|| DEFAULT_DIR.into()), config).await?;
        announce(cluster.server());
        greet(&cluster, has_nodes);
        signals.stop_with(cluster.shutdown()).await
    } else if dir.is_some() {
        Err(Error::new("--dir belongs to `keelson up`", "run that, or give --data-dir"))
    } else {
        let config =
            if mode == Mode::Envtest { envtest::api_server::complete(config).await? } else { config };
        let server = Server::start(config).await?;
        announce(&server);
        signals.stop_with(server.shutdown()).await
    }
}

/// Tells systemd, if it is listening.
fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot write to NOTIFY_SOCKET");
    }
}

/// Only the line for the shell goes to stdout. A log in JSON stays JSON.
fn greet(cluster: &LocalCluster, has_nodes: bool) {
    let say = |text: &str| _ = (!log::is_json()).then(|| writeln!(io::stderr(), "{text}"));
    say(&format!(
        "\nkeelson is ready at {}. To use it, run this in another shell:\n",
        cluster.server().url()
    ));
    _ = print(&format!("export KUBECONFIG={}\n", shell_word(&cluster.kubeconfig().to_string_lossy())));
    say(if has_nodes {
        "\nIts nodes are pretend ones: Pods become ready on paper, and no container runs."
    } else {
        "\nAn API server alone runs no Pods. Point kube-controller-manager and kube-scheduler at that\n\
         kubeconfig to have Pods created and scheduled, and add a kubelet to run them."
    });
    say("Ctrl-C stops the server, and keeps its data.");
}

pub(crate) fn shell_word(text: &str) -> String {
    if text.chars().all(|character| character.is_ascii_alphanumeric() || "/._-".contains(character)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A reader that has gone is no error, but a full disk is.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::cannot_print(error)),
        _ => Ok(()),
    }
}

pub(crate) struct Signals([Signal; 2]);

impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for a signal, and then for `shutdown`, unless a second signal comes first.
    async fn stop_with(&mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.next().await;
        notify(NotifyState::Stopping);
        tokio::select! {
            () = shutdown => Ok(()),
            () = self.next() => Err(Error::verbatim("stopped at once by a second signal")),
        }
    }

    pub(crate) async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
