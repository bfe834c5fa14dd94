use super::*;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn spellings() {
    let cases = "0.1=100m 1000m=1 1000=1k 1024Ki=1Mi 1.5Gi=1536Mi 0.5Ki=512 1e3=1e3 12E6=12E6 1E=1E 1n=1n
        0.0000000001=1n -0.0000000001=-1n +1=+1 .5=500m 5.=5. 007=007 1.500=1.500 0Gi=0 -0=0 Ki=0 .=0 1e30=1e30
        100Ei=9223372036854775807 1000E=1e21 1e4=10e3 1e-1=100e-3 1e-99=1e-9 0.1Ki=102400m 0.0001Ki=102400u
        +8Ki=8Ki 1.00000000000000000000000000000000000000001=1000000001n 123456789012345678901=123456789012345678901";
    for (text, expected) in cases.split_whitespace().filter_map(|case| case.split_once('=')) {
        let normal = Quantity::normal_spelling(text).unwrap();
        assert_eq!(normal.as_deref().unwrap_or(text), expected, "{text}");
        assert_eq!(quantity(expected), quantity(text), "{text}");
    }
}

#[test]
fn refusals() {
    for text in ["", "1GB", "1ki", "1K", "1.2.3", "1 Gi", " 1", "1e", "1e1.5", "Pi", "--1", "é"] {
        assert_eq!(Quantity::parse(text), Err(QuantityError::Malformed), "{text}");
    }
    for text in ["1e9999999999", "1e-9999999", &"1".repeat(37)] {
        assert_eq!(Quantity::parse(text), Err(QuantityError::OutOfRange), "{text}");
    }
}

#[test]
fn arithmetic() {
    for (a, b, sum, difference) in [
        ("1Gi", "512Mi", "1536Mi", "512Mi"),
        ("0", "1Ki", "1Ki", "-1Ki"),
        ("100m", "1", "1100m", "-900m"),
        ("7Ei", "7Ei", "14Ei", "0"),
        ("1e999", "0", "1e999", "1e999"),
    ] {
        assert_eq!((quantity(a) + quantity(b)).to_string(), sum);
        assert_eq!((quantity(a) - quantity(b)).to_string(), difference);
    }
    let ascending = ["-1e999", "-1", "0", "1n", "999m", "1", "1k", "1Ki", "1e99", "2e99", "1e999"];
    assert!(ascending.map(quantity).is_sorted_by(|a, b| a < b));
}

#[test]
fn rounding() {
    assert_eq!(quantity("1001u").round_up(Quantity::MILLI).to_string(), "2m");
    assert_eq!(["1m", "-1m", "1e99", "1Ki"].map(|text| quantity(text).value()), [1, -1, i64::MAX, 1024]);
    assert_eq!(quantity("1.5").milli_value(), 1500);
    assert!(quantity("2000m").is_whole() && !quantity("2001m").is_whole());
}

#[test]
fn what_cannot_be_read_is_not_stored() {
    for text in ["10e999999", "100e999999", "100e1000000"] {
        assert_eq!(Quantity::normal_spelling(text).err(), Quantity::parse(text).err(), "{text}");
    }
}
