//! What a roll would do, and all that would keep it from starting. It writes nothing.

use std::sync::Arc;

use saltern_cluster::roll::{Member, Membership, Role, Usage, peak_demand};
use saltern_engine::{Applied, Fleet, INTERRUPTED, Report};
use saltern_journal::{JournalScan, Run};
use saltern_model::{Code, Diagnostic, Severity, did_you_mean, list_briefly};
use saltern_orchestrator::{Discovery, LockOptions, Procedure, discovery, scan_journals};
use serde::Serialize;

use super::group_view::{GroupStatus, GroupView, view};
use super::losses::losses;
use super::start;
use crate::config::{Declared, Group, invalid};
use crate::inventory::{Assessed, InstanceParams, Inventory, Machine, Spec, user_data};
use crate::join::JoinToken;
use crate::openstack::{Cloud, InstanceStatus};
use crate::options::RollRequest;
use crate::procedure::RollProcedure;
use crate::reconcile::Operations;

#[derive(Serialize)]
pub struct Preview {
    #[serde(flatten)]
    pub report: Report<Applied>,
    pub groups: Vec<GroupView>,
    /// The id of a roll that has not finished.
    pub unfinished: Option<String>,
    /// Why `--yes` would be refused. The report has them as warnings.
    #[serde(skip)]
    pub obstacles: Vec<Diagnostic>,
    #[serde(skip)]
    pub(super) request: RollRequest,
}

pub async fn preview(fleet: &Arc<Fleet>, request: RollRequest) -> Preview {
    let (groups, unfinished, obstacles) = Default::default();
    let mut preview =
        Preview { report: Report::starting(fleet), groups, unfinished, obstacles, request };
    let looking = fleet.stop().run_until_cancelled(preview.observe(fleet)).await;
    let interrupted = || Diagnostic::error(Code::CloudUnreachable, INTERRUPTED).into();
    let errors = looking.unwrap_or_else(|| Err(interrupted())).err().unwrap_or_default();
    preview.report.note(None, errors);
    preview
}

/// A group that has work to do, and what that is judged by.
struct Due<'a> {
    group: &'a Group,
    spec: Spec,
    assessed: Vec<Assessed<'a>>,
}

impl Preview {
    pub fn has_work(&self) -> bool {
        self.groups.iter().any(|group| group.status != GroupStatus::Ready)
    }

    /// For a preview that is all there is to be.
    pub fn with_warnings(mut self) -> Self {
        let soften =
            |found: &Diagnostic| Diagnostic { severity: Severity::Warning, ..found.clone() };
        self.report.note(None, self.obstacles.iter().map(soften).collect());
        self
    }

    async fn observe(&mut self, fleet: &Arc<Fleet>) -> Result<(), Vec<Diagnostic>> {
        let declared = Declared::read(fleet).await?;
        let chosen = declared.chosen(&self.request)?;
        chosen.iter().try_for_each(|group| group.shape(&self.request).map(drop))?;
        self.request.groups = chosen.iter().map(|group| group.name.clone()).collect();
        self.request.cloudonly |= declared.groups.iter().all(|group| group.role == Role::Bastion);
        let inventory = Inventory::take(fleet, &declared, !self.request.cloudonly).await?;
        let earlier = self.heed_unfinished(fleet).await?;
        self.refuse_unknown_names(&inventory, earlier.as_ref())?;
        let (cloud, mut due) = (declared.cloud()?, Vec::new());
        for group in chosen {
            let spec = Spec::resolve(fleet, &cloud, group).await?;
            let assessed = inventory.assess(group, &spec, &self.request)?;
            let view = view(group, &assessed, &inventory, &declared, &self.request)?;
            due.extend((view.status != GroupStatus::Ready).then_some(Due {
                group,
                spec,
                assessed,
            }));
            self.groups.push(view);
        }
        self.report.note(None, undeclared(&declared, &inventory));
        if due.is_empty() {
            return Ok(());
        }
        let entered = start::with_rolling(fleet, &declared, &self.request)?;
        let discovery = if inventory.has_nodes { discovery(fleet).await? } else { None };
        for due in &due {
            let operations =
                Operations { declared: &declared, group: due.group, request: &self.request };
            operations.render_offline(&entered, &due.spec, &mut Default::default()).await?;
            self.obstacles.extend(due.refusal(&cloud).await?);
            for (kind, loss) in
                losses(&cloud, &inventory, due.group, &due.spec, &due.going()).await?
            {
                match self.request.allow.iter().any(|allowed| allowed == kind) {
                    true => self.report.note(
                        None,
                        vec![Diagnostic { severity: Severity::Warning, hint: None, ..loss }],
                    ),
                    false => self.obstacles.push(loss),
                }
            }
            self.obstacles.extend(due.obstacle(fleet, &inventory, &self.request, &discovery).await);
        }
        self.obstacles.extend(self.shortage(&declared, &due).await?);
        Ok(())
    }

