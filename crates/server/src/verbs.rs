//! Each verb but watch: its options and body go to the registry, and its result comes back.

use http::StatusCode;
use http::header::USER_AGENT;
use hyper::body::Incoming;
use keelson_kinds::Verb;
use keelson_object::{Status, json, yaml};
use keelson_registry::{
    ListOptions, Patch, PatchType, Query as _, Registry, Request, WriteKind, WriteOptions, Written,
};
use keelson_timeline::{Phase, enter};

use crate::exchange::{Exchange, wrong_method};
use crate::input;
use crate::render::Presenter;
use crate::response::Response;

pub(crate) async fn perform(
    registry: &Registry,
    verb: Verb,
    exchange: &Exchange<'_>,
    request: &Request,
    body: &mut Option<Incoming>,
) -> Result<Response, Status> {
    let presenter = Presenter::negotiate(exchange, request, verb)?;
    let query = &exchange.query;
    match verb {
        Verb::Get => {
            let object = registry.get(request, query.text("resourceVersion")).await?;
            enter(Phase::Encode);
            presenter.object(StatusCode::OK, &object)
        }
        Verb::List => {
            let listing = registry.list(request, &ListOptions::from_query(query, false)?).await?;
            enter(Phase::Encode);
            presenter.list(listing).await
        }
        // A write's state is large. Boxed, it is not part of every request's task, and of every watch's.
        _ => Box::pin(write(registry, verb, exchange, request, body, presenter)).await,
    }
}

async fn write(
    registry: &Registry,
    verb: Verb,
    exchange: &Exchange<'_>,
    request: &Request,
    body: &mut Option<Incoming>,
    presenter: Presenter,
) -> Result<Response, Status> {
    enter(Phase::Receive);
    let body = match body {
        Some(body) => input::read(body).await?,
        None => Default::default(),
    };
    enter(Phase::Decode);
    let options = |kind| WriteOptions::from_query(&exchange.query, kind, exchange.header(USER_AGENT));
    let object = |format, options: &WriteOptions| {
        let object = input::object(format, &body, request, options.validation)?;
        if let Some(trail) = &exchange.audit {
            trail.note_object(&object, |object| registry.complete_body(request, object));
        }
        Ok::<_, Status>(object)
    };
    let written = match verb {
        Verb::Create => {
            let (format, options) = (input::format(exchange)?, options(WriteKind::Create)?);
            let object = registry.create_from(request, &|| object(format, &options), &options).await?;
            Written { object, created: true }
        }
        Verb::Update => {
            let (format, options) = (input::format(exchange)?, options(WriteKind::Update)?);
            registry.update(request, object(format, &options)?, &options).await?
        }
        Verb::Patch => {
            let patch_type = input::patch_type(exchange, request)?;
            let options =
                options(if patch_type == PatchType::Apply { WriteKind::Apply } else { WriteKind::Patch })?;
            if let Some(trail) = &exchange.audit {
                let parse = if patch_type == PatchType::Apply { yaml::parse } else { json::parse };
                trail.note_instructions(|| parse(&body).ok());
            }
            registry.patch(request, Patch::parse(patch_type, &body)?, &options).await?
        }
        Verb::Delete => {
            let options = input::delete_options(exchange, &body)?;
            let deleted = registry.delete(request, &options).await?;
            let code =
                if options.legacy_cascade && !deleted.gone { StatusCode::ACCEPTED } else { StatusCode::OK };
            return presenter.object(code, &deleted.object);
        }
        Verb::DeleteCollection => {
            let selection = ListOptions::from_query(&exchange.query, false)?;
            let options = input::delete_options(exchange, &body)?;
            return presenter.list(registry.delete_collection(request, &selection, &options).await?).await;
        }
        Verb::Get | Verb::List | Verb::Watch => return Err(wrong_method()),
    };
    enter(Phase::Encode);
    presenter.object(if written.created { StatusCode::CREATED } else { StatusCode::OK }, &written.object)
}
