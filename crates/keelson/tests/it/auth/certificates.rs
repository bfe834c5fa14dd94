//! Client CAs and revocation lists that change under open connections.

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType, IsCa,
    KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};

use super::{Folder, eventually};
use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Protocol, config_map, soon, text};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str) -> Authority {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn administrator(cluster: &Cluster, authority: &Authority, serial: u64) -> Endpoint {
    let (mut parameters, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    parameters.distinguished_name.push(DnType::OrganizationName, "system:masters");
    parameters.serial_number = Some(serial.into());
    let certificate = parameters.signed_by(&key, authority).unwrap();
    cluster.endpoint.showing(certificate.into(), key.serialize_pem().as_bytes())
}

fn revocation_list(authority: &Authority, serials: &[u64]) -> String {
    let revoked = |&serial: &u64| RevokedCertParams {
        serial_number: serial.into(),
        revocation_time: date_time_ymd(2020, 1, 1),
        reason_code: None,
        invalidity_date: None,
    };
    let list = CertificateRevocationListParams {
        this_update: date_time_ymd(2020, 1, 1),
        next_update: date_time_ymd(3000, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: serials.iter().map(revoked).collect(),
        key_identifier_method: KeyIdMethod::Sha256,
    };
    list.signed_by(authority).unwrap().pem().unwrap()
}

#[tokio::test]
async fn a_revoked_certificate_loses_its_watches() {
    let (folder, ours, other) = (Folder::new(), authority("ours"), authority("other"));
    let authorities = folder.flag("client-ca-file", &(ours.pem() + &other.pem()));
    let cluster =
        Cluster::start(&[&authorities, &folder.flag("client-crl-file", &revocation_list(&ours, &[]))]).await;
    let (doomed, watch) = (administrator(&cluster, &ours, 200), format!("{CONFIG_MAPS}?watch=true"));
    let clients = [doomed.connect(Protocol::Http1).await, doomed.connect(Protocol::Http2).await];
    let mut watches = Vec::new();
    for client in &clients {
        watches.push(client.get(&watch).begin().await.unwrap());
    }
    let bystander = administrator(&cluster, &other, 200).connect(Protocol::Http2).await;
    let mut undisturbed = bystander.get(&watch).lines().await;

    folder.write("client-crl-file", &(revocation_list(&other, &[1]) + &revocation_list(&ours, &[200])));
    for watch in watches {
        assert_eq!(watch.status(), 200);
        assert!(soon(http_body_util::BodyExt::collect(watch.into_body())).await.is_err());
    }
    doomed.connect(Protocol::Http2).await.get(CONFIG_MAPS).send().await.expect(401);
    let sibling = administrator(&cluster, &ours, 201).connect(Protocol::Http2).await;
    sibling.create(CONFIG_MAPS, &config_map("a", "")).await;
    assert!(undisturbed.next().await.is_some());
}

#[tokio::test]
async fn a_new_authority_counts_at_once_and_is_published() {
    let (cluster, new) = (Cluster::start(&[]).await, authority("new"));
    let early = administrator(&cluster, &new, 1).connect(Protocol::Http2).await;
    early.get(CONFIG_MAPS).send().await.expect(401);

    std::fs::write(cluster.directory.path().join("pki/ca.crt"), new.pem()).unwrap();
    let path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
    eventually(async || {
        text(&early.get(path).send().await.json(), "data.client-ca-file").contains(&new.pem())
    })
    .await;
    cluster.admin.get(CONFIG_MAPS).send().await.expect(401);
}

#[tokio::test]
async fn a_revocation_list_from_a_namesake_stops_the_start() {
    let folder = Folder::new();
    let authorities = folder.flag("client-ca-file", &authority("ours").pem());
    let lists = folder.flag("client-crl-file", &revocation_list(&authority("ours"), &[1]));
    let error = super::mistakes::refusal(&[&authorities, &lists]).await;
    assert!(error.contains("list 1 is not signed by the CA that it names"), "{error}");
}
