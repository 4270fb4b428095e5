//! The functions that the engine answers itself, most of them by asking other hosts.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use saltern_contract::{Args, CommandRunner, EngineFunction, Failure, FunctionSpec};
use saltern_model::{Call, CallError, Diagnostic, Functions, Value};
use saltern_transport::{Output, Request};

use super::{HostFunctions, Link, mine};
use crate::project::MINE_GET;

impl HostFunctions {
    pub(super) fn of_engine(
        &self,
        function: EngineFunction,
        call: &Call,
        spec: &FunctionSpec,
        args: &Args,
    ) -> Result<Arc<Value>, Diagnostic> {
        let fleet = &self.fleet;
        let answer = match function {
            _ if self.tree == super::Tree::Grains => {
                let name = &call.function;
                let error = Diagnostic::error(
                    saltern_model::Code::LookupFailed,
                    format!("`{name}` needs the grains, so it cannot be used to compute a grain"),
                );
                Err(error.hint("ask other hosts from `ext_pillar`"))
            }
            EngineFunction::MineGet => {
                return self.wait_for(fleet.mine.get(fleet, self, &self.host.id, args, self.tree));
            }
            EngineFunction::OnOtherHosts => {
                self.lookups.fetch_add(1, Ordering::Relaxed);
                self.wait_for(mine::call_each(fleet, self, args, self.tree))
            }
            EngineFunction::SaltRunner => self.of_runner(call, spec, args),
            EngineFunction::RandomText => {
                random_text(args).inspect(|text| fleet.project.secrets.add(text)).map(Value::from)
            }
            EngineFunction::Kustomize => self.kustomized(args.required_text("source")),
            EngineFunction::ListHosts => {
                Ok(Value::map([("minions", Value::list(fleet.hosts.keys()))]))
            }
        };
        answer.map(Arc::new)
    }

    fn of_runner(
        &self,
        call: &Call,
        spec: &FunctionSpec,
        args: &Args,
    ) -> Result<Value, Diagnostic> {
        let mut inner = Call::new(args.name(), args.list("arg").to_vec());
        inner.add_argument(&args.extra(&spec.signature).into());
        args.get("kwarg").into_iter().for_each(|named| inner.add_argument(named));
        match args.name() {
            "mine.update" => Ok(true.into()),
            MINE_GET => self.call(&inner).or_else(|error| match error {
                CallError::Failed(error) => Err(error),
                CallError::Unknown => Ok(Value::Null),
            }),
            name if !inner.positional.is_empty() || !inner.named.is_empty() => {
                let error = Diagnostic::error(
                    saltern_model::Code::UnsupportedArgument,
                    format!("`{name}` takes no arguments here"),
                );
                Err(error.hint("filter the list that it gives"))
            }
            name => self.unless_saved(call, format!("saltutil.runner(name=\"{name}\")"), || {
                let asking =
                    self.fleet.each(self.fleet.hosts.values().cloned(), |fleet, host| async move {
                        let is_up = host.grains(&fleet).await.is_ok();
                        host.link.rest().await;
                        Ok((host.id.clone(), is_up))
                    });
                let all = self.wait_for(async { Ok(asking.await) })?.into_iter().flatten();
                Ok(Value::list(
                    all.filter(|(_, is_up)| *is_up == (name == "manage.up")).map(|(id, _)| id),
                ))
            }),
        }
    }
}

fn random_text(args: &Args) -> Result<String, Diagnostic> {
    let is_wanted = |it: &char| match it {
        'a'..='z' => args.flag("lowercase"),
        'A'..='Z' => args.flag("uppercase"),
        '0'..='9' => args.flag("digits"),
        _ => args.flag("punctuation"),
    };
    let choices: Vec<_> = args
        .text("chars")
        .map_or_else(|| ('!'..='~').filter(is_wanted).collect(), |it| it.chars().collect());
    let length =
        args.int("length").filter(|length| (0..=4096).contains(length) && !choices.is_empty());
    let unfit = || {
        Diagnostic::error(
            saltern_model::Code::InvalidArgument,
            "`random.get_str` needs some characters, and a length of up to 4,096",
        )
    };
    let draw =
        |_| getrandom::u64().ok().and_then(|it| choices.get((it % choices.len() as u64) as usize));
    let text = (0..length.ok_or_else(unfit)?).map(draw).collect::<Option<_>>();
    text.ok_or_else(|| {
        Diagnostic::error(
            saltern_model::Code::NoRandomness,
            "cannot get random bytes on this machine",
        )
    })
}

#[async_trait::async_trait]
impl CommandRunner for Link {
    async fn run(&self, request: Request) -> Result<Output, Failure> {
        let shell = self
            .shell()
            .await?
            .ok_or_else(|| Failure::new("that host is only known from saved facts"))?;
        Ok(shell.run(request).await?)
    }
}
