//! Keeps a back end's redirects and links inside the proxy, whose path the back end does not know.

use std::sync::mpsc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, LOCATION,
};
use http::{HeaderMap, HeaderName};
use keelson_object::Status;
use lol_html::send::{Element, HtmlRewriter, Settings};
use lol_html::{MemorySettings, element};

use crate::response::{Body, Response};

const URL_ATTRIBUTES: &str = "action background cite classid codebase data formaction href icon longdesc manifest poster profile src usemap";
/// What may be held of one page, such as a tag that is not complete yet.
const MAX_HELD_BYTES: usize = 16 << 20;

type Chunks = BoxStream<'static, Result<Bytes, Status>>;

pub(super) struct Links {
    /// The path that stands for the back end's `/`, without a slash at the end.
    pub(super) root: String,
    pub(super) backend_host: String,
    /// This server, as the client named it. The back end saw that in `Host`.
    pub(super) own_host: String,
}

impl Links {
    /// A compressed page cannot be rewritten, so none is asked for.
    pub(super) fn prepare(request: &mut HeaderMap) {
        if names_html(request, ACCEPT) {
            request.remove(ACCEPT_ENCODING);
        }
    }

    pub(super) fn rewrite(self, mut response: Response) -> Response {
        if let Some(location) = response.headers_mut().get_mut(LOCATION)
            && let Some(moved) = location.to_str().ok().and_then(|url| self.relocate(url)?.try_into().ok())
        {
            *location = moved;
        }
        let headers = response.headers_mut();
        let is_opaque = headers.contains_key(CONTENT_ENCODING) || headers.contains_key(CONTENT_RANGE);
        if is_opaque || !names_html(headers, CONTENT_TYPE) {
            return response;
        }
        headers.remove(CONTENT_LENGTH);
        response.map(|body| match body {
            Body::Chunks(page) => Body::Chunks(self.rewrite_page(page)),
            whole @ Body::Whole(_) => whole,
        })
    }

    fn rewrite_page(self, page: Chunks) -> Chunks {
        let on_element = element!("*", move |element: &mut Element<'_, '_>| {
            for name in URL_ATTRIBUTES.split(' ') {
                if let Some(moved) = element.get_attribute(name).and_then(|url| self.relocate(&url)) {
                    element.set_attribute(name, &moved)?;
                }
            }
            Ok(())
        });
        let settings = Settings::new_send()
            .with_strict(false)
            .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(MAX_HELD_BYTES))
            .append_element_content_handler(on_element);
        let (sink, written) = mpsc::channel();
        let rewriter = HtmlRewriter::new(settings, move |piece: &[u8]| _ = sink.send(piece.to_vec()));
        let rewritten =
            stream::try_unfold((page, Some(rewriter), written), |(mut page, rewriter, written)| async {
                let Some(mut rewriter) = rewriter else { return Ok(None) };
                let rewriter = match page.try_next().await? {
                    Some(chunk) => rewriter.write(&chunk).map(|()| Some(rewriter)),
                    None => rewriter.end().map(|()| None),
                };
                let chunk = written.try_iter().collect::<Vec<_>>().concat();
                Ok(Some((chunk.into(), (page, rewriter.map_err(Status::internal)?, written))))
            });
        rewritten.boxed()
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

fn names_html(headers: &HeaderMap, name: HeaderName) -> bool {
    headers.get(name).is_some_and(|types| types.as_bytes().starts_with(b"text/html"))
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
