//! `keelson ui`: serves the page on loopback, and opens it in a browser.

mod proxy;

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use keelson_object::value;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use self::proxy::Proxy;
use super::cluster::Cluster;
use super::terminal::{self, Line};
use super::{Asked, Output, Stop};
use crate::Error;
use crate::program::Signals;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub(crate) port: u16,
    pub(crate) only_prints: bool,
}

pub(super) async fn run(asked: Asked) -> Result<(), Stop> {
    asked.expect_only_flags("ui")?;
    let cluster = Cluster::find(&asked)?;
    // Nothing is that early, so nothing is searched.
    match cluster.get("/keelson/history", &[("before", "1")]).await {
        Ok(_) => {}
        // History is off, and the rest of the page still works.
        Err(Stop::Refused(404, why)) => terminal::note(why),
        Err(stop) => return Err(stop),
    }

    let cannot_listen =
        |error| Error::new(format_args!("cannot listen: {error}"), "give another --port, or none");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, asked.ui.port)).await.map_err(cannot_listen)?;
    let proxy = Proxy::new(cluster)?;
    let mut url = proxy.url(listener.local_addr().map_err(cannot_listen)?);
    if let Some(namespace) = &asked.namespace {
        url.extend(["#namespace="].into_iter().chain(form_urlencoded::byte_serialize(namespace.as_bytes())));
    }

    let mut signals = Signals::listen().map_err(Error::cannot_run)?;
    match asked.output {
        Output::Text => terminal::print(&[Line::plain(&url)])?,
        _ => terminal::print_json_line(&value!({"url": &url}))?,
    }
    terminal::note("Whoever has this address sees the page with your rights, until Ctrl-C.");
    let _launcher = (!asked.ui.only_prints).then(|| open(&url).inspect_err(no_browser));
    tokio::select! {
        () = proxy.serve(listener) => {}
        () = signals.next() => {}
    }
    Ok(())
}

/// Every user of the machine can read a program's arguments. So the browser is given a private file that
/// leads to `url`, which has no character that means anything in HTML.
fn open(url: &str) -> io::Result<NamedTempFile> {
    let mut launcher = tempfile::Builder::new().prefix("keelson-ui-").suffix(".html").tempfile()?;
    let page = format!(
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">keelson</a>"#
    );
    launcher.write_all(page.as_bytes())?;
    let mut command = Command::new(OPENER);
    command.arg(launcher.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a group of its own, or Ctrl-C would end the browser too.
    let mut opener = command.process_group(0).spawn()?;
    tokio::task::spawn_blocking(move || {
        opener.wait().ok().filter(|status| !status.success()).inspect(no_browser);
    });
    Ok(launcher)
}

fn no_browser(why: &impl std::fmt::Display) {
    terminal::note(format_args!("{OPENER} started no browser ({why}), so open the address yourself."));
}
