//! One host's pillar and its modules' grains: the files, `ext_pillar`, and what is merged over both.

use std::sync::Arc;

use saltern_model::{Call, CallError, Code, Diagnostic, Functions, Map, Value};

use super::{Fleet, Host, HostFunctions, Tree};
use crate::project::load_yaml;

/// Blocks.
pub(super) fn compile(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    grains: &Arc<Value>,
) -> Result<Value, Vec<Diagnostic>> {
    let (project, settings) = (&fleet.project, &fleet.project.settings);
    // A review reports them once, and goes on.
    if !project.refusals.is_empty() && !settings.is_under_review {
        return Err(project.refusals.clone());
    }
    let (merging, overrides) =
        (settings.merging(), fleet.pillar.as_map().cloned().unwrap_or_default());
    let whole = |mut pillar: Map| {
        merging.merge(&mut pillar, overrides.clone());
        Value::from(pillar)
    };
    let seeing = |pillar: &Map| {
        HostFunctions::new(
            fleet.clone(),
            host.clone(),
            Tree::Pillar,
            grains.clone(),
            Arc::new(whole(pillar.clone())),
        )
    };
    let add_external = |pillar: &mut Map| {
        let sources = settings.ext_pillar.iter().flat_map(Value::items);
        sources.into_iter().try_for_each(|source| {
            let data = external(&seeing(pillar), source)
                .map_err(|error| error.at(&project.ext_pillar_place()))?;
            merging.merge(pillar, data);
            Ok::<_, Diagnostic>(())
        })
    };
    // The keys that are merged over it keep their place at the front.
    let mut pillar: Map = overrides.keys().map(|key| (key.clone(), Value::Null)).collect();
    let is_first = settings.ext_pillar_first == Some(true);
    if is_first {
        add_external(&mut pillar)?;
    }
    let files = project.pillar.pillar(&seeing(&pillar).view(), merging)?;
    merging.merge(&mut pillar, files);
    if !is_first {
        add_external(&mut pillar)?;
    }
    Ok(whole(pillar))
}

/// Salt logs a source's failure and goes on without its data, so that defaults take its place.
fn external(functions: &HostFunctions, source: &Value) -> Result<Map, Diagnostic> {
    let Some((name, config)) = source.as_map().filter(|it| it.len() == 1).and_then(Map::first)
    else {
        let error = Diagnostic::error(
            Code::InvalidSetting,
            "an entry of `ext_pillar` is not one name with its settings",
        );
        return Err(error.hint("write `- cmd_json: COMMAND`"));
    };
    let name = name.to_string();
    let mut call = Call::new(&format!("{name}.ext_pillar"), []);
    config.items().iter().for_each(|argument| call.add_argument(argument));
    let data = match name.as_str() {
        "cmd_json" | "cmd_yaml" => of_command(functions, &name, &call)?,
        _ => functions.call(&call).map_err(|error| match error {
            CallError::Failed(error) => error,
            CallError::Unknown => Diagnostic::error(
                Code::UnsupportedSetting,
                format!("saltern does not implement the `ext_pillar` source `{name}`"),
            )
            .hint(format!(
                "fetch its data with `cmd_json`, or give a module `{name}` a function `ext_pillar`"
            )),
        })?,
    };
    as_map(data, &call.function)
}

fn of_command(functions: &HostFunctions, name: &str, call: &Call) -> Result<Value, Diagnostic> {
    let invalid =
        |message: String, hint| Diagnostic::error(Code::InvalidSetting, message).hint(hint);
    let written = call.positional.first().or(call.named.get("command")).and_then(Value::as_str);
    let written = written.ok_or_else(|| {
        invalid(format!("`{name}` has no command"), "write the command after the colon")
    })?;
    let id = &functions.host.id;
    // Nobody knows how the command quotes it.
    if written.contains("%s") && !id.chars().all(|it| it.is_alphanumeric() || "._-@:".contains(it))
    {
        return Err(invalid(
            format!("the id {id:?} cannot safely replace `%s` in a command"),
            "rename the host",
        ));
    }
    let command = written.replace("%s", id);
    let spelled = crate::saved_facts::spell(
        &call.function,
        [("command", &command.as_str().into())].into_iter(),
    );
    functions.fleet.admit_command(id, spelled.clone())?;
    functions.unless_saved(call, spelled, || {
        let text = functions.output_of(&call.function, &command)?;
        let data = if name == "cmd_json" {
            serde_json::from_str(&text).ok()
        } else {
            load_yaml(&text).ok()
        };
        // A parser's message may quote a secret.
        let misread = || {
            Diagnostic::error(
                Code::LookupFailed,
                format!("`{name}` cannot read what `{command}` prints"),
            )
        };
        data.ok_or_else(|| misread().hint("run it by hand; it must print one map"))
    })
}

fn as_map(data: Value, function: &str) -> Result<Map, Diagnostic> {
    match data {
        Value::Map(map) => Ok(map),
        other => Err(Diagnostic::error(
            Code::LookupFailed,
            format!("`{function}` returns {}, not a map", other.kind()),
        )
        .hint("make it return `{}` when it has no data")),
    }
}

/// Blocks. Each source sees `known`, and no pillar.
pub(super) fn module_grains(fleet: &Fleet, host: &Host, known: Map) -> Result<Map, Diagnostic> {
    let (known, nothing) = (Arc::new(known.into()), Arc::new(Map::default().into()));
    let functions =
        HostFunctions::new(Arc::new(fleet.clone()), host.renewed(), Tree::Grains, known, nothing);
    let mut grains = Map::default();
    for source in &fleet.project.grain_sources {
        let answer =
            fleet.project.states.renderer().call(&functions.view(), &Call::new(source, []))?;
        grains.extend(as_map(answer, source)?);
    }
    Ok(grains)
}
