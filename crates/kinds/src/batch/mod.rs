//! The `batch` group: Pods that run to completion, once or on a schedule.

mod cron_job;
mod job;
mod schedule;

pub(crate) use cron_job::CronJobs;
pub(crate) use job::Jobs;