    /// A forced roll that was cut short does not replace again what it has replaced.
    async fn heed_unfinished(
        &mut self,
        fleet: &Arc<Fleet>,
    ) -> Result<Option<RollRequest>, Diagnostic> {
        let has_cluster =
            self.lock_options(LockOptions::default()).names_cluster(fleet).unwrap_or(true);
        let runs = scan_journals(fleet, &mut JournalScan::default(), &[], has_cluster).await?;
        let is_open = |run: &Run| !run.is_finished() && RollProcedure.claims(&run.plan);
        let Some(run) = runs.into_iter().rfind(is_open) else { return Ok(None) };
        self.unfinished = Some(run.id);
        let earlier = RollRequest::of(&run.plan).ok();
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.force) {
            self.request.mark = earlier.mark.clone();
        }
        Ok(earlier)
    }

    pub(super) fn lock_options(&self, lock_options: LockOptions) -> LockOptions {
        LockOptions {
            no_cluster: lock_options.no_cluster || self.request.cloudonly,
            ..lock_options
        }
    }

    /// A server that the unfinished roll was to replace may be gone already.
    fn refuse_unknown_names(
        &self,
        inventory: &Inventory,
        earlier: Option<&RollRequest>,
    ) -> Result<(), Diagnostic> {
        let chosen = inventory.machines.iter().filter(|it| self.request.groups.contains(&it.group));
        let known: Vec<_> = chosen.flat_map(|it| [&it.server.name, &it.server.id]).collect();
        let is_known = |name: &&String| {
            known.contains(name) || earlier.is_some_and(|it| it.replace.contains(name))
        };
        let Some(name) = self.request.replace.iter().find(|name| !is_known(name)) else {
            return Ok(());
        };
        Err(invalid(format!(
            "--replace names `{name}`, which is not a server of the chosen groups"
        ))
        .hint(did_you_mean(name, known).unwrap_or("`saltern roll -v` lists them".into())))
    }

    async fn shortage(
        &self,
        declared: &Declared,
        due: &[Due<'_>],
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let (mut groups, mut with_volumes, mut fullest) = (Vec::new(), Vec::new(), 0);
        for Due { group, spec, assessed } in due {
            let (shape, members) =
                (group.shape(&self.request)?, assessed.iter().map(Assessed::member).collect());
            groups.push((shape, members, spec.usage()));
            if let Some(volume) = &group.boot_volume {
                let new = [1, volume.size.min(u32::MAX.into()) as i64, 0, 0];
                // Only a volume that a roll has made is known to go with its server.
                let member = |it: &Assessed| {
                    let is_alike = !it.machine.is_adopted()
                        && !it.reasons.iter().any(|why| why.contains("boot_volume"));
                    Member { usage: if is_alike { new } else { Usage::default() }, ..it.member() }
                };
                with_volumes.push((shape, assessed.iter().map(member).collect(), new));
            }
            if group.server_group.is_some() {
                let surge = shape.pace.surge.min(
                    assessed.iter().filter(|it| it.is_stale() && !it.machine.is_adopted()).count(),
                );
                fullest = fullest.max((group.size + surge) as u64);
            }
        }
        let demand = peak_demand(groups);
        let [volumes, gibs, ..] = peak_demand(with_volumes);
        if demand == Usage::default() && fullest == 0 && volumes == 0 {
            return Ok(None);
        }
        let quota = declared.cloud()?.quota().await?;
        let [volumes_left, gibs_left] =
            if volumes > 0 { declared.cloud()?.volume_quota().await? } else { [None; 2] };
        let kinds = [
            ("servers", quota.servers),
            ("cores", quota.cores),
            ("MiB of memory", quota.ram),
            ("ports", quota.ports),
            ("volumes", volumes_left),
            ("GiB of volumes", gibs_left),
        ];
        let short = kinds.into_iter().zip(demand.into_iter().chain([volumes, gibs])).filter_map(
            |((kind, left), needed)| {
                let left = left.filter(|left| *left < needed.unsigned_abs())?;
                Some(format!("{kind}: {needed} more needed, {left} left"))
            },
        );
        let crowded = quota.group_members.filter(|most| *most < fullest);
        let crowded = crowded
            .map(|most| format!("members of a server group: {fullest} needed, {most} allowed"));
        let short = short.chain(crowded).collect::<Vec<_>>().join("; ");
        Ok((!short.is_empty()).then(|| {
            Diagnostic::error(
                Code::QuotaShort,
                format!("the project's quota is too small for this roll ({short})"),
            )
            .hint("raise the quota, or lower the surge or the size")
        }))
    }
}

