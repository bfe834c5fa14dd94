//! ServiceAccounts.

use keelson_object::{Map, Value};
use keelson_types::core::v1::{ServiceAccount, ServiceAccountMut};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, count};
use crate::validation::Warnings;

const ENFORCE_MOUNTABLE: &str = "kubernetes.io/enforce-mountable-secrets";

pub(crate) struct ServiceAccounts;

impl Kind for ServiceAccounts {
    type Object = ServiceAccountMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        typed("Secrets", "string", "The number of Secrets listed.", |account| count(account.secrets().len())),
        AGE,
    ];

    /// A reference to a Secret keeps only its name.
    fn prepare(account: &mut ServiceAccountMut, _: Option<ServiceAccount<'_>>, _: &Context<'_>) {
        for reference in account.secrets().values_mut() {
            *reference =
                Value::Map(reference.get("name").map(|name| ("name", name)).into_iter().collect::<Map>());
        }
    }

    fn warn(account: ServiceAccount<'_>, old: Option<ServiceAccount<'_>>, warnings: &mut Warnings) {
        let enforces =
            |account: ServiceAccount<'_>| account.metadata().annotations().contains_key(ENFORCE_MOUNTABLE);
        if enforces(account) && !old.is_some_and(enforces) {
            warnings.at(
                account.metadata().annotations().at(ENFORCE_MOUNTABLE),
                "deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets",
            );
        }
    }
}
