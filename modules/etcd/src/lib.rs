//! The `etcd` module. etcd is asked from the host, through its JSON gateway.

mod change;
mod client;
mod identity;
mod member;
mod states;
mod status;
mod url;

use saltern_contract::Module;

use states::{checks, keys, membership, snapshot, space};

pub fn modules() -> Vec<Module> {
    let module = Module::built_in("etcd", "etcd's members, health and snapshots.")
        .state("is_member", checks::is_member())
        .state("healthy", checks::healthy())
        .state("version_at_least", checks::version_at_least())
        .state("member_present", membership::present())
        .state("member_promoted", membership::promoted())
        .state("member_absent", membership::absent())
        .state("snapshot", snapshot::snapshot())
        .state("backup", snapshot::backup::backup())
        .state("snapshot_uploaded", snapshot::upload::snapshot_uploaded())
        .state("defragmented", space::defragmented())
        .state("alarms_disarmed", space::alarms_disarmed())
        .state("key_absent", keys::key_absent())
        .function("members", checks::members())
        .function("status", checks::status())
        .function("written_since", keys::written_since())
        .function("backup_info", snapshot::upload::backup_info());
    vec![module]
}
