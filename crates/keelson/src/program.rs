//! What the program does with its command line: print, or serve until a signal comes.

use std::ffi::OsString;
use std::io::{self, Write};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::flags::{self, Options};
use crate::{Error, LocalCluster, Server};

/// Runs the `keelson` program. `arguments` does not include its name.
#[doc(hidden)]
pub fn run(arguments: impl Iterator<Item = OsString>) -> Result<(), Error> {
    let not_text =
        |argument| Error::new(format_args!("the argument {argument:?} is not UTF-8"), "use another name");
    let arguments: Vec<_> =
        arguments.map(OsString::into_string).collect::<Result<_, _>>().map_err(not_text)?;
    let is_up = arguments.first().is_some_and(|first| first == "up");
    let options = flags::parse(arguments.iter().skip(usize::from(is_up)))?;

    if options.help {
        print(&flags::help());
    } else if options.version {
        print(&format!("Kubernetes {}\n", keelson_server::VERSION));
    } else {
        log_to_stderr(options.verbosity);
        // Each connection takes a descriptor, and the usual soft limit is 1024, or 256 on macOS.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
        let runtime = tokio::runtime::Runtime::new().map_err(cannot_run)?;
        runtime.block_on(serve(options, is_up))?;
        runtime.shutdown_background();
    }
    Ok(())
}

async fn serve(Options { config, dir, .. }: Options, is_up: bool) -> Result<(), Error> {
    let mut signals = Signals::listen().map_err(cannot_run)?;
    if is_up {
        let cluster = LocalCluster::start(dir.unwrap_or_else(|| ".keelson".into()), config).await?;
        greet(&cluster);
        signals.stop_with(cluster.shutdown()).await
    } else if dir.is_some() {
        Err(Error::new("--dir belongs to `keelson up`", "run that, or give --data-dir"))
    } else {
        let server = Server::start(config).await?;
        tracing::info!("keelson {} is ready at {}", keelson_server::VERSION, server.url());
        signals.stop_with(server.shutdown()).await
    }
}

/// Only the line for the shell goes to stdout.
fn greet(cluster: &LocalCluster) {
    _ = writeln!(
        io::stderr(),
        "keelson is ready at {}. To use it, run this in another shell:\n",
        cluster.server().url()
    );
    print(&format!("export KUBECONFIG={}\n", shell_word(&cluster.kubeconfig().to_string_lossy())));
    _ = writeln!(
        io::stderr(),
        "\nAn API server alone runs no Pods. Point kube-controller-manager and kube-scheduler at that\n\
         kubeconfig to have Pods created and scheduled, and add a kubelet to run them.\n\
         Ctrl-C stops the server, and keeps its data."
    );
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|character| character.is_ascii_alphanumeric() || "/._-".contains(character)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Unlike `print!`, it does not panic when the reader has gone.
fn print(text: &str) {
    _ = io::stdout().write_all(text.as_bytes());
}

fn log_to_stderr(verbosity: u32) {
    let level = if verbosity < 3 { Level::INFO } else { Level::DEBUG };
    // Only our own crates: the HTTP libraries' debug lines can hold headers, and so tokens.
    let filter = Targets::new().with_target("keelson", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
}

fn cannot_run(error: io::Error) -> Error {
    Error::new(format_args!("cannot start: {error}"), "check the limits on threads and open files")
}

struct Signals([Signal; 2]);

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for a signal, and then for `shutdown`, unless a second signal comes first.
    async fn stop_with(&mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.next().await;
        tokio::select! {
            () = shutdown => Ok(()),
            () = self.next() => Err(Error::verbatim("stopped at once by a second signal")),
        }
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
