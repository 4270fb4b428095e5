//! `server_present`.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Signature, StateSpec, Wait, Writer,
};
use saltern_model::Diagnostic;
use serde_json::{Value as Json, json};

use super::lookups::simulated_id;
use super::ports::{Unbind, holder};
use super::servers::{Delete, annotate, own_server};
use super::{Place, Subject, groups, metadata, new_name, owned, state};
use crate::{OWNER_KEY, Port, Server};

/// Nova's limit, after encoding.
const LONGEST_USER_DATA: usize = 65535;

/// What a server passes through by itself on the way to ACTIVE.
const PASSING: [&str; 6] = ["BUILD", "REBUILD", "REBOOT", "HARD_REBOOT", "MIGRATING", "PASSWORD"];

pub fn server_present() -> StateSpec {
    let names = || Kind::list_of(Kind::Text);
    let signature = Signature::new(
        "A server exists and is ACTIVE. On an existing server only the metadata is changed, and a different image or flavor fails the state.",
    )
    .required("image", Kind::Text, "A name or an id. The other arguments that refer to resources also take either.")
    .required("flavor", Kind::Text, "The server's flavor.")
    .optional("boot_volume", Kind::Int, "It boots from a new volume of this many GiB, which is deleted with it.")
    .optional("boot_volume_type", Kind::Text, "That volume's type. It needs Nova's microversion 2.67.")
    .optional("ports", names(), "Ports that exist. One that is still bound to a server that is gone is freed.")
    .optional("networks", names(), "Nova creates a port on each of these networks, and deletes it with the server. Or `auto`, or `none`.")
    .optional("security_groups", names(), "Security groups for the ports that Nova creates.")
    .optional("server_group", Kind::Text, "A server group that exists.")
    .optional("key_name", Kind::Text, "A key pair.")
    .optional("availability_zone", Kind::Text, "The availability zone to create it in.")
    .optional("user_data", Kind::Text, "The user data itself, as text. No report shows it.")
    .flag("config_drive", false, "Also provide the user data on a config drive.")
    .optional("metadata", Kind::Map, "Keys and values of up to 255 bytes.")
    .flag("replace_error", false, "A server in ERROR is deleted, with its disks, and made again.")
    .default("timeout", Kind::Number, 600, "Seconds to wait.");
    state(owned(signature), ("server", true), read, decide)
}

struct Wanted {
    args: Args,
    metadata: BTreeMap<String, String>,
    /// Encoded.
    user_data: Option<String>,
    timeout: Duration,
}

fn read(args: &Args, _: &Context) -> Result<Wanted, Diagnostic> {
    new_name(args)?;
    if args.list("networks").is_empty() && args.list("ports").is_empty() {
        let problem = args.invalid("networks", "the server has neither `networks` nor `ports`");
        return Err(problem.hint("name a network, or write `networks: auto`"));
    }
    if args.list("networks").is_empty() && !args.list("security_groups").is_empty() {
        let problem = args.invalid("security_groups", "Nova does not apply these to `ports`");
        return Err(problem.hint("give them to openstack.port_present"));
    }
    let has_type = args.get("boot_volume_type").is_some();
    if args.int("boot_volume").map_or(has_type, |size| !(1..=i32::MAX.into()).contains(&size)) {
        return Err(args
            .invalid("boot_volume", "the boot volume has no usable size")
            .hint("give `boot_volume` in GiB"));
    }
    let user_data = args.text("user_data").map(|text| BASE64_STANDARD.encode(text));
    if user_data.as_ref().is_some_and(|encoded| encoded.len() > LONGEST_USER_DATA) {
        let problem =
            args.invalid("user_data", "`user_data` is longer than the 48 KiB that Nova takes");
        return Err(problem.hint("shorten it, and have it download the rest at boot"));
    }
    Ok(Wanted {
        metadata: metadata(args)?,
        user_data: user_data.filter(|encoded| !encoded.is_empty()),
        timeout: args.seconds("timeout").unwrap_or_default(),
        args: args.clone(),
    })
}

