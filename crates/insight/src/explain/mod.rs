//! Why a request is allowed or refused, and who may make it.

mod aggregation;
mod asked;
mod sight;
mod suggestion;
mod who_can;
mod why;

pub(crate) use self::who_can::who_can;
pub(crate) use self::why::why;

const MAX_GRANTS: usize = 1000;
