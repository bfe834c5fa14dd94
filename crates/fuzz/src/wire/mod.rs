//! What arrives around objects: URLs, headers, tokens, SPDY and gRPC frames, stored rows, backups and
//! encrypted values. An aggregated server's documents are in `openapi`.
#![allow(dead_code, reason = "only the parsers of the borrowed files are run")]

#[path = "../../../encryption/src/algorithms.rs"]
mod algorithms;
#[path = "../../../store/src/transfer/archive.rs"]
mod archive;
#[path = "../../../auth/src/jwt.rs"]
mod jwt;
#[path = "../../../server/src/media.rs"]
mod media;
#[path = "../../../registry/src/read/page_token.rs"]
mod page_token;
#[path = "../../../store/src/embedded/row.rs"]
pub(crate) mod row;
#[path = "../../../server/src/proxy/spdy.rs"]
mod spdy;
#[path = "../../../server/src/target.rs"]
mod target;
#[path = "../../../server/src/trace/context.rs"]
mod trace;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use keelson_client::grpc::{self, Framing};
use keelson_registry::{DeleteOptions, ListOptions, WriteKind, WriteOptions};
use keelson_store::TransferError;

use self::algorithms::Secret;
use self::media::Wanted;
use self::page_token::PageToken;
use self::spdy::Event;
use crate::mutation::Form;
use crate::query::Query;
use crate::{Part, Target, openapi, ready};

pub(crate) static TARGET: Target = Target {
    name: "wire",
    check: |input| Part::check(PARTS, input),
    seeds: || Part::seeds(PARTS),
    form: Form::Bytes,
};

