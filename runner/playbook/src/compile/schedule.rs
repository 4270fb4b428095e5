//! The order in which Salt runs states: down the sorted list, each one after its requisites.

use saltern_model::RequisiteKind::{
    Onchanges, OnchangesAny, Onfail, OnfailAll, OnfailAny, Prereq, Prerequired, Require,
    RequireAny, Watch, WatchAny,
};
use saltern_model::{Code, CompiledState, Diagnostic, Requisite, RequisiteKind};

use super::Findings;
use super::order::Entry;

/// The sequence in which Salt visits a state's requisites.
const VISITS: [RequisiteKind; 11] = [
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    Onfail,
    OnfailAny,
    Onchanges,
    OnchangesAny,
    Prerequired,
    OnfailAll,
];

/// Salt's modules that react to `watch`. For the others it counts as `require`, and comes earlier.
const WATCHERS: [&str; 9] =
    ["cmd", "etcd", "event", "kernelpkg", "module", "mount", "pkg", "service", "test"];

/// One knot can hold very many loops, and the first few say enough.
const MAX_CYCLES: usize = 10;

pub(super) fn run_order(entries: Vec<Entry>, findings: &mut Findings) -> Vec<CompiledState> {
    let marks = vec![[Mark::New; 2]; entries.len()];
    let mut walk = Walk { entries: &entries, marks, order: Vec::new(), cycles: Vec::new() };
    let mut stack = Vec::new();
    for state in (0..entries.len()).filter(|state| !entries[*state].excluded) {
        walk.visit(Step { state, predicts: false }, &mut stack);
    }
    let Walk { order, cycles, marks, .. } = walk;
    findings.diagnostics.extend(cycles);
    let mut places = vec![0; entries.len()];
    let left_out = (0..entries.len()).filter(|state| marks[*state][0] != Mark::Done);
    for (place, state) in order.iter().copied().chain(left_out).enumerate() {
        places[state] = place;
    }
    let mut states: Vec<_> = entries.into_iter().map(|entry| entry.state).collect();
    // In place: a state is large, and most are where they belong. Excluded ones go to the end.
    let mut moves = places.clone();
    for at in 0..states.len() {
        while let Some(to) = moves.get(at).copied().filter(|to| *to != at) {
            states.swap(at, to);
            moves.swap(at, to);
        }
    }
    states.truncate(order.len());
    let requisites = states.iter_mut().flat_map(|state| &mut state.requisites);
    for target in requisites.flat_map(|requisite| &mut requisite.targets) {
        *target = places[*target];
    }
    states
}

/// Running a state, or predicting it for a `prereq`, which needs its other requisites to have run.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    state: usize,
    predicts: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

struct Frame<'a> {
    step: Step,
    /// Reversed, so that the next one is popped.
    needs: Vec<(usize, &'a Requisite)>,
    /// The requisite that is being followed.
    current: Option<&'a Requisite>,
}

struct Walk<'a> {
    entries: &'a [Entry],
    marks: Vec<[Mark; 2]>,
    order: Vec<usize>,
    cycles: Vec<Diagnostic>,
}

impl<'a> Walk<'a> {
    fn mark(&mut self, step: Step) -> &mut Mark {
        &mut self.marks[step.state][usize::from(step.predicts)]
    }

    /// Depth first, on a stack of our own, since a chain may be thousands of states long.
    fn visit(&mut self, start: Step, stack: &mut Vec<Frame<'a>>) {
        self.enter(start, stack);
        while let Some(frame) = stack.last_mut() {
            let step = frame.step;
            let Some((state, requisite)) = frame.needs.pop() else {
                *self.mark(step) = Mark::Done;
                self.order.extend((!step.predicts).then_some(step.state));
                stack.pop();
                continue;
            };
            frame.current = Some(requisite);
            let predicts = requisite.kind == Prereq || (step.predicts && self.is_held_back(state));
            self.enter(Step { state, predicts }, stack);
        }
    }

    /// Whether a state waits for a `prereq` that is being decided now, and so cannot run yet.
    fn is_held_back(&self, state: usize) -> bool {
        let mut earlier = self.entries[state].state.targets(Prerequired);
        earlier.any(|state| self.marks[state].contains(&Mark::Open))
    }

    fn enter(&mut self, step: Step, stack: &mut Vec<Frame<'a>>) {
        let mark = *self.mark(step);
        match mark {
            Mark::New => {
                *self.mark(step) = Mark::Open;
                stack.push(Frame { step, needs: self.needs(step), current: None });
            }
            Mark::Open if self.cycles.len() < MAX_CYCLES => {
                let start = stack.iter().rposition(|frame| frame.step == step).unwrap_or(0);
                self.cycles.push(self.cycle(&stack[start..]));
            }
            _ => {}
        }
    }

    fn needs(&self, step: Step) -> Vec<(usize, &'a Requisite)> {
        let state = &self.entries[step.state].state;
        if state.requisites.is_empty() {
            return Vec::new();
        }
        let mut visits = VISITS;
        if !WATCHERS.contains(&state.module()) {
            visits.swap(1, 2);
        }
        let kinds = visits.into_iter().filter(|kind| !(step.predicts && *kind == Prerequired));
        let requisites =
            kinds.flat_map(|kind| state.requisites.iter().filter(move |each| each.kind == kind));
        requisites
            .flat_map(|each| each.targets.iter().map(move |state| (*state, each)))
            .rev()
            .collect()
    }

    fn cycle(&self, frames: &[Frame]) -> Diagnostic {
        let label = |frame: &Frame| {
            let state = &self.entries[frame.step.state].state;
            format!("`{}: {}`", state.module(), state.id)
        };
        let mut message = String::from("these states wait for each other: ");
        for (frame, requisite) in frames.iter().filter_map(|frame| Some((frame, frame.current?))) {
            message += &format!("{} ({}) -> ", label(frame), requisite.position);
        }
        message.extend(frames.first().map(label));
        let hint = match frames {
            [_] => {
                "a state cannot wait for itself: narrow the glob or `sls`, or name another state"
            }
            _ => "remove one of these requisites",
        };
        let position = frames.last().and_then(|frame| Some(frame.current?.position.clone()));
        Diagnostic { position, ..Diagnostic::error(Code::RequisiteCycle, message).hint(hint) }
    }
}
