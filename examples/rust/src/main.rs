//! Runs the operator on the cluster that `KUBECONFIG` names.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), kube::Error> {
    greeter::run(kube::Client::try_default().await?).await;
    Ok(())
}