fn decide(wanted: &Wanted, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let Some(server) = own_server(subject, facts)? else {
        return create(wanted, subject, None, facts);
    };
    let status = server.status.as_str();
    if server.is_deleting || PASSING.contains(&status) {
        let goal = if server.is_deleting { "gone" } else { "ACTIVE" };
        return Ok(Decision::Wait(Wait {
            what: format!("{server} to be {goal}"),
            last_seen: server.condition(),
            timeout: wanted.timeout,
            interval: Duration::from_secs(1),
        }));
    }
    let next_step = match status {
        "ACTIVE" => {
            refuse_drift(&wanted.args, &subject.place, &server, facts)?;
            let change = annotate(&subject.place, &server, &wanted.metadata);
            return Ok(
                change.map_or_else(|| Decision::done(format!("{server} is ACTIVE")), Into::into)
            );
        }
        "ERROR" if wanted.args.flag("replace_error") => {
            return create(wanted, subject, Some(server), facts);
        }
        "ERROR" => {
            "it has to be deleted before it is made again, which `replace_error` or a roll does"
        }
        _ => "start it, or delete it",
    };
    Err(Halt::refuse(format!("{server} is {}; {next_step}", server.condition())))
}

fn refuse_drift(args: &Args, place: &Place, server: &Server, facts: &Facts) -> Observed<()> {
    let (flavor, image) = (args.required_text("flavor"), args.required_text("image"));
    // The image that a server was made from may have left the cloud since.
    let is_other_image = || match place.image(facts, image) {
        Err(Halt::Failed(_)) => Ok(false),
        id => Ok::<_, Halt>(id? != server.image),
    };
    let (what, has, wanted) = if server.flavor.name != flavor
        && place.flavor(facts, flavor)?.name != server.flavor.name
    {
        ("flavor", &server.flavor.name, flavor)
    } else if !server.image.is_empty() && server.image != image && is_other_image()? {
        ("image", &server.image, image)
    } else {
        return Ok(());
    };
    Err(Halt::refuse(format!(
        "{server} has the {what} {has}, not {wanted}, and no state rebuilds a server; delete it \
         with openstack.server_absent, or let `saltern roll` replace it"
    )))
}

fn create(
    wanted: &Wanted,
    subject: &Subject,
    failed: Option<Server>,
    facts: &Facts,
) -> Observed<Decision> {
    let (args, Subject { place, key: name, owner }) = (&wanted.args, subject);
    let mut server = Server {
        id: simulated_id(name),
        name: name.clone(),
        status: "ACTIVE".into(),
        image: place.image(facts, args.required_text("image"))?,
        flavor: place.flavor(facts, args.required_text("flavor"))?,
        metadata: wanted.metadata.clone(),
        ..Server::default()
    };
    server.metadata.insert(OWNER_KEY.into(), owner.clone());
    let port = |key: &String| free_port(place, key, failed.as_ref(), facts);
    let ports = args.texts("ports").iter().map(port).collect::<Observed<Vec<_>>>()?;
    let request = request(wanted, place, &server, &ports, facts)?;
    let mut change = match failed {
        None => Change::new(format!("would create {server}"), format!("created {server}")),
        Some(failed) => {
            let was = failed.condition();
            Change::new(
                format!("would replace {server}, which is {was}"),
                format!("replaced {server}, which was {was}"),
            )
            .change("deleted", &failed.id)
            .action(Delete {
                place: place.clone(),
                server: failed,
                timeout: wanted.timeout,
            })
        }
    };
    for port in ports.iter().filter(|port| !port.device.is_empty()) {
        change = change.action(Unbind { place: place.clone(), port: port.clone() });
    }
    let change =
        ["image", "flavor"].into_iter().fold(change.change("created", name), |change, key| {
            change.change(key, args.required_text(key))
        });
    let action = Create { place: place.clone(), request, server, ports, timeout: wanted.timeout };
    Ok(change.action(action).then_confirm().into())
}

