//! Reads a command line in kube-apiserver's syntax, which is that of Go's `pflag`.

mod completion;
mod help;
mod manual;
mod row;
mod table;
mod values;

use std::path::PathBuf;

pub(crate) use self::completion::completion;
use self::help::help;
pub(crate) use self::help::help_of_plugin;
use self::manual::manual;
pub(crate) use self::table::inspecting;
use crate::envtest::Envtest;
use crate::grant::Grant;
use crate::inspect::Asked;
use crate::log::Log;
use crate::run::Run;
use crate::transfer::Transfer;
use crate::{Config, Error, program};

/// All that flags can say.
#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) config: Config,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) log: Log,
    pub(crate) grant: Grant,
    pub(crate) envtest: Envtest,
    pub(crate) transfer: Transfer,
    pub(crate) run: Run,
    pub(crate) inspect: Asked,
    /// The command that they were given to, if it has flags of its own.
    command: &'static str,
    /// What to print, in place of doing anything.
    pub(crate) printout: Option<String>,
    /// What `--version` prints, once every flag is read and the release is known.
    version_text: Option<fn(keelson_kinds::Release) -> String>,
}

/// Reads a server's flags.
pub(crate) fn parse(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Options, Error> {
    parse_with("", |name| table::flags().find(|flag| flag.name == name), arguments, None)
}

/// Reads the flags of a command that has its own.
pub(crate) fn parse_command(command: &str, arguments: &[String]) -> Result<Options, Error> {
    let find = |name: &str| {
        let own =
            table::COMMANDS.iter().filter(|known| known.name == command).flat_map(table::Command::all_flags);
        own.chain(table::flags().filter(|flag| flag.name == "help")).find(|flag| flag.name == name)
    };
    let operand: Option<Operand> = match command {
        "backup" | "restore" => Some(|options| &mut options.transfer.file),
        "envtest" => Some(|options| &mut options.envtest.folder),
        _ => None,
    };
    let known = table::COMMANDS.iter().find(|known| known.name == command);
    parse_with(known.map_or("", |known| known.name), find, arguments, operand)
}

/// Which argument is a command that asks a cluster, and not the value of a flag before it.
pub(crate) fn place_of_command(arguments: &[String]) -> Option<usize> {
    let mut places = (0..arguments.len()).filter(|place| inspecting().any(|name| name == arguments[*place]));
    let follows_flags = |place: &usize| {
        parse_command(&arguments[*place], &arguments[..*place])
            .is_ok_and(|read| read.inspect.operands.is_empty())
    };
    // Failing that, the command will say what is wrong with the flags.
    let first = places.clone().next().filter(|_| arguments[0].starts_with('-'));
    places.find(follows_flags).or(first)
}

/// Where the path goes that a command takes without a flag.
type Operand = fn(&mut Options) -> &mut Option<PathBuf>;

fn parse_with(
    command: &'static str,
    find: impl Fn(&str) -> Option<&'static row::Flag>,
    arguments: impl IntoIterator<Item = impl AsRef<str>>,
    operand: Option<Operand>,
) -> Result<Options, Error> {
    let mut options = Options { command, ..Options::default() };
    let mut arguments = arguments.into_iter();
    let inspects = inspecting().any(|name| name == command);
    while let Some(argument) = arguments.next() {
        if inspects && argument.as_ref() == "--" {
            options.inspect.operands.extend(arguments.by_ref().map(|operand| operand.as_ref().into()));
        } else if inspects && !argument.as_ref().starts_with('-') {
            options.inspect.operands.push(argument.as_ref().into());
            continue;
        }
        if let Some(path @ None) = operand.map(|operand| operand(&mut options))
            && !argument.as_ref().starts_with('-')
        {
            *path = values::directory(argument.as_ref()).map_err(Error::verbatim)?;
            continue;
        }
        let short = split_short(argument.as_ref()).filter(|_| inspects);
        let Some((name, attached)) = short.map_or_else(|| split(argument.as_ref()), |it| Ok(Some(it)))?
        else {
            continue;
        };
        let flag = find(&name).ok_or_else(|| unknown(command, &name))?;
        let next = if attached.is_none() && !flag.value.is_empty() {
            let missing =
                || Error::new(format_args!("--{name} has no value"), format_args!("give its {}", flag.value));
            Some(arguments.next().ok_or_else(missing)?)
        } else {
            None
        };
        let value = attached.or(next.as_ref().map(AsRef::as_ref)).unwrap_or("true");
        flag.apply(&mut options, value)?;
    }
    crate::release::settle(&mut options.config)?;
    if options.log.is_json {
        crate::release::require(
            &options.config.gates,
            keelson_kinds::Gate::LoggingBetaOptions,
            "--logging-format=json",
        )?;
    }
    if let Some(text) = options.version_text {
        options.printout = Some(text(options.config.release.emulated));
    }
    Ok(options)
}

fn unknown(command: &str, name: &str) -> Error {
    let program = program::name();
    let owners = table::COMMANDS.iter().filter(|owner| owner.inspects() || !program::is_plugin());
    let owners = owners.filter(|owner| owner.flags.iter().any(|flag| flag.name == name));
    let owners: Vec<_> = owners.map(|owner| format!("`{program} {}`", owner.name)).collect();
    let remedy = if !owners.is_empty() && table::flags().all(|flag| flag.name != name) {
        format!("it belongs to {}", owners.join(" and "))
    } else if command.is_empty() {
        "`keelson --help` lists the flags".into()
    } else {
        format!("`{program} {command} --help` lists the flags")
    };
    Error::new(format_args!("unknown flag --{}", name.escape_debug()), remedy)
}

/// As [`split`], for `-n shop`, `-nshop` and `-n=shop`.
fn split_short(argument: &str) -> Option<(String, Option<&str>)> {
    row::LETTERS.iter().find_map(|(letter, name)| {
        let rest = argument.strip_prefix('-')?.strip_prefix(*letter)?;
        Some(((*name).into(), (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest))))
    })
}

