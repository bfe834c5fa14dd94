//! One API that another server answers, and the calls to that server.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use keelson_client::{Client, Identity, Options, Origin, Trust};
use keelson_object::{Reason, Status, Str, Value};
use keelson_types::apiregistration::v1::{APIService, APIServiceSpec};
use keelson_types::view::View;

use super::vouch_for;
use crate::{Registry, UserInfo};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct RemoteApi {
    pub group: Str,
    pub version: Str,
    /// Why its Available condition is not true, unless it is.
    pub outage: Option<Str>,
    pub advertised: Advertised,
    pub server: Arc<RemoteServer>,
}

/// What the server last said of the API.
#[derive(Clone, Default, PartialEq)]
pub struct Advertised {
    /// As in aggregated discovery. `None` if the last attempt failed, or there has been none.
    pub resources: Option<Value>,
    /// JSON with the API's `paths`, and the `definitions` that those lead to.
    pub openapi_v2: Option<Bytes>,
    /// The server's link to the API's document.
    pub openapi_v3: Option<Str>,
}

/// It keeps its connections for as long as the APIService's spec stays the same.
pub struct RemoteServer {
    spec: Value,
    identity: Option<Identity>,
    verifying: OnceLock<Result<Client, String>>,
    trusting: OnceLock<Result<Client, String>>,
}

impl RemoteApi {
    pub(super) fn new(object: &Value, earlier: Option<&Self>, identity: Option<&Identity>) -> Self {
        let service = APIService::new(object);
        let spec = object.get("spec").cloned().unwrap_or_default();
        let server = match earlier.filter(|earlier| earlier.server.spec == spec) {
            Some(earlier) => earlier.server.clone(),
            None => Arc::new(RemoteServer {
                spec,
                identity: identity.cloned(),
                verifying: OnceLock::new(),
                trusting: OnceLock::new(),
            }),
        };
        let outage = match service.status().conditions().iter().find(|it| it.r#type() == "Available") {
            Some(condition) if condition.status() == "True" => None,
            Some(condition) => Some(format!("it is not available ({})", condition.reason()).into()),
            None => Some("it has not been checked yet".into()),
        };
        Self {
            group: service.spec().group().get().into(),
            version: service.spec().version().get().into(),
            outage,
            advertised: earlier.map(|earlier| earlier.advertised.clone()).unwrap_or_default(),
            server,
        }
    }

    /// The APIService's.
    pub fn name(&self) -> String {
        format!("{}.{}", self.version, self.group)
    }

    /// `/apis/GROUP/VERSION`.
    pub fn path(&self) -> String {
        format!("/apis/{}/{}", self.group, self.version)
    }

    /// `None` while discovery is stale.
    pub fn resources(&self) -> Option<&Value> {
        self.advertised.resources.as_ref().filter(|_| self.outage.is_none())
    }

    /// A 503 that names the API and its Service.
    pub fn failure(&self, why: impl Display) -> Status {
        Status::new(Reason::ServiceUnavailable, format_args!("{self}: {why}"))
    }
}

impl Display for RemoteApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (namespace, name, _) = self.server.service();
        write!(f, "the APIService {:?}, served by {namespace}/{name}", self.name())
    }
}

impl RemoteServer {
    /// The Service's namespace, name and port.
    pub fn service(&self) -> (&str, &str, u16) {
        let service = APIServiceSpec::new(&self.spec).service();
        (service.namespace().get(), service.name().get(), service.port().get().try_into().unwrap_or_default())
    }

    /// With what to call it, and where. The error is the cause, in words.
    pub fn route(&self, registry: &Registry) -> Result<(&Client, Origin), String> {
        let spec = APIServiceSpec::new(&self.spec);
        if spec.insecure_skip_tls_verify().get() {
            return self.route_unverified(registry);
        }
        let client = self.verifying.get_or_init(|| {
            let trust = Trust::from_bundle(&spec.ca_bundle().decode());
            self.client(registry, trust.ok_or("caBundle holds no certificate in PEM")?)
        });
        Ok((client.as_ref()?, self.origin(registry)?))
    }

    /// One exchange in the name of this server.
    pub async fn fetch(
        &self,
        registry: &Registry,
        request: Request<Bytes>,
        timeout: Duration,
    ) -> Result<Response<Bytes>, String> {
        fetch(self.route(registry)?, request, timeout).await
    }

    /// Whether anyone answers a GET. An API becomes available even before its `caBundle` is injected.
    pub async fn probe(&self, registry: &Registry, path: &str, timeout: Duration) -> Result<(), String> {
        let request = Request::get(path).body(Bytes::new()).map_err(|error| error.to_string())?;
        match fetch(self.route_unverified(registry)?, request, timeout).await?.status() {
            code if code.is_success() => Ok(()),
            code => Err(format!("it answered {code}")),
        }
    }

    fn route_unverified(&self, registry: &Registry) -> Result<(&Client, Origin), String> {
        Ok((
            self.trusting.get_or_init(|| self.client(registry, Trust::Anyone)).as_ref()?,
            self.origin(registry)?,
        ))
    }

    fn origin(&self, registry: &Registry) -> Result<Origin, String> {
        let (namespace, name, port) = self.service();
        registry.route_to_service(namespace, name, port).map_err(|status| status.message.to_string())
    }

    fn client(&self, registry: &Registry, trust: Trust) -> Result<Client, String> {
        Client::new(Options { trust, identity: self.identity.clone(), connect_timeout: CONNECT_TIMEOUT })
            .map(|client| client.via(&registry.config().connections.egress.cluster))
            .map_err(|error| error.to_string())
    }
}

async fn fetch(
    (client, origin): (&Client, Origin),
    mut request: Request<Bytes>,
    timeout: Duration,
) -> Result<Response<Bytes>, String> {
    let groups = vec!["system:masters".into()];
    let user = UserInfo { name: "system:kube-aggregator".into(), groups, ..UserInfo::default() };
    vouch_for(&user, request.headers_mut())?;
    client.fetch(&origin, request, timeout, MAX_ANSWER_BYTES).await.map_err(|error| error.to_string())
}
