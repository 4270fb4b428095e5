//! Sources outside the state tree, and archives.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::scratch::{Scratch, Setting};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

/// Serves the project's `states/` on loopback. Returns its address and a count of requests.
fn serve(scratch: &Scratch) -> (String, Arc<AtomicUsize>) {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), scratch.path("states"));
    let served = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicUsize::new(0)));
    let count = served.1.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            count.fetch_add(1, Ordering::Relaxed);
            let body = std::fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..]));
            let status = if body.is_ok() { "200 OK" } else { "404 Not Found" };
            let body = body.unwrap_or_default();
            write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    served
}

#[test]
fn a_url_is_fetched_by_the_host_and_checked() {
    for setting in Setting::shells() {
        let scratch = Scratch::with(setting, "");
        let (address, _) = serve(&scratch);
        scratch.write("states/abc", "abc").write("states/SUMS", format!("{SHA256_OF_ABC}  abc\n"));
        scratch.playbook(&format!(
            "ROOT/a: {{file.managed: [source: 'http://{address}/abc', source_hash: md5={MD5_OF_ABC}]}}
ROOT/b: {{file.managed: [source: 'http://{address}/abc', source_hash: 'http://{address}/SUMS']}}
ROOT/c: {{file.managed: [source: 'http://{address}/abc', skip_verify: true]}}"
        ));
        assert_eq!(scratch.dry_run().exits(0).changed().len(), 3);
        scratch.apply().exits(0);
        scratch.stays().exits(0);
        assert_eq!(scratch.sh("cat a b c"), "abcabcabc");
    }
}

#[test]
fn a_bad_download_leaves_the_old_file_and_shows_no_password() {
    let scratch = Scratch::new("");
    let (address, _) = serve(&scratch);
    scratch.write("states/other", "other").write("root/f", "old");
    scratch.playbook(&format!(
        "a: {{file.managed: [name: ROOT/f, source: 'http://me:hunter2@{address}/other', source_hash: {SHA256_OF_ABC}]}}
b: {{file.managed: [name: ROOT/f, source: 'http://me:hunter2@{address}/gone', skip_verify: true]}}"
    ));
    let run = scratch.apply().exits(1).says("the checksum of").says("could not download");
    assert!(run.changed().is_empty() && !run.output().contains("hunter2"), "{}", run.output());
    assert_eq!(scratch.sh("ls -A; cat f"), "f\nold");
}

#[test]
fn a_path_on_the_host_is_a_source_and_may_be_a_template() {
    let scratch = Scratch::new(
        "ROOT/a: {file.managed: [source: [ROOT/no, 'salt://no', 'file://ROOT/t', 'salt://main.sls']]}
ROOT/b: {file.managed: [source: ROOT/t, template: jinja, context: {n: 7}]}",
    );
    scratch.write("root/t", "{{ n }}\n");
    scratch.converge();
    assert_eq!(scratch.sh("cat a b"), "{{ n }}\n7\n");
}

fn pack(scratch: &Scratch, version: &str) {
    scratch.sh(&format!(
        "mkdir -p ../build/app/bin; cd ../build; echo {version} >'app/bin/é x'; ln -sfn bin app/link
         tar -czf ../states/app.tar.gz app"
    ));
}

#[test]
fn an_archive_is_unpacked_again_only_if_a_member_is_missing_or_it_has_changed() {
    for setting in Setting::shells() {
        let scratch = Scratch::with(
            setting,
            "ROOT/opt:
  archive.extracted:
    - source: salt://app.tar.gz
    - options: --strip-components=1
    - enforce_toplevel: false
    - source_hash_update: true",
        );
        for (version, damage) in [("1", "true"), ("1", "rm opt/bin/*"), ("2", "true")] {
            pack(&scratch, version);
            scratch.sh(damage);
            assert_eq!(scratch.converge().changed().len(), 1);
            assert_eq!(scratch.sh("ls -A opt; cat opt/link/*"), format!("bin\nlink\n{version}\n"));
        }
    }
}

#[test]
fn a_downloaded_archive_is_not_fetched_again() {
    let scratch = Scratch::new("");
    let (address, requests) = serve(&scratch);
    pack(&scratch, "1");
    scratch.sh("cd ../states; sha256sum app.tar.gz >SUMS");
    scratch.playbook(&format!(
        "ROOT/opt: {{archive.extracted: [source: 'http://{address}/app.tar.gz', source_hash: 'salt://SUMS']}}"
    ));
    scratch.dry_run().exits(0).says("app/bin/é x");
    scratch.apply().exits(0);
    let before = requests.load(Ordering::Relaxed);
    scratch.stays().exits(0);
    assert_eq!(requests.load(Ordering::Relaxed), before);
}

#[test]
#[ignore = "needs BusyBox: see tests/README.md"]
fn a_zip_on_the_host_is_unpacked() {
    // One stored member, `app/a b`, that holds `x`.
    let header =
        b"\x0a\0\0\0\0\0\0\0\x21\0\x83\x16\xdc\x8c\x01\0\0\0\x01\0\0\0\x07\0\0\0".as_slice();
    let end = b"PK\x05\x06\0\0\0\0\x01\0\x01\0\x35\0\0\0\x26\0\0\0\0\0";
    let zip =
        [b"PK\x03\x04", header, b"app/a bxPK\x01\x02\x0a\0", header, &[0; 14], b"app/a b", end];
    let scratch =
        Scratch::with(Setting::BusyBox, "ROOT/opt: {archive.extracted: [source: ROOT/app.zip]}");
    scratch.write("root/app.zip", zip.concat());
    scratch.converge();
    assert_eq!(scratch.read("root/opt/app/a b"), "x");
}

#[test]
fn an_archive_that_would_scatter_or_is_broken_is_refused() {
    let scratch = Scratch::new(
        "ROOT/a: {archive.extracted: [source: 'salt://loose.tar']}
ROOT/b: {archive.extracted: [source: 'salt://broken.tgz']}",
    );
    scratch.write("states/broken.tgz", "not an archive");
    scratch.sh("cd ../states; tar -cf loose.tar main.sls");
    scratch
        .stays()
        .exits(1)
        .says("enforce_toplevel: false")
        .says("could not list salt://broken.tgz");
}
