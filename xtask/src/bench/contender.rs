//! One of the two servers, and the figures that it has earned.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::groups::Group;
use super::options::Options;
use super::report::Figure;
use super::rows;
use super::run::Run;
use crate::cluster::{Cluster, Server};

/// Beyond the length that the options ask for.
const GROUP_LIMIT: Duration = Duration::from_mins(45);

pub(super) struct Contender<'a> {
    pub(super) is_stock: bool,
    pub(super) server: Server,
    pub(super) options: &'a Options,
    pub(super) figures: RefCell<HashMap<&'static str, Figure>>,
}

impl<'a> Contender<'a> {
    pub(super) fn keelson(options: &'a Options) -> Result<Self> {
        let server = match options.keelson.clone() {
            api_server if options.on_etcd => Server::OnEtcd { api_server, etcd: options.etcd()? },
            program => Server::Keelson(program),
        };
        Ok(Self { is_stock: false, server, options, figures: RefCell::default() })
    }

    pub(super) fn stock(options: &'a Options) -> Result<Self> {
        let api_server = crate::stock::programs()?.join("kube-apiserver");
        let server = Server::OnEtcd { api_server, etcd: options.etcd()? };
        Ok(Self { is_stock: true, server, options, figures: RefCell::default() })
    }

    pub(super) async fn run(&self, group: &Group) -> Result<()> {
        let work = async {
            tokio::time::timeout(GROUP_LIMIT + self.options.long_length, (group.work)(self)).await??;
            for row in self.options.rows().filter(|row| row.id.split('/').next() == Some(group.name)) {
                ensure!(self.figures.borrow().contains_key(row.id), "{} was not measured", row.id);
            }
            Ok(())
        };
        let outcome = work.await.with_context(|| format!("{}: {}", self.name(), group.name));
        outcome.inspect_err(|error| eprintln!("{error:#}"))
    }

    /// A cluster with no data, which is not yet started.
    pub(super) fn cluster(&self) -> Result<Cluster> {
        let mut cluster = Cluster::new(self.server.clone(), &self.options.scratch)?;
        cluster.counts_etcd = !self.options.on_etcd;
        Ok(cluster)
    }

    pub(super) async fn start(&self) -> Result<Run<'_>> {
        Run::start(self, self.cluster()?).await
    }

    pub(super) fn record(&self, id: &str, figure: impl Into<Figure>) -> Result<()> {
        let (row, figure) = (rows::find(id)?, figure.into());
        if self.wants(id) {
            eprintln!("{:8}{id:24}{}", self.name(), figure.show(row.unit));
            self.figures.borrow_mut().insert(row.id, figure);
        }
        Ok(())
    }

    /// Says why the rows whose names start so cannot be measured here.
    pub(super) fn skip(&self, start: &str, reason: &str) -> Result<()> {
        let mut rows = self.options.rows().filter(|row| row.id.starts_with(start));
        rows.try_for_each(|row| self.record(row.id, Figure::default().noting(format!("skipped: {reason}"))))
    }

    pub(super) fn wants(&self, id: &str) -> bool {
        self.options.rows().any(|row| row.id == id)
    }

    fn name(&self) -> &'static str {
        if self.is_stock { "stock" } else { "keelson" }
    }
}
