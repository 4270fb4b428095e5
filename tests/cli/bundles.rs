//! Bundles: packing, signatures, damage, and a run that began with one.

use std::fs;
use std::io::{Read, Write};

use saltern_testkit::{Project, Run, project};
use serde_json::{Value, json};

use crate::orchestrate::{log, records};
use crate::releases::customer;

const BUNDLE: &str = "acme.tgz";
const APPLY: [&str; 5] = ["upgrade", "apply", "--release", BUNDLE, "--yes"];

fn pack(project: &Project, out: &str) -> Run {
    project.run(&["release", "pack", "acme", "--out", out])
}

/// A site on 2.4.1 with the vendor's folder `acme`, and a bundle of it.
fn packed() -> Project {
    let project = customer();
    project.sh("mv releases/2.4.2 acme && mkdir tmp");
    for file in ["acme/states/prepare.sls", "acme/states/switch.sls"] {
        project.write(file, project.read(file) + "\n    - effects: {idempotent: true}\n");
    }
    let payload: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(3000).collect();
    project.write("acme/payload/app", payload);
    pack(&project, BUNDLE).exits(0);
    project
}

fn sign(project: &Project) {
    project.sh(&format!(
        "rm -f {BUNDLE}.sig && ssh-keygen -q -Y sign -n saltern-release -f key {BUNDLE} 2>&1"
    ));
}

