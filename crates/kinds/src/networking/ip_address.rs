//! IPAddresses, each the record that the address in its name is taken.

use keelson_object::Qualified;
use keelson_types::networking::v1::{IPAddress, IPAddressMut};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, join};
use crate::validation::network::canonical_ip;
use crate::validation::{Errors, NameRule, dns_subdomain, path_segment};

pub(crate) struct IpAddresses;

impl Kind for IpAddresses {
    type Object = IPAddressMut;

    const NAME: NameRule = NameRule::PATH_SEGMENT;

    const COLUMNS: &[Printed<Self>] =
        columns![NAME, text("ParentRef", "What holds the address.", parent), AGE.unheaded()];

    fn validate(address: IPAddress<'_>, old: Option<IPAddress<'_>>, _: &Context<'_>, errors: &mut Errors) {
        errors.check_unless_blank(address.metadata().name(), canonical_ip);
        errors.check_unless_blank(address.metadata().generate_name(), canonical_ip);
        let parent = address.spec().parent_ref();
        if errors.set(parent) {
            errors.check_unless_blank(parent.group(), dns_subdomain);
            errors.require(parent.resource(), path_segment);
            errors.require(parent.name(), path_segment);
            errors.check(parent.namespace(), path_segment);
        }
        if let Some(old) = old {
            errors.immutable(parent, old.spec().parent_ref());
        }
    }
}

fn parent(address: IPAddress<'_>) -> String {
    let parent = address.spec().parent_ref();
    let resource = Qualified::new(parent.group().get(), parent.resource().get()).to_string().to_lowercase();
    join(
        [Some(resource.as_str()), parent.namespace().non_empty(), parent.name().option()]
            .into_iter()
            .flatten(),
        "/",
    )
}
