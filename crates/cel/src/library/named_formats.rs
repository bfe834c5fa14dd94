//! `format.dns1123Label().validate(text)`, and the other formats that have names.

use keelson_object::names::{dns1035_label, dns1123_label, dns1123_subdomain, label_value, qualified_name};

use super::url::Url;
use super::{Args, Extension, Row};
use crate::cost::Price::{Unit, Validation};
use crate::val::{Outcome, Val};
use crate::{EvalError, formats};

type Check = fn(&str) -> Result<(), &'static str>;

/// Each format has a name, the length of the pattern that it is priced as, and a check.
macro_rules! formats {
    ($($name:literal, $length:literal, $check:expr;)*) => {
        const FORMATS: &[(&str, usize, Check)] = &[$(($name, $length, $check)),*];

        pub(super) const ROWS: &[Row] = &[
            ("format.named(string) optional(NamedFormat)", Unit, |a| Ok(Val::optional(named(a.str(0)?)))),
            (".validate(NamedFormat, string) optional(list(string))", Validation, validate),
            $((concat!("format.", $name, "() NamedFormat"), Unit, |_| named($name).ok_or(EvalError::NoSuchOverload)),)*
        ];
    };
}

formats! {
    "dns1123Label", 30, dns1123_label;
    "dns1123Subdomain", 60, dns1123_subdomain;
    "dns1035Label", 30, dns1035_label;
    "qualifiedName", 60, qualified_name;
    "dns1123LabelPrefix", 30, |text| prefix(text, dns1123_label);
    "dns1123SubdomainPrefix", 60, |text| prefix(text, dns1123_subdomain);
    "dns1035LabelPrefix", 30, |text| prefix(text, dns1035_label);
    "labelValue", 40, label_value;
    "uri", 1103, Url::parse_request;
    "uuid", 70, |text| formats::is_uuid(text).then_some(()).ok_or("does not match the UUID format");
    "byte", 84, |text| formats::is_base64(text).then_some(()).ok_or("invalid base64");
    "date", 71, |text| formats::date(text).map(drop).ok_or("invalid date");
    "datetime", 71, |text| formats::is_date_time(text).then_some(()).ok_or("invalid datetime");
}

pub(super) fn pattern_length(place: usize) -> usize {
    FORMATS.get(place).map_or(1, |(_, length, _)| *length)
}

fn named(name: &str) -> Option<Val> {
    FORMATS.iter().position(|(known, ..)| *known == name).map(|place| Extension::Format(place).into())
}

fn validate(args: Args<'_>) -> Outcome {
    let (.., check) =
        args.extension(0, |it| if let Extension::Format(place) = it { FORMATS.get(*place) } else { None })?;
    Ok(Val::optional(check(args.str(1)?).err().map(|cause| Val::strings([cause]))))
}

/// The start of a name may end in a dash, since more will follow.
fn prefix(text: &str, check: Check) -> Result<(), &'static str> {
    match text.strip_suffix('-').filter(|start| !start.is_empty()) {
        Some(start) => check(&format!("{}a", start.strip_suffix(|_| true).unwrap_or_default())),
        None => check(text),
    }
}
