//! What a template derives from a secret is secret. No filter has to say what it does: each is run
//! once more with the secrets masked, and whatever then differs came from them.

use minijinja::Value;

use super::Data;
use super::fault::Outcome;
use super::recording::unrecorded;
use super::session::Step;
use super::values::{Python, export, import};

pub fn tracking_secrets(
    step: &mut Step,
    arguments: &[Value],
    operation: impl Fn(&mut Step, &[Value]) -> Outcome,
) -> Outcome {
    let result = operation(step, arguments)?;
    let secrets = step.session.host.view.functions.secrets().filter(|it| !it.is_empty());
    let may_hold_text =
        result.as_str().is_some() || result.list().is_some() || result.dict().is_some();
    let Some(secrets) = secrets.filter(|_| may_hold_text) else { return Ok(result) };
    let plain: Vec<_> = unrecorded(|| arguments.iter().map(as_data).collect());
    let masked: Vec<_> =
        plain.iter().map(|it| it.as_ref().map(|it| secrets.mask_value(it))).collect();
    if masked != plain {
        // The next project has yet to learn what is derived here.
        super::reuse::reads::note_unrepeatable();
        // Copies, since an operation may change a list or a map.
        let copy = |(given, masked): (&Value, Option<Data>)| match masked {
            Some(Data::Map(named)) if given.is_kwargs() => {
                let named = named.into_iter().map(|(name, it)| (name.to_string(), import(it)));
                named.collect::<minijinja::value::Kwargs>().into()
            }
            masked => masked.map_or_else(|| given.clone(), import),
        };
        let copies: Vec<_> = arguments.iter().zip(masked).map(copy).collect();
        let control = operation(step, &copies).ok().as_ref().and_then(as_data);
        secrets.add_derived(
            &as_data(&result).unwrap_or_default(),
            &control.unwrap_or_default(),
            || result.text().unwrap_or_default().into(),
        );
    }
    Ok(result)
}

fn as_data(value: &Value) -> Option<Data> {
    if !value.is_kwargs() {
        return export(value).ok();
    }
    let named = value.as_object()?.try_iter_pairs()?;
    named
        .map(|(name, it)| Some((name.to_string().into(), export(&it).ok()?)))
        .collect::<Option<_>>()
        .map(Data::Map)
}
