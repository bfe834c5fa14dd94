//! Chains that are trusted, and chains that are not.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, ExtendedKeyUsagePurpose, GeneralSubtree,
    IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints, SanType, date_time_ymd,
};

use super::*;

/// The start of 2030.
const NOW: i64 = 1_893_456_000;

struct Made {
    der: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
}

type Edit = fn(&mut CertificateParams);

fn key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn make(name: &str, key: KeyPair, parent: Option<&Made>, edit: impl FnOnce(&mut CertificateParams)) -> Made {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    edit(&mut params);
    let signed =
        parent.map_or_else(|| params.self_signed(&key), |parent| params.signed_by(&key, &parent.issuer));
    Made { der: signed.unwrap().into(), issuer: Issuer::new(params, key) }
}

fn ca(name: &str, parent: Option<&Made>, edit: Edit) -> Made {
    make(name, key(), parent, |params| {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(params);
    })
}

fn client(parent: &Made, edit: Edit) -> Made {
    make("ann", key(), Some(parent), edit)
}

fn verify(
    root: &Made,
    chain: &[&CertificateDer<'static>],
) -> Result<Verified<Option<Arc<UserInfo>>>, Rejection> {
    let chain: Vec<_> = chain.iter().copied().cloned().collect();
    Authorities(vec![root.der.to_vec()]).verify(&chain, None, NOW, |leaf| user(leaf, true))
}

/// `expected` is the user's name, or a part of the rejection.
#[track_caller]
fn check(root: &Made, chain: &[&CertificateDer<'static>], expected: &str) {
    match verify(root, chain).and_then(|verified| verified.at(NOW).cloned()) {
        Ok(user) => assert_eq!(user.map(|user| user.name.clone()).unwrap_or_default(), expected),
        Err(why) => assert!(expected.contains(' ') && why.contains(expected), "{why}"),
    }
}

fn expired(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2029, 1, 1);
}

fn for_servers(params: &mut CertificateParams) {
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
}

fn unknown_critical(params: &mut CertificateParams) {
    let mut extension = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
    extension.set_criticality(true);
    params.custom_extensions.push(extension);
}

fn only_in_example(params: &mut CertificateParams) {
    let domain = |name: &str| vec![GeneralSubtree::DnsName(name.into())];
    params.name_constraints = Some(NameConstraints {
        permitted_subtrees: domain("example"),
        excluded_subtrees: domain("no.example"),
    });
}

fn named(params: &mut CertificateParams, host: &str) {
    params.subject_alt_names = vec![SanType::DnsName(host.try_into().unwrap())];
}

#[test]
fn root_intermediate_and_leaf() {
    let plain: Edit = |_| {};
    let cases: [(Edit, Edit, Edit, &str); 19] = [
        (plain, plain, plain, "ann"),
        (plain, plain, |p| p.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth], "ann"),
        (plain, plain, |p| _ = p.distinguished_name.remove(DnType::CommonName), ""),
        (plain, plain, expired, "has expired"),
        (plain, expired, plain, "has expired"),
        (expired, plain, plain, "has expired"),
        (plain, plain, for_servers, "excludes client authentication"),
        (plain, for_servers, plain, "excludes client authentication"),
        (plain, plain, unknown_critical, "critical extension"),
        (plain, unknown_critical, plain, "critical extension"),
        (plain, |p| p.is_ca = IsCa::NoCa, plain, "is not a CA"),
        (plain, |p| p.is_ca = IsCa::ExplicitNoCa, plain, "is not a CA"),
        (|p| p.is_ca = IsCa::NoCa, plain, plain, "is not a CA"),
        (plain, |p| p.key_usages = vec![KeyUsagePurpose::DigitalSignature], plain, "may not sign"),
        (|p| p.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)), plain, plain, "longer than"),
        (plain, |p| p.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)), plain, "ann"),
        (only_in_example, plain, |p| named(p, "a.EXAMPLE"), "ann"),
        (only_in_example, plain, |p| named(p, "counterexample"), "may not issue"),
        (plain, only_in_example, |p| named(p, "a.no.example"), "may not issue"),
    ];
    for (edit_root, edit_intermediate, edit_leaf, expected) in cases {
        let root = ca("root", None, edit_root);
        let intermediate = ca("intermediate", Some(&root), edit_intermediate);
        check(&root, &[&client(&intermediate, edit_leaf).der, &intermediate.der], expected);
    }
}

