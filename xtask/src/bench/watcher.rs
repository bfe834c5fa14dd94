//! A watch that carries on from its last event when the server ends it, as an informer's does.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use keelson_object::{Value, json};

use super::check::text;
use super::format::{Format, field};
use crate::cluster::{Call, Client, Stream};

pub(super) struct Watcher {
    client: Client,
    /// It has a query.
    path: String,
    format: Format,
    stream: Stream,
    last: Option<Bytes>,
}

impl Watcher {
    pub(super) async fn open(client: &Client, path: &str, version: &str, format: Format) -> Result<Self> {
        let call = Call::get(format!("{path}&watch=true&resourceVersion={version}"));
        let stream = client.open(call.accept(format.media_type())).await?;
        ensure!(stream.status().is_success(), "the watch of {path} got {}", stream.status());
        Ok(Self { client: client.clone(), path: path.to_owned(), format, stream, last: None })
    }

    /// The type and the object of the next event.
    pub(super) async fn next(&mut self) -> Result<(String, Value)> {
        let event = self.next_encoded().await?;
        self.decode(&event)
    }

    pub(super) async fn next_encoded(&mut self) -> Result<Bytes> {
        loop {
            let event = if self.format == Format::Json {
                self.stream.line().await
            } else {
                self.stream.frame().await
            };
            if let Some(event) = event? {
                return Ok(self.last.insert(event).clone());
            }
            let (_, object) = self.decode(self.last.as_ref().context("a watch ended with no event")?)?;
            *self =
                Self::open(&self.client, &self.path, text(&object, "metadata.resourceVersion")?, self.format)
                    .await?;
        }
    }

    pub(super) fn decode(&self, event: &[u8]) -> Result<(String, Value)> {
        if self.format == Format::Json {
            let event = json::parse(event)?;
            return Ok((text(&event, "type")?.to_owned(), event.get("object").cloned().unwrap_or_default()));
        }
        Ok((str::from_utf8(field(event, 1)?)?.to_owned(), self.format.decode(field(field(event, 2)?, 1)?)?))
    }
}
