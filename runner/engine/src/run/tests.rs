use super::*;
use crate::testing::Site;

/// How `b` passes its requisites, given the result of `a`, and whether that is uncertain.
async fn gate(requisite: &str, of_a: StateResult) -> (String, bool) {
    let site = Site::with_main(&format!("a: test.nop\nb: {{test.nop: [{requisite}: [a]]}}"));
    let states = site.check("web1").await.ok().unwrap().playbook.states;
    let mut history = History::default();
    history.end(&of_a);
    let Gate { passage, uncertainty } = history.gate(1, &states);
    let passage = match passage {
        Passage::Run { watched_change: true } => "reacts",
        Passage::Run { watched_change: false } => "runs",
        Passage::Held(result) if result.failed() => "fails",
        Passage::Held(_) => "skipped",
    };
    (passage.into(), uncertainty.is_some())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_requisite_answers_to_each_result() {
    for (requisite, expected) in [
        ("require", ["runs", "runs", "fails"]),
        ("watch", ["runs", "reacts", "fails"]),
        ("onchanges", ["skipped", "runs", "skipped"]),
        ("onfail", ["skipped", "skipped", "runs"]),
    ] {
        let results = [Status::Unchanged, Status::Changed, Status::failed(true)];
        for (status, passage) in results.into_iter().zip(expected) {
            let found = gate(requisite, StateResult::new(status, "")).await;
            assert_eq!(found, (passage.into(), false), "{requisite} after {status:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_rests_on_an_unknown_result_is_uncertain() {
    for requisite in ["require", "onchanges", "onfail"] {
        assert_eq!(gate(requisite, StateResult::unknown("", "why")).await, ("runs".into(), true));
    }
}

#[test]
fn a_refusal_on_uncertain_facts_is_no_failure_but_a_lost_host_is() {
    let uncertain = || Some("a command came first".to_owned());
    let refused = StateResult::failure("no such user").on_facts(uncertain());
    assert_eq!((refused.status, refused.uncertainty), (Status::WouldChange, uncertain()));
    assert!(StateResult::from(Failure::host_lost("gone")).on_facts(uncertain()).host_lost());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_holds_back_what_needs_it_and_failhard_the_rest() {
    let site = Site::with_main(
        "
a: test.fail_without_changes
b: {test.nop: [require: [a]]}
c: test.succeed_with_changes
d: {test.fail_with_changes: [failhard: true]}
e: test.nop",
    );
    let playbook = site.check("web1").await.ok().unwrap().playbook;
    let (fleet, shared) = (&site.fleet, SharedStates::default());
    let run = run_playbook(fleet, &fleet.hosts["web1"], &playbook, &shared, None).await.body;
    let ends: Vec<_> =
        run.states.unpacked().iter().map(|it| (it.result, it.changed, it.blocked)).collect();
    let (ok, failed) = (Some(true), Some(false));
    let expected =
        [(failed, false, false), (failed, false, true), (ok, true, false), (failed, true, false)];
    assert_eq!((ends, run.not_run), (expected.into(), 1));
}
