//! `cargo xtask record`: writes stock's answers beside the cases that `cargo test` replays.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Command, value_parser};
use keelson_replay::{answers_file, case_files, own_flags};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::cluster::{ADMIN_TOKEN, Client, Cluster, Server};

pub(crate) fn command() -> Command {
    let option = |name, help| Arg::new(name).long(name).help(help);
    Command::new("record")
        .about("Play the cases against stock, and write down its answers")
        .arg(
            Arg::new("files").value_name("FILE").num_args(0..).help(
                "Files in crates/keelson/tests/cases, or the start of their paths there [default: all]",
            ),
        )
        .arg(
            option("server", "A stock server that runs already, as https://IP:PORT")
                .requires_all(["ca", "token"]),
        )
        .arg(option("ca", "The certificate that it is trusted by").value_parser(value_parser!(PathBuf)))
        .arg(option("token", "The token of its user `admin`, in system:masters"))
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let files = match arguments.get_many::<String>("files") {
        None => case_files("")?,
        Some(given) => {
            let files = |name: &String| {
                if fs::metadata(name).is_ok_and(|found| found.is_file()) {
                    Ok(vec![name.into()])
                } else {
                    case_files(name)
                }
            };
            given.map(files).collect::<Result<Vec<_>>>()?.concat()
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // Files that ask for the same flags, one after another, share a server.
        let mut started: Option<Cluster> = None;
        for file in files {
            let flags = own_flags(&file)?;
            let given = arguments.get_one::<String>("token").filter(|_| flags.is_empty());
            let connection = match given {
                Some(token) => connect(arguments, token).await?,
                None => {
                    let cluster = match started.take().filter(|cluster| cluster.flags == flags) {
                        Some(cluster) => cluster,
                        None => start(flags).await?,
                    };
                    started.insert(cluster).connect(ADMIN_TOKEN).await?
                }
            };
            let token = given.map_or(ADMIN_TOKEN, String::as_str).into();
            let stock = keelson_replay::Server { connection, token, lags: true };
            fs::write(answers_file(&file), stock.play(&file).await?)?;
            println!("{}", answers_file(&file).display());
        }
        Ok(())
    })
}

async fn connect(arguments: &ArgMatches, token: &str) -> Result<Client> {
    let given = arguments.get_one::<String>("server").zip(arguments.get_one::<PathBuf>("ca"));
    let (url, ca) = given.context("--token needs --server and --ca")?;
    let address = url.trim_start_matches("https://").parse().context("--server is not https://IP:PORT")?;
    Client::connect(address, CertificateDer::from_pem_file(ca).context("--ca")?, token).await
}

/// What keelson emulates is recorded from that release itself.
async fn start(flags: Vec<String>) -> Result<Cluster> {
    const EMULATION: &str = "--emulated-version=";
    let mut server = Server::stock()?;
    let release = flags.iter().find_map(|flag| flag.strip_prefix(EMULATION));
    if let (Some(release), Server::OnEtcd { api_server, .. }) = (release, &mut server) {
        *api_server = crate::stock::older_server(release)?;
    }
    let mut cluster = Cluster::new(server, &env::temp_dir())?;
    cluster.flags = flags.iter().filter(|flag| !flag.starts_with(EMULATION)).cloned().collect();
    cluster.start().await?;
    cluster.flags = flags;
    Ok(cluster)
}
