//! Exec, attach and port forwarding.

use flate2::{Decompress, FlushDecompress};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use keelson_object::{json, value};
use tokio::io::AsyncWriteExt;
use tokio::join;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::{POD, Site, Socket, read, rest};
use crate::harness::{Mock, Received, soon, text};

const V5: &str = "v5.channel.k8s.io";
const TUNNEL: &str = "SPDY/3.1+portforward.k8s.io";
const VERSION: &str = "x-stream-protocol-version";
const SYN_STREAM: u32 = 0x8003_0001;
const SYN_REPLY: u32 = 0x8003_0002;
const RST_STREAM: u32 = 0x8003_0003;
const PING: u32 = 0x8003_0006;

fn handshake(protocol: &str) -> String {
    format!("Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\nSec-WebSocket-Protocol: {protocol}\r\n")
}

/// A container runtime's end of a SPDY connection.
struct Runtime(TokioIo<Upgraded>);

impl Runtime {
    /// Accepts streams of these types, and returns their numbers.
    async fn accept<const N: usize>(call: Received, types: [&str; N]) -> (Self, [u32; N]) {
        assert_eq!(call.header("upgrade"), "SPDY/3.1");
        let mut runtime = Self(call.switch(&[(VERSION, "v4.channel.k8s.io")]).await);
        let (mut inflater, mut ids) = (Decompress::new(false), [0; N]);
        for (index, stream_type) in types.into_iter().enumerate() {
            let (kind, _, payload) = runtime.frame().await;
            assert_eq!(kind, SYN_STREAM);
            let (mut headers, zlib_head) = (Vec::with_capacity(100), if index == 0 { 6 } else { 0 });
            inflater.decompress_vec(&payload[10 + zlib_head..], &mut headers, FlushDecompress::Sync).unwrap();
            let length = stream_type.len() as u8;
            assert_eq!(
                headers,
                [b"\0\0\0\x01\0\0\0\x0astreamtype\0\0\0", &[length][..], stream_type.as_bytes()].concat()
            );
            ids[index] = u32::from_be_bytes(payload[..4].try_into().unwrap());
            runtime.send(SYN_REPLY, &[&payload[..4], b"headers"].concat()).await;
        }
        (runtime, ids)
    }

    /// The next frame's first word, flags and payload. The server's own pings are skipped.
    async fn frame(&mut self) -> (u32, u8, Vec<u8>) {
        loop {
            let head = u64::from_be_bytes(read(&mut self.0, 8).await.try_into().unwrap());
            let (kind, payload) = ((head >> 32) as u32, read(&mut self.0, head as usize & 0xff_ffff).await);
            if kind != PING || payload[3] % 2 == 0 {
                return (kind, (head >> 24) as u8, payload);
            }
        }
    }

