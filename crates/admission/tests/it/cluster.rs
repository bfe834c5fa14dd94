//! A registry in memory with everything wired in, and the reading of a script's requests.

use std::sync::Arc;

use keelson_admission::{AdmissionConfig, Chain};
use keelson_auth::{
    Access, AuthenticationConfig, Authenticator, Authorizer, ConfigError, Peer, ResourceAccess,
};
use keelson_object::{Status, Value, normalize, patch, value, yaml};
use keelson_registry::{
    AuditAnnotations, Backend, DeleteOptions, Objects, Registry, Request, Wiring, WriteOptions, metadata,
};

const USERS: &str = "\
admin,admin,1,system:masters
ann,ann,2,dev
n1,system:node:n1,3,system:nodes
n2,system:node:n2,4,system:nodes
";

pub(crate) struct Cluster {
    pub(crate) registry: Registry,
    authenticator: Arc<Authenticator>,
    authorizer: Arc<Authorizer>,
    token: String,
    /// The last write's audit annotations.
    pub(crate) audit: String,
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        Self::with(&AdmissionConfig { enable: vec!["NodeRestriction".into()], ..Default::default() }).await
    }

    pub(crate) async fn with(admission: &AdmissionConfig) -> Self {
        let files = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            std::fs::write(files.path().join(name), text).unwrap();
            Some(files.path().join(name))
        };
        let mut config = AuthenticationConfig { token_file: file("users", USERS), ..Default::default() };
        config.bootstrap_tokens = true;
        config.service_accounts.issuers = vec!["here".into()];
        config.service_accounts.signing_key_file =
            file("key", &rcgen::KeyPair::generate().unwrap().serialize_pem());

        let objects = Objects::open(Backend::Memory).unwrap();
        let authenticator = Arc::new(Authenticator::new(&config, &objects, &Default::default()).unwrap());
        let authorizer =
            Arc::new(Authorizer::new(&Default::default(), &objects, &Default::default()).unwrap());
        let chain = Chain::new(admission, &objects, &authorizer).unwrap();
        let actions = keelson_auth::actions(&authenticator, &authorizer);
        let wiring =
            Wiring { admission: Arc::new(chain), authorizer: authorizer.clone(), actions, takeovers: None };
        let registry = Registry::new(objects, Default::default(), wiring);
        registry.seed(keelson_auth::bootstrap_policy(&Default::default())).await.unwrap();

        let namespace = |name| value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let account = value!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "a", "name": "default"}});
        let first = ["a", "default", "kube-node-lease"].map(namespace).into_iter().chain([account]);
        registry.seed(first.collect()).await.unwrap();
        Self { registry, authenticator, authorizer, token: String::new(), audit: String::new() }
    }

    pub(crate) fn chain(&self, config: &AdmissionConfig) -> Result<Chain, ConfigError> {
        Chain::new(config, self.registry.objects(), &self.authorizer)
    }

    pub(crate) async fn send(&mut self, line: &str) -> Result<Value, Status> {
        let mut words = line.splitn(4, ' ');
        let [user, verb, target, body] = [(); 4].map(|()| words.next().unwrap_or_default());
        let bearer = format!("Bearer {}", if user == "token" { &self.token } else { user });
        let mut headers = [(http::header::AUTHORIZATION, bearer.parse().unwrap())].into_iter().collect();
        let user =
            self.authenticator.authenticate(&Peer::default(), "/", &mut headers, &Default::default()).await?;

        let (target, field_selector) = target.split_once('?').unwrap_or((target, ""));
        let mut request = Request { user, audit: AuditAnnotations::kept(), ..self.route(target) };
        let mut body = yaml::parse(self.expand(body).as_bytes()).unwrap();
        if verb == "post" && request.subresource.is_empty() {
            body = with_essentials(&request, body);
            request.name = "".into();
        }
        let resource = ResourceAccess {
            group: &request.resource.group,
            resource: &request.resource.plural,
            subresource: request.subresource,
            namespace: &request.namespace,
            name: &request.name,
            field_selector,
            ..ResourceAccess::default()
        };
        let api_verb = if verb == "post" { "create" } else { verb };
        self.authorizer.authorize(&Access::resource(&request.user, api_verb, resource)).await?;

        let options = WriteOptions::default();
        if verb == "patch" {
            let change = std::mem::replace(&mut body, self.stored(&request));
            patch::merge(&mut body, &change).unwrap();
        }
        if matches!(verb, "post" | "patch") {
            assert!(normalize(&mut body, request.body_type().schema).unwrap().is_empty(), "{line}");
        }
        let answer = match verb {
            "post" => self.registry.create(&request, body, &options).await?,
            "patch" => self.registry.update(&request, body, &options).await?.object,
            "delete" => self.registry.delete(&request, &DeleteOptions::from_body(&body)?).await?.object,
            _ => return Ok(Value::Null),
        };
        self.audit = request.audit.take().iter().map(|(key, value)| format!("{key}={value} ")).collect();
        let answer = answer.to_value();
        if let Some(token) = answer.at(["status", "token"]).and_then(Value::as_str) {
            self.token = token.into();
        }
        Ok(answer)
    }

    pub(crate) fn route(&self, target: &str) -> Request {
        let (namespace, path) =
            target.split_once(':').filter(|(head, _)| !head.contains('/')).unwrap_or(("a", target));
        let mut parts = path.split('/');
        let [plural, name, subresource] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let resource =
            self.registry.objects().catalog().built_in().iter().find(|one| one.plural == plural).unwrap();
        let subresource =
            if subresource.is_empty() { "" } else { resource.subresource(subresource).unwrap().name };
        Request::internal(resource, if resource.namespaced { namespace } else { "" }, name)
            .through(subresource)
    }

    pub(crate) fn stored(&self, request: &Request) -> Value {
        self.registry.objects().get(&request.resource, &request.namespace, &request.name).unwrap().to_value()
    }

    fn expand(&self, body: &str) -> String {
        let Some((head, rest)) = body.split_once("$uid(") else { return body.replace("$token", &self.token) };
        let (target, tail) = rest.split_once(')').unwrap();
        format!("{head}\"{}\"{}", metadata(&self.stored(&self.route(target))).uid(), self.expand(tail))
    }
}

/// Adds the name, and what validation asks for that no script is about.
fn with_essentials(request: &Request, body: Value) -> Value {
    let (modes, size) = (value!(["ReadWriteOnce"]), value!({"storage": "1"}));
    let mut object = match request.resource.plural.as_str() {
        "pods" => value!({"spec": {"containers": [{"name": "c", "image": "i"}]}}),
        "persistentvolumeclaims" => value!({"spec": {"accessModes": modes, "resources": {"requests": size}}}),
        "persistentvolumes" => value!({"spec": {"accessModes": modes, "capacity": size}}),
        "storageclasses" => value!({"provisioner": "p"}),
        _ => value!({}),
    };
    patch::merge(&mut object, &body).unwrap();
    patch::merge(&mut object, &value!({"metadata": {"name": &request.name}})).unwrap();
    object
}