/// A port that no server has, but one that is gone or is about to be.
fn free_port(place: &Place, key: &str, failed: Option<&Server>, facts: &Facts) -> Observed<Port> {
    let mut found = place.find::<Port>(facts, key)?;
    let port = found.pop().ok_or_else(|| {
        Halt::refuse(format!("there is no port {key}; make it with openstack.port_present"))
    })?;
    if !found.is_empty() {
        return Err(Halt::refuse(format!("several ports are called {key}; name one by its id")));
    }
    match holder(place, &port, facts)? {
        Some(holder) if failed.is_none_or(|failed| failed.id != port.device) => {
            Err(Halt::refuse(format!("{port} is in use by {holder}, so it is left alone")))
        }
        _ => Ok(port),
    }
}

fn request(
    wanted: &Wanted,
    place: &Place,
    server: &Server,
    ports: &[Port],
    facts: &Facts,
) -> Observed<Json> {
    let args = &wanted.args;
    let networks = match args.texts("networks").as_slice() {
        [word] if ports.is_empty() && ["auto", "none"].contains(&word.to_lowercase().as_str()) => {
            json!(word.to_lowercase())
        }
        networks => {
            let ports = ports.iter().map(|port| Ok(json!({"port": port.id})));
            let networks =
                networks.iter().map(|key| Ok(json!({"uuid": place.network(facts, key)?})));
            Json::Array(ports.chain(networks).collect::<Observed<_>>()?)
        }
    };
    let mut fields = json!({
        "name": server.name,
        "imageRef": server.image,
        "flavorRef": server.flavor.id,
        "networks": networks,
        "metadata": server.metadata,
    });
    if let Some(size) = args.int("boot_volume") {
        let mut volume = json!({
            "boot_index": 0,
            "source_type": "image",
            "uuid": server.image,
            "destination_type": "volume",
            "volume_size": size,
            "delete_on_termination": true,
        });
        if let Some(kind) = args.text("boot_volume_type") {
            volume["volume_type"] = kind.into();
        }
        (fields["imageRef"], fields["block_device_mapping_v2"]) = ("".into(), json!([volume]));
    }
    let groups = place.security_groups(facts, &args.texts("security_groups"))?;
    let groups: Vec<_> = groups.iter().map(|id| json!({"name": id})).collect();
    let optional = [
        ("security_groups", (!groups.is_empty()).then(|| groups.into())),
        ("key_name", args.text("key_name").map(Json::from)),
        ("availability_zone", args.text("availability_zone").map(Json::from)),
        ("user_data", wanted.user_data.as_deref().map(Json::from)),
        ("config_drive", args.flag("config_drive").then_some(true.into())),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        fields[key] = value;
    }
    let mut request = json!({"server": fields});
    if let Some(key) = args.text("server_group") {
        let group = groups::one(place, key, facts)?.ok_or_else(|| {
            Halt::refuse(format!(
                "there is no server group {key}; make it with openstack.server_group_present"
            ))
        })?;
        request["os:scheduler_hints"] = json!({"group": group.id});
    }
    Ok(request)
}

struct Create {
    place: Place,
    request: Json,
    /// As a dry run takes it to be.
    server: Server,
    ports: Vec<Port>,
    timeout: Duration,
}

#[async_trait]
impl Action for Create {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let id =
            self.place.cloud()?.create_server(writer, self.request.clone(), self.timeout).await?;
        outcome.comment += &format!(", with id {id}");
        Ok(())
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate(facts, &self.server.id, Some(self.server.clone()));
        for port in &self.ports {
            let bound = Port { device: self.server.id.clone(), ..port.clone() };
            self.place.simulate(facts, &port.id, Some(bound));
        }
    }
}
