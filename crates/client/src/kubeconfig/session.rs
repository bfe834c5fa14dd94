//! A person's calls to a cluster, with credentials that are renewed when they lapse.

use std::sync::Arc;
use std::time::Duration;

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use hyper::body::Incoming;
use jiff::Timestamp;
use keelson_object::{Map, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Mutex;

use super::selection::{Chosen, Selection, Surroundings};
use super::{Remote, Section, plugin};
use crate::{Egress, Error};

pub struct Session {
    chosen: Arc<Chosen>,
    proxy: Egress,
    headers: HeaderMap,
    /// Locked while a plugin runs, so that a person is asked to log in only once.
    login: Mutex<Option<Arc<Login>>>,
}

struct Login {
    remote: Remote,
    expiry: Option<Timestamp>,
}

impl Session {
    /// Reads the kubeconfig files. It runs no plugin and sends nothing yet. An error is one line.
    pub fn open(
        selection: &Selection,
        surroundings: &Surroundings,
        agent: HeaderValue,
    ) -> Result<Self, String> {
        let chosen = selection.choose(surroundings)?;
        if chosen.user.section().get("auth-provider").is_some() {
            return Err("the kubeconfig's auth-provider is not supported; use a credential plugin, or run \
                        `kubectl proxy` and give --server=http://127.0.0.1:8001"
                .into());
        }
        let proxy = match chosen.cluster.text("proxy-url") {
            "" => surroundings.proxy.clone(),
            url => Egress::proxy_url(url).map_err(|why| format!("the kubeconfig's proxy-url: {why}"))?,
        };
        let mut headers = impersonation(chosen.user.section())?;
        headers.insert(USER_AGENT, agent);
        Ok(Self { chosen: Arc::new(chosen), proxy, headers, login: Mutex::default() })
    }

    pub fn namespace(&self) -> &str {
        &self.chosen.namespace
    }

    /// Its URL, from the host on: a password may come before that.
    pub fn server(&self) -> &str {
        let url = self.chosen.cluster.text("server");
        url.rsplit_once('@').map_or(url, |(_, rest)| rest)
    }

    /// Returns once the answer's head has come. `patience` does not include a plugin's time.
    pub async fn get(
        &self,
        path: &str,
        mut headers: HeaderMap,
        patience: Duration,
    ) -> Result<Response<Incoming>, Error> {
        headers.extend(self.headers.clone());
        let ask = async |login: &Login| {
            let answer = tokio::time::timeout(patience, login.remote.get_with(path, headers.clone())).await;
            answer.map_err(|_| Error::Timeout(patience))?
        };
        let (login, is_fresh) = self.login(None).await?;
        let answer = ask(&login).await?;
        if answer.status() != StatusCode::UNAUTHORIZED || is_fresh {
            return Ok(answer);
        }
        // A token's file may have been rewritten, or a plugin may have a new one.
        ask(&self.login(Some(&login)).await?.0).await
    }

    /// One that is neither expired nor `refused`, and whether it was made just now.
    async fn login(&self, refused: Option<&Arc<Login>>) -> Result<(Arc<Login>, bool), Error> {
        let mut kept = self.login.lock().await;
        if let Some(login) = &*kept
            && login.expiry.is_none_or(|expiry| Timestamp::now() < expiry)
            && refused.is_none_or(|refused| !Arc::ptr_eq(refused, login))
        {
            return Ok((login.clone(), false));
        }
        let (chosen, proxy) = (self.chosen.clone(), self.proxy.clone());
        let made = tokio::task::spawn_blocking(move || log_in(&chosen, &proxy)).await;
        let login = made.unwrap_or_else(|error| Err(error.to_string())).map_err(Error::Credentials)?;
        Ok((kept.insert(Arc::new(login)).clone(), true))
    }
}

fn log_in(Chosen { cluster, user, .. }: &Chosen, proxy: &Egress) -> Result<Login, String> {
    let mut user = user.clone();
    let is_plain = cluster.text("server").starts_with("http://");
    let expiry = if is_plain { None } else { plugin::complete(&mut user, cluster.section())? };
    let remote = Remote::between(cluster.section(), user.section());
    Ok(Login {
        remote: remote.map_err(|why| format!("the kubeconfig cannot be used: {why}"))?.via(proxy),
        expiry,
    })
}

fn impersonation(user: Section<'_>) -> Result<HeaderMap, String> {
    let mut wanted: Vec<(String, &Value)> = Vec::new();
    wanted.extend(user.get("as").map(|name| ("user".into(), name)));
    wanted.extend(user.get("as-uid").map(|uid| ("uid".into(), uid)));
    wanted.extend(user.list("as-groups").iter().map(|group| ("group".into(), group)));
    for (key, values) in user.get("as-user-extra").and_then(Value::as_map).into_iter().flat_map(Map::iter) {
        let name = format!("extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        wanted.extend(values.as_list().unwrap_or_default().iter().map(|value| (name.clone(), value)));
    }
    if !wanted.is_empty() && user.get("as").is_none() {
        return Err("only a user can be impersonated; give --as too".into());
    }
    let header = |(name, value): (String, &Value)| {
        let name = HeaderName::try_from(format!("impersonate-{name}")).ok()?;
        Some((name, HeaderValue::from_bytes(value.as_str()?.as_bytes()).ok()?))
    };
    let headers: Option<HeaderMap> = wanted.into_iter().map(header).collect();
    headers.ok_or_else(|| "a name to impersonate must be text without control characters".into())
}