#[test]
fn other_authorities() {
    let (root, other, namesake) =
        (ca("root", None, |_| {}), ca("other", None, |_| {}), ca("root", None, |_| {}));
    check(&root, &[&client(&other, |_| {}).der, &other.der], "unknown authority");
    check(&root, &[&client(&namesake, |_| {}).der], "not its issuer's");
    check(&root, &[&CertificateDer::from(vec![0x30, 0])], "is malformed");
    check(&root, &[&root.der], "root");
}

#[test]
fn every_curve_signs() {
    for algorithm in [&rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ECDSA_P521_SHA512, &rcgen::PKCS_ED25519] {
        let key = KeyPair::generate_for(algorithm).unwrap();
        let root = make("root", key, None, |p| p.is_ca = IsCa::Ca(BasicConstraints::Unconstrained));
        check(&root, &[&client(&root, |_| {}).der], "ann");
    }
}

#[test]
fn the_search_is_bounded() {
    let (root, shared) = (ca("root", None, |_| {}), key().serialize_pem());
    let twin = |serial: u64| {
        make("twin", KeyPair::from_pem(&shared).unwrap(), None, |params| {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.serial_number = Some(serial.into());
        })
    };
    let twins: Vec<_> = (1..=20).map(twin).collect();
    let leaf = client(&twins[0], |_| {});
    let chain: Vec<_> = [&leaf].into_iter().chain(&twins).map(|made| &made.der).collect();
    check(&root, &chain[..16], "too many paths");
    check(&root, &chain, "over 16 certificates");
}

#[test]
fn validity_is_checked_at_each_use() {
    let root = ca("root", None, |p| p.not_after = date_time_ymd(2030, 1, 3));
    let verified =
        verify(&root, &[&client(&root, |p| p.not_before = date_time_ymd(2030, 1, 2)).der]).unwrap();
    assert_eq!([0, 1, 3].map(|days| verified.at(NOW + days * 86_400).is_ok()), [false, true, false]);
}

#[test]
fn the_subject_is_the_user() {
    let root = ca("root", None, |_| {});
    let leaf = client(&root, |params| {
        params.distinguished_name.push(DnType::OrganizationName, "dev");
        params.distinguished_name.push(DnType::CustomDnType(vec![1, 3, 6, 1, 4, 1, 57683, 2]), "7");
    });
    let user = verify(&root, &[&leaf.der]).unwrap().proof.unwrap();
    assert_eq!((user.uid.as_str(), user.groups.join(" ").as_str()), ("7", "dev system:authenticated"));
    assert_eq!(user.extra[CREDENTIAL_ID][0].strip_prefix("X509SHA256=").unwrap().len(), 64);
}

/// Signs a certificate again without its version, which makes it version 1. It must have no extension.
fn version_1(made: &Made, signer: &Made) -> CertificateDer<'static> {
    let sequence = |body: &[u8]| match u8::try_from(body.len()) {
        Ok(length) => [&[0x30, 0x81, length], body].concat(),
        Err(_) => [&[0x30, 0x82], &(body.len() as u16).to_be_bytes()[..], body].concat(),
    };
    let original = parse(&made.der).unwrap();
    let (_, fields) = x509_parser::asn1_rs::Any::from_der(original.tbs_certificate.as_ref()).unwrap();
    let signed = sequence(fields.data.strip_prefix(&[0xA0, 3, 2, 1, 2]).unwrap());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, signer.issuer.key().serialized_der());
    let signature = key.unwrap().sign(&SystemRandom::new(), &signed).unwrap();
    let ecdsa_with_sha256 = [0x30, 10, 6, 8, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 2];
    let bits = [3, signature.as_ref().len() as u8 + 1, 0];
    let der = sequence(&[&signed[..], &ecdsa_with_sha256, &bits, signature.as_ref()].concat());
    assert_eq!(parse(&der).unwrap().version().0, 0);
    der.into()
}

#[test]
fn version_1_may_be_a_client_or_a_root_but_not_an_intermediate() {
    let mut root = ca("root", None, |p| p.is_ca = IsCa::NoCa);
    root.der = version_1(&root, &root);
    let leaf = client(&root, |_| {});
    check(&root, &[&version_1(&leaf, &root)], "ann");
    let below = make("admin", key(), Some(&leaf), |_| {});
    check(&root, &[&below.der, &version_1(&leaf, &root)], "is not a CA");
}
