//! Every flag, by area. `row.rs` says how to write one.

mod access;
mod admission;
mod aggregation;
mod audit;
mod authentication;
mod authorization;
mod cluster;
mod egress;
mod encryption;
mod envtest;
mod etcd;
mod flow_control;
mod history;
mod inspect;
mod kubeconfig;
mod kubelets;
mod lifecycle;
mod logging;
mod metrics;
mod profiling;
mod program;
mod release;
mod run;
mod service_accounts;
mod serving;
mod storage;
mod tls;
mod top;
mod tracing;
mod transfer;
mod ui;

use super::row::Flag;

pub(super) const SECTIONS: &[(&str, &[Flag])] = &[
    ("Storage", storage::FLAGS),
    ("etcd", etcd::FLAGS),
    ("Encryption at rest", encryption::FLAGS),
    ("History", history::FLAGS),
    ("Serving", serving::FLAGS),
    ("TLS", tls::FLAGS),
    ("Starting and stopping", lifecycle::FLAGS),
    ("Service account tokens", service_accounts::FLAGS),
    ("Authentication", authentication::FLAGS),
    ("Authorization", authorization::FLAGS),
    ("Admission", admission::FLAGS),
    ("Flow control", flow_control::FLAGS),
    ("Audit", audit::FLAGS),
    ("Kubelets", kubelets::FLAGS),
    ("Aggregated servers and peers", aggregation::FLAGS),
    ("Egress", egress::FLAGS),
    ("Cluster", cluster::FLAGS),
    ("Release and features", release::FLAGS),
    ("Metrics", metrics::FLAGS),
    ("Tracing", tracing::FLAGS),
    ("Profiling", profiling::FLAGS),
    ("Logs", logging::FLAGS),
    ("Program", program::FLAGS),
];

pub(super) fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

/// A word that may come before the flags.
pub(super) struct Command {
    pub(super) name: &'static str,
    pub(super) arguments: &'static str,
    pub(super) about: &'static str,
    /// Those that it takes in place of a server's.
    pub(super) flags: &'static [Flag],
    /// The names of a server's that it takes too, or [`ALL`], or [`KUBECTL`].
    pub(super) shared: &'static [&'static str],
}

const ALL: &[&str] = &["*"];
/// For a command that asks a running cluster: the flags with which kubectl finds one.
const KUBECTL: &[&str] = &["kubectl"];

impl Command {
    pub(super) fn takes_all(&self) -> bool {
        self.shared == ALL
    }

    pub(super) fn inspects(&self) -> bool {
        self.shared == KUBECTL
    }

    pub(super) fn all_flags(&self) -> impl Iterator<Item = &'static Flag> {
        let shared = flags().filter(|flag| self.takes_all() || self.shared.contains(&flag.name));
        self.flags.iter().chain(shared).chain(self.kubectl_flags())
    }

    pub(super) fn kubectl_flags(&self) -> impl Iterator<Item = &'static Flag> {
        let is_own = |name| self.flags.iter().any(|own| own.name == name);
        inspect::FLAGS.iter().filter(move |flag| self.inspects() && !is_own(flag.name))
    }
}

pub(super) const COMMANDS: &[Command] = &[
    Command {
        name: "up",
        arguments: "[FLAG...]",
        about: "Run a local server that makes its own keys and kubeconfig.",
        flags: &[],
        shared: ALL,
    },
    Command {
        name: "run",
        arguments: "[FLAG...] -- COMMAND [ARGUMENT...]",
        about: "Run a command with KUBECONFIG set to a throwaway server, and exit as it does.",
        flags: run::FLAGS,
        shared: ALL,
    },
    Command {
        name: "envtest",
        arguments: "DIR [FLAG...]",
        about: "Make controller-runtime's envtest run on keelson. Give the output to `eval`.",
        flags: envtest::FLAGS,
        shared: &[],
    },
    Command {
        name: "kubeconfig",
        arguments: "FLAG...",
        about: "Print a kubeconfig for another user of a local server.",
        flags: kubeconfig::FLAGS,
        shared: &[],
    },
    Command {
        name: "backup",
        arguments: "FILE [FLAG...]",
        about: "Save the embedded store in a new file, while the server runs.",
        flags: transfer::BACKUP,
        shared: &[],
    },
    Command {
        name: "restore",
        arguments: "FILE [FLAG...]",
        about: "Make a new store from a backup.",
        flags: transfer::RESTORE,
        shared: &[],
    },
    Command {
        name: "migrate",
        arguments: "--to STORE --data-dir DIR --etcd-servers LIST [FLAG...]",
        about: "Copy every object from etcd to the embedded store, or back.",
        flags: transfer::MIGRATE,
        shared: transfer::SHARED_WITH_MIGRATE,
    },
    Command {
        name: "history",
        arguments: "[TYPE[/NAME]] [FLAG...]",
        about: "Show who changed an object or a namespace, when and how, or print an earlier version.",
        flags: history::COMMAND,
        shared: KUBECTL,
    },
    Command {
        name: "why",
        arguments: "VERB TYPE[/NAME]|/PATH [FLAG...]",
        about: "Show what allows a request, or what is missing. It exits with 1 for a denial.",
        flags: access::WHY,
        shared: KUBECTL,
    },
    Command {
        name: "who-can",
        arguments: "VERB TYPE[/NAME]|/PATH [FLAG...]",
        about: "List the users, groups and service accounts that may make a request.",
        flags: access::WHO_CAN,
        shared: KUBECTL,
    },
    Command {
        name: "top",
        arguments: "[FLAG...]",
        about: "Show the busiest clients, slowest requests, largest resources, and fights over fields.",
        flags: top::FLAGS,
        shared: KUBECTL,
    },
    Command {
        name: "ui",
        arguments: "[FLAG...]",
        about: "Open a page that shows the server's health, changes and clients, with your own rights.",
        flags: ui::FLAGS,
        shared: KUBECTL,
    },
    Command {
        name: "completion",
        arguments: "SHELL",
        about: "Print the completion script for bash, zsh or fish.",
        flags: &[],
        shared: &[],
    },
];

/// The commands that ask a running cluster.
pub(crate) fn inspecting() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().filter(|command| command.inspects()).map(|command| command.name)
}

/// A server's sections, one for each command that has flags of its own, and one for those that some share.
pub(super) fn all_sections() -> impl Iterator<Item = (String, &'static [Flag])> {
    let commands = COMMANDS.iter().filter(|command| !command.flags.is_empty());
    let commands = commands.map(|command| (format!("keelson {}", command.name), command.flags));
    let shared = format!("Finding the cluster, for {}", inspecting().collect::<Vec<_>>().join(", "));
    let sections = SECTIONS.iter().map(|(title, flags)| (title.to_string(), *flags));
    sections.chain(commands).chain([(shared, inspect::FLAGS)])
}
