//! The text of `--help`.

use super::table;

const WIDTH: usize = 100;

const USAGE: &str = "\
keelson is a Kubernetes API server.

Usage:
  keelson up [FLAG...]   Run a local server that makes its own keys and kubeconfig.
  keelson FLAG...        Run in place of kube-apiserver, with its flags. --data-dir replaces etcd.
";

pub(crate) fn help() -> String {
    let mut text = String::from(USAGE);
    for (title, flags) in table::SECTIONS {
        text += &format!("\n{title}:\n");
        for flag in *flags {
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
