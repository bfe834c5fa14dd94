//! IP addresses and ranges. Fields older than 1.33 also take spellings that parsers disagree on,
//! with a warning: leading zeros, and IPv4 written as IPv6.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use keelson_types::view::Text;

use super::{Verdict, Warnings, dns_subdomain, is_made_of, must};

/// Reads an address as the older fields do. Leading zeros are decimal, and `::ffff:1.2.3.4` is IPv4.
pub fn parse_ip(text: &str) -> Option<IpAddr> {
    parse_as_written(text).map(|address| address.to_canonical())
}

/// Reads a range as the older fields do. The address keeps any bits past the prefix.
pub(crate) fn parse_cidr(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    let (address, length) = (parse_as_written(address)?, parse_number::<u8>(length)?);
    match (address, address.to_canonical()) {
        (IpAddr::V6(_), mapped @ IpAddr::V4(_)) if length >= 96 => IpNet::new(mapped, length - 96).ok(),
        _ => IpNet::new(address, length).ok(),
    }
}

fn parse_as_written(text: &str) -> Option<IpAddr> {
    if let Ok(address) = text.parse() {
        return Some(address);
    }
    let Some((groups, last)) = text.rsplit_once(':') else { return parse_padded_v4(text).map(IpAddr::V4) };
    let unpadded = |group: &str| u16::from_str_radix(group, 16).ok().filter(|_| !group.starts_with('+'));
    let respell =
        |group: &str| unpadded(group).map_or_else(|| group.to_owned(), |number| format!("{number:x}"));
    let last = parse_padded_v4(last).map_or_else(|| respell(last), |address| address.to_string());
    let groups: Vec<_> = groups.splitn(9, ':').map(respell).chain([last]).collect();
    groups.join(":").parse::<Ipv6Addr>().ok().map(IpAddr::V6)
}

fn parse_padded_v4(text: &str) -> Option<Ipv4Addr> {
    let octets: Option<Vec<u8>> = text.splitn(4, '.').map(parse_number).collect();
    <[u8; 4]>::try_from(octets?).ok().map(Ipv4Addr::from)
}

fn parse_number<T: std::str::FromStr>(digits: &str) -> Option<T> {
    digits.parse().ok().filter(|_| is_made_of(digits, |byte| byte.is_ascii_digit()))
}

/// An address in one of the older fields.
pub(crate) fn ip(text: &str) -> Verdict {
    must(parse_ip(text).is_some(), "must be a valid IP address, such as 10.9.8.7 or 2001:db8::ffff")
}

/// An address in one of the newer fields, which take one spelling only.
pub(crate) fn canonical_ip(text: &str) -> Result<(), String> {
    ip(text)?;
    spelt_as(text, parse_ip(text))
}

/// A range in one of the newer fields. It has no bits set past its prefix.
pub(crate) fn canonical_cidr(text: &str) -> Result<(), String> {
    cidr(text)?;
    spelt_as(text, parse_cidr(text).map(|range| range.trunc()))
}

/// An address with the length of its network's prefix, such as `10.9.8.7/24`.
pub(crate) fn interface_address(text: &str) -> Result<(), String> {
    cidr(text)?;
    spelt_as(text, parse_cidr(text))
}

fn spelt_as(text: &str, meaning: Option<impl ToString>) -> Result<(), String> {
    match meaning.map(|meaning| meaning.to_string()) {
        Some(canonical) if canonical != text => Err(format!("must be in canonical form ({canonical:?})")),
        _ => Ok(()),
    }
}

pub(crate) fn host_name(text: &str) -> Verdict {
    must(parse_ip(text).is_none(), "must be a DNS name, not an IP address")?;
    dns_subdomain(text)
}

/// A range in one of the older fields.
pub(crate) fn cidr(text: &str) -> Verdict {
    must(parse_cidr(text).is_some(), "must be a valid CIDR value, such as 10.9.8.0/24 or 2001:db8::/64")
}

