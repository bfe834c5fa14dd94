//! `networking.k8s.io`.

mod ingress;

pub(crate) use ingress::Ingresses;
