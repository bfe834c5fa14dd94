//! The text of `docs/flags.md`.

use super::row::{Flag, Support};
use super::table;

const INTRODUCTION: &str = "\
# Flags

`keelson --help=markdown` prints this page from the table in `crates/keelson/src/flags/table`.

The flags and their syntax are kube-apiserver's, the hidden and deprecated ones included. A switch takes its
value only after an equals sign, as in `--anonymous-auth=false`. Each flag is of one of three kinds:

- It works.
- **No effect**: it tunes something that keelson does not have. It is accepted, and one log line says so.
- **Refused**: it belongs to a feature that is alpha or off by default. Any value but the default stops the start.
";

pub(super) fn manual() -> String {
    let mut text = String::from(INTRODUCTION);
    for (title, flags) in table::all_sections() {
        text += &format!("\n## {title}\n\n| Flag | Default | Meaning |\n|---|---|---|\n");
        text.extend(flags.iter().map(row));
    }
    text
}

fn row(flag: &Flag) -> String {
    let usage = format!("--{} {}", flag.name, flag.value);
    let default = if flag.default.is_empty() { String::new() } else { format!("`{}`", flag.default) };
    let kind = match flag.support {
        Support::Works => "",
        Support::Unused => "**No effect.** ",
        Support::Refused => "**Refused.** ",
    };
    let about = flag.about.replace('*', r"\*").replace('<', "&lt;");
    let cells = [format!("`{}`", usage.trim_end()), default, format!("{kind}{about}")];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
}
