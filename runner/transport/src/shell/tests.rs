//! The protocol against real shells: dash, bash, and BusyBox with only its own tools.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::*;

/// `tests/run` installs all three. A plain `cargo test` has only what every machine has.
fn shells() -> &'static [&'static str] {
    match std::env::var_os("SALTERN_ALL_SHELLS") {
        Some(_) => &["dash", "bash", "busybox"],
        None => &["sh"],
    }
}

/// Runs `test` with each shell, in a scratch folder.
async fn with_each_shell(test: impl AsyncFn(&Shell, &Path)) {
    for &program in shells() {
        println!("with {program}");
        let (folder, tools) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let mut command = Command::new(program);
        command.arg0("sh").current_dir(&folder);
        if program == "busybox" {
            let mut install = Command::new(program);
            assert!(
                install
                    .args(["--install", "-s"])
                    .arg(tools.path())
                    .status()
                    .await
                    .unwrap()
                    .success()
            );
            command = Command::new(tools.path().join("sh"));
            command.env("PATH", tools.path()).current_dir(&folder);
        }
        let shell = Shell::start(command).await.unwrap();
        timeout(Duration::from_secs(90), test(&shell, folder.path())).await.unwrap();
        shell.close().await;
    }
}

/// The request with and without relays.
fn both_ways(request: Request) -> [Request; 2] {
    [request.clone(), request.leaves_no_process()]
}

async fn text(shell: &Shell, script: &str) -> String {
    shell.run(Request::new(script)).await.unwrap().text()
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..1000 {
        if holds() {
            return;
        }
        sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up on: {what}");
}

fn any_alive(pids: &Path) -> bool {
    std::fs::read_to_string(pids).unwrap().lines().any(|pid| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    })
}

fn every_byte(length: usize) -> Arc<[u8]> {
    b"-%s\\c'"
        .iter()
        .copied()
        .chain((0..=255).flat_map(|byte| [byte, b'7']).cycle())
        .take(length)
        .collect()
}

