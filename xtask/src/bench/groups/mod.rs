//! The work, in groups. Each starts servers of its own, so its figures do not depend on what else is run.

mod admission;
mod audit;
mod auth;
mod churn;
mod crds;
mod crowd;
mod etcd;
mod flood;
mod history;
mod kubectl;
mod kubelets;
mod pods;
mod scale;
mod stack;
mod stall;
mod start;
mod streams;
mod watch;
mod wear;
mod writes;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
pub(super) use watch::WATCHERS;

use super::contender::Contender;

type Work = for<'a> fn(&'a Contender<'a>) -> LocalBoxFuture<'a, Result<()>>;

pub(super) struct Group {
    pub(super) name: &'static str,
    pub(super) work: Work,
    pub(super) is_default: bool,
    /// It takes `--minutes` and times nothing, so both servers run at once.
    pub(super) is_long: bool,
}

macro_rules! group {
    ($module:ident, default: $is_default:literal, long: $is_long:literal) => {
        Group {
            name: stringify!($module),
            work: |contender| Box::pin($module::measure(contender)),
            is_default: $is_default,
            is_long: $is_long,
        }
    };
    ($module:ident) => {
        group!($module, default: true, long: false)
    };
}

pub(super) const GROUPS: &[Group] = &[
    group!(start),
    group!(pods),
    group!(writes),
    group!(watch),
    group!(stall),
    group!(crds),
    group!(stack),
    group!(admission),
    group!(audit),
    group!(history, default: false, long: false),
    group!(auth),
    group!(streams),
    group!(kubectl),
    group!(etcd),
    group!(scale, default: false, long: false),
    group!(crowd, default: false, long: false),
    group!(churn, default: false, long: true),
    group!(wear, default: false, long: true),
];
