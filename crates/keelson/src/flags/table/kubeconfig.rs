//! The flags of `keelson kubeconfig`.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, time_limit};

pub(super) const FLAGS: &[Flag] = flags! {
    "user" "NAME", "The user's name. Required.",
        |o, text| o.grant.user = text.into();
    "group" "NAME", "A group that the user is in. It may be repeated.",
        |o, text| o.grant.groups.push(Some(text).filter(|name| !name.is_empty()).ok_or("give a name")?.into());
    "valid-for" "DURATION", "How long the credentials last: a year, unless this says otherwise.",
        |o, text| o.grant.lifetime = Some(time_limit(text)?);
    "server" "URL", "Where the user reaches the server. If unset, where the administrator does.",
        |o, text| o.grant.server = Some(https_url(text)?);
    "dir" "DIR", "The directory of `up`: .keelson unless this says otherwise.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
};

fn https_url(text: &str) -> Result<String, &'static str> {
    let is_https = text.parse::<http::Uri>().is_ok_and(|url| url.scheme_str() == Some("https"));
    is_https.then(|| text.into()).ok_or("give a URL such as https://192.168.1.10:6443")
}
