//! Service account tokens: signed claims that hold while the objects that they name exist.

mod claims;
mod discovery;
mod external;
mod issuer;
mod jwt;
mod keys;
mod legacy;
#[cfg(test)]
mod tests;
mod verifier;

use keelson_registry::{Lookup, Objects};

pub use self::discovery::IssuerDocuments;
pub use self::external::ExternalSigner;
pub use self::issuer::INJECTED_TOKEN_LIFETIME;
pub(crate) use self::issuer::Issuer;
pub(crate) use self::verifier::Verifier;

/// What a token can depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    ServiceAccount,
    Pod,
    Secret,
    Node,
}

struct Anchors([Lookup; 4]);

impl Anchors {
    fn new(objects: &Objects) -> Self {
        Self(["serviceaccounts", "pods", "secrets", "nodes"].map(|plural| Lookup::new(objects, "", plural)))
    }

    /// Where to find an anchor of a token from `namespace`.
    fn locate<'a>(&self, anchor: Anchor, namespace: &'a str) -> (&Lookup, &'a str) {
        let [accounts, pods, secrets, nodes] = &self.0;
        match anchor {
            Anchor::ServiceAccount => (accounts, namespace),
            Anchor::Pod => (pods, namespace),
            Anchor::Secret => (secrets, namespace),
            Anchor::Node => (nodes, ""),
        }
    }
}
