//! The flags for service account tokens.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{duration, list, path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "api-audiences" "LIST", "The audiences for which a token must be meant. If unset, the issuers.",
        |o, text| o.config.authentication.audiences.extend(list(text)?);
    "service-account-issuer" "URL", "The issuer of service account tokens. Repeat it to accept others too.",
        |o, text| o.config.authentication.service_accounts.issuers.push(text.into());
    "service-account-key-file" "FILE", "Keys that verify service account tokens. It may be repeated.",
        |o, text| o.config.authentication.service_accounts.key_files.extend(path(text));
    "service-account-signing-key-file" "FILE", "The key that signs service account tokens.",
        |o, text| o.config.authentication.service_accounts.signing_key_file = path(text);
    "service-account-jwks-uri" "URL", "Where issuer discovery says that the keys are. If unset, this server's /openid/v1/jwks.",
        |o, text| o.config.authentication.service_accounts.jwks_uri = (!text.is_empty()).then(|| text.into());
    "service-account-lookup" "" = "true", "Refuse a legacy token whose Secret or ServiceAccount is gone.",
        |o, text| o.config.authentication.service_accounts.lookup = switch(text)?;
    "service-account-max-token-expiration" "DURATION" = "0s", "The longest life of a requested token. 0s means no limit.",
        |o, text| o.config.authentication.service_accounts.max_expiration =
            Some(duration(text)?).filter(|limit| !limit.is_zero());
    "service-account-extend-token-expiration" "" = "true",
        "Let the tokens that are mounted into Pods last a year, for programs that do not reload them.",
        |o, text| o.config.authentication.service_accounts.extend_expiration = switch(text)?;
    "service-account-signing-endpoint" "SOCKET", "The Unix socket of a signer that keeps the keys, in place of key files.",
        |o, text| o.config.authentication.service_accounts.signing_endpoint = (!text.is_empty()).then(|| text.into());
};