/// An address that another machine could reach. Sending a Service's traffic to any other would
/// expose what listens on each node, or the cloud's metadata server.
pub(crate) fn routable_ip(text: &str) -> Verdict {
    let Some(address) = parse_ip(text) else { return ip(text) };
    must(!address.is_unspecified(), "may not be unspecified (0.0.0.0, ::)")?;
    must(!address.is_loopback(), "must not be a loopback address")?;
    let (unicast, multicast) = match address {
        IpAddr::V4(v4) => (v4.is_link_local(), matches!(v4.octets(), [224, 0, 0, _])),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[0] & 0xff0f == 0xff02),
    };
    must(!unicast, "must not be a link-local address")?;
    must(!multicast, "must not be a link-local multicast address")
}

/// Whether there is an address of each family.
pub(crate) fn is_dual_stack(addresses: impl Iterator<Item = IpAddr> + Clone) -> bool {
    addresses.clone().any(|address| address.is_ipv4())
        && addresses.into_iter().any(|address| address.is_ipv6())
}

impl Warnings {
    /// Warns if a valid address is spelt oddly.
    pub(crate) fn ip(&mut self, field: Text<'_>) {
        let text = field.get();
        let Some(address) = parse_ip(text) else { return };
        if text.parse() != Ok(address) {
            self.at(
                field,
                format_args!("non-standard IP address {text:?} {WILL_BE_INVALID}: use \"{address}\""),
            );
        } else if address.is_ipv6() && address.to_string() != text {
            self.at(field, format_args!("IPv6 address {text:?} {NOT_CANONICAL} (\"{address}\")"));
        }
    }

    /// Warns if a valid range is spelt oddly.
    pub(crate) fn cidr(&mut self, field: Text<'_>) {
        let text = field.get();
        let Some(written) = parse_cidr(text) else { return };
        let range = written.trunc();
        let ambiguous = range != written;
        if ambiguous {
            let single = IpNet::from(written.addr());
            let choices = format!("should be \"{range}\" or \"{single}\"?");
            self.at(field, format_args!("CIDR value {text:?} is ambiguous in this context ({choices})"));
        }
        let standard = text.split_once('/').is_some_and(|(address, length)| {
            address.parse() == Ok(written.addr()) && length == written.prefix_len().to_string()
        });
        if !standard {
            self.at(
                field,
                format_args!("non-standard CIDR value {text:?} {WILL_BE_INVALID}: use \"{range}\""),
            );
        } else if !ambiguous && range.to_string() != text {
            self.at(field, format_args!("IPv6 CIDR value {text:?} {NOT_CANONICAL} (\"{range}\")"));
        }
    }
}

const WILL_BE_INVALID: &str = "will be considered invalid in a future Kubernetes release";
const NOT_CANONICAL: &str = "should be in RFC 5952 canonical format";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lenient_addresses() {
        for (text, meaning) in [
            ("010.001.0.0255", Some("10.1.0.255")),
            ("::ffff:1.2.3.04", Some("1.2.3.4")),
            ("00002001:DB8::1", Some("2001:db8::1")),
            ("1.2.3", None),
            ("1.2.3.256", None),
            ("1.2.3.+4", None),
            ("fe80::1%eth0", None),
            ("", None),
        ] {
            assert_eq!(parse_ip(text).map(|address| address.to_string()).as_deref(), meaning, "{text}");
        }
        for (text, meaning) in [
            ("10.0.0.1/08", Some("10.0.0.1/8")),
            ("::ffff:1.2.3.0/120", Some("1.2.3.0/24")),
            ("1.2.3.4/33", None),
        ] {
            assert_eq!(parse_cidr(text).map(|range| range.to_string()).as_deref(), meaning, "{text}");
        }
    }

    #[test]
    fn special_addresses_are_not_routable() {
        for text in [
            "0.0.0.0",
            "::",
            "127.1.2.3",
            "::ffff:127.0.0.1",
            "169.254.1.1",
            "fe80::1",
            "224.0.0.9",
            "ff12::1",
        ] {
            assert!(routable_ip(text).is_err(), "{text}");
        }
        assert_eq!(routable_ip("224.0.1.1"), Ok(()));
    }
}
