//! Calls to one etcd cluster. All go to one member, until that one fails.

use std::collections::BTreeMap;
use std::time::Duration;

use http::HeaderValue;
use keelson_client::grpc::{Channel, Code, Receiver, Sender, Status};
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::wire::{self, Lease, MemberStatus, Outcome, Page, Range, Txn};

/// How long a member has to answer a small read.
pub(super) const READ_LIMIT: Duration = Duration::from_secs(3);
/// etcd gives a write up after 7 s, and says why.
const WRITE_LIMIT: Duration = Duration::from_secs(8);
const PAGE_LIMIT: Duration = Duration::from_secs(60);
/// No new try begins after this long. It covers an election.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);
/// etcd hangs up on a client that pings more often than every 5 s.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// With these a member turns a call away before it does anything, and another may take it.
const TURNED_AWAY: [&str; 2] = ["etcdserver: no leader", "etcdserver: rpc not supported for learner"];

/// What the TLS library says, and what that means for the one who set the flags.
const TLS_MEANINGS: [(&str, &str); 4] = [
    ("certificate: UnknownIssuer", "--etcd-cafile lacks its authority"),
    ("alert: BadCertificate", "it refuses --etcd-certfile, or wants one"),
    ("alert: CertificateRequired", "it wants --etcd-certfile, from an authority that it trusts"),
    ("alert: UnknownCA", "it does not trust the authority of --etcd-certfile"),
];

pub struct Client {
    members: Vec<Channel>,
    /// Counts failovers. It picks the member in use.
    turn: watch::Sender<usize>,
}

impl Client {
    pub fn new(members: &[Channel]) -> Self {
        // A member that is cut off from its leader then refuses calls and ends watches, and does not go quiet.
        let prepare = |member: &Channel| {
            (member.clone().with_metadata("hasleader", HeaderValue::from_static("true")))
                .with_max_message(u32::MAX as usize)
                .with_keepalive(PING_INTERVAL, PATIENCE)
        };
        // Servers with the same list spread over it.
        let first = fastrand::usize(..members.len().max(1));
        Self { members: members.iter().map(prepare).collect(), turn: watch::Sender::new(first) }
    }

    /// A linearizable read.
    pub async fn range(&self, range: &Range) -> Result<Page, Status> {
        let limit = if range.end.is_empty() { READ_LIMIT } else { PAGE_LIMIT };
        self.call(wire::RANGE, range, limit, None).await
    }

    /// It is sent again if its answer is lost, so its conditions must fail once it has been applied.
    pub async fn txn(&self, txn: &Txn) -> Result<Outcome, Status> {
        self.call(wire::TXN, txn, WRITE_LIMIT, None).await
    }

    /// It stops at a try that may have been applied, and then sets `is_lost`.
    pub(super) async fn txn_once(&self, txn: &Txn, is_lost: &mut bool) -> Result<Outcome, Status> {
        self.call(wire::TXN, txn, WRITE_LIMIT, Some(is_lost)).await
    }

    // A request that has only field 1 is the same bytes as prost's wrapper of that value.

    /// A new lease's ID.
    pub async fn grant(&self, seconds: u64) -> Result<i64, Status> {
        self.call(wire::GRANT, &seconds, WRITE_LIMIT, None).await.map(|lease: Lease| lease.id)
    }

    /// `None` if the lease has expired.
    pub async fn seconds_left(&self, lease: i64) -> Result<Option<u64>, Status> {
        let lease: Lease = self.call(wire::TIME_TO_LIVE, &lease, READ_LIMIT, None).await?;
        Ok(lease.seconds.try_into().ok())
    }

    pub async fn compact(&self, revision: u64) -> Result<(), Status> {
        self.call(wire::COMPACT, &revision, PAGE_LIMIT, None).await
    }

    /// Of the member in use.
    pub async fn status(&self) -> Result<MemberStatus, Status> {
        self.call(wire::STATUS, &(), READ_LIMIT, None).await
    }

    pub(super) async fn open_watch(&self, turn: usize) -> Result<(Sender, Receiver), Status> {
        self.member(turn)?.open(wire::WATCH).await
    }