/// The same with the bundle signed, and the project trusting that key.
fn signed() -> Project {
    let project = packed();
    project.sh(r#"ssh-keygen -q -t ed25519 -N '' -f key && echo "acme $(cat key.pub)" >signers"#);
    project.write("saltern.yaml", "local: true\nsigners: signers\n");
    project.run(&["release", "sign", BUNDLE, "--key", "key"]).exits(0);
    project
}

fn verify(project: &Project) -> Run {
    project.run(&["release", "verify", BUNDLE, "--signers", "signers"])
}

#[track_caller]
fn assert_nothing_ran(project: &Project) {
    assert_eq!((log(project).len(), records(project)), (0, String::new()));
}

#[test]
fn the_same_files_give_the_same_bytes() {
    let project = packed();
    project.sh("cp -R acme copy && rm -r acme && mv copy acme && chmod 600 acme/release.yaml && touch -t 200101010000 acme/payload/app");
    project.write("acme/.git/HEAD", "litter").write("acme/states/switch.sls~", "litter");
    for out in ["acme/inside.tgz", "acme/inside.tgz"] {
        pack(&project, out).exits(0).says("5 files");
        project.sh(&format!("cmp {out} {BUNDLE}"));
    }
    project.sh("rm acme/inside.tgz && chmod +x acme/payload/app");
    pack(&project, "other.tgz").exits(0);
    project.sh(&format!("! cmp -s other.tgz {BUNDLE} && mkdir out && tar -xzf other.tgz -C out && test -x out/payload/app"));
}

#[test]
fn nothing_is_packed_past_a_failed_check_or_test_or_a_link_that_leads_out() {
    let project = packed();
    project.sh("ln -s ../saltern.yaml acme/leak");
    pack(&project, "new.tgz").exits(2).says("leads out of the folder");
    project.sh("rm acme/leak");
    project.write(
        "acme/tests/a.test.yaml",
        "given: {products: {acme: 2.4.1}}\nruns: [{upgrade: 2.4.2, expect: {changed: []}}]",
    );
    pack(&project, "new.tgz").exits(1).says("1 failed").says("Nothing was packed");
    project.write("acme/states/prepare.sls", "prepare: cmd.run");
    pack(&project, "new.tgz").exits(2).says("unguarded-command");
    assert!(!project.exists("new.tgz"));
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn only_a_named_signers_bundle_is_used() {
    let project = signed();
    project.sh(&format!(
        "ssh-keygen -Y verify -f signers -I acme -n saltern-release -s {BUNDLE}.sig <{BUNDLE}"
    ));
    project.write(
        "signers",
        format!("\u{feff}# ours\r\n\r\n{}", project.read("signers").replace('\n', "\r\n")),
    );
    verify(&project).exits(0).says("Signed by acme with ED25519 key");

    project
        .run(&["upgrade", "apply", "--release", "acme", "--yes"])
        .exits(2)
        .says("unsigned-release");
    project.sh(&format!("rm {BUNDLE}.sig"));
    project.run(&APPLY).exits(2).says("is not signed");
    project.sh(&format!("ssh-keygen -q -Y sign -n git -f key {BUNDLE} 2>&1"));
    project.run(&APPLY).exits(2).says("bad-signature");
    project.sh("rm key key.pub && ssh-keygen -q -t ed25519 -N '' -f key");
    sign(&project);
    project.run(&APPLY).exits(2).says("is not signed by a key in");
    assert_nothing_ran(&project);

    project.sh("cp key acme/key");
    pack(&project, BUNDLE).exits(0);
    project
        .run(&["release", "sign", BUNDLE, "--key", "key"])
        .exits(2)
        .says("holds the signing key");
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn an_unsigned_releases_observe_does_not_run_in_an_ordinary_apply() {
    let project = signed();
    project
        .main("{{ salt['release.version']('acme') }}: test.nop")
        .sh(&format!("cp {BUNDLE}* releases"));
    project.run(&["apply", "main", "-v"]).exits(0).says("2.4.1");
    project.write(
        "releases/9/release.yaml",
        format!(
            "product: acme\nversion: 9.0.0\nfrom: 2.4.2\nobserve: touch {}",
            project.path("ran").display()
        ),
    );
    project.run(&["apply", "main"]).exits(2).says("its `observe` is not run");
    project.run(&["upgrade", "plan", "--to", "9.0.0"]).exits(2).says("unsigned-release");
    assert!(!project.exists("ran"));
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn a_run_keeps_its_bundle_and_a_resume_insists_on_it() {
    let project = signed();
    let digest = project.sh(&format!("sha256sum {BUNDLE} | cut -c -64"));
    let named = format!("the bundle sha256:{}, signed by acme", digest.trim());
    let mut plan = project.command(&["upgrade", "plan", "--release", BUNDLE, "--out", "plan.json"]);
    project.write("tmp/saltern-release-killed/file", "");
    Run::from(plan.env("TMPDIR", project.path("tmp")).output().unwrap()).exits(0).says(&named);
    assert_eq!(project.sh("ls -A tmp"), "");

    let replace = format!("mkdir kept && mv {BUNDLE}* kept && echo >acme/README");
    let exchange = || {
        project.sh(&replace);
        pack(&project, BUNDLE).exits(0);
        sign(&project);
    };
    exchange();
    project
        .run(&["upgrade", "apply", "--plan", "plan.json", "--yes"])
        .exits(2)
        .says("its bundles were");
    project.sh("mv kept/* . && rmdir kept");
    project
        .run(&["upgrade", "apply", "--plan", "plan.json", "--yes", "--until", "prepare"])
        .exits(0);
    exchange();
    project.run(&["resume", "--accept-changes"]).exits(2).says("other-bundle").says(digest.trim());
    project.sh(&format!("rm {BUNDLE} && mv kept/* releases"));
    project.run(&["resume"]).exits(0);
    assert_eq!(log(&project), ["from 2.4.1 at 2.4.1", "2.4.2"]);
    project.run(&["history"]).exits(0).says(&named);
}

#[test]
fn releases_takes_bundles_and_passes_over_other_archives() {
    let project = packed();
    project
        .write("acme/states/unused.sls", "")
        .sh("tar -czf releases/old.tar.gz acme && mv acme.tgz releases/acme-2.4.2");
    project.run(&["check"]).exits(0).says("3 SLS files");
    project
        .run(&["upgrade", "plan", "--release", "releases/old.tar.gz"])
        .exits(2)
        .says("not-a-bundle");
    project.run(&["upgrade", "apply", "--to", "2.4.2", "--yes"]).exits(0);
    project.run(&["history"]).exits(0).says("with no signature checked");
    project
        .write("releases/cut.tgz", &fs::read(project.path("releases/acme-2.4.2")).unwrap()[..30]);
    project.run(&["check"]).exits(2).says("invalid-bundle");
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn damage_to_any_byte_is_refused_with_nothing_run() {
    let (project, mut random) = (signed(), fastrand::Rng::with_seed(18));
    let whole = fs::read(project.path(BUNDLE)).unwrap();
    let (signature, length) = (project.read("acme.tgz.sig"), whole.len());
    // The gzip header, each twentieth of the body, and the checksum and length at the end.
    let body = (0..20).map(|part| part * length / 20 + random.usize(..length / 20));
    for place in [0, 3, 4, 9, length - 8, length - 1].into_iter().chain(body.collect::<Vec<_>>()) {
        let mut flipped = whole.clone();
        flipped[place] ^= 1 << random.u8(..8);
        for damaged in [&flipped[..], &whole[..place]] {
            project.write(BUNDLE, damaged);
            verify(&project).exits(2);
            project.run(&APPLY).exits(2);
        }
        // The list and gzip's checksum hold with no signature too. The header's time and system are no content.
        if place > 9 {
            project.write(BUNDLE, &flipped);
            sign(&project);
            verify(&project).exits(2).says("bundle");
            project.write("acme.tgz.sig", &signature);
        }
    }
    project.write(BUNDLE, &whole);
    for line in 1..signature.lines().count() - 1 {
        let old = signature.lines().nth(line).unwrap();
        let place = random.usize(..old.len() / 2);
        let new = format!(
            "{}{}{}",
            &old[..place],
            if &old[place..=place] == "B" { "C" } else { "B" },
            &old[place + 1..]
        );
        project.write("acme.tgz.sig", signature.replace(old, &new));
        project.run(&APPLY).exits(2).says("bad-signature");
    }
    assert_nothing_ran(&project);
    project.write("acme.tgz.sig", signature).run(&APPLY).exits(0);
}

struct Member {
    name: String,
    kind: tar::EntryType,
    mode: u32,
    data: Vec<u8>,
}

fn member(name: &str, kind: tar::EntryType, data: &[u8]) -> Member {
    Member { name: name.into(), kind, mode: 0o644, data: data.into() }
}

fn members(bundle: &[u8]) -> Vec<Member> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bundle));
    let read = |mut entry: tar::Entry<_>| {
        let mut data = Vec::new();
        entry.read_to_end(&mut data).unwrap();
        member(entry.path().unwrap().to_str().unwrap(), tar::EntryType::Regular, &data)
    };
    archive.entries().unwrap().map(Result::unwrap).map(read).collect()
}

/// The names are written as they are, which `tar`'s own setter refuses.
fn archive(members: &[Member], tail: &[u8]) -> Vec<u8> {
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for Member { name, kind, mode, data } in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(*mode);
        header.set_size(data.len() as u64);
        if kind.is_symlink() || kind.is_hard_link() {
            header.set_link_name("/etc/hostname").unwrap();
        }
        header.set_cksum();
        archive.append(&header, &data[..]).unwrap();
    }
    let mut packed = archive.into_inner().unwrap();
    packed.write_all(tail).unwrap();
    packed.finish().unwrap()
}

fn edit_list(all: &mut [Member], edit: impl FnOnce(&mut Value)) {
    let mut list = serde_json::from_slice(&all[0].data).unwrap();
    edit(&mut list);
    all[0].data = list.to_string().into();
}

/// Adds an empty entry, and has the list agree.
fn add_listed(all: &mut Vec<Member>, name: &str, kind: tar::EntryType) {
    let nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    edit_list(all, |list| {
        list["files"][name] = json!({"size": 0, "sha256": nothing, "executable": false})
    });
    all.push(member(name, kind, b""));
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn a_bundle_that_differs_from_its_list_is_refused_although_it_is_signed() {
    use tar::EntryType::{Fifo, GNULongName, Link, Regular, Symlink};
    let project = signed();
    let whole = fs::read(project.path(BUNDLE)).unwrap();
    let outside = project.path("outside").display().to_string();
    let refuses = |bundle: &[u8], cause: &str| {
        project.write(BUNDLE, bundle);
        sign(&project);
        verify(&project).exits(2).says(cause);
        let mut apply = project.command(&APPLY);
        Run::from(apply.env("TMPDIR", project.path("tmp")).output().unwrap()).exits(2).says(cause);
        assert_eq!(project.sh("ls -A tmp"), "");
    };
    let edited = |cause: &str, edit: &dyn Fn(&mut Vec<Member>)| {
        let mut all = members(&whole);
        edit(&mut all);
        refuses(&archive(&all, b""), cause);
    };
    for number in 1..members(&whole).len() {
        let name = &members(&whole)[number].name;
        edited(name, &|all| drop(all.remove(number)));
        edited(name, &|all| all[number].data[0] ^= 1);
    }
    edited("not a bundle", &|all| drop(all.remove(0)));
    edited("list cannot be read", &|all| all[0].data.truncate(40));
    edited("upgrade saltern first", &|all| edit_list(all, |list| *list = json!({"format": 2})));
    edited("differs from its entry in the file list", &|all| all[2].mode = 0o4755);
    edited("differs from its entry in the file list", &|all| all[2].data.resize(4 << 20, 0));
    edited("not in its file list", &|all| all.push(member("states/extra.sls", Regular, b"")));
    edited("appears twice", &|all| all.push(members(&whole).remove(2)));
    for kind in [Symlink, Link, Fifo] {
        edited("only plain files", &|all| add_listed(all, "states/link", kind));
    }
    for name in ["../../outside", "states/../../../outside", &outside] {
        edited("not a plain path", &|all| add_listed(all, name, Regular));
    }
    edited("32 GiB", &|all| {
        edit_list(all, |list| list["files"]["payload/app"]["size"] = json!(33_u64 << 30))
    });
    edited("unpacks to more", &|all| {
        all.insert(2, member("././@LongLink", GNULongName, &vec![b'a'; 1 << 20]))
    });
    refuses(&archive(&members(&whole), b"more"), "extra data after its last file");
    refuses(&[&whole[..], &whole].concat(), "extra data after its last file");
    assert!(!project.exists("outside"));
    assert_nothing_ran(&project);

    project.write(BUNDLE, archive(&members(&whole), b""));
    sign(&project);
    verify(&project).exits(0);
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn the_first_formats_of_a_bundle_its_plan_and_a_lock_file_still_open() {
    let project = project!();
    project.copy("tests/frozen/bundle-1", "").write("home/running", "1.0.0");
    project.run(&["fetch", "--locked"]).exits(0);
    project.run(&["release", "verify", "frozen.tgz"]).exits(0).says("Signed by frozen");
    project.run(&["upgrade", "apply", "--plan", "plan.json", "--yes"]).exits(0);
    assert_eq!(project.read("home/running"), "1.0.1\n");
    assert_eq!(project.read("home/greeting"), "from a dependency\n");
}
