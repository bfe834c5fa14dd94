//! Keeps a back end's redirects and links inside the proxy, whose path the back end does not know.

use http::header::LOCATION;

use crate::response::Response;

pub(super) struct Links {
    /// The path that stands for the back end's `/`, without a slash at the end.
    pub(super) root: String,
    pub(super) backend_host: String,
    /// This server, as the client named it. The back end saw that in `Host`.
    pub(super) own_host: String,
}

impl Links {
    pub(super) fn rewrite(self, mut response: Response) -> Response {
        if let Some(location) = response.headers_mut().get_mut(LOCATION)
            && let Some(moved) = location.to_str().ok().and_then(|url| self.relocate(url)?.try_into().ok())
        {
            *location = moved;
        }
        response
    }

    /// `None` for a URL that is relative, or another site's, or inside the proxy already.
    fn relocate(&self, url: &str) -> Option<String> {
        let authority = ["http://", "https://", "//"].into_iter().find_map(|start| url.strip_prefix(start));
        let (site, path) = match authority {
            None => ("", url),
            Some(rest) => match rest.split_at(rest.find(['/', '?', '#'])?) {
                (host, path) if host == self.own_host => (url.strip_suffix(path)?, path),
                (host, path) if self.is_backend(host) => ("", path),
                _ => return None,
            },
        };
        let root = if path.starts_with(&self.root) { "" } else { &self.root };
        Some(format!("{site}{root}{path}")).filter(|moved| path.starts_with('/') && moved != url)
    }

    fn is_backend(&self, host: &str) -> bool {
        self.backend_host.strip_prefix(host).is_some_and(|port| matches!(port, "" | ":80" | ":443"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls() {
        let links =
            Links { root: "/p/proxy".into(), backend_host: "pod:80".into(), own_host: "api:6443".into() };
        for (url, expected) in [
            ("/a/?b#c", Some("/p/proxy/a/?b#c")),
            ("http://pod/a", Some("/p/proxy/a")),
            ("//pod:80/a", Some("/p/proxy/a")),
            ("https://api:6443/a", Some("https://api:6443/p/proxy/a")),
            ("/p/proxy/a", None),
            ("a/b", None),
            ("?a", None),
            ("mailto:a", None),
            ("//elsewhere/a", None),
            ("http://pod:81/a", None),
        ] {
            assert_eq!(links.relocate(url).as_deref(), expected, "{url}");
        }
    }
}
