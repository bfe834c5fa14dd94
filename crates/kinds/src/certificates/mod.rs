//! CertificateSigningRequests. The spec is fixed once made. Only `approval` decides a request, and
//! only `status` gives it a certificate.

mod conditions;
pub(crate) mod documents;

use keelson_types::certificates::v1::{
    CertificateSigningRequest as Request, CertificateSigningRequestMut as RequestMut,
    CertificateSigningRequestSpec, KeyUsage,
};
use keelson_types::view::Text;

use self::conditions::{APPROVED, DENIED, FAILED, count};
use crate::Context;
use crate::kind::{Kind, Paths, Selectable};
use crate::table::{NONE, Printed, columns, duration, join};
use crate::validation::{Errors, NameRule, Place, dns_label, dns_subdomain, must};

pub(crate) struct SigningRequests;

impl Kind for SigningRequests {
    type Object = RequestMut;

    const NAME: NameRule = NameRule::PATH_SEGMENT;

    const FIELDS: &[Selectable<Self>] =
        &[("spec.signerName", |request| request.spec().signer_name().get().into())];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        AGE,
        text("SignerName", "Who is asked to sign.", |request| request.spec().signer_name().to_string()),
        text("Requestor", "Who asked.", |request| request.spec().username().to_string()),
        text("RequestedDuration", "How long the certificate should last.", |request| {
            request.spec().expiration_seconds().option().map_or_else(|| NONE.to_owned(), duration)
        }),
        text("Condition", "How far it has got.", progress),
    ];

    fn unowned_fields(subresource: &str) -> Option<Paths> {
        Some(match subresource {
            "status" => &[&["spec"], &["status", "conditions"]],
            "approval" => &[&["spec"], &["status", "certificate"]],
            _ => &[&["spec"], &["status"]],
        })
    }

    /// Approvers trust the identity in the spec, so it is never the client's to give.
    fn prepare(request: &mut RequestMut, old: Option<Request<'_>>, context: &Context<'_>) {
        if let Some(old) = old {
            return request.spec().copy_from(old.spec());
        }
        let requester = (context.requester)();
        let spec = request.spec().ensure().as_mut().ensure_map();
        for field in ["username", "uid", "groups", "extra"] {
            spec.assign(field, requester.get(field).cloned());
        }
    }

    fn prepare_status(request: &mut RequestMut, old: Request<'_>, context: &Context<'_>) {
        conditions::keep_decisions(request.status().ensure(), old.status());
        conditions::stamp(request.status().ensure(), old.status(), context.now);
    }

    fn prepare_part(request: &mut RequestMut, old: Request<'_>, context: &Context<'_>) {
        request.spec().copy_from(old.spec());
        let status = request.status().ensure();
        status.certificate().copy_from(old.status().certificate());
        conditions::stamp(status, old.status(), context.now);
    }

    fn validate(request: Request<'_>, old: Option<Request<'_>>, _: &Context<'_>, errors: &mut Errors) {
        if old.is_none() {
            validate_spec(request.spec(), errors);
        }
    }

    fn validate_status(request: Request<'_>, old: Request<'_>, _: &Context<'_>, errors: &mut Errors) {
        let (status, old) = (request.status(), old.status());
        conditions::validate(status, old, errors);
        for decision in
            [APPROVED, DENIED].into_iter().filter(|decision| count(status, decision) > count(old, decision))
        {
            errors.forbidden(
                status.conditions(),
                format!("updates may not add a condition of type {decision:?}"),
            );
        }

        let certificate = status.certificate();
        if certificate.same_as(&old.certificate()) {
            return;
        }
        if !old.certificate().is_empty() {
            errors.forbidden(certificate, "updates may not modify existing certificate content");
        }
        if documents::chain(&old.certificate().decode()).is_ok() {
            errors.report(certificate.redacted(), documents::chain(&certificate.decode()));
        }
    }

    fn validate_part(request: Request<'_>, old: Request<'_>, _: &Context<'_>, errors: &mut Errors) {
        conditions::validate(request.status(), old.status(), errors);
    }
}

fn validate_spec(spec: CertificateSigningRequestSpec<'_>, errors: &mut Errors) {
    errors.report(spec.request().redacted(), documents::signed_request(&spec.request().decode()));
    errors.present(spec.usages());
    errors.distinct(spec.usages().iter());
    for usage in spec.usages().iter() {
        errors.one_of(usage, KeyUsage::VALUES);
    }
    errors.check_if_set(spec.expiration_seconds(), |seconds| {
        must(seconds >= 600, "may not be less than 600 seconds")
    });
    if errors.present(spec.signer_name()) {
        validate_signer(spec.signer_name(), errors);
    }
}

fn validate_signer(name: Text<'_>, errors: &mut Errors) {
    const DOMAIN_BYTES: usize = 253;
    /// Room for a path of `NAMESPACE.NAME`.
    const BYTES: usize = DOMAIN_BYTES + 1 + 63 + 1 + 253;

    let Some((domain, path)) = name.get().split_once('/').filter(|(_, path)| !path.contains('/')) else {
        return errors.invalid(name, "must be a domain and a path, such as 'example.com/signer-name'");
    };
    if domain.len() > DOMAIN_BYTES {
        errors.too_long(name, DOMAIN_BYTES);
    }
    errors.max_bytes(name, BYTES);
    errors.check(name, |name| {
        must(
            name != "kubernetes.io/legacy-unknown",
            "the legacy signerName is not allowed via this API version",
        )?;
        must(domain.contains('.'), "must have a domain of at least two segments separated by dots")?;
        domain.split('.').try_for_each(dns_label)?;
        path.split('.').try_for_each(dns_subdomain)
    });
}

fn progress(request: Request<'_>) -> String {
    let status = request.status();
    let has = |kind| Some(kind).filter(|kind: &&str| count(status, kind) > 0);
    let decision = has(DENIED).or(has(APPROVED)).or(Some("Pending"));
    join(
        [decision, has(FAILED), (!status.certificate().is_empty()).then_some("Issued")].into_iter().flatten(),
        ",",
    )
}
