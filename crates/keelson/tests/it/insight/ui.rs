//! To whom `keelson ui` lends the user's credentials, and who may load the page from a server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::finding::{AS_KEELSON, Home, PLUGIN, credential};
use super::rights::{allow, ask};
use crate::auth::eventually;
use crate::harness::{Answer, Client, Cluster, soon};

struct Ui {
    child: Child,
    address: String,
    secret: String,
}

impl Ui {
    async fn start(home: &mut Home, flags: &str) -> Self {
        let mut command = home.command(&format!("ui {flags}"));
        command.env("PATH", home.path("")).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut ui = Self { child: command.spawn().unwrap(), address: String::new(), secret: String::new() };
        home.server.next().await.reply(200, &AS_KEELSON, "{}");
        let mut out = BufReader::new(ui.child.stdout.take().unwrap()).lines();
        let url = soon(tokio::task::spawn_blocking(move || out.next())).await.unwrap().unwrap().unwrap();
        let ["http:", "", address, secret, "keelson", _] = url.split('/').collect::<Vec<_>>()[..] else {
            panic!("{url}")
        };
        (ui.address, ui.secret) = (address.into(), secret.into());
        ui
    }

    /// In `line`, `SECRET` stands for that. It sends the right `Host`, unless `headers` has one.
    async fn send(&self, line: &str, headers: &[(&str, &str)]) -> Answer {
        let stream = TcpStream::connect(&self.address).await.unwrap();
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        let (client, (method, path)) = (Client::Http1(sender.into()), line.split_once(' ').unwrap());
        let host = headers.iter().all(|(name, _)| *name != "host").then_some(("host", &*self.address));
        let call = client.request(method, &path.replace("SECRET", &self.secret));
        headers
            .iter()
            .copied()
            .chain(host)
            .fold(call, |call, (name, value)| call.header(name, value))
            .send()
            .await
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

const TOP: &str = "GET /SECRET/keelson/top";

#[tokio::test]
async fn nothing_but_the_pages_own_reads_reaches_the_server() {
    let mut home = Home::new("token: t", "").await;
    let (ui, other) =
        (Ui::start(&mut home, "--no-browser").await, Ui::start(&mut home, "--no-browser").await);
    assert!(ui.address.starts_with("127.0.0.1:") && ui.secret.len() == 32);
    let (of_other, neighbour) =
        (format!("GET /{}/keelson/top", other.secret), format!("http://{}", other.address));
    let navigation = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    for (line, headers, code) in [
        ("GET /", &[][..], 403),
        ("GET /keelson/top", &[], 403),
        (&of_other, &[], 403),
        (TOP, &[("host", "rebound.example")], 403),
        (TOP, &[("host", "127.0.0.1.example")], 403),
        (TOP, &[("host", "")], 403),
        (TOP, &[("origin", &neighbour)], 403),
        (TOP, &[("origin", "null")], 403),
        (TOP, &[("sec-fetch-site", "same-site")], 403),
        (TOP, &navigation, 403),
        ("GET /SECRET/keelson/", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "iframe")], 403),
        ("POST /SECRET/keelson/top", &[], 405),
        ("OPTIONS /SECRET/keelson/top", &[], 405),
        ("GET /SECRET/api/v1/secrets", &[], 404),
        ("GET /SECRET/keelson/backup", &[], 404),
        ("GET /SECRET/keelson/top/../backup", &[], 404),
        ("GET /SECRET/keelson/top%2f..%2fbackup", &[], 404),
        ("GET /SECRETx/keelson/top", &[], 404),
        ("GET /SECRET/keelson/", &navigation, 200),
        ("GET /SECRET/keelson/page/main.js", &[("host", "localhost:1")], 200),
    ] {
        let answer = ui.send(line, headers).await;
        assert_eq!(
            (answer.code, answer.header("referrer-policy")),
            (code, "no-referrer"),
            "{line} {headers:?}"
        );
        assert!(!String::from_utf8_lossy(&answer.body).contains(&ui.secret));
    }
    assert!(home.server.is_undisturbed());
}

