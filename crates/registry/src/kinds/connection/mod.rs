//! Where `log`, `exec`, `attach`, `portforward` and `proxy` lead. Nothing here dials.

mod kubelet;
mod options;
mod proxy;

use keelson_client::{Identity, Origin};
use keelson_object::{Status, Value, normalize};
use keelson_types::view::View;

use crate::{Attempt, AttemptOptions, Lookup, Operation, Query, Registry, Request};

#[derive(Clone, Debug)]
pub struct ConnectionPolicy {
    /// The types of a node's addresses at which its kubelet is sought, the best first.
    pub node_address_types: Vec<String>,
    /// The port of a kubelet whose node names none.
    pub kubelet_port: u16,
    /// Lets the proxy reach this machine's own ports.
    pub proxies_to_loopback: bool,
    /// Calls webhooks and aggregated servers at their Services' endpoints, and not at the cluster IPs.
    pub routes_to_endpoints: bool,
    /// Nothing is dialled in the ranges of [`crate::pretend`].
    pub has_pretend_nodes: bool,
    /// Believes a Node's [`crate::pretend::LABEL`]. In a real cluster any kubelet could set it.
    pub may_have_pretend_nodes: bool,
    /// The certificate for which aggregated servers believe this one about who is asking.
    pub front_proxy: Option<Identity>,
    /// Passes an aggregated server's redirects on to the client.
    pub forwards_redirects: bool,
    pub egress: keelson_client::Networks,
}

impl Default for ConnectionPolicy {
    fn default() -> Self {
        let types = ["Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"];
        Self {
            node_address_types: types.map(String::from).into(),
            kubelet_port: 10250,
            proxies_to_loopback: false,
            routes_to_endpoints: false,
            has_pretend_nodes: false,
            may_have_pretend_nodes: false,
            front_proxy: None,
            forwards_redirects: false,
            egress: Default::default(),
        }
    }
}

pub enum Link {
    /// A Pod that has no node yet has no log.
    Log(Option<Destination>),
    /// The whole log of a Pod on a pretend node.
    PretendLog(String),
    /// An `exec` or an `attach`.
    Command(Destination, Streams),
    PortForward(Destination),
    Proxy(Destination),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Destination {
    pub origin: Origin,
    pub party: Party,
    /// Not percent-encoded.
    pub path: String,
    /// None for a proxied request, which keeps its own.
    pub parameters: Vec<(&'static str, String)>,
}

/// Who listens at a destination. That decides which credentials it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    Kubelet,
    /// A kubelet whose certificate the user asked not to verify.
    UnverifiedKubelet,
    Workload,
}

#[derive(Clone, Copy)]
pub struct Streams {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    pub tty: bool,
}

impl Registry {
    /// `tail` is the path that follows the subresource's name.
    pub async fn connect(
        &self,
        request: &Request,
        query: &(dyn Query + Sync),
        tail: &str,
    ) -> Result<Link, Status> {
        self.reach(request, None).await?;
        // Reading a log is a plain read, which admission never sees.
        if request.subresource == "log" {
            return kubelet::log(self, request, &options::log(&request.name, query)?);
        }
        let mut options = options::decode(request.subresource, query, tail)?;
        let body_type = request.body_type();
        body_type.label(&mut options);
        normalize(&mut options, body_type.schema).map_err(Status::bad_request)?;

        let attempt = Attempt {
            request,
            operation: Operation::Connect,
            name: &request.name,
            old: None,
            dry_run: false,
            options: AttemptOptions::None,
            marks: None,
        };
        self.wiring().admission.mutate(&attempt, Some(&mut options)).await?;
        self.wiring().admission.validate(&attempt, Some(&options)).await?;

        match request.subresource {
            "proxy" => proxy::locate(self, request, View::new(&options)).await.map(Link::Proxy),
            "portforward" => kubelet::port_forward(self, request, View::new(&options)),
            _ => kubelet::command(self, request, View::new(&options)),
        }
    }

    /// A stored object of the core group, or a 404.
    fn core_object(&self, plural: &'static str, namespace: &str, name: &str) -> Result<Value, Status> {
        Ok(Lookup::new(self.objects(), "", plural).require(namespace, name)?.to_value())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use async_trait::async_trait;
    use keelson_object::json;

    use super::*;
    use crate::{Admission, Backend, Config, CreateAuthorizer, Objects, Wiring};

    /// Refuses everything, with what it was shown.
    struct Echo;

    #[async_trait]
    impl Admission for Echo {
        async fn mutate(&self, _: &Attempt<'_>, _: Option<&mut Value>) -> Result<(), Status> {
            Ok(())
        }

        async fn validate(&self, attempt: &Attempt<'_>, options: Option<&Value>) -> Result<(), Status> {
            assert_eq!((attempt.operation, attempt.name), (Operation::Connect, "p"));
            Err(Status::bad_request(json::to_string(options.unwrap())))
        }
    }

    #[async_trait]
    impl CreateAuthorizer for Echo {
        async fn authorize_create(&self, _: &Request) -> Result<(), Status> {
            Ok(())
        }
    }

    impl Query for &str {
        fn all(&self, key: &str) -> Vec<&str> {
            self.split('&').filter_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')).collect()
        }

        fn get(&self, key: &str) -> Option<&str> {
            self.all(key).first().copied()
        }
    }

    #[tokio::test]
    async fn admission_sees_the_options_before_the_pod_is_sought() {
        let wiring = Wiring {
            admission: Arc::new(Echo),
            authorizer: Arc::new(Echo),
            actions: Vec::new(),
            takeovers: None,
        };
        let registry = Registry::new(Objects::open(Backend::Memory).unwrap(), Config::default(), wiring);
        let pods = registry.objects().catalog().require("", "pods").unwrap().clone();
        for (subresource, query, expected) in [
            ("exec", "command=a&command=b&tty=0", r#""command":["a","b"],"kind":"PodExecOptions""#),
            ("attach", "stdin=1&command=a", r#""kind":"PodAttachOptions","stdin":true"#),
            ("portforward", "ports=1,2", r#""kind":"PodPortForwardOptions","ports":[1,2]"#),
            ("proxy", "path=/other", r#""kind":"PodProxyOptions","path":"/tail""#),
        ] {
            let request = Request::internal(&pods, "default", "p").through(subresource);
            let refusal = registry.connect(&request, &query, "/tail").await.err().unwrap();
            let expected = format!(r#"{{"apiVersion":"v1",{expected}}}"#);
            assert_eq!(
                json::parse(refusal.message.as_bytes()).unwrap(),
                json::parse(expected.as_bytes()).unwrap()
            );
        }
    }
}
