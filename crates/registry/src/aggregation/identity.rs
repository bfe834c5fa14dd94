//! The headers in which a front proxy tells the server behind it who is asking.

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::UserInfo;

/// What a header's name cannot hold, and a little more.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// `headers` must hold no identity yet. It fails if the user would be read as another.
pub fn vouch_for(user: &UserInfo, headers: &mut HeaderMap) -> Result<(), String> {
    let mut add = |name: &str, text: &str| {
        // A reader trims a header's value.
        let value = HeaderValue::from_bytes(text.as_bytes()).ok().filter(|_| text.trim_ascii() == text);
        let header = HeaderName::try_from(name).ok().zip(value);
        let added = header.and_then(|(name, value)| headers.try_append(name, value).ok());
        added.map(drop).ok_or_else(|| format!("the user's identity does not fit in the header {name}"))
    };
    add("x-remote-user", &user.name)?;
    if !user.uid.is_empty() {
        add("x-remote-uid", &user.uid)?;
    }
    user.groups.iter().try_for_each(|group| add("x-remote-group", group))?;
    for (key, values) in &user.extra {
        let name = format!("x-remote-extra-{}", utf8_percent_encode(key, ESCAPED));
        values.iter().try_for_each(|value| add(&name, value))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_arrives_as_it_is_or_not_at_all() {
        for (name, fits) in [("zoë", true), ("a b", true), (" admin", false), ("a\t", false), ("a\nb", false)]
        {
            let (user, mut headers) =
                (UserInfo { name: name.into(), ..UserInfo::default() }, HeaderMap::new());
            assert_eq!(vouch_for(&user, &mut headers).is_ok(), fits, "{name:?}");
            let sent = headers.get("x-remote-user").map(HeaderValue::as_bytes);
            assert_eq!(sent, fits.then_some(name.as_bytes()));
        }
    }
}