impl Due<'_> {
    /// The servers that may be deleted.
    fn going(&self) -> Vec<&Machine> {
        let may_go = |it: &&Assessed| it.is_stale() || self.assessed.len() > self.group.size;
        self.assessed.iter().filter(may_go).map(|it| it.machine).collect()
    }

    /// What the cloud would refuse only after a server has been drained or deleted.
    async fn refusal(&self, cloud: &Cloud) -> Result<Option<Diagnostic>, Diagnostic> {
        let Self { group, spec, .. } = self;
        if let Some(locked) = self.going().iter().find(|machine| machine.server.is_locked) {
            let hint =
                format!("if it may be deleted, run `openstack server unlock {}`", locked.server.id);
            return Ok(Some(
                group.invalid(format!("has {}, which is locked", locked.server)).hint(hint),
            ));
        }
        let [key, zone] = [&group.key_name, &group.availability_zone].map(Option::as_deref);
        let refusal = cloud
            .boot_refusal(&spec.image, &spec.flavor, group.boot_volume.as_ref(), key, zone)
            .await?;
        Ok(refusal.map(|why| {
            group.invalid(format!("cannot get a new server: {why}")).hint("correct the pillar")
        }))
    }

    async fn obstacle(
        &self,
        fleet: &Arc<Fleet>,
        inventory: &Inventory,
        request: &RollRequest,
        discovery: &Option<Discovery>,
    ) -> Option<Diagnostic> {
        let Self { group, spec, .. } = self;
        if let Some(ip) = inventory.taken_address(group) {
            let problem = format!(
                "has the floating IP {}, which is attached to {}, outside the group",
                ip.address, ip.device
            );
            return Some(group.invalid(problem).hint("detach it there, or correct `floating_ips`"));
        }
        if !inventory.has_nodes {
            let need = match () {
                () if group.has_etcd => "runs etcd members",
                () if group.joins_by_ssh || spec.takes_token => "needs a token for each new server",
                () => return None,
            };
            return Some(
                group
                    .invalid(format!("{need}, so it cannot be rolled without the cluster"))
                    .hint("leave --cloudonly out, or leave the group out with --instance-group"),
            );
        }
        if group.joins_by_ssh && discovery.is_none() {
            return Some(
                group
                    .invalid(
                        "joins with kubeadm, and kube-public/cluster-info is missing or unreadable",
                    )
                    .hint("run `kubeadm init phase bootstrap-token` on a control-plane host"),
            );
        }
        let join_token = Some(JoinToken::sample('a').with(discovery.clone()));
        let sample = InstanceParams { join_token, ..InstanceParams::sample(group, 'a', 'a') };
        if let Err(error) = user_data(fleet, group, &sample).await {
            return Some(
                error.hint("`join.endpoint` and `join.ca_hash` need kube-public/cluster-info"),
            );
        }
        let going = self.going();
        let api = fleet.cluster().server().await.unwrap_or_default();
        let ways = [Some(api.as_str()), discovery.as_ref().map(|it| it.endpoint.as_str())];
        self.unplaced(inventory, request, &going).or_else(|| {
            let machine = going.iter().find(|machine| is_the_way_in(fleet, machine, &ways))?;
            Some(invalid(format!("the API is reached through {}, which this roll would delete", machine.server))
                .hint("reach it through a load balancer, in the kubeconfig and in kubeadm's controlPlaneEndpoint"))
        })
    }

    /// A server whose Node was not found would be deleted without a drain.
    fn unplaced(
        &self,
        inventory: &Inventory,
        request: &RollRequest,
        going: &[&Machine],
    ) -> Option<Diagnostic> {
        let knows_none = inventory.machines.iter().all(|machine| machine.node.is_none());
        let is_unplaced = |it: &&&Machine| {
            let should_have_one = it.server.membership() == Membership::Member
                && it.server.status == InstanceStatus::Active;
            should_have_one
                && it.node.is_none()
                && (knows_none || it.is_adopted())
                && !request.names(it)
        };
        let names: Vec<_> =
            going.iter().filter(is_unplaced).map(|it| it.server.name.clone()).collect();
        (self.group.role != Role::Bastion && !names.is_empty()).then(|| {
            invalid(format!(
                "this cluster has no Node for {}, so nothing could be drained",
                list_briefly(&names)
            ))
            .hint("check the kubeconfig and its context; --replace NAME deletes a server anyway")
        })
    }
}

/// `ways` are addresses of the API, with their ports.
fn is_the_way_in(fleet: &Fleet, machine: &Machine, ways: &[Option<&str>]) -> bool {
    let hosts = ways.iter().flatten().filter_map(|way| {
        let way = way.trim_start_matches("https://");
        Some(way.rsplit_once(':').map_or(way, |(host, _)| host).trim_matches(['[', ']']))
            .filter(|it| !it.is_empty())
    });
    let node = machine.node.as_ref().map(|node| node.name().to_owned());
    let own: Vec<_> =
        machine.addresses().into_iter().chain(node).chain([machine.server.name.clone()]).collect();
    hosts
        .chain(fleet.project.settings.kube_via.as_deref())
        .any(|host| own.iter().any(|its| its == host))
}

fn undeclared(declared: &Declared, inventory: &Inventory) -> Vec<Diagnostic> {
    let strays =
        inventory.machines.iter().filter(|machine| declared.group(&machine.group).is_err());
    let warn = |machine: &Machine| {
        let message = format!(
            "the pillar no longer declares the group `{}`, whose servers are left alone",
            machine.group
        );
        Diagnostic::warning(Code::UndeclaredGroup, message)
            .hint("to delete them, declare it with `size: 0`")
    };
    strays.map(warn).collect()
}
