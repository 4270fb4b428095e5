//! Lookups in the cloud, with a dry run's simulated changes merged over them.

use std::fmt::Debug;
use std::marker::PhantomData;

use async_trait::async_trait;
use saltern_contract::{Facts, Failure, LiveQuestion, Observed, Reader};

use super::Place;
use crate::api::ServerGroup;
use crate::{Cloud, CloudError, Flavor, Port, Server};

#[async_trait]
pub trait CloudResource: Clone + Debug + Send + Sync + 'static {
    /// Its id and its name.
    fn keys(&self) -> [&str; 2];

    async fn called(cloud: &Cloud, key: &str) -> Result<Vec<Self>, CloudError>;
}

macro_rules! resource {
    ($type:ty, $called:ident) => {
        #[async_trait]
        impl CloudResource for $type {
            fn keys(&self) -> [&str; 2] {
                [&self.id, &self.name]
            }

            async fn called(cloud: &Cloud, key: &str) -> Result<Vec<Self>, CloudError> {
                cloud.$called(key).await
            }
        }
    };
}

resource!(Server, servers_called);
resource!(Port, ports_called);
resource!(ServerGroup, groups_called);

#[derive(Clone, Debug)]
struct Called<T>(Place, String, PhantomData<T>);

#[async_trait]
impl<T: CloudResource> LiveQuestion for Called<T> {
    type Answer = Vec<T>;

    async fn ask(&self, _: &Reader) -> Result<Vec<T>, Failure> {
        Ok(T::called(self.0.cloud()?.as_ref(), &self.1).await?)
    }
}

/// Each id that a dry run has touched, with what it would be now.
#[derive(Clone, Debug)]
struct Overlay<T>(
    #[expect(dead_code, reason = "questions are told apart by how they print")] Place,
    PhantomData<T>,
);

#[async_trait]
impl<T: CloudResource> LiveQuestion for Overlay<T> {
    type Answer = Vec<(String, Option<T>)>;

    async fn ask(&self, _: &Reader) -> Result<Self::Answer, Failure> {
        Ok(Vec::new())
    }
}

/// The ids that names stand for.
#[derive(Clone, Debug)]
enum Ids {
    Image(Place, String),
    Network(Place, String),
    SecurityGroups(Place, Vec<String>),
    /// On the network with this id.
    Subnets(Place, String, Vec<String>),
}

#[async_trait]
impl LiveQuestion for Ids {
    type Answer = Vec<String>;

    async fn ask(&self, _: &Reader) -> Result<Vec<String>, Failure> {
        Ok(match self {
            Self::Image(place, key) => vec![place.cloud()?.image_id(key).await?],
            Self::Network(place, key) => vec![place.cloud()?.network_id(key).await?],
            Self::Subnets(place, network, keys) => place.cloud()?.subnet_ids(network, keys).await?,
            Self::SecurityGroups(place, keys) => place.cloud()?.security_group_ids(keys).await?,
        })
    }
}

#[derive(Clone, Debug)]
struct FlavorCalled(Place, String);

#[async_trait]
impl LiveQuestion for FlavorCalled {
    type Answer = Flavor;

    async fn ask(&self, _: &Reader) -> Result<Flavor, Failure> {
        Ok(self.0.cloud()?.flavor(&self.1).await?)
    }
}

impl Place {
    /// All that have this name or id.
    pub fn find<T: CloudResource>(&self, facts: &Facts, key: &str) -> Observed<Vec<T>> {
        let changes = facts.live(&Overlay::<T>(self.clone(), PhantomData))?;
        let mut found = facts.live(&Called::<T>(self.clone(), key.into(), PhantomData))?.to_vec();
        for (id, now) in changes.iter() {
            found.retain(|it| it.keys()[0] != id);
            found.extend(now.clone().filter(|it| it.keys().contains(&key)));
        }
        Ok(found)
    }

    /// With no `now`, it would be gone.
    pub fn simulate<T: CloudResource>(&self, facts: &mut Facts, id: &str, now: Option<T>) {
        let question = Overlay::<T>(self.clone(), PhantomData);
        let mut changes = facts.live(&question).map(|known| known.to_vec()).unwrap_or_default();
        changes.push((id.into(), now));
        facts.simulate_live(&question, changes);
    }

    pub fn image(&self, facts: &Facts, key: &str) -> Observed<String> {
        Ok(facts.live(&Ids::Image(self.clone(), key.into()))?.concat())
    }

    pub fn network(&self, facts: &Facts, key: &str) -> Observed<String> {
        Ok(facts.live(&Ids::Network(self.clone(), key.into()))?.concat())
    }

    pub fn security_groups(&self, facts: &Facts, keys: &[String]) -> Observed<Vec<String>> {
        Ok(facts.live(&Ids::SecurityGroups(self.clone(), keys.into()))?.to_vec())
    }

    pub fn subnets(&self, facts: &Facts, network: &str, keys: &[String]) -> Observed<Vec<String>> {
        Ok(facts.live(&Ids::Subnets(self.clone(), network.into(), keys.into()))?.to_vec())
    }

    pub fn flavor(&self, facts: &Facts, key: &str) -> Observed<Flavor> {
        Ok(Flavor::clone(&*facts.live(&FlavorCalled(self.clone(), key.into()))?))
    }
}

/// Stands for the id of what a dry run has not made.
pub fn simulated_id(name: &str) -> String {
    format!("(new) {name}")
}
