//! kubectl's filters, in kubectl's order.

use std::time::Duration;

use jiff::Timestamp;

use super::Pod;

/// What the admin has allowed.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub ignore_daemonsets: bool,
    /// Take pods that nothing would replace.
    pub force: bool,
    pub delete_emptydir_data: bool,
    /// The same for the pods that these name: see [`Pod::is_named_by`].
    pub allow_emptydir: Vec<String>,
    /// The same for those that are annotated so.
    pub safe_to_evict: bool,
    /// Do not wait for a pod that should have been gone for this long.
    pub skip_wait_for_delete: Option<Duration>,
    /// Delete all pods directly, past their budgets.
    pub disable_eviction: bool,
    /// `namespace/name` of pods to delete directly, past their budgets and these rules.
    pub delete_pods: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Evict,
    Delete,
    Leave,
    /// Why, and after a semicolon what would allow it.
    Refuse(&'static str),
}

impl Rules {
    /// `orphaned`: the pod names a DaemonSet that no longer exists.
    pub fn judge(&self, pod: &Pod, orphaned: bool, now: Timestamp) -> Verdict {
        let named = self.delete_pods.contains(&pod.full_name());
        let is_active = !pod.is_finished();
        let of_daemon_set = is_active && pod.daemon_set().is_some();
        let is_guarded = is_active && !named;
        let is_ignored = of_daemon_set && !orphaned && self.ignore_daemonsets;
        if self.is_overdue(pod, now) || is_ignored || pod.mirror {
            Verdict::Leave
        } else if of_daemon_set && !orphaned {
            Verdict::Refuse("its DaemonSet would recreate it; set `ignore_daemonsets: true`")
        } else if is_guarded && of_daemon_set && !self.force {
            Verdict::Refuse("its DaemonSet is gone, so nothing would replace it; set `force: true`")
        } else if is_guarded && self.keeps_data_of(pod) {
            Verdict::Refuse("its emptyDir data would be lost; set `delete_emptydir_data: true`")
        } else if is_guarded && pod.owner.is_none() && !self.force {
            Verdict::Refuse("nothing would replace it; set `force: true`")
        } else if named || self.disable_eviction {
            Verdict::Delete
        } else {
            Verdict::Evict
        }
    }

    fn keeps_data_of(&self, pod: &Pod) -> bool {
        let is_allowed = self.delete_emptydir_data
            || (self.safe_to_evict && pod.safe_to_evict == Some(true))
            || self.allow_emptydir.iter().any(|entry| pod.is_named_by(entry));
        pod.has_empty_dir && !is_allowed
    }

    pub fn is_overdue(&self, pod: &Pod, now: Timestamp) -> bool {
        let overdue = pod.deleted_at.and_then(|at| Duration::try_from(now.duration_since(at)).ok());
        overdue.zip(self.skip_wait_for_delete).is_some_and(|(overdue, limit)| overdue > limit)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn pod(owner: Option<&str>, phase: &str, volume: Json) -> Pod {
        let owners =
            json!([{"apiVersion": "apps/v1", "kind": owner, "controller": owner.is_some()}]);
        Pod::from_json(&json!({
            "metadata": {"namespace": "a", "name": "b", "ownerReferences": owners},
            "spec": {"volumes": [volume]},
            "status": {"phase": phase},
        }))
    }

    fn judge(rules: &Rules, pod: &Pod) -> Verdict {
        rules.judge(pod, false, "2030-01-01T00:10:00Z".parse().unwrap())
    }

    #[test]
    fn what_would_be_lost_is_refused_unless_the_pod_has_finished() {
        let strict = Rules::default();
        let lenient = Rules { force: true, delete_emptydir_data: true, ..Rules::default() };
        let named = Rules { delete_pods: vec!["a/b".into()], ..Rules::default() };
        let risky =
            [(None, json!({"hostPath": {}})), (Some("ReplicaSet"), json!({"emptyDir": {}}))];
        for (owner, volume) in risky {
            let running = pod(owner, "Running", volume.clone());
            assert!(matches!(judge(&strict, &running), Verdict::Refuse(_)));
            assert_eq!(judge(&lenient, &running), Verdict::Evict);
            assert_eq!(judge(&named, &running), Verdict::Delete);
            assert_eq!(judge(&strict, &pod(owner, "Succeeded", volume)), Verdict::Evict);
        }
    }

    #[test]
    fn an_empty_dir_is_allowed_by_name_label_or_annotation_and_that_allows_nothing_else() {
        let is_evicted = |entry: &str, key: &str, value: &str, is_owned: bool| {
            let pod = Pod::from_json(&json!({
                "metadata": {
                    "namespace": "shop",
                    "name": "web-5d-x",
                    "labels": {"example.test/app": "web", "pod-template-hash": "5d"},
                    "annotations": {format!("cluster-autoscaler.kubernetes.io/{key}"): value},
                    "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d", "controller": is_owned}],
                },
                "spec": {"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]},
            }));
            let allow_emptydir = vec![entry.into()];
            let rules = Rules { allow_emptydir, safe_to_evict: true, ..Rules::default() };
            judge(&rules, &pod) == Verdict::Evict
        };
        for entry in ["shop", "shop/web", "shop/web-5d-x", "example.test/app=web"] {
            assert!(
                is_evicted(entry, "", "", true) && !is_evicted(entry, "", "", false),
                "{entry}"
            );
        }
        for entry in ["web", "other/web", "shop/we", "example.test/app=db"] {
            assert!(!is_evicted(entry, "", "", true), "{entry}");
        }
        assert!(is_evicted("", "safe-to-evict", "true", true));
        assert!(is_evicted("", "safe-to-evict-local-volumes", "b, a", true));
        assert!(!is_evicted("", "safe-to-evict-local-volumes", "a", true));
        assert!(!is_evicted("shop", "safe-to-evict", "false", true));
        assert!(is_evicted("shop/web", "safe-to-evict", "false", true));
    }

    #[test]
    fn a_daemon_sets_pod_stays_unless_the_daemon_set_is_gone() {
        let pod = pod(Some("DaemonSet"), "Running", json!({}));
        let rules = Rules { ignore_daemonsets: true, ..Rules::default() };
        let orphaned = |rules: Rules| rules.judge(&pod, true, Timestamp::UNIX_EPOCH);
        assert!(matches!(judge(&Rules::default(), &pod), Verdict::Refuse(_)));
        assert_eq!(judge(&rules, &pod), Verdict::Leave);
        assert!(matches!(orphaned(rules.clone()), Verdict::Refuse(_)));
        assert_eq!(orphaned(Rules { force: true, ..rules }), Verdict::Evict);
    }

    #[test]
    fn mirror_pods_and_long_overdue_ones_stay() {
        assert_eq!(
            judge(&Rules::default(), &Pod { mirror: true, ..Pod::default() }),
            Verdict::Leave
        );
        let deleted_at = "2030-01-01T00:00:00Z".parse().ok();
        let stuck = Pod { deleted_at, ..pod(Some("Job"), "Running", json!({})) };
        let after = |seconds| Rules {
            skip_wait_for_delete: Some(Duration::from_secs(seconds)),
            ..Rules::default()
        };
        assert_eq!(judge(&after(599), &stuck), Verdict::Leave);
        assert_eq!(judge(&after(601), &stuck), Verdict::Evict);
    }
}