const PARTS: &[Part] = &[
    Part(
        url,
        &[
            b"/apis/apps/v1/namespaces/n/deployments/d/scale?dryRun=All&fieldManager=m&fieldValidation=Strict&force=1",
            b"/api/v1/pods?watch=1&fieldSelector=metadata.name%3Da&labelSelector=a&limit=5&timeoutSeconds=1",
            b"/api/v1/watch/namespaces/n/finalize?resourceVersion=1&resourceVersionMatch=Exact&sendInitialEvents&continue=",
            b"/api/v1/nodes?gracePeriodSeconds=1&propagationPolicy=Orphan&orphanDependents=false&uid=u",
        ],
    ),
    Part(
        accept,
        &[
            b"application/json;as=Table;g=meta.k8s.io;v=v1;q=0.5, application/yaml;pretty=1, */*",
            b"application/vnd.kubernetes.protobuf;stream=watch;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1beta1",
        ],
    ),
    Part(traceparent, &[b"00-0123456789abcdef0123456789abcdef-00000000000000ab-01"]),
    Part(continue_token, &[br#"{"v":"meta.k8s.io/v1","rv":5,"start":"n/a\u0000"}"#]),
    Part(bearer_token, &[br#"{"alg":"RS256","kid":"k"}.{"iss":"i","crit":[]}.signature"#]),
    Part(frames, &[b"\x80\x03\0\x02\x01\0\0\x06\0\0\0\x01zz\0\0\0\x01\x01\0\0\x02hi\x80\x03\0\x06\0\0\0\x04\0\0\0\x02"]),
    Part(stored_row, &[b"\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\xff\xff\xff\xffrules...\x01\0\0\0l\0\0\0\0\x02\0\0\0\x20hi"]),
    Part(backup, &[b"keelson backup\n\x01\0\0\0f\x01\0\0\0a\x02\0\0\0hi.\x07\0\0\0\0\0\0\0"]),
    Part(encrypted, &[b"a nonce, some ciphertext and a tag, for each of four ciphers: 64"]),
    Part(grpc_frames, &[b"\x03\0\0\0\0\x02hi\0\0\0\0\0\0\0\0\0\x05\x0a\x03one\0\0\0\x01\x01", b"\x01\x01\0\0\0\0"]),
    Part(grpc_status, &[b"0 ", b"14 no%20leader%ff%"]),
    openapi::DOCUMENT,
    openapi::DISCOVERY,
];

/// What is authorized is what the path and the selector name.
fn url(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (path, query) = text.split_once('?').unwrap_or((&text, ""));
    let query = Query::parse(query);
    let refusals = [
        ListOptions::from_query(&query, true).err(),
        DeleteOptions::from_query(&query).err(),
        WriteOptions::from_query(&query, WriteKind::Apply, path).err(),
    ];
    assert!(refusals.iter().flatten().all(|status| matches!(status.code, 400 | 422)));

    let Some(target) = target::Target::parse(&Method::GET, path, &query) else { return };
    let target::Target { group, version, namespace, resource, name, subresource, .. } = target;
    let mut spelt =
        if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
    spelt += if target.is_watch_path { "/watch" } else { "" };
    if target.is_in_namespace {
        spelt += &format!("/namespaces/{namespace}");
    }
    spelt += &format!("/{resource}/{name}/{subresource}");
    let is_same = spelt.trim_end_matches('/') == path.trim_end_matches('/');
    assert!(if target.has_tail { path.starts_with(&spelt) } else { is_same }, "read as {spelt}");

    let only = target.only_name(&query);
    if let Some(options) =
        ListOptions::from_query(&query, false).ok().filter(|_| only != name && !only.is_empty())
    {
        assert_eq!(options.fields.required_value("metadata.name"), Some(&*only));
    }
}

fn accept(input: &[u8]) {
    let header = String::from_utf8_lossy(input);
    let Some(wanted) = Wanted::negotiate(&header, |_| true) else { return };
    assert!(header.split(',').any(|clause| Wanted::negotiate(clause, |_| true) == Some(wanted)));
    assert_ne!(Wanted::negotiate(&header, |offer| offer != wanted), Some(wanted));
}

fn traceparent(input: &[u8]) {
    if let Some(context) = trace::Context::parse(&String::from_utf8_lossy(input)) {
        assert_eq!(context.to_string().as_bytes()[2..53], input[2..53]);
    }
}

/// No token leads out of the namespace that is being listed.
fn continue_token(input: &[u8]) {
    for namespace in ["", "n"] {
        let Ok(token) = PageToken::decode(&BASE64.encode(input), namespace) else { continue };
        assert!(namespace.is_empty() || token.after.namespace() == namespace);
        let again = PageToken::decode(&token.encode(namespace), namespace).unwrap();
        assert_eq!((again.revision, again.after.as_str()), (token.revision, token.after.as_str()));
    }
}

/// The claims that are believed are those that the signature covers.
fn bearer_token(input: &[u8]) {
    let parts: Vec<_> = input.split(|byte| *byte == b'.').collect();
    let token = parts.iter().map(|part| BASE64.encode(part)).collect::<Vec<_>>().join(".");
    _ = jwt::Unverified::parse(input).map(|as_it_stands| as_it_stands.key_id());
    let Some(unverified) = jwt::Unverified::parse(token.as_bytes()) else { return };
    let [_, claims, signed_with] = parts[..] else { panic!("a token has three parts") };
    assert_eq!(unverified.claims, serde_json::from_slice::<serde_json::Value>(claims).unwrap());
    if let Some(signature) = unverified.signature() {
        assert_eq!(
            (signature.message, &*signature.bytes),
            (token.rsplit_once('.').unwrap().0.as_bytes(), signed_with)
        );
    }
}

/// The events, written as frames, are read as the same events.
fn frames(input: &[u8]) {
    fn relayed(wire: &[u8]) -> Vec<u8> {
        let (mut reader, mut out) = (spdy::Reader::new(wire), Vec::new());
        let mut writer = spdy::Writer::new(&mut out);
        while let Ok(event) = ready(reader.next()) {
            match event {
                Event::Accepted(_) => Ok(()),
                Event::Data(stream, bytes) => ready(writer.data(stream, bytes)),
                Event::Ended(stream) => ready(writer.end(stream)),
                Event::Ping(id) => ready(writer.ping(id)),
            }
            .unwrap();
        }
        out
    }
    let once = relayed(input);
    assert!(once.len() <= 2 * input.len());
    assert_eq!(relayed(&once), once);
}

/// The messages are the stream's own bytes, and do not depend on the pieces, whose size the first byte gives.
fn grpc_frames(input: &[u8]) {
    const MAX_MESSAGE: usize = 256;
    let Some((piece, stream)) = input.split_first() else { return };
    let read = |piece: usize| {
        let (mut framing, mut again) = (Framing::new(MAX_MESSAGE), Vec::new());
        for bytes in stream.chunks(piece) {
            framing.push(bytes);
            while let Some(message) = framing.take_frame().transpose() {
                let Ok(message) = message else { return (again, false) };
                assert!(message.len() <= MAX_MESSAGE);
                again.extend([&[0][..], &(message.len() as u32).to_be_bytes()[..], &message[..]].concat());
            }
        }
        (again, framing.is_empty())
    };
    let (again, is_whole) = read(usize::from(*piece) + 1);
    assert!(stream.starts_with(&again));
    assert_eq!(is_whole, again.len() == stream.len());
    assert_eq!(read(stream.len() + 1), (again, is_whole));
}

/// A code and a message, with a space between them. Only zero is a success.
fn grpc_status(input: &[u8]) {
    let names = ["grpc-status", "grpc-message"].map(HeaderName::from_static);
    let values = input.splitn(2, |byte| *byte == b' ').map_while(|text| HeaderValue::from_bytes(text).ok());
    let trailers: HeaderMap = names.into_iter().zip(values).collect();
    if let Some(outcome) = grpc::Status::read(&trailers) {
        let code = String::from_utf8_lossy(trailers["grpc-status"].as_bytes()).parse::<u64>();
        assert_eq!(outcome.is_ok(), code == Ok(0));
    }
}

/// The input is given its checksum, or none would get past that.
fn stored_row(input: &[u8]) {
    const KEY: &[u8] = b"pods\0n\0a";
    let value = [&row::checksum(&[KEY, input]).to_le_bytes(), input].concat();
    let (mut scratch, mut second_scratch) = (Vec::new(), Vec::new());
    let written =
        row::decode(KEY, &value, &mut scratch).map(|record| (row::value(KEY, &record), record.bytes));
    if let Some((written, bytes)) = written {
        let again = row::decode(KEY, &written, &mut second_scratch).unwrap();
        assert_eq!(
            (&row::key(&again)[..], row::value(KEY, &again), again.bytes),
            (KEY, written.clone(), bytes)
        );
    }
    assert!(scratch.len() <= 256 * input.len(), "{} bytes were set aside", scratch.len());
}

/// The input is given its digest. What is read is written as the same bytes, and no part of it passes for the whole.
fn backup(input: &[u8]) {
    let (whole, mut copy) = ([input, digest(&SHA256, input).as_ref()].concat(), Vec::new());
    let mut writer = archive::Writer::begin(&mut copy).unwrap();
    let Ok(revision) = archive::read(&mut &whole[..], &mut |item| writer.add(&item)) else { return };
    writer.finish(revision).unwrap();
    assert_eq!(copy, whole);
    assert!(archive::read(&mut &input[..], &mut |_| Ok(())).is_err());
}

fn encrypted(input: &[u8]) {
    let secrets = [Secret::cbc, Secret::gcm, Secret::secretbox, Secret::seed];
    let secret = secrets[input.len() % secrets.len()](&[7; 32]).unwrap();
    let mut sealed = Vec::new();
    secret.encrypt(b"place", input, &mut sealed).unwrap();
    assert_eq!(secret.decrypt(b"place", &sealed).as_deref(), Some(input));
    sealed.truncate(sealed.len() - 1);
    assert_eq!(secret.decrypt(b"place", &sealed), None);
    assert!(
        secret.decrypt(b"place", input).is_none() || matches!(secret, Secret::Cbc(..)),
        "a forgery opens"
    );
}
