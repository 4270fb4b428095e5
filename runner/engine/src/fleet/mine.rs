//! `mine.get`: one function's answer from every matching host of the roster, or no answer at all.

use std::sync::Arc;

use saltern_contract::Args;
use saltern_model::{Call, Code, Diagnostic, Functions, Map, Value};
use saltern_playbook::{Target, TargetKind};
use tokio::task::block_in_place;

use super::Fleet;
use super::functions::Tree;
use super::host::{Host, HostError};
use super::link::Route;
use super::once::Once;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    target: String,
    target_type: String,
    function: String,
    tree: Tree,
    undeclared: bool,
    /// As `mine_functions` would give them, in place of what it does give.
    arguments: Option<Value>,
}

/// Answers are kept for the run, so that every host sees the same ones.
#[derive(Default)]
pub(super) struct Mine(Once<Question, Result<Kept, Diagnostic>>);

/// The answers by host, and the warnings.
type Kept = (Arc<Value>, Vec<Diagnostic>);

#[derive(Default)]
struct Gathered {
    answers: Map,
    warnings: Vec<Diagnostic>,
}

impl Mine {
    pub(super) async fn get(
        &self,
        fleet: &Arc<Fleet>,
        functions: &dyn Functions,
        asker: &str,
        args: &Args,
        tree: Tree,
    ) -> Result<Arc<Value>, Diagnostic> {
        let question =
            Question { undeclared: args.flag("undeclared"), ..Question::read(args, tree) };
        let gathering = async {
            let Gathered { answers, warnings } = gather(fleet, question.clone()).await?;
            Ok((Arc::new(answers.into()), warnings))
        };
        let (answers, warnings) = self.0.get(question.clone(), gathering).await?;
        warnings.into_iter().for_each(|warning| functions.warn(warning));
        if !args.flag("exclude_minion") {
            return Ok(answers);
        }
        let others =
            answers.as_map().into_iter().flatten().filter(|(id, _)| id.as_str() != Some(asker));
        Ok(Arc::new(Value::map(others.map(|(id, it)| (id.clone(), it.clone())))))
    }
}

impl Question {
    fn read(args: &Args, tree: Tree) -> Self {
        Self {
            target: args.texts("tgt").join(","),
            target_type: args.text("tgt_type").unwrap_or("glob").into(),
            function: args.required_text("fun").into(),
            tree,
            undeclared: true,
            arguments: None,
        }
    }
}

/// `saltutil.cmd`, whose answers are not kept.
pub(super) async fn call_each(
    fleet: &Arc<Fleet>,
    functions: &dyn Functions,
    args: &Args,
    tree: Tree,
) -> Result<Value, Diagnostic> {
    let arguments = Some(Value::list(args.list("arg").iter().chain(args.get("kwarg")).cloned()));
    let Gathered { answers, warnings } =
        gather(fleet, Question { arguments, ..Question::read(args, tree) }).await?;
    warnings.into_iter().for_each(|warning| functions.warn(warning));
    Ok(Value::map(
        answers.into_iter().map(|(id, it)| (id, Value::map([("ret", it), ("retcode", 0.into())]))),
    ))
}

async fn gather(fleet: &Arc<Fleet>, question: Question) -> Result<Gathered, Diagnostic> {
    let kind = TargetKind::named(&question.target_type)?;
    let target = Target::parse(&question.target, kind, &fleet.project.settings.nodegroups)?;
    let candidates = fleet.candidates(&target);
    let asking = Arc::new((target, question));
    let answers = fleet.each(candidates.iter().cloned(), |fleet, host| {
        let asking = asking.clone();
        async move {
            let answer = ask(&fleet, &host, &asking.0, &asking.1).await;
            host.link.rest().await;
            answer
        }
    });
    let mut gathered = Gathered::default();
    for (host, mut answer) in candidates.iter().zip(answers.await) {
        if matches!(answer, Err(HostError::Failed(_)))
            && let Some((stand_in, warning)) = fleet.stand_in_for(&host.id)?
        {
            answer = ask(fleet, &stand_in, &asking.0, &asking.1).await;
            gathered.warnings.push(warning);
        }
        let answer = answer.map_err(|error| without(&host.id, error))?;
        gathered.answers.extend(answer.map(|answer| (host.id.as_str().into(), answer)));
    }
    if gathered.answers.is_empty()
        && candidates.iter().any(|host| matches!(host.link.route, Route::Local))
    {
        let message =
            format!("`mine.get` has no answer for `{}` from this machine", asking.1.function);
        let hint = "with --local, the function must be under `mine_functions` in the pillar";
        gathered.warnings.push(Diagnostic::warning(Code::EmptyMine, message).hint(hint));
    }
    Ok(gathered)
}

async fn ask(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    target: &Target,
    question: &Question,
) -> Result<Option<Value>, HostError> {
    let (view, _) = host.view(fleet, question.tree).await?;
    if target.matches(&host.id, Some(&view.grains), Some(&view.pillar)) != Some(true) {
        return Ok(None);
    }
    let name = question.function.as_str();
    let in_roster = host.mine_functions().and_then(|functions| functions.get(name));
    let declared = question
        .arguments
        .as_ref()
        .or(in_roster)
        .or_else(|| view.pillar.get("mine_functions")?.get(name));
    // salt-ssh calls any function, but the mine of masterless Salt has only what is declared.
    if declared.is_none() && !question.undeclared && matches!(host.link.route, Route::Local) {
        return Ok(None);
    }
    let call = declared_call(name, declared.unwrap_or(&Value::Null));
    let spec = fleet.project.registry.function(&call.function);
    if !call.function.contains('.')
        || spec.is_some_and(|it| matches!(it.body, saltern_contract::FunctionBody::Engine(_)))
    {
        let message = format!("`{name}` is not one of the `mine_functions` of {}", host.id);
        let hint = "declare it in that host's pillar or roster entry, or narrow the target";
        return Err(vec![Diagnostic::error(Code::UnknownMineFunction, message).hint(hint)].into());
    }
    let answer = block_in_place(|| fleet.project.states.renderer().call(&view, &call));
    // A copy has no spare room, and is kept for the whole run.
    Ok(Some(answer.map_err(|error| vec![error])?.clone()))
}

/// `mine_functions` gives arguments as a map or a list, among which `mine_function` makes the key
/// an alias.
fn declared_call(name: &str, declaration: &Value) -> Call {
    let mut call = Call { function: name.into(), ..Call::default() };
    declaration.items().iter().for_each(|argument| call.add_argument(argument));
    if let Some(function) = call.named.shift_remove("mine_function") {
        call.function = function.to_string();
    }
    call
}

fn without(host: &str, error: HostError) -> Diagnostic {
    match &error {
        HostError::Invalid(found)
            if let Some(error) = found.iter().find(|found| found.is_error()) =>
        {
            error.clone()
        }
        other => {
            let message = format!("`mine.get` has no answer from {host}: {}", other.describe());
            Diagnostic::error(Code::PeerUnreachable, message).hint(format!(
                "a partial answer would drop {host} from its peers' files: bring it back, take it out of the roster, or use its saved facts with --facts DIR"
            ))
        }
    }
}
