//! The three calls to a KMS plugin, over its Unix socket.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use keelson_client::grpc::{Channel, Code, Status};
use keelson_metrics::Histograms;
use prost::Message;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::messages::{
    DecryptRequest, DecryptResponse, EncryptRequest, EncryptResponse, Envelope, SEED, StatusResponse,
};

const REDIAL: Duration = Duration::from_millis(50);

const CODES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];

pub(super) struct Plugin {
    pub(super) name: String,
    pub(super) channel: Channel,
    pub(super) timeout: Duration,
    pub(super) call_time: Histograms<3>,
    /// The last call ran out of time.
    pub(super) is_silent: AtomicBool,
}

impl Plugin {
    pub(super) async fn status(&self) -> Result<StatusResponse, String> {
        self.call("/v2.KeyManagementService/Status", &()).await
    }

    pub(super) async fn wrap(&self, seed: &[u8]) -> Result<Envelope, String> {
        let request = EncryptRequest { plaintext: seed.into(), uid: Uuid::new_v4().to_string() };
        let EncryptResponse { ciphertext, key_id, annotations } =
            self.call("/v2.KeyManagementService/Encrypt", &request).await?;
        let envelope = Envelope { data: Vec::new(), key_id, wrapped: ciphertext, annotations, form: SEED };
        envelope.check().map(|()| envelope)
    }

    pub(super) async fn unwrap(&self, envelope: Envelope) -> Result<Vec<u8>, String> {
        // A load, or etcd's feed, would otherwise stand still for each object. The next probe ends this.
        if self.is_silent.load(Ordering::Relaxed) {
            return Err(format!("its last call had no answer in {:?}", self.timeout));
        }
        let Envelope { key_id, wrapped, annotations, .. } = envelope;
        let request =
            DecryptRequest { ciphertext: wrapped, uid: Uuid::new_v4().to_string(), key_id, annotations };
        let answer: DecryptResponse = self.call("/v2.KeyManagementService/Decrypt", &request).await?;
        Ok(answer.plaintext)
    }

    /// A plugin that is still starting has until the timeout to open its socket.
    async fn call<A: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<A, String> {
        let (started, mut unreachable) = (Instant::now(), None);
        let attempts = async {
            loop {
                match self.channel.connect().await {
                    Ok(connection) => return connection.call(method, request).await,
                    Err(status) => unreachable = Some(status),
                }
                sleep(REDIAL).await;
            }
        };
        let outcome = timeout(self.timeout, attempts).await;
        self.is_silent.store(outcome.is_err(), Ordering::Relaxed);
        let late = || Status::new(Code::DEADLINE_EXCEEDED, format_args!("no answer in {:?}", self.timeout));
        let outcome = outcome.unwrap_or_else(|_| Err(unreachable.unwrap_or_else(late)));
        let code = CODES.get(outcome.as_ref().err().map_or(0, |status| status.code.0.into()));
        self.call_time.with([code.unwrap_or(&"Unknown"), method, &self.name]).time(started.elapsed());
        outcome.map_err(|status| format!("{method}: {}", status.message.escape_debug()))
    }
}
