//! W3C's `traceparent` header.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub(super) trace: u128,
    pub(super) span: u64,
    pub(super) is_sampled: bool,
}

impl Context {
    pub(super) fn root(is_sampled: bool) -> Self {
        Self { trace: fastrand::u128(1..), span: 0, is_sampled }.child()
    }

    pub(super) fn child(self) -> Self {
        Self { span: fastrand::u64(1..), ..self }
    }

    /// A later version may have more parts.
    pub(super) fn parse(header: &str) -> Option<Self> {
        let mut parts = header.split('-');
        let mut hex = |digits| {
            let is_hex = |part: &&str| {
                part.len() == digits && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            };
            u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        let is_valid = version != 0xff && trace != 0 && span != 0 && (version > 0 || parts.next().is_none());
        is_valid.then_some(Self { trace, span, is_sampled: flags & 1 == 1 })
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-0{}", self.trace, self.span, u8::from(self.is_sampled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_header_counts() {
        let good = "00-0123456789abcdef0123456789abcdef-00000000000000ab-01";
        let read = |header: &str| Context::parse(header).map(|context| context.to_string());
        assert_eq!(read(good).unwrap(), good);
        assert_eq!(read(&format!("01{}-more", &good[2..])).unwrap(), good);
        let bad = [
            format!("{good}-more"),
            good.to_uppercase(),
            good.replace("0ab-", "000-"),
            good.replacen("00", "ff", 1),
            good.replacen("00", "+0", 1),
        ];
        for header in bad.iter().map(String::as_str).chain(["", &good[..52]]) {
            assert_eq!(read(header), None, "{header}");
        }
    }
}
