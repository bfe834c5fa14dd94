//! Gives a certificate a subject with several groups. `rcgen` keeps only one attribute of each type.

use rcgen::{KeyPair, SigningKey};
use yasna::models::ObjectIdentifier;

const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
/// After the version, the serial number, the algorithm, the issuer and the validity.
const SUBJECT_POSITION: usize = 5;

/// The same certificate, in DER, with that subject, and signed again by the key that signed it.
pub(super) fn replace(
    certificate: &[u8],
    user: &str,
    groups: &[String],
    signer: &KeyPair,
) -> Option<Vec<u8>> {
    let [signed, algorithm, _] = <[_; 3]>::try_from(split(certificate)?).ok()?;
    let groups = groups.iter().map(|group| attribute(ORGANIZATION, group));
    let mut fields = split(&signed)?;
    *fields.get_mut(SUBJECT_POSITION)? = join(groups.chain([attribute(COMMON_NAME, user)]));
    let signed = join(fields);
    let signature = signer.sign(&signed).ok()?;
    let signature = yasna::construct_der(|der| der.write_bitvec_bytes(&signature, 8 * signature.len()));
    Some(join([signed, algorithm, signature]))
}

fn attribute(name: &[u64], value: &str) -> Vec<u8> {
    yasna::construct_der(|der| {
        der.write_set(|set| {
            set.next().write_sequence(|pair| {
                pair.next().write_oid(&ObjectIdentifier::from_slice(name));
                pair.next().write_utf8_string(value);
            });
        });
    })
}

fn split(sequence: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(sequence, |der| der.collect_sequence_of(|item| item.read_der())).ok()
}

fn join(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    yasna::construct_der(|der| {
        der.write_sequence(|all| items.into_iter().for_each(|item| all.next().write_der(&item)))
    })
}