/// A flag's name, and the value that is attached to it. `None` for an argument that says nothing,
/// as an unset variable in a unit file leaves.
fn split(argument: &str) -> Result<Option<(String, Option<&str>)>, Error> {
    Ok(Some(match (argument.strip_prefix("--"), argument.strip_prefix("-v")) {
        _ if argument.is_empty() || argument == "--" => return Ok(None),
        _ if argument == "-h" => ("help".into(), None),
        (Some(long), _) => match long.split_once('=') {
            Some((name, value)) => (name.replace('_', "-"), Some(value)),
            None => (long.replace('_', "-"), None),
        },
        (_, Some("")) => ("v".into(), None),
        (_, Some(level)) => ("v".into(), Some(level.strip_prefix('=').unwrap_or(level))),
        _ => {
            let remedy = match values::switch(argument) {
                Ok(_) => "a switch takes its value after an equals sign, as in --anonymous-auth=false",
                Err(_) if table::COMMANDS.iter().any(|command| command.name == argument) => {
                    "a command comes before the flags"
                }
                // A shell has expanded a pattern.
                Err(_) if argument.ends_with(".yaml") => "a flag takes one path",
                Err(_) => &format!("`{} --help` lists the commands and the flags", program::name()),
            };
            return Err(Error::new(format_args!("unexpected argument {argument:?}"), remedy));
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<String, String> {
        parse(line.split(' ')).map(|options| format!("{options:?}")).map_err(|error| error.to_string())
    }

    #[test]
    fn spellings_that_mean_the_same() {
        for (plain, other) in [
            ("--secure-port=1", "--secure_port 1"),
            ("--secure-port=1", "--secure-port=2  --secure-port=1"),
            ("--allow-privileged=true", "--allow-privileged"),
            ("--anonymous-auth=false", "--anonymous-auth=0"),
            ("--api-audiences=a,b", "--api-audiences a --api-audiences=b"),
            ("--api-audiences=a,b", r#"--api-audiences="a",b"#),
            ("--event-ttl=90m", "--event-ttl 1.5h"),
            ("--service-node-port-range=80-90", "--service-node-port-range=80+10"),
            ("--v=2", "-v 2"),
            ("--v=2", "-v2"),
            ("--v=2", "-v=2 --profiling=true --logging-format text"),
        ] {
            assert_eq!(parsed(plain).unwrap(), parsed(other).unwrap());
            assert_ne!(parsed(plain), parsed(""));
        }
    }

    #[test]
    fn refusals_name_the_flag() {
        for (line, expected) in [
            ("--peer-ca-file=x", "--peer-ca-file is refused"),
            ("--secure-prot=1", "unknown flag --secure-prot"),
            ("--secure-port=70000", r#"--secure-port cannot be "70000""#),
            ("--etcd-servers=https://ann:password@etcd:2379", r#"--etcd-servers cannot be "...@etcd:2379";"#),
            ("--secure-port", "--secure-port has no value"),
            ("--event-ttl=-1s", "--event-ttl cannot be"),
            ("--service-cluster-ip-range=10.0.0.0/16,10.1.0.0/16", "one of each family"),
            ("--service-node-port-range=9-8", "--service-node-port-range cannot be"),
            ("--cors-allowed-origins=example.com", "pin both ends"),
            ("--strict-transport-security-directives=max-age=soon", "give max-age=SECONDS"),
            ("--goaway-chance=0.5", "from 0 to 0.02"),
            ("--log-json-split-stream", "is refused. It belongs to the alpha feature"),
            ("--tls-san=a.example:6443", "without ports"),
            ("--version=v1.2.3", "with a suffix"),
            ("--vmodule=listener", "such as listener=3"),
            ("--dir=~/cluster", "write $HOME"),
            ("--data-dir=~", "write $HOME"),
            ("--fault=conflict", "unknown flag --fault; it belongs to `keelson run`"),
            ("--audit-policy-file a.yaml b.yaml", "a flag takes one path"),
            ("start", "lists the commands"),
            ("--anonymous-auth false", "after an equals sign"),
        ] {
            let error = parsed(line).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn no_flag_has_two_rows() {
        let mut names = std::collections::HashSet::new();
        table::flags().for_each(|flag| assert!(names.insert(flag.name), "{}", flag.name));
    }

    #[test]
    fn the_help_shows_the_real_defaults() {
        for flag in table::flags().filter(|flag| !flag.default.is_empty()) {
            assert_eq!(parsed(&format!("--{}={}", flag.name, flag.default)), parsed(""), "{}", flag.name);
        }
    }
}
