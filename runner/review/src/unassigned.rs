//! What no host is given today: other SLS files, releases and rolls. An edit may change them too.

use std::sync::Arc;

use saltern_engine::{Fleet, RUNNER};
use saltern_orchestrator::Procedures;

use crate::rendered_project::{Rendered, RenderedProject};

pub(crate) struct Unassigned {
    /// The SLS files that are edited, or render something else than before.
    pub(crate) changed: Vec<String>,
    pub(crate) releases_differ: bool,
    pub(crate) is_whole: bool,
}

pub(crate) async fn compare(
    fleets: [&Arc<Fleet>; 2],
    hosts: &[String],
    mut names: Vec<String>,
    procedures: Procedures,
) -> Unassigned {
    let [old, new] = fleets;
    let is_edited = |name: &String| {
        new.project
            .path_of(name)
            .is_some_and(|it| new.project.tree.read(&it).ok() != old.project.tree.read(&it).ok())
    };
    let changed = names.iter().filter(|name| is_edited(name)).cloned().collect();
    let mut rest = Unassigned { changed, releases_differ: false, is_whole: true };
    let with_runner = [hosts, &[RUNNER.into()]].concat();
    for procedure in procedures.0 {
        let before = procedure.check_offline(old, &mut names.clone(), true).await;
        let after = procedure.check_offline(new, &mut names, true).await;
        // Files without a plan make sense only with a cloud's answers.
        rest.is_whole &= before.files.is_empty() && after.files.is_empty();
        let sides = [(old, before), (new, after)]
            .map(|(fleet, it)| RenderedProject::of_plans(fleet.clone(), it.plans));
        if sides.iter().any(RenderedProject::has_long_runs) {
            let differs = rest.differ(new, &with_runner, sides).await;
            rest.releases_differ |= differs;
        }
    }
    for name in names {
        let sides =
            fleets.map(|it| RenderedProject::of_apply(it.clone(), std::slice::from_ref(&name)));
        if rest.differ(new, hosts, sides).await && !rest.changed.contains(&name) {
            rest.changed.push(name);
        }
    }
    rest
}

impl Unassigned {
    async fn differ(
        &mut self,
        fleet: &Arc<Fleet>,
        hosts: &[String],
        sides: [RenderedProject; 2],
    ) -> bool {
        let sides = Arc::new(sides);
        let each = fleet.each(hosts.iter().cloned(), |_, id| {
            let sides = sides.clone();
            async move {
                let [old, new] = &*sides;
                let essence = |it: Rendered| (it.is_complete, it.work.digest());
                let (old, new) = (essence(old.render(&id).await?), essence(new.render(&id).await?));
                Ok((new.0, old != new))
            }
        });
        let each: Vec<_> = each.await.into_iter().map(|it| it.unwrap_or((false, false))).collect();
        self.is_whole &= each.iter().all(|(is_whole, _)| *is_whole);
        each.iter().any(|(_, differs)| *differs)
    }
}
