//! Plays one case, in a namespace of its own.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{Method, Request};
use keelson_object::{Value, value};

use crate::answer::Answer;
use crate::case::{self, APPLY_PATCH, Action, Case, JSON, MERGE_PATCH, Options, Step};
use crate::placeholders::Placeholders;
use crate::resources::{Resources, Target};
use crate::variables::Variables;
use crate::{Connection, Server, change, transcript};

const DRY_RUN: &str = "dryRun=All";
/// Ample for stock's caches to catch up.
const SETTLING: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) async fn case(
    server: &Server<impl Connection>,
    resources: &Resources,
    case: &Case,
) -> Result<Vec<String>> {
    let namespace = format!("case-{:08x}", fastrand::u32(..));
    let mut play = Play {
        server,
        resources: Cow::Borrowed(resources),
        hidden: Placeholders::new(Value::from(case.steps.clone()).to_string(), &namespace),
        variables: Variables { namespace, saved: Value::Null },
        base: None,
        created: Vec::new(),
        lines: Vec::new(),
    };
    let played = play.steps(&case.steps).await;
    play.clean_up().await?;
    played.map(|()| play.lines)
}

struct Play<'a, C> {
    server: &'a Server<C>,
    resources: Cow<'a, Resources>,
    variables: Variables,
    hidden: Placeholders,
    base: Option<Base>,
    created: Vec<Target>,
    lines: Vec<String>,
}

#[derive(Clone)]
struct Base {
    collection: Target,
    sent: Value,
    answer: Value,
    /// It is stored as late as it can be, so that its name is free for the tried creates.
    is_stored: bool,
}

struct Call {
    method: Method,
    media_type: &'static str,
    target: Target,
    body: Option<Value>,
}

impl Call {
    fn new(method: Method, target: Target, body: impl Into<Option<Value>>) -> Self {
        Self { method, media_type: JSON, target, body: body.into() }
    }
}