    pub(super) fn turns(&self) -> watch::Receiver<usize> {
        self.turn.subscribe()
    }

    pub(super) fn turn(&self) -> usize {
        *self.turn.borrow()
    }

    /// Leaves the member that was in use at `turn`, unless someone else already has.
    pub(super) async fn move_on(&self, turn: usize) {
        let advance = |current: &mut usize| (*current == turn).then(|| *current += 1).is_some();
        if self.turn.send_if_modified(advance)
            && let Ok(member) = self.member(turn)
        {
            member.disconnect().await;
        }
    }

    fn member(&self, turn: usize) -> Result<&Channel, Status> {
        let member = turn.checked_rem(self.members.len()).and_then(|at| self.members.get(at));
        member.ok_or_else(|| Status::new(Code::INVALID_ARGUMENT, "no etcd server is given"))
    }

    /// Fails at once if no member takes a connection.
    async fn call<A: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        limit: Duration,
        mut is_lost: Option<&mut bool>,
    ) -> Result<A, Status> {
        let (deadline, mut unreachable) = (Instant::now() + PATIENCE, 0);
        // Each member's own, or one that is down could hide why the others refuse.
        let mut causes = BTreeMap::new();
        loop {
            let (turn, mut is_sent) = (self.turn(), false);
            let member = self.member(turn)?;
            let exchange = async {
                let ready = member.connect().await?;
                is_sent = true;
                ready.call(method, request).await
            };
            let failure = match timeout(limit, exchange).await {
                Ok(Err(status)) if is_transient(&status) => status,
                Ok(settled) => return settled,
                Err(_) => {
                    Status::new(Code::UNAVAILABLE, format_args!("{member}: no answer within {limit:?}"))
                }
            };
            unreachable = if is_sent { 0 } else { unreachable + 1 };
            self.move_on(turn).await;
            if is_sent {
                sleep(PAUSE).await;
            }
            if let Some(is_lost) =
                is_lost.take_if(|_| is_sent && !TURNED_AWAY.contains(&failure.message.as_str()))
            {
                *is_lost = true;
                return Err(failure);
            }
            let cause: &mut String = causes.entry(turn % self.members.len()).or_default();
            // A member that refuses a certificate hangs up, and on some tries only that is seen.
            if tls_meaning(cause).is_none() {
                *cause = explain(member, &failure.message);
            }
            if unreachable >= self.members.len() || Instant::now() >= deadline {
                return Err(Status::new(failure.code, Vec::from_iter(causes.into_values()).join("; ")));
            }
        }
    }
}

/// Only a failure to connect comes with the member's address.
fn explain(member: &Channel, failure: &str) -> String {
    let address = format!("{member}: ");
    let cause = failure.strip_prefix(&address).unwrap_or(failure);
    match tls_meaning(cause) {
        Some(meaning) => format!("{address}{cause} ({meaning})"),
        None => format!("{address}{cause}"),
    }
}

fn tls_meaning(cause: &str) -> Option<&'static str> {
    TLS_MEANINGS.iter().find(|(words, _)| cause.contains(words)).map(|(_, meaning)| *meaning)
}

/// Whether another member, or a later try, might do better. Raft's own errors come as unknown.
pub(super) fn is_transient(status: &Status) -> bool {
    matches!(status.code, Code::UNAVAILABLE | Code::DEADLINE_EXCEEDED | Code::CANCELLED | Code::UNKNOWN)
        || TURNED_AWAY.contains(&status.message.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_names_every_member_once() {
        let folder = tempfile::tempdir().unwrap();
        let members = ["a", "b"].map(|name| Channel::unix(folder.path().join(name).to_str().unwrap()));
        let message = Client::new(&members).compact(1).await.unwrap_err().message;
        for member in &members {
            assert_eq!(message.matches(&format!("{member}: ")).count(), 1, "{message}");
        }
    }

    #[test]
    fn a_refused_certificate_names_its_flag() {
        assert_eq!(
            explain(&Channel::unix("m"), "received fatal alert: BadCertificate"),
            "m: received fatal alert: BadCertificate (it refuses --etcd-certfile, or wants one)"
        );
    }
}
