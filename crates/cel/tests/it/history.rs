//! The first release that takes an expression.

use keelson_cel::{Environment, Type};

#[test]
fn an_expression_is_as_new_as_its_latest_part() {
    let environment = Environment::new().variable("x", Type::DYN);
    for (minor, source) in [
        (0, "x < 1.5 && [1].all(v, v > 0) && isURL(['a'].join())"),
        (29, "1 < 1.5"),
        (29, "x.?a"),
        (29, "x[?'a']"),
        (29, "x.optMap(v, v)"),
        (29, "x.isLessThan(x)"),
        (29, "optional.none()"),
        (30, "sets.contains(x, x)"),
        (31, "isIP(x) && isQuantity(x)"),
        (32, "format.uuid()"),
        (33, "x.all(k, v, true)"),
        (33, "optional.unwrap(x)"),
        (34, "semver(x).isLessThan(x)"),
    ] {
        assert_eq!(environment.compile(source).unwrap().latest_addition().minor, minor, "{source}");
    }
}
