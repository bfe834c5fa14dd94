//! How long a person waits for kubectl. The floor is what it takes to start and to print its own version.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::contender::Contender;
use crate::bench::format::Format;
use crate::bench::load::{each, percentile};
use crate::bench::objects::NAMESPACE;
use crate::bench::objects::stack;
use crate::bench::report::Figure;
use crate::bench::run::Run;
use crate::cluster::USER_TOKEN;

const RUNS: usize = 3;

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let (run, options) = (contender.start().await?, contender.options);
    run.grant_cluster().await?;
    let pods = options.share(1000);
    each(pods, async |index| run.add_running_pod(index).await).await?;
    let mut objects = 0;
    for number in 0..RUNS {
        // From this number on, a chart has no CRD.
        let chart = stack::chart(stack::DEFINITIONS + number, &mut options.random(number)).objects;
        objects = chart.len();
        let documents: Result<Vec<_>> = chart.iter().map(|object| Format::Yaml.encode(object)).collect();
        fs::write(run.cluster.file(&format!("chart-{number}.yaml")), documents?.join(&b"---\n"[..]))?;
    }
    run.settle().await?;

    let floor = Some(median(&run, "version --client", "Client Version", 1)?.as_secs_f64());
    for (id, size, arguments, expected, lines) in [
        ("kubectl/get", pods, "get pods", " Running ", pods),
        (
            "kubectl/apply",
            objects,
            "apply --server-side --filename=chart-#.yaml",
            "serverside-applied",
            objects,
        ),
        ("kubectl/explain", 0, "explain deployment.spec.template", "FIELD: template", 1),
    ] {
        if contender.wants(id) {
            let figure = Figure::from(median(&run, arguments, expected, lines)?).sized(size);
            contender.record(id, Figure { floor, ..figure })?;
        }
    }
    Ok(())
}

/// Each run has an empty cache, and `#` in `arguments` is its number.
fn median(run: &Run<'_>, arguments: &str, expected: &str, lines: usize) -> Result<Duration> {
    let (program, config) =
        (crate::stock::programs()?.join("kubectl"), run.cluster.kubeconfig(USER_TOKEN, NAMESPACE)?);
    let mut times = Vec::new();
    for number in 0..RUNS {
        let (mut kubectl, cache) = (Command::new(&program), tempfile::tempdir_in(&run.options.scratch)?);
        kubectl
            .current_dir(run.cluster.file(""))
            .env("KUBECONFIG", &config)
            .env("KUBECACHEDIR", cache.path());
        let began = Instant::now();
        let output = kubectl.args(arguments.replace('#', &number.to_string()).split(' ')).output()?;
        times.push(began.elapsed());
        ensure!(output.status.success(), "kubectl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        let found = String::from_utf8(output.stdout)?.matches(expected).count();
        ensure!(found == lines, "kubectl {arguments} printed {expected:?} {found} times, not {lines}");
    }
    percentile(50, times)
}
