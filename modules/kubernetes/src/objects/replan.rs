//! What has to come before an apply that would not do by itself: taking fields over, or deleting.

use std::time::Duration;

use saltern_contract::Failure;
use saltern_transport::kube::{ApiError, Edit};
use serde_json::Value as Json;

use super::absent::Deletion;
use super::ownership::{self, Paths, is_kubectl_applys, is_ours, owned};
use super::preview::{Goal, ObjectChange, Trial, explain};
use crate::diff;
use crate::json::{self, text};

const DELETION_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum First {
    /// A patch of `managedFields`.
    TakeOver(Json),
    Delete(Deletion),
}

impl Trial<'_> {
    fn forces(&self) -> bool {
        matches!(self.goal, Goal::Present { force: true, .. })
    }

    /// What `kubectl apply` has set and the manifest lacks goes, as with `kubectl apply --server-side`.
    /// The server cannot try two writes in a row, so it is shown what the two would leave.
    pub async fn take_from_kubectl(&self, applied: ObjectChange) -> Result<ObjectChange, Failure> {
        let Some(stored) = applied.before.as_deref().filter(|_| self.forces()) else {
            return Ok(applied);
        };
        let (taken, after) = (ownership::kubectls(stored), applied.after.as_ref());
        if taken.is_empty() || !matches!(*applied.edit, Edit::Apply { .. }) {
            return Ok(applied);
        }
        let kept =
            &owned(after, |it| !is_kubectl_applys(it, after)) | &(&owned(after, |_| true) - &taken);
        let pruned = ownership::without(after, &taken, &kept);
        let (after, uncertain) = match diff::essence(&pruned) == diff::essence(after) {
            true => (pruned, None),
            false => match self.cluster.dry_run(&self.id, &Edit::Replace(pruned.clone())).await {
                Ok(defaulted) => (defaulted, None),
                Err(error) if error.status() == Some(422) => {
                    return self.replace(stored, error).await;
                }
                Err(error) => (pruned, Some(format!("the server's dry run said: {}", error.said))),
            },
        };
        let first = Some(First::TakeOver(ownership::taking_over(stored, &taken, &Paths::new())));
        let object = self.object(Some(stored.clone()), after, Edit::clone(&applied.edit));
        Ok(ObjectChange { first, uncertain, warnings: applied.warnings, ..object })
    }

    /// The server calls the applied object invalid. A default of its own may stand in the way, such
    /// as `rollingUpdate` for `type: Recreate`, or a field that kubectl has set.
    pub async fn after_refusal(
        &self,
        stored: &Json,
        error: ApiError,
    ) -> Result<ObjectChange, Failure> {
        let not_asked = |field: &String| ownership::not_in_manifest(field, stored, &self.manifest);
        let (defaults, taken): (Paths, _) =
            (error.fields.iter().flat_map(not_asked).collect(), ownership::kubectls(stored));
        if self.forces() && !(defaults.is_empty() && taken.is_empty()) {
            let others =
                &owned(stored, |it| !is_ours(it) && !is_kubectl_applys(it, stored)) - &defaults;
            let dropped = &(&owned(stored, is_ours) | &taken) | &defaults;
            let mut object = ownership::without(stored, &dropped, &others);
            json::merge(&mut object, &self.manifest);
            if let Ok((after, warnings)) =
                self.cluster.dry_run_with_warnings(&self.id, &Edit::Replace(object)).await
            {
                let is_in_a_list = |path: &Vec<String>| {
                    path.first().is_some_and(|it| it != "f:status")
                        && path.iter().any(|it| !it.starts_with("f:"))
                };
                let uncertain = others
                    .iter()
                    .any(is_in_a_list)
                    .then(|| "list items set by other field managers may remain".into());
                let first =
                    Some(First::TakeOver(ownership::taking_over(stored, &taken, &defaults)));
                let object = self.object(Some(stored.clone()), after, self.best_edit(Some(stored)));
                return Ok(ObjectChange { first, uncertain, warnings, ..object });
            }
        }
        self.replace(stored, error).await
    }

    /// If the manifest would do for a new object, it changes what cannot change. The server checks a
    /// new object before it finds that the name is taken.
    async fn replace(&self, stored: &Json, error: ApiError) -> Result<ObjectChange, Failure> {
        let as_new = self.cluster.dry_run(&self.id, &Edit::Create(self.manifest.clone())).await;
        if !as_new.is_err_and(|it| it.is_conflict() || it.said.contains("already allocated")) {
            return Err(explain(&error));
        }
        if !matches!(self.goal, Goal::Present { recreate: true, .. }) {
            let advice = "or set `recreate: true` to delete and recreate it";
            return Err(Failure::new(format!("{error}, {advice}")));
        }
        let uid = text(&stored["metadata"]["uid"]).into();
        let first = Some(First::Delete(Deletion {
            id: self.id.clone(),
            uid,
            wait: Some(DELETION_TIMEOUT),
        }));
        let object = self.object(Some(stored.clone()), self.manifest.clone(), self.best_edit(None));
        Ok(ObjectChange { first, differs: true, ..object })
    }
}
