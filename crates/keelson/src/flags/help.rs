//! The text of `--help`.

use super::table;

const WIDTH: usize = 100;

const USAGE: &str = "\
keelson is a Kubernetes API server.

Usage:
  keelson FLAG...
        Run in place of kube-apiserver, with its flags. --data-dir replaces etcd.
";

pub(super) fn help() -> String {
    let mut text = String::from(USAGE);
    for command in table::COMMANDS {
        text += &format!("  keelson {} {}\n        {}\n", command.name, command.arguments, command.about);
    }
    for (title, flags) in table::all_sections() {
        text += &format!("\n{title}:\n");
        for flag in flags {
            text += format!("  --{} {}", flag.name, flag.value).trim_end();
            text +=
                &if flag.default.is_empty() { "\n".into() } else { format!(" (default {})\n", flag.default) };
            text += &wrap("        ", flag.description().split(' '));
        }
    }
    text + &format!("\nNames for --controllers:\n{}", wrap("  ", keelson_controllers::names()))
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
