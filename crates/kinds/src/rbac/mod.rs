//! `rbac.authorization.k8s.io`. Whether a writer may grant what it writes is checked elsewhere.

mod binding;
mod role;

pub(crate) use binding::{ClusterRoleBindings, RoleBindings};
pub(crate) use role::{ClusterRoles, Roles};

use crate::validation::{NameRule, path_segment};

const NAME: NameRule = NameRule(path_segment);
