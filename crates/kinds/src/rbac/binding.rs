//! RoleBindings and ClusterRoleBindings, which have the same fields.

use keelson_types::rbac::v1::{RoleBinding, RoleBindingMut, Subject};
use keelson_types::view::Editor;

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, join};
use crate::validation::{Errors, NameRule, dns_subdomain, path_segment};

const GROUP: &str = "rbac.authorization.k8s.io";
const SERVICE_ACCOUNT: &str = "ServiceAccount";

pub(crate) struct Bindings<const NAMESPACED: bool>;
pub(crate) type RoleBindings = Bindings<true>;
pub(crate) type ClusterRoleBindings = Bindings<false>;

impl<const NAMESPACED: bool> Kind for Bindings<NAMESPACED> {
    type Object = RoleBindingMut;

    const NAME: NameRule = super::NAME;

    const COLUMNS: &'static [Printed<Self>] = columns![
        NAME,
        text("Role", "The role that is granted.", |binding| {
            format!("{}/{}", binding.role_ref().kind(), binding.role_ref().name())
        }),
        AGE,
        text("Users", "The users who get it.", |binding| subjects(binding, "User")).wide(),
        text("Groups", "The groups that get it.", |binding| subjects(binding, "Group")).wide(),
        text("ServiceAccounts", "The service accounts that get it.", |binding| subjects(
            binding,
            SERVICE_ACCOUNT
        ))
        .wide(),
    ];

    fn default(binding: &mut RoleBindingMut) {
        binding.role_ref().ensure().api_group().or_if_zero(GROUP);
        for subject in binding.subjects().each() {
            if matches!(subject.view().kind().get(), "User" | "Group") {
                subject.api_group().or_default(GROUP);
            }
        }
    }

    fn validate(
        binding: RoleBinding<'_>,
        old: Option<RoleBinding<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let role = binding.role_ref();
        errors.one_of(role.api_group(), &[GROUP]);
        errors.one_of(role.kind(), if NAMESPACED { &["Role", "ClusterRole"] } else { &["ClusterRole"] });
        errors.require(role.name(), path_segment);
        if old.is_some_and(|old| !role.same_as(&old.role_ref())) {
            errors.invalid(role, "cannot change roleRef");
        }
        binding.subjects().iter().for_each(|subject| validate_subject(subject, NAMESPACED, errors));
    }
}

fn validate_subject(subject: Subject<'_>, namespaced: bool, errors: &mut Errors) {
    errors.present(subject.name());
    if subject.kind() == SERVICE_ACCOUNT {
        errors.check_unless_blank(subject.name(), dns_subdomain);
        errors.one_of(subject.api_group(), &[""]);
        if !namespaced {
            errors.present(subject.namespace());
        }
    } else if errors.one_of(subject.kind(), &[SERVICE_ACCOUNT, "User", "Group"]) {
        errors.one_of(subject.api_group(), &[GROUP]);
    }
}

fn subjects(binding: RoleBinding<'_>, kind: &str) -> String {
    let names =
        binding.subjects().iter().filter(|subject| subject.kind() == kind).map(|subject| match kind {
            SERVICE_ACCOUNT => format!("{}/{}", subject.namespace(), subject.name()),
            _ => subject.name().to_string(),
        });
    join(names, ", ")
}
