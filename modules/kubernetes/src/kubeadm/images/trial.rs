//! `components_accept_flags`: each new image, asked about the flags that kubeadm will give it.

use async_trait::async_trait;
use saltern_cluster::static_pod::StaticPod;
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, Observed, Outcome, Rule, Signature, StateSpec,
    WARNING, Writer, unchecked,
};
use saltern_transport::{Request, quote};

use crate::check;
use crate::kubeadm::ask::kubeadm::{Written, declare};
use crate::kubeadm::ask::reason_in;
use crate::kubeadm::installation::{API_SERVER, Inspect, PATH};

/// It ends a start once all the flags are validated, which `--version` does not wait for.
const NO_PORT: &str = "--secure-port=0";

pub fn components_accept_flags() -> StateSpec {
    let signature = Signature::new(
        "Runs each new image of the control plane, with ctr or podman and no network, just far enough to learn whether it accepts the flags and feature gates that kubeadm will give it. A dry run runs none.",
    );
    Rule { check: |args| check::version(args).map(drop), needs: |_| Vec::new(), decide }
        .state(declare(check::with_version(signature)))
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (host, written) = (facts.host(&Inspect)?, Written::by_target(args, facts)?);
    let pods = host.manifests.keys().map(|name| (name.clone(), written.file(name).map(StaticPod)));
    let trial = Trial {
        pods: pods.collect(),
        has_ctr: host.path("ctr").is_some(),
        advice: "Fix that in kubeadm-config or in the patch, and resume.",
    };
    Ok(Change::new("would try the flags on the new images", "tried the flags on the new images")
        .action(trial)
        .into())
}

pub struct Trial {
    pub pods: Vec<(String, Result<StaticPod, String>)>,
    pub has_ctr: bool,
    /// What to do about an objection.
    pub advice: &'static str,
}

impl Trial {
    /// What it printed, unless it succeeded.
    async fn run(
        &self,
        writer: &Writer,
        pod: &StaticPod,
        words: &[&str],
    ) -> Result<Option<String>, Failure> {
        let (image, words) = (
            quote(pod.image()),
            words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
        );
        let mounts =
            pod.host_paths().filter(|_| words.contains(NO_PORT)).map(|(inside, outside)| {
                let mount = match self.has_ctr {
                    true => {
                        format!("--mount=type=bind,src={outside},dst={inside},options=rbind:ro")
                    }
                    false => format!("--volume={outside}:{inside}:ro"),
                };
                format!("[ ! -e {} ] || set -- \"$@\" {}\n", quote(outside), quote(&mount))
            });
        let run = match self.has_ctr {
            true => format!(r#"ctr -n k8s.io run --rm "$@" {image} "saltern-$$-$(date +%s)""#),
            false => {
                format!(r#"podman run --rm --pull=never --network=none --entrypoint= "$@" {image}"#)
            }
        };
        let script = format!(
            "{PATH}set --\n{}timeout 120 {run} {words} 2>&1 </dev/null",
            mounts.collect::<String>()
        );
        let output = writer.run(Request::new(script).leaves_no_process()).await?;
        Ok((!output.succeeded()).then(|| output.text()))
    }

    /// What the component objects to. The inner error is why it could not be asked.
    async fn objection(
        &self,
        writer: &Writer,
        name: &str,
        pod: &StaticPod,
    ) -> Result<Result<Option<String>, String>, Failure> {
        let line = pod.command_line();
        let with = |last| [&line[..], &[last]].concat();
        if let Some(said) = self.run(writer, pod, &with("--version")).await? {
            let alone = self
                .run(writer, pod, &[line.first().copied().unwrap_or(name), "--version"])
                .await?;
            return Ok(alone.map_or_else(|| Ok(Some(reason(&said))), |said| Err(reason(&said))));
        }
        if name != API_SERVER {
            return Ok(Ok(None));
        }
        let said = self.run(writer, pod, &with(NO_PORT)).await?.unwrap_or_default();
        Ok(other_objections(&reason(&said)))
    }
}

/// The line that says why it ended, among its log and its usage.
fn reason(said: &str) -> String {
    let marks = ["Error: ", "err=", "flag provided but not defined", "invalid value"];
    let line = said.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
    reason_in(line.or(said.lines().last()).unwrap_or("it failed with no output"))
}

/// Validation lists all its errors in brackets, and one alone without them.
fn other_objections(reason: &str) -> Result<Option<String>, String> {
    match reason.contains("--secure-port 0") {
        true => Ok(reason.starts_with('[').then(|| {
            format!("{reason} (ignore the error about --secure-port: saltern set it for this test)")
        })),
        false => Err(format!("it exited before validating all the flags: {reason}")),
    }
}

#[async_trait]
impl Action for Trial {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let mut problems = Vec::new();
        for (name, pod) in &self.pods {
            let answer = match pod {
                Ok(pod) => self.objection(writer, name, pod).await?,
                Err(cause) => Err(cause.clone()),
            };
            match answer {
                Ok(objection) => problems
                    .extend(objection.map(|it| format!("the new {name} would not start: {it}\n"))),
                Err(cause) => {
                    outcome.comment += &format!(
                        "\n{WARNING}{}",
                        unchecked(format!("the flags on the new {name}"), cause)
                    )
                }
            }
        }
        match problems.concat() {
            none if none.is_empty() => Ok(()),
            all => Err(Failure::new(format!("{all}Nothing has restarted. {}", self.advice))),
        }
    }

    fn simulate(&self, _: &mut Facts) {}
}
