//! Secrets. No message shows any of their values.

mod key_pair;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{Map, Value, json};
use keelson_types::core::v1::{Secret, SecretMut};
use keelson_types::view::Editor;

use super::config_map::{DATA_BYTES, validate_frozen};
use crate::Context;
use crate::kind::{Kind, Selectable};
use crate::table::{Printed, columns, count};
use crate::validation::{Errors, Place, Warnings, config_key};

const TLS: &str = "kubernetes.io/tls";
const TLS_KEYS: [&str; 2] = ["tls.crt", "tls.key"];

pub(crate) struct Secrets;

impl Kind for Secrets {
    type Object = SecretMut;

    const FIELDS: &[Selectable<Self>] = &[("type", |secret| secret.r#type().get().into())];

    const PRINTED: &[&str] = &["data.keys", "type"];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Type", "What the Secret is for.", |secret| secret.r#type().to_string()),
        typed("Data", "string", "The number of keys.", |secret| count(secret.data().len())),
        AGE,
    ];

    fn default(secret: &mut SecretMut) {
        secret.r#type().or_default("Opaque");

        // `stringData` is only a way to write `data`.
        let view = secret.view();
        if !view.string_data().is_empty() {
            let given = view.data().iter().map(|(key, binary)| (key, Value::from(binary.value())));
            let encoded =
                view.string_data().strings().map(|(key, text)| (key, BASE64_STANDARD.encode(text).into()));
            let data: Map = given.chain(encoded).collect();
            secret.data().set(data);
            secret.string_data().clear();
        }
    }

    fn validate(secret: Secret<'_>, old: Option<Secret<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let mut bytes = 0;
        for (key, binary) in secret.data().iter() {
            errors.check_within(binary, key, config_key);
            bytes += binary.len();
        }
        if bytes > DATA_BYTES {
            errors.too_long(secret.data(), DATA_BYTES);
        }
        validate_for_type(secret, errors);
        if let Some(old) = old {
            errors.immutable(secret.r#type(), old.r#type());
            validate_frozen(secret.immutable(), old.immutable(), &[(*secret.data(), *old.data())], errors);
        }
    }

    fn warn(secret: Secret<'_>, _: Option<Secret<'_>>, warnings: &mut Warnings) {
        if secret.r#type() == TLS {
            let [certificate, key] = TLS_KEYS.map(|key| secret.data().at(key).decode());
            key_pair::check(&certificate, &key).unwrap_or_else(|fault| warnings.add(fault));
        }
    }
}

fn validate_for_type(secret: Secret<'_>, errors: &mut Errors) {
    let data = secret.data();
    let require_keys = |keys: &[&'static str], errors: &mut Errors| {
        keys.iter().filter(|key| !data.contains_key(key)).for_each(|key| errors.required(data.at(key), ""));
    };
    let require_json = |key, errors: &mut Errors| {
        require_keys(&[key], errors);
        let parsed = json::parse(&data.at(key).decode());
        if data.contains_key(key) && !matches!(parsed, Ok(Value::Map(_) | Value::Null)) {
            errors.invalid(data.at(key).redacted(), "must be a JSON object");
        }
    };
    match secret.r#type().get() {
        "kubernetes.io/service-account-token" => {
            errors.present(secret.metadata().annotations().at("kubernetes.io/service-account.name"));
        }
        "kubernetes.io/dockercfg" => require_json(".dockercfg", errors),
        "kubernetes.io/dockerconfigjson" => require_json(".dockerconfigjson", errors),
        "kubernetes.io/basic-auth" if !data.contains_key("username") && !data.contains_key("password") => {
            require_keys(&["username", "password"], errors);
        }
        "kubernetes.io/ssh-auth" if data.at("ssh-privatekey").is_empty() => {
            errors.required(data.at("ssh-privatekey"), "");
        }
        TLS => require_keys(&TLS_KEYS, errors),
        _ => {}
    }
}
