//! The states, and what they share.

mod floating;
mod functions;
mod groups;
mod lookups;
mod pools;
mod ports;
mod server_present;
mod servers;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Args, Claim, Context, Decision, Facts, Failure, Kind, Observed, Reader, Scope, Signature,
    State, StateSpec,
};
use saltern_model::Diagnostic;

use crate::{Cloud, CloudError};
pub use floating::floating_ip_attached;
pub use functions::{ports, servers};
pub use groups::{server_group_absent, server_group_present};
pub use pools::{pool_member_absent, pool_member_present};
pub use ports::{port_absent, port_present};
pub use server_present::server_present;
pub use servers::{server_absent, server_updated};

const CLOUD: &str =
    "A cloud in `clouds.yaml`. By default, what `OS_CLOUD` or the other `OS_*` variables say.";

/// Nova's limit on a name, and on a key or a value of metadata.
const LONGEST_TEXT: usize = 255;

/// Which cloud. The environment decides if it has no name.
#[derive(Clone, Debug)]
struct Place(Option<String>);

impl Place {
    fn of(args: &Args) -> Self {
        Self(args.text("cloud").map(String::from))
    }

    fn cloud(&self) -> Result<Arc<Cloud>, CloudError> {
        Cloud::named(self.0.as_deref())
    }
}

/// What a state is about.
#[derive(Clone)]
struct Subject {
    place: Place,
    /// A name or an id.
    key: String,
    /// Empty for a kind that can carry no mark, such as a server group.
    owner: String,
}

fn owned(signature: Signature) -> Signature {
    let about = "The owner to record on created resources. A resource with another owner, or none, is never changed or deleted.";
    signature.default("owner", Kind::Text, "saltern", about)
}

type Read<T> = fn(&Args, &Context) -> Result<T, Diagnostic>;
type Decide<T> = fn(&T, &Subject, &Facts) -> Observed<Decision>;

/// `claim` is the kind of thing, and whether the state wants it to exist.
fn state<T: Send + Sync + 'static>(
    signature: Signature,
    claim: (&'static str, bool),
    read: Read<T>,
    decide: Decide<T>,
) -> StateSpec {
    let signature = signature.optional("cloud", Kind::Text, CLOUD);
    let spec = StateSpec::new(signature, move |args, context| {
        for key in ["name", "owner"] {
            let text = args.text_if_declared(key);
            if text.is_some_and(|text| text.is_empty() || text.len() > LONGEST_TEXT) {
                let message = format!("`{key}` must have from 1 to {LONGEST_TEXT} bytes");
                return Err(args.invalid(key, message).into());
            }
        }
        let subject = Subject {
            place: Place::of(args),
            key: args.name().into(),
            owner: args.text_if_declared("owner").unwrap_or_default().into(),
        };
        Ok(Box::new(CloudState { own: read(args, context)?, subject, claim, decide }))
    });
    spec.scope(Scope::Cloud)
}

struct CloudState<T> {
    own: T,
    subject: Subject,
    claim: (&'static str, bool),
    decide: Decide<T>,
}

#[async_trait]
impl<T: Send + Sync> State for CloudState<T> {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        (self.decide)(&self.own, &self.subject, facts)
    }

    fn claims(&self) -> Vec<Claim> {
        let ((kind, exists), Subject { place, key, .. }) = (self.claim, &self.subject);
        let cloud = place.0.as_ref().map(|cloud| format!(" in {cloud}")).unwrap_or_default();
        let thing = format!("{kind} {key}{cloud}");
        vec![Claim { thing, aspect: "existence".into(), value: exists.into() }]
    }

    async fn preflight(&self, _: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        self.subject.place.cloud()?.project().await?;
        Ok(())
    }
}

/// What is about to be made needs a name that cannot be taken for an id.
fn new_name(args: &Args) -> Result<(), Diagnostic> {
    match crate::api::is_id(args.name()) {
        true => Err(args.invalid("name", "`name` is an id").hint("give a name, not an id")),
        false => Ok(()),
    }
}

fn metadata(args: &Args) -> Result<BTreeMap<String, String>, Diagnostic> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_:. -".contains(letter);
    let pair = |(key, value): (&saltern_model::Value, &saltern_model::Value)| {
        let key = key.to_string();
        let fits = |text: &String| text.len().max(key.len()) <= LONGEST_TEXT;
        match value.scalar_text().filter(fits) {
            _ if key == crate::OWNER_KEY => Err(args
                .invalid("metadata", format!("`{key}` is set by `owner`"))
                .hint("set `owner` instead")),
            _ if key.is_empty() || !key.chars().all(is_allowed) => {
                let message = format!("Nova accepts no metadata key such as `{key}`");
                Err(args
                    .invalid("metadata", message)
                    .hint("use letters, digits, spaces and _ : . -"))
            }
            Some(text) => Ok((key, text)),
            None => {
                let message =
                    format!("the metadata `{key}` is not text of up to {LONGEST_TEXT} bytes");
                Err(args
                    .invalid("metadata", message)
                    .hint("give text within that limit; Nova accepts nothing else"))
            }
        }
    };
    args.map("metadata").into_iter().flatten().map(pair).collect()
}

/// Why a thing of the right name is left alone.
fn not_ours(thing: impl std::fmt::Display, owner: Option<&str>, subject: &Subject) -> Failure {
    Failure::new(match owner {
        Some(other) => format!(
            "{thing} belongs to `{other}`, not to `{}`, so it is left alone; correct `name` or `owner`",
            subject.owner
        ),
        None => format!("{thing} was not made by saltern, so it is left alone"),
    })
}
