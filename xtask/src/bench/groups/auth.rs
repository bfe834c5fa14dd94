//! Requests with signed tokens. A server may remember a token, so each kind is measured with new ones too.

use std::cell::RefCell;

use anyhow::Result;
use keelson_object::value;

use super::writes::get_config_map;
use crate::bench::check::text;
use crate::bench::contender::Contender;
use crate::bench::load::{Load, until};
use crate::bench::mock::issuer::Issuer;
use crate::bench::objects::{self, CORE, NAMESPACE, RBAC};
use crate::bench::run::Run;
use crate::cluster::Call;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let mut cluster = contender.cluster()?;
    let issuer = Issuer::start(&mut cluster)?;
    let (run, count) = (Run::start(contender, cluster).await?, contender.options.share(2000));
    run.create_config_map("read", 0).await?;
    let account = format!("system:serviceaccount:{NAMESPACE}:default");
    let binding = objects::binding("RoleBinding", "tokens", "cluster-admin", &[&account, "person"]);
    run.admin.expect(Call::post(format!("{RBAC}/namespaces/{NAMESPACE}/rolebindings"), &binding)).await?;

    let issued = RefCell::new(Vec::new());
    let request = Call::post(format!("{CORE}/serviceaccounts/default/token"), &value!({"spec": {}}));
    run.cpu("auth/issue", Load::exactly(count).needed(), async |_| {
        let answer = run.client.object(request.clone()).await?;
        issued.borrow_mut().push(text(&answer, "status.token")?.to_owned());
        Ok(())
    })
    .await?;
    let signed: Result<_> = (0..count).map(|number| issuer.token("person", number)).collect();

    let get = async |token: &str| get_config_map(&run.client.with_token(token), "read-0").await;
    for (again, new, tokens) in
        [("auth/account", "auth/account-new", issued.take()), ("auth/oidc", "auth/oidc-new", signed?)]
    {
        // On a new connection, since stock closes one on which a token failed.
        until(async || {
            get_config_map(&run.client.with_token(&tokens[0]).reconnected().await?, "read-0").await
        })
        .await?;
        run.cpu(again, Load::timed(7000), async |_| get(&tokens[0]).await).await?;
        run.cpu(new, Load::exactly(count - 1), async |index| get(&tokens[index + 1]).await).await?;
    }
    Ok(())
}
