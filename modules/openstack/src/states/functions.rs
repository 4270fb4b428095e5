//! `servers` and `ports`, for templates and `saltern exec`.

use async_trait::async_trait;
use saltern_contract::{Failure, FunctionSpec, Kind, LiveQuestion, Reader, Signature};
use saltern_model::Value;
use serde_json::json;

use super::{CLOUD, Place};

pub fn servers() -> FunctionSpec {
    let signature = Signature::new(
        "The project's servers, oldest first, each with id, name, status, fault, image, flavor, addresses and metadata.",
    )
    .optional("owner", Kind::Text, "Only those of this owner.")
    .optional("cloud", Kind::Text, CLOUD);
    FunctionSpec::lookup(signature, |args, facts| {
        let question = Listing::Servers(Place::of(args), args.text("owner").map(String::from));
        Ok(Value::clone(&*facts.live(&question)?))
    })
}

pub fn ports() -> FunctionSpec {
    let signature = Signature::new(
        "An owner's ports, each with id, name, network, addresses, security_groups and device.",
    )
    .default("owner", Kind::Text, "saltern", "Whose.")
    .optional("cloud", Kind::Text, CLOUD);
    FunctionSpec::lookup(signature, |args, facts| {
        let question = Listing::Ports(Place::of(args), args.required_text("owner").into());
        Ok(Value::clone(&*facts.live(&question)?))
    })
}

#[derive(Clone, Debug)]
enum Listing {
    Servers(Place, Option<String>),
    Ports(Place, String),
}

#[async_trait]
impl LiveQuestion for Listing {
    type Answer = Value;

    async fn ask(&self, _: &Reader) -> Result<Value, Failure> {
        Ok(Value::from(match self {
            Self::Servers(place, owner) => {
                let mut servers = place.cloud()?.servers().await?;
                servers.retain(|server| owner.is_none() || server.owner() == owner.as_deref());
                json!(servers)
            }
            Self::Ports(place, owner) => json!(place.cloud()?.ports_of(owner).await?),
        }))
    }
}