    async fn send(&mut self, kind: u32, payload: &[u8]) {
        let frame = [&kind.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat();
        self.0.write_all(&frame).await.unwrap();
        self.0.flush().await.unwrap();
    }
}

async fn message(socket: &mut WebSocketStream<Socket>) -> Vec<u8> {
    soon(socket.next()).await.unwrap().unwrap().into_data().into()
}

async fn command<const N: usize>(
    (site, kubelet): &mut (Site, Mock),
    asked: &str,
    expected: &str,
    types: [&str; N],
) -> (WebSocketStream<Socket>, Runtime, [u32; N]) {
    let path = format!("{POD}/{asked}");
    let (mut client, (runtime, ids)) = join!(site.websocket(&path, V5), async {
        let call = kubelet.next().await;
        assert_eq!(call.line(), expected);
        Runtime::accept(call, types).await
    });
    assert_eq!(message(&mut client).await, [1]);
    (client, runtime, ids)
}

#[tokio::test]
async fn websocket_channels_become_spdy_streams() {
    let mut site = Site::usual().await;
    let (mut client, mut runtime, [stdin, stdout, stderr, outcome]) = command(
        &mut site,
        "exec?command=a%26b&command=c&stdin=true&stdout=true&stderr=true",
        "POST /exec/default/p/c?command=a%26b&command=c&input=1&output=1&error=1",
        ["stdin", "stdout", "stderr", "error"],
    )
    .await;
    // Only the first and the last mean anything.
    for sent in [&b"\0in"[..], b"", b"\x01forged", b"\x04no terminal", b"\xff\x09", b"\xff\0"] {
        client.send(Message::binary(sent)).await.unwrap();
    }
    assert_eq!(runtime.frame().await, (stdin, 0, b"in".to_vec()));
    assert_eq!(runtime.frame().await, (stdin, 1, Vec::new()));
    runtime.send(PING, &[0, 0, 0, 2]).await;
    assert_eq!(runtime.frame().await, (PING, 0, vec![0, 0, 0, 2]));

    for (stream, bytes) in [(outcome, "{\"code\""), (stdout, "out"), (outcome, ":7}"), (stderr, "err")] {
        runtime.send(stream, bytes.as_bytes()).await;
    }
    for stream in [outcome, stdout, stderr] {
        runtime.send(RST_STREAM, &[stream.to_be_bytes(), [0; 4]].concat()).await;
    }
    for expected in ["\x01out", "\x02err", "\x03{\"code\":7}"] {
        assert_eq!(message(&mut client).await, expected.as_bytes());
    }
    assert!(soon(client.next()).await.unwrap().unwrap().is_close());
}

#[tokio::test]
async fn a_terminal_is_resized_and_a_lost_runtime_is_a_failure() {
    let mut site = Site::usual().await;
    let (asked, expected) =
        ("attach?stdout=1&stderr=1&tty=1", "POST /attach/default/p/c?output=1&error=1&tty=1");
    let (mut client, mut runtime, [_, _, resize]) =
        command(&mut site, asked, expected, ["stdout", "error", "resize"]).await;
    client.send(Message::binary("\x04{}")).await.unwrap();
    assert_eq!(runtime.frame().await, (resize, 0, b"{}".to_vec()));
    drop(runtime);
    let outcome = message(&mut client).await;
    assert_eq!((outcome[0], text(&json::parse(&outcome[1..]).unwrap(), "status")), (3, "Failure"));
}

#[tokio::test]
async fn a_command_ends_with_its_client_and_with_the_server() {
    let mut site = Site::usual().await;
    let (asked, expected, types) =
        ("attach?stdout=1", "POST /attach/default/p/c?output=1", ["stdout", "error"]);
    let (client, mut runtime, _) = command(&mut site, asked, expected, types).await;
    drop(client);
    rest(&mut runtime.0).await;

    let (mut client, mut runtime, _) = command(&mut site, asked, expected, types).await;
    drop(site.0.cluster.local);
    assert!(soon(client.next()).await.unwrap().is_err());
    rest(&mut runtime.0).await;
}

#[tokio::test]
async fn port_forwarding_is_tunnelled() {
    let (site, mut kubelet) = Site::usual().await;
    let path = format!("{POD}/portforward");
    let (mut client, mut runtime) = join!(site.websocket(&path, TUNNEL), async {
        let call = kubelet.next().await;
        assert_eq!(
            [call.line(), call.header(VERSION)],
            ["POST /portForward/default/p", "portforward.k8s.io"]
        );
        call.switch(&[(VERSION, "portforward.k8s.io")]).await
    });
    client.send(Message::binary("there")).await.unwrap();
    assert_eq!(read(&mut runtime, 5).await, b"there");
    runtime.write_all(b"back").await.unwrap();
    runtime.shutdown().await.unwrap();
    assert_eq!(message(&mut client).await, b"back");
    assert!(soon(client.next()).await.unwrap().unwrap().is_close());
}

#[tokio::test]
async fn other_protocols_pass_through_without_the_token() {
    let (site, mut kubelet) = Site::usual().await;
    let older = handshake("base64url.bearer.authorization.k8s.io.c2VjcmV0, v4.channel.k8s.io");
    for (method, asked, protocol, headers, expected, offered) in [
        ("POST", "exec?command=ls&stdout=1", "SPDY/3.1", "", "/exec/default/p/c?command=ls&output=1", ""),
        (
            "GET",
            "portforward?ports=1,2&ports=3",
            "websocket",
            &older,
            "/portForward/default/p?port=1%2C2%2C3",
            "v4.channel.k8s.io",
        ),
    ] {
        let line = format!("{method} {POD}/{asked}");
        let ((head, mut client), mut runtime) = join!(site.upgrade(&line, protocol, headers), async {
            let call = kubelet.next().await;
            assert_eq!(call.line(), format!("{method} {expected}"));
            assert_eq!([call.header("upgrade"), call.header("sec-websocket-protocol")], [protocol, offered]);
            call.switch(&[("chosen", "v4")]).await
        });
        assert!(head.starts_with("http/1.1 101") && head.contains("chosen: v4"), "{head}");
        client.write_all(b"there").await.unwrap();
        client.shutdown().await.unwrap();
        assert_eq!(rest(&mut runtime).await, "there");
        runtime.write_all(b"back").await.unwrap();
        runtime.shutdown().await.unwrap();
        assert_eq!(rest(&mut client).await, "back");
    }
}

#[tokio::test]
async fn a_stream_is_held_to_the_given_rate() {
    let (site, mut kubelet) = Site::start(&["--max-connection-bytes-per-sec=1000"], |config| config).await;
    let line = format!("POST {POD}/exec?command=ls&stdout=1");
    let ((_, mut client), mut runtime) =
        join!(site.upgrade(&line, "SPDY/3.1", ""), async { kubelet.next().await.switch(&[]).await });
    let start = std::time::Instant::now();
    runtime.write_all(&[b'x'; 500]).await.unwrap();
    runtime.shutdown().await.unwrap();
    assert_eq!(rest(&mut client).await.len(), 500);
    // A pause earns one portion of 100 bytes, and the last is paid for afterwards.
    assert!(start.elapsed().as_millis() >= 300);
}

#[tokio::test]
async fn nothing_is_joined_without_a_101() {
    let (site, mut kubelet) = Site::usual().await;
    let ways = [
        ("exec", "SPDY/3.1", String::new()),
        ("exec", "websocket", handshake(V5)),
        ("portforward", "websocket", handshake(TUNNEL)),
    ];
    for (subresource, protocol, headers) in ways {
        let line = format!("GET {POD}/{subresource}");
        for sent in [200, 302, 404] {
            let ((head, mut client), ()) = join!(site.upgrade(&line, protocol, &headers), async {
                let headers = if sent == 302 { &[("location", "/pods")][..] } else { &[] };
                kubelet.next().await.reply(sent, headers, "no such container");
            });
            if sent == 404 {
                assert!(head.starts_with("http/1.1 404"), "{head}");
                _ = client.write_all(b"GET /pods HTTP/1.1\r\n\r\n").await;
                assert_eq!(rest(&mut client).await, "no such container");
            } else {
                assert!(head.starts_with("http/1.1 500") && !head.contains("location"), "{head}");
            }
        }
    }
    site.cluster.admin.request("POST", &format!("{POD}/exec?command=ls")).send().await.expect(400);
    assert!(kubelet.is_undisturbed());
}

#[tokio::test]
async fn an_upgrade_needs_the_right_to_create() {
    let (site, mut kubelet) = Site::usual().await;
    let grant = async |verb| {
        let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
        let rules = vec![value!({"apiGroups": vec![""], "resources": vec!["*"], "verbs": vec![verb]})];
        site.cluster
            .admin
            .create(&format!("{rbac}/roles"), &value!({"metadata": {"name": verb}, "rules": rules}))
            .await;
        let subjects = vec![value!({"kind": "User", "name": "reader"})];
        let binding = value!({"metadata": {"name": verb}, "roleRef": {"kind": "Role", "name": verb}, "subjects": subjects});
        site.cluster.admin.create(&format!("{rbac}/rolebindings"), &binding).await;
    };
    let headers = handshake(V5) + "Impersonate-User: reader\r\n";
    grant("get").await;
    for subresource in ["exec", "attach", "portforward"] {
        let (head, _) = site.upgrade(&format!("GET {POD}/{subresource}"), "websocket", &headers).await;
        assert!(head.starts_with("http/1.1 403"), "{head}");
        // A HEAD is authorized as a read too.
        let (head, _) = site.upgrade(&format!("HEAD {POD}/{subresource}"), "websocket", &headers).await;
        assert!(head.starts_with("http/1.1 405"), "{head}");
    }
    assert!(kubelet.is_undisturbed());

    grant("create").await;
    let line = format!("GET {POD}/exec");
    let ((head, _), _) = join!(site.upgrade(&line, "websocket", &headers), async {
        kubelet.next().await.switch(&[(VERSION, V5)]).await
    });
    assert!(head.starts_with("http/1.1 101"), "{head}");
}
