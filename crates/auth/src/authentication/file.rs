//! Reads `--authentication-config`, or makes its equivalent from the `--oidc-*` flags.

use std::path::Path;
use std::sync::Arc;

use keelson_config::{ConfigError, Files, Live, Reloader, Setting};
use keelson_kinds::Gate;
use keelson_metrics::Metrics;
use keelson_object::{Str, Value, value};
use keelson_registry::Objects;

use super::oidc::{self, Providers};
use crate::config::{file_types, require_gate};
use crate::measures::Reloads;
use crate::{AuthenticationConfig, OidcConfig};

const FLAG: &str = "authentication-config";

/// Where a request without credentials is taken as anonymous.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Anonymous {
    Nowhere,
    At(Vec<Str>),
    Everywhere,
}

impl Anonymous {
    pub(super) fn is_allowed_at(&self, path: &str) -> bool {
        match self {
            Self::Nowhere => false,
            Self::At(paths) => paths.iter().any(|allowed| allowed == path),
            Self::Everywhere => true,
        }
    }

    fn read(setting: &Setting<'_>) -> Result<Self, String> {
        let [enabled, conditions] = setting.members(["enabled", "conditions"])?;
        let path = |condition: &Setting<'_>| {
            let [path] = condition.members(["path"])?;
            path.text().map(Str::from)
        };
        let paths: Vec<_> = conditions.items()?.iter().map(path).collect::<Result<_, _>>()?;
        match (enabled.flag()?, paths.is_empty()) {
            (true, true) => Ok(Self::Everywhere),
            (true, false) => Ok(Self::At(paths)),
            (false, true) => Ok(Self::Nowhere),
            (false, false) => Err(conditions.error("may be set only if enabled is true")),
        }
    }
}

pub(super) fn follow(
    config: &AuthenticationConfig,
    objects: &Objects,
    reloader: &Reloader,
) -> Result<(Option<Live<Providers>>, Anonymous), ConfigError> {
    let (gates, metrics) = (*objects.gates(), objects.metrics().clone());
    let by_flag = match config.anonymous.unwrap_or(config.anonymous_by_default) {
        true => Anonymous::Everywhere,
        false => Anonymous::Nowhere,
    };
    match (&config.config_file, config.oidc != OidcConfig::default()) {
        (None, false) => return Ok((None, by_flag)),
        (Some(_), true) => {
            return Err(ConfigError::new(FLAG, "the --oidc-* flags are given too", "give only one of them"));
        }
        (Some(_), _) => require_gate(gates, Gate::StructuredAuthenticationConfiguration, FLAG)?,
        (None, true) => {}
    }
    let mut files = Files::default();
    let (providers, anonymous) = load(config, &mut files, None, &metrics)?;
    if anonymous.is_some() && config.anonymous.is_some() {
        return Err(ConfigError::new(FLAG, "it sets anonymous, and so does --anonymous-auth", "remove one"));
    }
    if anonymous.is_some() {
        require_gate(gates, Gate::AnonymousAuthConfigurableEndpoints, FLAG)?;
    }
    // Nothing waits for an issuer at the start: it may run in this very cluster.
    providers.discover_in_background();

    let providers = Live::new(providers);
    let (config, live, at_start) = (config.clone(), providers.clone(), anonymous.clone());
    let reloads = Reloads::of_authentication(&metrics);
    let reload = move |files: &mut Files| {
        let flag = if config.config_file.is_some() { FLAG } else { "oidc-ca-file" };
        let (providers, anonymous) = load(&config, files, Some(live.current()), &metrics)?;
        if anonymous != at_start {
            return Err(ConfigError::new(flag, "anonymous has changed", "restart the server, or undo that"));
        }
        providers.await_discovery().map_err(|why| ConfigError::new(flag, why, "check the issuer"))?;
        live.set(providers);
        Ok(())
    };
    reloader.follow(files, move |files| reloads.count(reload(files)));
    Ok((Some(providers), anonymous.unwrap_or(by_flag)))
}

fn load(
    config: &AuthenticationConfig,
    files: &mut Files,
    earlier: Option<Arc<Providers>>,
    metrics: &Metrics,
) -> Result<(Providers, Option<Anonymous>), ConfigError> {
    let context = oidc::Context {
        own_issuers: &config.service_accounts.issuers,
        algorithms: None,
        egress: &config.issuer_egress,
        networks: config.issuer_networks.as_ref(),
        earlier: earlier.as_deref(),
        metrics,
    };
    let Some(path) = &config.config_file else {
        const FLAG: &str = "oidc-issuer-url";
        let entry = entry_of_flags(&config.oidc, files)?;
        let (given, usual) = (&config.oidc.signing_algorithms, ["RS256".to_owned()]);
        let context =
            oidc::Context { algorithms: Some(if given.is_empty() { &usual } else { given }), ..context };
        let providers = Providers::read(&[Setting::root(FLAG, &entry)], &context);
        return Ok((
            providers.map_err(|why| ConfigError::new(FLAG, why, "correct the --oidc-* flags"))?,
            None,
        ));
    };
    files.document(FLAG, path, |file| {
        let [jwt, anonymous] =
            file.document(&file_types("AuthenticationConfiguration"), ["jwt", "anonymous"])?;
        if jwt.items()?.len() > oidc::MAX_ISSUERS {
            return Err(jwt.error(format_args!("may have at most {} items", oidc::MAX_ISSUERS)));
        }
        Ok((Providers::read(&jwt.items()?, &context)?, anonymous.optional(Anonymous::read)?))
    })
}

/// The flags as an item of `jwt`.
fn entry_of_flags(flags: &OidcConfig, files: &mut Files) -> Result<Value, ConfigError> {
    if flags.issuer_url.is_empty() || flags.client_id.is_empty() {
        let cause = "it and --oidc-client-id are needed by every --oidc-* flag";
        return Err(ConfigError::new("oidc-issuer-url", cause, "give both"));
    }
    let mut read_authorities = |path: &Path| {
        files.parse("oidc-ca-file", path, "CA certificates in PEM", |pem| {
            let is_usable = !pem.is_empty() && keelson_client::Trust::from_bundle(pem).is_some();
            is_usable
                .then(|| String::from_utf8_lossy(pem).into_owned())
                .ok_or("there is no certificate in it".into())
        })
    };
    let authorities = flags.ca_file.as_deref().map(&mut read_authorities).transpose()?;
    let prefix = match flags.username_prefix.as_str() {
        "" if flags.username_claim != "email" => format!("{}#", flags.issuer_url),
        "-" => String::new(),
        prefix => prefix.into(),
    };
    let rule = |(claim, value): (&String, &String)| value!({"claim": claim.as_str(), "requiredValue": value.as_str()});
    Ok(value!({
        "issuer": {
            "url": flags.issuer_url.as_str(),
            "audiences": vec![flags.client_id.as_str()],
            "certificateAuthority": authorities,
        },
        "claimValidationRules": flags.required_claims.iter().map(rule).collect::<Value>(),
        "claimMappings": {
            "username": {"claim": flags.username_claim.as_str(), "prefix": prefix},
            "groups": {"claim": flags.groups_claim.as_str(), "prefix": flags.groups_prefix.as_str()},
        },
    }))
}
