//! Makes the folder that envtest takes its programs from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::{env, process};

use super::{AS_API_SERVER, AS_ETCD, Envtest, variable};
use crate::program::shell_word;
use crate::{Error, flags};

/// How each script begins, and so how we know that a file is ours to replace.
const HEAD: &str = "#!/bin/sh\n# Made by `keelson envtest`.\n";

/// A program's name, keelson's command for it, and the variable that names it to envtest.
const STAND_INS: [(&str, &str, &str); 2] =
    [("etcd", AS_ETCD, "TEST_ASSET_ETCD"), ("kube-apiserver", AS_API_SERVER, "TEST_ASSET_KUBE_APISERVER")];

/// Returns the lines for a shell.
pub(crate) fn make(Envtest { folder, settings }: Envtest) -> Result<String, Error> {
    let folder =
        folder.ok_or_else(|| Error::new("`envtest` takes a directory", "give one such as bin/keelson"))?;
    let folder = std::path::absolute(&folder).map_err(|error| Error::file("find", &folder, &error))?;
    let settings: BTreeMap<_, _> = settings.into_iter().collect();
    // envtest would hide the message, and say only that the server timed out.
    super::api_server::check(&flags::parse(
        settings.iter().map(|(name, value)| format!("--{name}={value}")),
    )?)?;
    let program = env::current_exe()
        .map_err(|error| Error::verbatim(format_args!("cannot learn where keelson is: {error}")))?;

    let mut exports = format!("export KUBEBUILDER_ASSETS={}\n", quoted(&folder)?);
    STAND_INS.iter().try_for_each(|(name, ..)| refuse_foreign(&folder.join(name)))?;
    fs::create_dir_all(&folder).map_err(|error| Error::file("create", &folder, &error))?;
    for (name, command, asset) in STAND_INS {
        let mut script = String::from(HEAD);
        for (setting, value) in settings.iter().filter(|_| command == AS_API_SERVER) {
            let (variable, value) = (variable(setting), shell_word(value));
            script += &format!("[ -n \"${{{variable}+set}}\" ] || export {variable}={value}\n");
        }
        script += &format!("exec {} {command} \"$@\"\n", quoted(&program)?);
        let path = folder.join(name);
        replace(&path, |draft| {
            File::options().write(true).create_new(true).mode(0o755).open(draft)?.write_all(script.as_bytes())
        })?;
        exports += &format!("export {asset}={}\n", quoted(&path)?);
    }
    link_kubectl(&folder.join("kubectl"))?;
    Ok(exports)
}

fn quoted(path: &Path) -> Result<String, Error> {
    let not_text = || Error::new(format_args!("the path {path:?} is not UTF-8"), "use another name");
    path.to_str().map(shell_word).ok_or_else(not_text)
}

/// The directory may be setup-envtest's, with the real programs in it.
fn refuse_foreign(path: &Path) -> Result<(), Error> {
    let mut head = Vec::new();
    match File::open(path).and_then(|file| file.take(HEAD.len() as u64).read_to_end(&mut head)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(Error::file("read", path, &error)),
        Ok(_) if head == HEAD.as_bytes() => Ok(()),
        Ok(_) => Err(Error::new(
            format_args!("{path:?} exists, and `keelson envtest` did not make it"),
            "give another directory",
        )),
    }
}

/// A kubectl that is there already stays.
fn link_kubectl(link: &Path) -> Result<(), Error> {
    if link.exists() {
        return Ok(());
    }
    let is_program =
        |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let candidates =
        env::split_paths(&search_path).flat_map(|folder| std::path::absolute(folder.join("kubectl")));
    match candidates.into_iter().find(|path| is_program(path)) {
        Some(kubectl) => replace(link, |draft| symlink(&kubectl, draft)),
        None => {
            _ = writeln!(io::stderr(), "Warning: kubectl is not on PATH, so a test that runs it will fail.");
            Ok(())
        }
    }
}

/// Tests may be running from the folder, and another `keelson envtest` may be writing to it.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Error> {
    let draft = path.with_added_extension(format!("{}.new", process::id()));
    _ = fs::remove_file(&draft);
    make(&draft).and_then(|()| fs::rename(&draft, path)).map_err(|error| {
        _ = fs::remove_file(&draft);
        Error::file("write", path, &error)
    })
}
