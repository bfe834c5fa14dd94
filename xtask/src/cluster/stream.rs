//! An answer that is read as it comes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use http::{Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::client::Traffic;

pub(crate) struct Stream {
    response: Response<Incoming>,
    unread: BytesMut,
    traffic: Arc<Traffic>,
}

impl Stream {
    pub(super) fn new(response: Response<Incoming>, traffic: Arc<Traffic>) -> Self {
        Self { response, unread: BytesMut::new(), traffic }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk =
            self.response.frame().await.transpose()?.map(|frame| frame.into_data().unwrap_or_default());
        self.traffic.received.fetch_add(chunk.as_ref().map_or(0, Bytes::len), Relaxed);
        Ok(chunk)
    }

    /// Reads to the end, and keeps only the length.
    pub(crate) async fn length(mut self) -> Result<usize> {
        let mut length = 0;
        while let Some(chunk) = self.chunk().await? {
            length += chunk.len();
        }
        Ok(length)
    }

    pub(crate) async fn line(&mut self) -> Result<Option<Bytes>> {
        self.piece(|unread| Some(memchr::memchr(b'\n', unread)? + 1)).await
    }

    /// What follows a length of four bytes.
    pub(crate) async fn frame(&mut self) -> Result<Option<Bytes>> {
        let frame =
            self.piece(|unread| Some(4 + u32::from_be_bytes(*unread.first_chunk()?) as usize)).await?;
        Ok(frame.map(|frame| frame.slice(4..)))
    }

    async fn piece(&mut self, length: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<Bytes>> {
        loop {
            if let Some(length) = length(&self.unread).filter(|length| *length <= self.unread.len()) {
                return Ok(Some(self.unread.split_to(length).freeze()));
            }
            let Some(chunk) = self.chunk().await? else { return Ok(None) };
            self.unread.extend_from_slice(&chunk);
        }
    }
}
