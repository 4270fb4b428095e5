//! What `roll` prints and exits with. The other commands are in `tests/cli/output.rs`.

use insta::assert_snapshot;
use saltern_testkit::{FakeCloud, Transcript};
use serde_json::{Value, json};

use super::site::{Site, text};

#[test]
fn adopt_preview_and_roll() {
    let site = Site::new(FakeCloud::start(), None);
    site.declare("debian-13", json!({"nodes": {"size": 1}}));
    site.cloud.post("servers", json!({"name": "old"}));
    let mut shell = Transcript::with(&site.project, |args| site.command(args));
    shell.run("roll adopt nodes odl").run("roll adopt nodes old --dry-run");
    shell.run("roll adopt nodes old").run("roll --instance-group ndoes");
    shell.run("roll --fail-on-change").run("roll --format json");
    site.cloud.set(json!({"failing_builds": 1}));
    shell.run("roll --yes").run("status").run("resume").run("roll --yes").run("history");

    // A new server's name ends in random letters.
    let names = site.cloud.all("events").into_iter().map(|event| event["server"]["name"].clone());
    let hide = |output: String, name: Value| output.replace(text(&name), "lab-nodes-[NEW]");
    assert_snapshot!(names.filter(|name| name != "old").fold(shell.filtered(), hide));
}
