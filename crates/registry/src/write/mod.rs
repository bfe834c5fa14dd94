//! The write path: create, update, patch and apply, for any resource.

mod action;
mod bulk;
mod commit;
mod finishing;
mod identity;
mod patch;
mod proposal;
mod seed;

pub(crate) use commit::Draft;
use finishing::Finishing;
pub use identity::{generate_name, modified_meanwhile};
use jiff::Timestamp;
use keelson_kinds::{Role, Storage};
use keelson_object::{Status, Value, ownership};

use keelson_store::Undo;
use keelson_timeline::{Phase, enter};
pub use patch::{Patch, PatchType};
use proposal::{Proposal, Source};

use crate::sharing::Doubt;
use crate::{
    Attempt, AttemptOptions, Charges, Marks, Operation, Registry, Request, Served, WriteOptions, custom,
    delete, kinds, make_way_for, metadata, paced, version,
};

pub struct Written {
    pub object: Served,
    pub created: bool,
}

impl Registry {
    /// `body` is in normal form, as the decoders give it. It may lack `apiVersion` and `kind`.
    pub async fn create(
        &self,
        request: &Request,
        body: Value,
        options: &WriteOptions,
    ) -> Result<Served, Status> {
        self.create_from(request, &|| Ok(body.clone()), options).await
    }

    /// For a caller that can decode the object again. Another try is rare, and to keep a tree for one would
    /// have every edit copy its part of it.
    pub async fn create_from(
        &self,
        request: &Request,
        body: &Source<'_>,
        options: &WriteOptions,
    ) -> Result<Served, Status> {
        if !request.subresource.is_empty() || matches!(request.resource.storage, Storage::None) {
            self.check_admission_is_whole()?;
            let mut doubt = Doubt::new(self.objects(), &request.resource);
            loop {
                let outcome = self.perform(request, body()?, options).await;
                if let Some(answer) = doubt.weigh(outcome.map(Some)).await? {
                    return Ok(answer);
                }
            }
        }
        Ok(self.write(request, &Proposal::Create(body), options).await?.object)
    }

    pub async fn update(
        &self,
        request: &Request,
        body: Value,
        options: &WriteOptions,
    ) -> Result<Written, Status> {
        self.write(request, &Proposal::Replace(body), options).await
    }

    pub async fn patch(
        &self,
        request: &Request,
        patch: Patch,
        options: &WriteOptions,
    ) -> Result<Written, Status> {
        self.write(request, &Proposal::Patch(patch), options).await
    }

    async fn write(
        &self,
        request: &Request,
        proposal: &Proposal<'_>,
        options: &WriteOptions,
    ) -> Result<Written, Status> {
        self.check_admission_is_whole()?;
        let mut doubt = Doubt::new(self.objects(), &request.resource).of_success_too(options.dry_run);
        loop {
            let outcome = self.try_write(request, proposal, options).await;
            if let Some(written) = doubt.weigh(outcome).await? {
                if custom::defines(&request.resource) && !options.dry_run {
                    self.settle_written_definition(&written.object.name()).await;
                }
                return Ok(written);
            }
        }
    }

