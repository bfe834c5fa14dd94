//! The flags for keeping objects in etcd, and sharing it with other servers.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "storage-initialization-timeout" "DURATION", "It is not supported yet.", refused;
    "etcd-cafile" "FILE", "It is not supported yet.", refused;
    "etcd-certfile" "FILE", "It is not supported yet.", refused;
    "etcd-compaction-interval" "DURATION", "It is not supported yet.", refused;
    "etcd-count-metric-poll-period" "DURATION", "It is not supported yet.", refused;
    "etcd-db-metric-poll-interval" "DURATION", "It is not supported yet.", refused;
    "etcd-healthcheck-timeout" "DURATION", "It is not supported yet.", refused;
    "etcd-keyfile" "FILE", "It is not supported yet.", refused;
    "etcd-prefix" "TEXT", "It is not supported yet.", refused;
    "etcd-readycheck-timeout" "DURATION", "It is not supported yet.", refused;
    "etcd-servers" "LIST", "It is not supported yet.", refused;
    "etcd-servers-overrides" "LIST", "It is not supported yet.", refused;
    "lease-reuse-duration-seconds" "N", "It is not supported yet.", refused;
    "storage-backend" "TEXT", "It is not supported yet.", refused;
    "storage-media-type" "TEXT", "It is not supported yet.", refused;
    "endpoint-reconciler-type" "TEXT", "It is not supported yet.", refused;
    "apiserver-count" "N", "It is not supported yet.", refused;
};
