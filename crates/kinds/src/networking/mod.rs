//! `networking.k8s.io`.

mod ingress;
mod ingress_class;
mod ip_address;
mod network_policy;
mod service_cidr;

pub(crate) use ingress::Ingresses;
pub(crate) use ingress_class::IngressClasses;
pub(crate) use ip_address::IpAddresses;
pub(crate) use network_policy::NetworkPolicies;
pub(crate) use service_cidr::ServiceRanges;