    /// One pass from the live object to the commit. `None` means that another write got there first.
    async fn try_write(
        &self,
        request: &Request,
        proposal: &Proposal<'_>,
        options: &WriteOptions,
    ) -> Result<Option<Written>, Status> {
        let now = Timestamp::now();
        enter(Phase::Storage);
        let stored = self.target(request, proposal).await?;
        make_way_for(stored.as_ref().map_or(0, |stored| stored.entry.bytes.len())).await;
        enter(Phase::Decode);
        let live_tree = stored.as_ref().map(|stored| stored.to_value());
        let live = live_tree.as_ref();
        let scaled = live.filter(|_| request.subresource().is_some_and(|part| part.role == Role::Scale));

        // What the client and admission work on: the object itself, or its Scale.
        let old_scale =
            scaled.map(|parent| kinds::scale::with_ownership(self, request, parent)).transpose()?;
        let old_subject = old_scale.as_ref().or(live);
        let mut subject = self.propose(request, proposal, old_subject, options, now).await?;
        let marks = Marks::default();
        let attempt = Attempt {
            request,
            operation: if live.is_some() { Operation::Update } else { Operation::Create },
            name: &keelson_object::Str::from(metadata(&subject).name().get()),
            old: old_subject,
            dry_run: options.dry_run,
            options: AttemptOptions::Write(options),
            marks: self.objects().is_recorded().then_some(&marks),
        };
        if live.is_none() {
            self.check_creatable(&request.resource, attempt.name)?;
        }
        enter(Phase::Mutation);
        self.mutate(&attempt, &mut subject).await?;

        enter(Phase::Validation);
        let mut object = match scaled {
            Some(parent) => kinds::scale::into_parent(self, request, &subject, parent)?,
            None => subject,
        };
        let finishing = Finishing { registry: self, request, live, now };
        let mut claims = finishing.prepare(&mut object, options.dry_run)?;
        paced(|| finishing.validate(&object)).await?;
        let stale = finishing.complete(&mut object);

        enter(Phase::Admission);
        let new_scale = scaled.map(|_| kinds::scale::of(request, &object)).transpose()?;
        if live.is_none() && !matches!(proposal, Proposal::Create(_)) {
            self.wiring().authorizer.authorize_create(request).await?;
        }
        let old_scale = scaled.map(|parent| kinds::scale::of(request, parent)).transpose()?;
        let attempt =
            Attempt { name: metadata(&object).name().get(), old: old_scale.as_ref().or(live), ..attempt };
        self.wiring().admission.validate(&attempt, Some(new_scale.as_ref().unwrap_or(&object))).await?;

        if let (Some(stored), Some(live)) = (&stored, live)
            && delete::is_released(request, live, &object)
        {
            let removed = self.remove(request, stored, live, &options.manager, options.dry_run).await?;
            let answer = || Served::of(&request.resource, version::from_stored(&request.resource, object)?);
            return removed.map(|_| Ok(Written { object: answer()?, created: false })).transpose();
        }

        let Charges { statuses, turn: _turn } = self.wiring().admission.charge(&attempt, &object).await?;
        for (charged, revised) in statuses {
            let mut charge = self.status_revision_of(&charged, revised).await?;
            if self.objects().store().is_shared() {
                charge = charge.ahead(Undo::Put(Box::new(self.revision_of(&charged, charged.to_value())?)));
            }
            claims.push(charge);
        }
        let (is_scaled, created) = (scaled.is_some(), live.is_none());
        let takeovers = live.filter(|_| !options.dry_run).map_or_else(Vec::new, |live| {
            ownership::takeovers(live, &object, &options.manager, &request.resource.stored().schema)
        });
        // Freed now, its memory is still in the processor's cache for the next request.
        drop(live_tree);
        let draft = Draft {
            object,
            replaces: stored.as_ref(),
            claims,
            may_shed_managed_fields: !proposal.is_apply(),
            stale,
            manager: options.manager.clone(),
            marks: marks.into_list(),
        };
        let Some(mut object) = self.commit(request, draft, options.dry_run).await? else { return Ok(None) };
        if let Some(observer) = self.wiring().takeovers.as_ref().filter(|_| !takeovers.is_empty()) {
            observer.note(request, &takeovers);
        }
        if let (true, Some(scale)) = (is_scaled, request.subresource()) {
            object = Served::from_tree(kinds::scale::of(request, &object.to_value())?, &scale.schema)?;
        }
        Ok(Some(Written { object, created }))
    }

    /// A webhook or a policy that cannot be read might refuse the write.
    pub(crate) fn check_admission_is_whole(&self) -> Result<(), Status> {
        let objects = self.objects();
        let resources = if objects.store().has_faults() { objects.catalog().built_in() } else { &[] };
        let mut rules = resources.iter().filter(|resource| resource.group == "admissionregistration.k8s.io");
        rules.try_for_each(|resource| objects.check_readable(resource, "", ""))
    }

    /// Runs mutating admission, and gives defaults to whatever it added. `Finishing::prepare` normalizes it.
    async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Result<(), Status> {
        let request = attempt.request;
        let before = object.clone();
        self.wiring().admission.mutate(attempt, Some(object)).await?;
        if object.shares(&before) {
            return Ok(());
        }
        if !ownership::is_well_formed(object, &before) {
            request
                .warnings
                .add(".metadata.managedFields was in an invalid state after admission, and was put back");
            crate::metadata_mut(object).managed_fields().copy_from(metadata(&before).managed_fields());
        }
        drop(before);
        if request.carries_own_kind() {
            request.resource.stored().rules.default_keeping_nulls(object);
        }
        // An update's own rules keep the name. A creation that was authorized by name must keep it too.
        if attempt.old.is_none() && request.subresource.is_empty() {
            identity::check_against_request(request, object)?;
        }
        identity::drop_repeated_owners(object, &request.warnings);
        identity::place_in_namespace(request, object)
    }
}