impl<C: Connection> Play<'_, C> {
    async fn steps(&mut self, steps: &[Value]) -> Result<()> {
        let namespace = self.variables.namespace.clone();
        for (resource, name) in [("namespaces", namespace.as_str()), ("serviceaccounts", "default")] {
            let target = self.target(resource).await?;
            self.expect(Call::new(Method::POST, target, value!({"metadata": {"name": name}}))).await?;
        }
        for (index, step) in steps.iter().enumerate() {
            self.step(step).await.with_context(|| format!("step {}", index + 1))?;
        }
        Ok(())
    }

    async fn step(&mut self, written: &Value) -> Result<()> {
        let Step { verb, action, options } = Step::parse(&self.variables.expand(written)?)?;
        if !matches!(&*verb, "base" | "try-create") {
            self.store_base().await?;
        }
        if options.settle && self.server.lags {
            tokio::time::sleep(SETTLING).await;
        }
        // A line starts with what was written, in which nothing varies.
        let subject = written.get(&verb).unwrap_or(&Value::Null);
        let label = format!("{verb} {}", case::text(subject));
        match action {
            Action::Send { method, media_type, target, mut body } => {
                let target = self.target(&target).await?;
                if matches!(method, Method::POST | Method::PUT) || media_type == APPLY_PATCH {
                    body.iter_mut().for_each(|body| target.complete(body));
                }
                self.record(&label, Call { method, media_type, target, body }, &options, None).await?;
            }
            Action::Edit { target, change } => {
                let target = self.target(&target).await?;
                let body = change::apply(&self.fetch(&target).await?, "", &change)?;
                self.record(&label, Call::new(Method::PUT, target, body), &options, None).await?;
            }
            Action::Base { target, body: mut sent } => {
                let collection = self.target(&target).await?;
                collection.complete(&mut sent);
                let call = Call::new(Method::POST, collection.with_parameter(DRY_RUN), sent.clone());
                let answer = self.record(&label, call, &options, None).await?;
                ensure!(answer.is_success(), "the base was refused: {}", answer.body);
                self.base = Some(Base { collection, sent, answer: answer.body, is_stored: false });
            }
            Action::Try { write, under, changes } => {
                let (method, target, object, answer) = self.starting_point(&write).await?;
                let labels = subject.as_list().unwrap_or(std::slice::from_ref(subject));
                for (change, label) in changes.iter().zip(labels) {
                    let body = change::apply(&object, &under, change)?;
                    let call = Call::new(method.clone(), target.with_parameter(DRY_RUN), body);
                    self.record(&format!("{verb} {label}"), call, &options, Some(&answer)).await?;
                }
            }
        }
        Ok(())
    }

    /// How and where a try is sent, the object that it changes, and what its answer is compared with.
    async fn starting_point(&mut self, write: &str) -> Result<(Method, Target, Value, Value)> {
        let Base { collection, sent, answer, is_stored } = self.base.clone().context("a try needs a base")?;
        if write == "create" {
            ensure!(!is_stored, "try-create must come straight after its base");
            return Ok((Method::POST, collection, sent, answer));
        }
        let mut target = collection.below(name(&answer));
        if write != "update" {
            target = target.below(write);
        }
        let live = self.fetch(&target).await?;
        Ok((Method::PUT, target, live.clone(), live))
    }

    async fn store_base(&mut self) -> Result<()> {
        if let Some(base) = self.base.take_if(|base| !base.is_stored) {
            let answer =
                self.expect(Call::new(Method::POST, base.collection.clone(), base.sent.clone())).await?;
            // Its version and UID take their numbers now.
            self.hidden.hide(&answer, true);
            self.base = Some(Base { answer, is_stored: true, ..base });
        }
        Ok(())
    }

    async fn record(
        &mut self,
        label: &str,
        call: Call,
        options: &Options,
        base: Option<&Value>,
    ) -> Result<Answer> {
        let (started, is_stored) = (Instant::now(), !call.target.query.contains(DRY_RUN));
        let mut answer = self.send(&call, options).await?;
        while let Some(wanted) = &options.until
            && !format!("{} {}", answer.code(), answer.body).contains(wanted.as_str())
            && started.elapsed() < PATIENCE
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
            answer = self.send(&call, options).await?;
        }
        self.lines.push(transcript::line(label, &answer.line(options, base, is_stored, &mut self.hidden)));
        if let Some(name) = &options.save {
            self.variables.saved.ensure_map().insert(name.clone(), answer.body.clone());
        }
        Ok(answer)
    }

    async fn fetch(&mut self, target: &Target) -> Result<Value> {
        self.expect(Call::new(Method::GET, Target { query: String::new(), ..target.clone() }, None)).await
    }

    async fn expect(&mut self, call: Call) -> Result<Value> {
        match self.send(&call, &Options::default()).await? {
            answer if answer.is_success() => Ok(answer.body),
            answer => bail!("{} {} was refused: {}", call.method, call.target.path, answer.body),
        }
    }

    async fn send(&mut self, call: &Call, options: &Options) -> Result<Answer> {
        let Call { method, media_type, target, body } = call;
        let mut request = Request::builder().method(method).uri(target.uri());
        let token = format!("Bearer {}", self.server.token);
        for (name, value) in
            [("authorization", &*token), ("content-type", media_type), ("user-agent", "case")]
        {
            if options.headers.iter().all(|(given, _)| given != name) {
                request = request.header(name, value);
            }
        }
        for (name, value) in options.headers.iter().filter(|(_, value)| !value.is_empty()) {
            request = request.header(name.as_str(), value.as_str());
        }
        let body = body.as_ref().map_or_else(Bytes::new, |body| case::text(body).to_string().into());
        let response = self.server.connection.exchange(request.body(body)?).await?;
        let answer = Answer::new(response, target.query.contains("watch="));
        if answer.code() == 201 && answer.body.at(["metadata", "resourceVersion"]).is_some() {
            let object =
                if method == Method::POST { target.below(name(&answer.body)) } else { target.clone() };
            self.created.push(Target { query: "gracePeriodSeconds=0".into(), ..object });
        }
        Ok(answer)
    }

    /// What is cluster-wide, such as a default class or a node port, must not reach the next case.
    async fn clean_up(&mut self) -> Result<()> {
        for target in std::mem::take(&mut self.created).into_iter().rev() {
            let release =
                Call::new(Method::PATCH, target.clone(), value!({"metadata": {"finalizers": null}}));
            self.send(&Call { media_type: MERGE_PATCH, ..release }, &Options::default()).await?;
            self.send(&Call::new(Method::DELETE, target, None), &Options::default()).await?;
        }
        Ok(())
    }

    /// A resource that the case has just defined may take a moment to be discovered.
    async fn target(&mut self, target: &str) -> Result<Target> {
        let started = Instant::now();
        loop {
            match self.resources.target(target, &self.variables.namespace) {
                Err(_) if started.elapsed() < PATIENCE => tokio::time::sleep(Duration::from_millis(20)).await,
                found => return found,
            }
            self.resources = Cow::Owned(Resources::discover(self.server).await?);
        }
    }
}

fn name(object: &Value) -> &str {
    object.at(["metadata", "name"]).and_then(Value::as_str).unwrap_or_default()
}
