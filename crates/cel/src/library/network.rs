//! IP addresses and CIDR ranges.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Args, Extension, Got, Row};
use crate::cost::Price::{Containment, Parse, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("ip(string) IP", Parse(1), |a| Ok(Extension::Ip(ip(a, 0)?).into())),
    ("isIP(string) bool", Parse(1), |a| Ok(parse_ip(a.str(0)?).is_ok().into())),
    ("ip.isCanonical(string) bool", Parse(2), |a| Ok((*a.str(0)? == ip(a, 0)?.to_string()).into())),
    (".family(IP) int", Unit, |a| Ok(Val::Int(if ip(a, 0)?.is_ipv4() { 4 } else { 6 }))),
    (".isUnspecified(IP) bool", Unit, |a| Ok(ip(a, 0)?.is_unspecified().into())),
    (".isLoopback(IP) bool", Unit, |a| Ok(ip(a, 0)?.is_loopback().into())),
    (".isLinkLocalMulticast(IP) bool", Unit, |a| Ok(is_link_local_multicast(ip(a, 0)?).into())),
    (".isLinkLocalUnicast(IP) bool", Unit, |a| Ok(is_link_local_unicast(ip(a, 0)?).into())),
    (".isGlobalUnicast(IP) bool", Unit, |a| Ok(is_global_unicast(ip(a, 0)?).into())),
    ("cidr(string) CIDR", Parse(1), |a| Ok(Extension::Cidr(cidr(a, 0)?).into())),
    ("isCIDR(string) bool", Parse(1), |a| Ok(parse_cidr(a.str(0)?).is_ok().into())),
    (".ip(CIDR) IP", Unit, |a| Ok(Extension::Ip(cidr(a, 0)?.addr()).into())),
    (".prefixLength(CIDR) int", Unit, |a| Ok(Val::Int(cidr(a, 0)?.prefix_len().into()))),
    (".masked(CIDR) CIDR", Unit, |a| Ok(Extension::Cidr(cidr(a, 0)?.trunc()).into())),
    (".containsIP(CIDR, string) bool", Containment { of_range: false, of_text: true }, contains_ip),
    (".containsIP(CIDR, IP) bool", Containment { of_range: false, of_text: false }, contains_ip),
    (".containsCIDR(CIDR, string) bool", Containment { of_range: true, of_text: true }, contains_cidr),
    (".containsCIDR(CIDR, CIDR) bool", Containment { of_range: true, of_text: false }, contains_cidr),
];

fn parse_ip(text: &str) -> Got<IpAddr> {
    match text.parse::<IpAddr>() {
        Ok(address) if address.to_canonical() == address => Ok(address),
        Ok(_) => Err(failure!("IPv4-mapped IPv6 address {text:?} is not allowed")),
        Err(_) => Err(failure!("{text:?} is not an IP address")),
    }
}

fn parse_cidr(text: &str) -> Got<IpNet> {
    let invalid = || failure!("{text:?} is not an IP address with a prefix length");
    let (address, digits) = text.split_once('/').ok_or_else(invalid)?;
    let length =
        digits.parse::<u8>().ok().filter(|length| length.to_string() == digits).ok_or_else(invalid)?;
    IpNet::new(parse_ip(address)?, length).map_err(|_| invalid())
}

/// An argument that is an address, or the text of one.
fn ip(args: Args<'_>, place: usize) -> Got<IpAddr> {
    let parsed =
        args.extension(place, |it| if let Extension::Ip(address) = it { Some(*address) } else { None });
    parsed.or_else(|_| parse_ip(args.str(place)?))
}

fn cidr(args: Args<'_>, place: usize) -> Got<IpNet> {
    let parsed =
        args.extension(place, |it| if let Extension::Cidr(range) = it { Some(*range) } else { None });
    parsed.or_else(|_| parse_cidr(args.str(place)?))
}

fn contains_ip(args: Args<'_>) -> Outcome {
    Ok(cidr(args, 0)?.contains(&ip(args, 1)?).into())
}

fn contains_cidr(args: Args<'_>) -> Outcome {
    Ok(cidr(args, 0)?.contains(&cidr(args, 1)?).into())
}

fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

fn is_link_local_unicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// Private ranges count as global.
pub fn is_global_unicast(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_broadcast = matches!(address, IpAddr::V4(address) if address.is_broadcast());
    let is_local = address.is_loopback() || is_link_local_unicast(address);
    !(is_broadcast || is_local || address.is_unspecified() || address.is_multicast())
}
