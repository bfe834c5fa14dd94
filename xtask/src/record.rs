//! `cargo xtask record`: writes stock's answers beside the cases that `cargo test` replays.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Command, value_parser};
use keelson_replay::{answers_file, case_files};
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
    let token = arguments.get_one::<String>("token").map_or(ADMIN_TOKEN, String::as_str);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut cluster;
        let connection = match arguments.get_one::<String>("server").zip(arguments.get_one::<PathBuf>("ca")) {
            Some((url, ca)) => {
                let address =
                    url.trim_start_matches("https://").parse().context("--server is not https://IP:PORT")?;
                Client::connect(address, CertificateDer::from_pem_file(ca).context("--ca")?, token).await?
            }
            None => {
                cluster = Cluster::new(Server::stock()?, &env::temp_dir())?;
                cluster.start().await?;
                cluster.connect(token).await?
            }
        };
        let stock = keelson_replay::Server { connection, token: token.into(), lags: true };
        for file in files {
            fs::write(answers_file(&file), stock.play(&file).await?)?;
            println!("{}", answers_file(&file).display());
        }
        Ok(())
    })
}