#[tokio::test]
async fn no_header_passes_in_either_direction() {
    let mut home = Home::new("token: t", "").await;
    let ui = Ui::start(&mut home, "--no-browser").await;
    let sent =
        ["authorization", "impersonate-user", "cookie", "referer", "upgrade"].map(|name| (name, "other"));
    let server = async {
        let request = home.server.next().await;
        assert_eq!(request.line(), "GET /via/keelson/top?limit=1");
        assert_eq!(sent.map(|(name, _)| request.header(name)), ["Bearer t", "", "", "", ""]);
        let headers = [("set-cookie", "a=b"), ("location", "/"), ("access-control-allow-origin", "*")];
        request.reply(302, &headers, "moved");
        headers
    };
    let (answer, headers) = tokio::join!(ui.send("GET /SECRET/keelson/top?limit=1", &sent), server);
    assert_eq!(headers.map(|(name, _)| answer.header(name)), [""; 3]);
    assert!(answer.header("content-security-policy").starts_with("default-src 'none';"));
    assert_eq!(answer.expect(302).body, "moved");
}

#[tokio::test]
async fn the_browser_is_given_a_private_file_and_not_the_secret() {
    let mut home = Home::new("token: t", "").await;
    for opener in ["xdg-open", "open"] {
        home.script(opener, r#"echo "$@" >"$HOME/opened""#);
    }
    let mut ui = Ui::start(&mut home, "-n a\"<b").await;
    let opened = || fs::read_to_string(home.path("opened")).unwrap_or_default();
    eventually(async || opened().ends_with('\n')).await;
    let launcher = opened().trim_end().to_owned();
    assert!(!launcher.contains(&ui.secret));
    assert_eq!(fs::metadata(&launcher).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        fs::read_to_string(&launcher)
            .unwrap()
            .contains(&format!("/{}/keelson/#namespace=a%22%3Cb\"", ui.secret))
    );

    Command::new("sh").args(["-c", &format!("kill -s INT {}", ui.child.id())]).status().unwrap();
    assert!(ui.child.wait().unwrap().success() && !fs::exists(launcher).unwrap());
}

#[tokio::test]
async fn credentials_are_renewed_once_they_are_refused_or_expire() {
    let mut home = Home::new(PLUGIN, "").await;
    home.script(".kube/login", &credential(r#"{"token": "first"}"#));
    let ui = Ui::start(&mut home, "--no-browser").await;
    for (next, exchanges) in [
        (r#"{"token": "unused"}"#, &[("first", 200)][..]),
        (
            r#"{"token": "brief", "expirationTimestamp": "2000-01-01T00:00:00Z"}"#,
            &[("first", 401), ("brief", 200)],
        ),
        (r#"{"token": "last"}"#, &[("last", 200)]),
    ] {
        home.script(".kube/login", &credential(next));
        let server = async {
            for (token, code) in exchanges {
                let request = home.server.next().await;
                assert_eq!(request.header("authorization"), format!("Bearer {token}"));
                request.reply(*code, &[], "");
            }
        };
        tokio::join!(ui.send(TOP, &[]), server).0.expect(200);
    }
}

#[tokio::test]
async fn a_server_gives_the_page_to_those_who_may_get_its_paths() {
    let cluster = Cluster::start(&[]).await;
    ask(&cluster, "ann", "").await.expect(403);
    allow(&cluster, "ann", "page", "get /keelson/,/keelson/page/*").await;
    for (path, media_type) in [("", "text/html"), ("page/main.js", "text/javascript")] {
        let answer = ask(&cluster, "ann", path).await.expect(200);
        assert!(answer.header("content-type").starts_with(media_type));
        assert!(answer.header("content-security-policy").contains("trusted-types 'none'"));
    }
    ask(&cluster, "ann", "page/missing.js").await.expect(404);
    ask(&cluster, "ann", "top").await.expect(403);
}
