//! The text of `--help`.

use super::row::{Flag, LETTERS};
use super::table::{self, Command};
use crate::program;

const WIDTH: usize = 100;

const USAGE: &str = "\
keelson is a Kubernetes API server.

Usage:
  keelson FLAG...
        Run in place of kube-apiserver, with its flags. --data-dir replaces etcd.
";

/// Of a server's hundreds of flags, those that the help of `keelson run` shows.
const FOR_TESTS: [&str; 4] = ["nodes", "emulated-version", "controllers", "service-cluster-ip-range"];

/// That of one command, or else of the whole program.
pub(super) fn help(command: &str) -> String {
    table::COMMANDS.iter().find(|known| known.name == command).map_or_else(of_program, of_command)
}

fn of_command(command: &Command) -> String {
    let head = format!("Usage:\n{}\nFlags:\n", usage(command));
    if command.inspects() {
        let (own, shared) = (lettered(command.flags.iter()), lettered(command.kubectl_flags()));
        return format!("{head}{own}\nFlags that find the cluster, as kubectl's do:\n{shared}");
    }
    if !command.takes_all() {
        return head + &entries(command.all_flags());
    }
    let chosen = table::flags().filter(|flag| FOR_TESTS.contains(&flag.name));
    let flags = entries(command.flags.iter().chain(chosen));
    format!("{head}{flags}\nIt takes a server's other flags too, which `keelson --help` lists.\n")
}

fn of_program() -> String {
    let mut text = String::from(USAGE);
    text.extend(table::COMMANDS.iter().map(usage));
    for (title, flags) in table::all_sections() {
        text += &format!("\n{title}:\n{}", entries(flags.iter()));
    }
    text + &format!("\nNames for --controllers:\n{}", wrap("  ", keelson_controllers::names()))
}

pub(crate) fn help_of_plugin() -> String {
    let commands: String = table::COMMANDS.iter().filter(|command| command.inspects()).map(usage).collect();
    let last = format!("`{} COMMAND --help` lists a command's flags.", program::name());
    format!("Asks a keelson server what kube-apiserver cannot tell.\n\nUsage:\n{commands}\n{last}\n")
}

fn usage(command: &Command) -> String {
    format!("  {} {} {}\n        {}\n", program::name(), command.name, command.arguments, command.about)
}

fn lettered(flags: impl Iterator<Item = &'static Flag>) -> String {
    let entry = |flag: &'static Flag| match LETTERS.iter().find(|(_, name)| *name == flag.name) {
        Some((letter, _)) => format!("  -{letter}, {}", entries([flag].into_iter()).trim_start()),
        None => entries([flag].into_iter()),
    };
    flags.map(entry).collect()
}

fn entries(flags: impl Iterator<Item = &'static Flag>) -> String {
    let mut text = String::new();
    for flag in flags {
        text += format!("  --{} {}", flag.name, flag.value).trim_end();
        text += &if flag.default.is_empty() { "\n".into() } else { format!(" (default {})\n", flag.default) };
        text += &wrap("        ", flag.description().split(' '));
    }
    text
}

fn wrap(indent: &str, words: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push([indent, word].concat()),
        }
    }
    lines.join("\n") + "\n"
}