#[tokio::test]
async fn a_batch_is_one_round_trip_and_its_requests_stay_apart() {
    with_each_shell(async |shell, _| {
        let cases = [
            ("printf out; printf 'é' >&2; exit 255", 255, "out", "é"),
            ("cd /; x=1; umask 777; set -e; false; echo no", 1, "", ""),
            ("echo \"$x$#\"; test \"$PWD\" != /", 0, "0\n", ""),
            ("cat; read -r line", 1, "", ""),
            ("exec >&- 2>&-; exit 127", 127, "", ""),
            ("printf '\\036%s ended\\n' \"$_saltern_mark\"", 0, "\x1e ended\n", ""),
            ("", 0, "", ""),
            ("case :$PATH: in *:/usr/sbin:*) echo yes; esac # no newline", 0, "yes\n", ""),
        ];
        let requests = cases.iter().flat_map(|case| both_ways(Request::new(case.0)));
        let outputs = shell.run_all(requests.collect()).await.unwrap();
        assert_eq!(outputs.len(), 2 * cases.len());
        for (output, case) in outputs.iter().zip(cases.iter().flat_map(|case| [case; 2])) {
            let (stdout, stderr) = (str::from_utf8(&output.stdout), str::from_utf8(&output.stderr));
            assert_eq!((case.0, output.status, stdout.unwrap(), stderr.unwrap()), *case);
        }
        assert_eq!(shell.round_trips(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_bad_request_leaves_the_shell_working() {
    with_each_shell(async |shell, folder| {
        for request in ["if then", "echo 'open", "}; ("].map(Request::new).map(both_ways).concat() {
            let output = shell.run(request).await.unwrap();
            assert!(!output.succeeded() && !output.stderr.is_empty(), "{output:?}");
        }
        let missing = Request::new("cat").input(Input::File(folder.join("missing")));
        for request in [Request::new("echo \0"), missing] {
            assert!(matches!(shell.run(request).await, Err(TransportError::Refused(_))));
        }
        assert_eq!(text(shell, "echo fine").await, "fine");
    })
    .await;
}

#[tokio::test]
async fn input_of_any_size_arrives_whole_or_may_be_left_unread() {
    with_each_shell(async |shell, folder| {
        for length in [1, 700, 200_000, 2 << 20, (4 << 20) + 1] {
            let bytes = every_byte(length);
            std::fs::write(folder.join("input"), &bytes).unwrap();
            let [relayed, direct] = both_ways(Request::new("cat"));
            let requests = vec![
                Request::new("exit 3").input(Input::Bytes(bytes.clone())),
                relayed.input(Input::Bytes(bytes.clone())),
                direct.input(Input::File(folder.join("input"))),
            ];
            let outputs = shell.run_all(requests).await.unwrap();
            assert_eq!(outputs[0].status, 3);
            assert!(outputs[1].stdout == *bytes && outputs[2].stdout == *bytes, "{length} bytes");
        }
    })
    .await;
}

#[tokio::test]
async fn output_is_cut_at_the_limit_unless_it_goes_to_a_sink() {
    with_each_shell(async |shell, _| {
        let script = "head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2; exit 4";
        for request in both_ways(Request { output_limit: 10, ..Request::new(script) }) {
            let cut = shell.run(request.clone()).await.unwrap();
            assert_eq!((cut.status, cut.stdout.len(), cut.stderr.len()), (4, 10, 10));
            assert!(cut.truncated);
            let mut sink = Vec::new();
            assert_eq!(shell.run_into(request, &mut sink).await.unwrap().status, 4);
            assert_eq!(sink.len(), 3_000_000);
        }
        let mut full = tokio::fs::File::create("/dev/full").await.unwrap();
        let error = shell.run_into(Request::new("yes"), &mut full).await.unwrap_err();
        assert!(error.to_string().contains("cannot store the output"), "{error}");
        assert_eq!(text(shell, "echo fine").await, "fine");
    })
    .await;
}

#[tokio::test]
async fn a_daemon_lives_on_and_stays_out_of_later_replies() {
    with_each_shell(async |shell, folder| {
        let daemon = "while [ -e run ]; do echo noise; echo noise >&2; : >beat; sleep 0.02; done";
        let start = Request::new(format!(": >run; echo first; ({daemon}) &"));
        let outputs =
            shell.run_all(vec![start, Request::new("sleep 0.2; echo next")]).await.unwrap();
        assert!(outputs[0].succeeded() && outputs[0].text().starts_with("first"));
        assert_eq!((outputs[1].text(), outputs[1].error_text()), ("next".into(), String::new()));
        shell.close().await;
        for _ in 0..2 {
            std::fs::remove_file(folder.join("beat")).unwrap();
            eventually("the daemon's next beat", || folder.join("beat").exists()).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_request_that_keeps_no_output_gives_its_status_and_disturbs_no_other() {
    with_each_shell(async |shell, _| {
        let script = "echo now; (sleep 0.1; echo late; echo late >&2) & exit 3";
        let muted = Request { output_limit: 0, ..Request::new(script) };
        let next = Request::new("sleep 0.3; echo next");
        let outputs = shell.run_all(vec![muted, next]).await.unwrap();
        assert_eq!((outputs[0].status, outputs[0].truncated), (3, false));
        assert_eq!((outputs[1].text(), outputs[1].error_text()), ("next".into(), String::new()));
    })
    .await;
}

#[tokio::test]
async fn a_timeout_ends_the_whole_tree_but_no_earlier_daemon() {
    with_each_shell(async |shell, folder| {
        text(shell, "sleep 60 >/dev/null 2>&1 & echo $! >daemon").await;
        let script = "echo begun; (sleep 60 & echo $! >>pids); setsid sleep 60 & echo $! >>pids
            sh -c 'trap \"\" TERM; echo $$ >>pids; sleep 60'";
        let slow = Request { timeout: Some(Duration::from_secs(1)), ..Request::new(script) };
        let outputs = shell.run_all(vec![slow, Request::new("echo next")]).await.unwrap();
        assert!(outputs[0].timed_out && outputs[0].text() == "begun", "{outputs:?}");
        assert!(outputs[1].succeeded() && outputs[1].text() == "next", "{outputs:?}");
        eventually("the tree to end", || !any_alive(&folder.join("pids"))).await;
        assert!(any_alive(&folder.join("daemon")));
        text(shell, "kill $(cat daemon)").await;
    })
    .await;
}

#[tokio::test]
async fn dropping_a_batch_ends_it_and_the_shell_goes_on() {
    with_each_shell(async |shell, folder| {
        let script = "trap ': >cleaned' EXIT; sh -c 'echo $$ >pids; : >begun; exec sleep 60'";
        tokio::select! {
            _ = shell.run_all(vec![Request::new(script), Request::new(": >second")]) => panic!("ended"),
            () = eventually("the start", || folder.join("begun").exists()) => {}
        }
        assert_eq!(text(shell, "echo *").await, "begun cleaned pids");
        assert!(!any_alive(&folder.join("pids")));
    })
    .await;
}

#[tokio::test]
async fn input_that_is_cut_short_never_ends_for_the_script() {
    with_each_shell(async |shell, folder| {
        let script = "trap '' TERM; head -c 1 >begun; cat >/dev/null; : >whole";
        let endless = Request::new(script).input(Input::File("/dev/zero".into()));
        let (answer, ()) = tokio::join!(shell.run(endless), async {
            eventually("the start", || folder.join("begun").exists()).await;
            shell.close().await;
        });
        assert!(matches!(answer, Err(TransportError::Lost(_))));
        assert!(!folder.join("whole").exists());
    })
    .await;
}

#[tokio::test]
async fn half_a_batch_runs_nothing() {
    for &program in shells() {
        let folder = TempDir::new().unwrap();
        let request = Request::new(": >ran");
        let batch = wire::batch(&wire::command(&request, wire::Feed::Inline(b"text")).repeat(2));
        let (cut, _) = batch.rsplit_once('}').unwrap();
        let (mut command, mark) = (Command::new(program), Mark::random());
        command.arg0("sh").current_dir(&folder);
        let mut link = Link::spawn(command, &mark).unwrap();
        link.input.write_all((mark.prelude() + cut).as_bytes()).await.unwrap();
        link.hang_up().await.reap().await;
        assert!(!folder.path().join("ran").exists());
    }
}
