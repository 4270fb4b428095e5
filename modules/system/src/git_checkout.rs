//! `git.latest`: a checkout at a branch, tag or commit of a remote.

use saltern_contract::{
    Args, Asked, Change, Decision, Facts, Halt, Kind, Observed, Rule, Script, Signature, StateSpec,
};
use saltern_model::Diagnostic;
use saltern_transport::{Request, quote};

use crate::common::{check_words, old_and_new, without_login};
use crate::script::{Sections, request_as_user, words};

pub fn latest() -> StateSpec {
    let signature = Signature::new(
        "Keeps a checkout up to date with a remote. Local work is lost only under `force_reset`.",
    )
    .optional("name", Kind::Text, "The remote's URL; the id, by default.")
    .required("target", Kind::Path, "The checkout.")
    .default("rev", Kind::Text, "HEAD", "A branch, a tag or a commit.")
    .optional(
        "branch",
        Kind::Text,
        "The local branch. By default the one that is checked out, or for a new clone `rev`'s.",
    )
    .optional("user", Kind::Text, "Run git as this user.")
    .default("remote", Kind::Text, "origin", "The remote's name.")
    .default(
        "force_reset",
        Kind::one_of(&["True", "False", "remote-changes"]),
        "False",
        "Drop local commits and edits; with `remote-changes`, only when there is an update.",
    )
    .flag("force_checkout", false, "Drop local edits to change the branch.")
    .flag("force_clone", false, "Empty `target` if it is not a git checkout.")
    .flag("force_fetch", false, "Fetch tags and branches even if they were force-pushed.")
    .flag("fetch_tags", true, "Fetch the tags too.")
    .flag("submodules", false, "Update the submodules with it.")
    .optional("depth", Kind::Int, "Clone only this many commits.")
    .optional("identity", Kind::Path, "A private key on the host, for SSH.")
    .optional("https_user", Kind::Text, "For HTTPS.")
    .optional(
        "https_pass",
        Kind::Text,
        "For HTTPS. It never appears in a URL or on a command line.",
    )
    .unsupported(&[
        "bare",
        "mirror",
        "update_head",
        "sync_tags",
        "refspec_branch",
        "refspec_tag",
        "password",
        "output_encoding",
    ]);
    Rule { check, needs: |_| Vec::new(), decide }.state(signature)
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    check_words(args, &["rev", "branch", "remote"])?;
    match args.required_text("target").trim_matches(['/', '.']).is_empty()
        || args.name().starts_with('-')
    {
        true => Err(args
            .invalid("target", "`name` or `target` is not valid for a checkout")
            .hint("give `name` a URL, and `target` a folder of its own")),
        false => Ok(()),
    }
}

/// `script` has `$url` and `$target`, and git neither prompts nor writes its index to read it.
fn git(args: &Args, script: &str) -> Observed<Request> {
    let mut start = format!(
        "url={} target={}\nexport GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0\n",
        quote(args.name()),
        quote(args.required_text("target"))
    );
    if let Some(key) = args.text("identity") {
        start += &format!(
            "export GIT_SSH_COMMAND={}\n",
            quote(&format!("ssh -o BatchMode=yes -o IdentitiesOnly=yes -i {}", quote(key)))
        );
    }
    if let Some(user) = args.text("https_user") {
        let helper = r#"credential.helper=!f() { printf 'username=%s\npassword=%s\n' "$SALTERN_USER" "$SALTERN_PASSWORD"; }; f"#;
        start += &format!(
            "export SALTERN_USER={} SALTERN_PASSWORD={}\n",
            quote(user),
            quote(args.required_text("https_pass"))
        );
        start += &format!(
            "git() {{ command git -c credential.helper= -c {} \"$@\"; }}\n",
            quote(helper)
        );
    }
    request_as_user(args, &(start + script))
}

#[derive(Default)]
struct Wanted {
    /// Whole, unless `rev` is a short one. Empty if a dry run could not ask.
    commit: String,
    /// The remote's, if `rev` is one.
    branch: Option<String>,
    /// What brings the commit, if it is more than every branch.
    tag: Option<String>,
}

fn wanted(args: &Args, facts: &Facts) -> Observed<Wanted> {
    let rev = args.required_text("rev");
    let names = [
        rev.into(),
        format!("refs/heads/{rev}"),
        format!("refs/tags/{rev}^{{}}"),
        format!("refs/tags/{rev}"),
    ];
    let request = git(args, &format!(r#"git ls-remote --symref -- "$url" {}"#, words(&names)))?;
    let Some(listing) =
        Asked::new(format!("ask {}", without_login(args.name())), request.script).text(facts)?
    else {
        return Ok(Wanted::default());
    };
    let pairs: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let found = names
        .iter()
        .find_map(|name| pairs.iter().find(|(it, own)| own == name && !it.starts_with("ref: ")));
    match found {
        Some((commit, name)) => {
            let head =
                pairs.iter().find_map(|(it, own)| it.strip_prefix("ref: ").filter(|_| own == name));
            let branch = head.unwrap_or(name).strip_prefix("refs/heads/").map(String::from);
            let tag = name.starts_with("refs/tags/").then(|| name.trim_end_matches("^{}").into());
            Ok(Wanted { commit: (*commit).into(), branch, tag })
        }
        None if rev.len() >= 7 && rev.chars().all(|it| it.is_ascii_hexdigit()) => {
            Ok(Wanted { commit: rev.to_lowercase(), ..Wanted::default() })
        }
        None => Err(Halt::refuse(format!(
            "{} has no branch or tag `{rev}`; check `rev`",
            without_login(args.name())
        ))),
    }
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (target, files, wanted) =
        (args.required_text("target"), facts.files(), wanted(args, facts)?);
    if files.entry(&format!("{target}/.git"))?.is_some() {
        return update(args, facts, &wanted);
    }
    let is_taken =
        files.target(target)?.is_some_and(|it| !it.is_folder()) || !files.list(target)?.is_empty();
    if is_taken && !args.flag("force_clone") {
        return Err(Halt::refuse(format!(
            "{target} is not empty, and is not a git checkout; to delete its contents, set `force_clone: true`"
        )));
    }
    let mut options = vec!["--origin".to_owned(), args.required_text("remote").into()];
    options.extend(args.int("depth").map(|depth| format!("--depth={depth}")));
    let named = wanted
        .branch
        .as_deref()
        .or(wanted.tag.as_deref().and_then(|it| it.strip_prefix("refs/tags/")));
    options.extend(named.map(|name| format!("--branch={name}")));
    // The clone is made inside the target, whose folder the user may not be able to replace.
    let script = format!(
        r#"mkdir -p "$target"; cd "$target"; new=$(mktemp -d .saltern.XXXXXX); trap 'rm -rf "$new"' EXIT
git clone --quiet --no-checkout {} -- "$url" "$new/clone"
git -C "$new/clone" cat-file -e {commit}
find . -mindepth 1 -maxdepth 1 ! -name "$new" -exec rm -rf {{}} +
mv "$new/clone/.git" .git
git checkout --quiet --force {} {commit}
{}"#,
        words(options),
        args.text("branch")
            .or(wanted.branch.as_deref())
            .map_or("--detach".into(), |it| words(["-B", it])),
        afterwards(args, &wanted, args.text("branch").or(wanted.branch.as_deref())),
        commit = quote(&wanted.commit),
    );
    let mut change =
        Change::new("would clone it", "cloned it").change("new", without_login(args.name()));
    change = change.change("revision", old_and_new(None::<&str>, &wanted.commit));
    if is_taken {
        change = change.change("forced clone", true);
    }
    Ok(change.action(Script::new("clone it", git(args, &script)?)).into())
}

fn afterwards(args: &Args, wanted: &Wanted, local: Option<&str>) -> String {
    let upstream = wanted.branch.as_ref().filter(|_| local.is_some());
    let upstream = upstream.map(|it| {
        format!(
            "git branch --quiet --set-upstream-to {}\n",
            quote(&format!("{}/{it}", args.required_text("remote")))
        )
    });
    upstream.unwrap_or_default()
        + if args.flag("submodules") {
            "git submodule --quiet update --init --recursive"
        } else {
            ":"
        }
}

fn update(args: &Args, facts: &Facts, wanted: &Wanted) -> Observed<Decision> {
    let (target, remote, commit) =
        (args.required_text("target"), quote(args.required_text("remote")), quote(&wanted.commit));
    let script = format!(
        r#"cd "$target"; git rev-parse --git-dir >/dev/null
echo @@ head; git rev-parse --quiet --verify HEAD || :
echo @@ branch; git symbolic-ref --quiet --short HEAD || :
echo @@ url; [ "$(git config remote.{remote}.url)" = "$url" ] || echo differs
echo @@ edits; git status --porcelain --untracked-files=no --ignore-submodules
echo @@ forward; if git cat-file -e {commit} 2>/dev/null; then git merge-base --is-ancestor HEAD {commit} && echo yes || echo no; fi"#
    );
    let text = Asked::new(format!("read the checkout {target}"), git(args, &script)?.script)
        .text(facts)?
        .unwrap_or_default();
    let found = Sections::new(&text);
    let (head, now, edits) =
        (found.first("head").unwrap_or_default(), found.first("branch"), found.lines("edits"));
    let (local, reset) = (args.text("branch").or(now), args.required_text("force_reset"));
    let moves = wanted.commit.is_empty() || !head.starts_with(&wanted.commit);
    let (switches, forces) = (local != now, reset == "True" || reset != "False" && moves);
    let drops_edits = !edits.is_empty() && (forces || switches && args.flag("force_checkout"));
    if !edits.is_empty() && !drops_edits && (moves || switches) {
        return Err(Halt::refuse(format!(
            "{target} has edits that are not committed; to discard them, set `force_reset: true`"
        )));
    }
    let diverged = format!(
        "{target} has commits that `{}` lacks; to discard them, set `force_reset: true`",
        args.required_text("rev")
    );
    if moves && !switches && !forces && found.first("forward") == Some("no") {
        return Err(Halt::refuse(diverged));
    }
    let mut change = Change::new("would update it", "updated it");
    let changes = [
        ("revision", moves.then(|| old_and_new(head, &wanted.commit))),
        ("branch", switches.then(|| old_and_new(now, local))),
        ("remote", found.first("url").map(|_| without_login(args.name()).into())),
        ("edits dropped", drops_edits.then(|| saltern_model::Value::list(edits.iter().copied()))),
    ];
    if changes.iter().all(|(_, it)| it.is_none()) {
        let edited =
            (!edits.is_empty()).then(|| format!("{target} has edits that are not committed"));
        return Ok(Decision::done(format!("it is at {head:.12}")).warnings(edited));
    }
    change = changes
        .into_iter()
        .filter_map(|(key, it)| Some((key, it?)))
        .fold(change, |change, (key, it)| change.change(key, it));
    if !forces && (switches || moves && found.first("forward").is_none()) {
        change = change.uncertain("only a fetch tells whether it is a fast-forward");
    }
    let mut fetch: Vec<_> = [("fetch_tags", "--tags"), ("force_fetch", "--force")]
        .iter()
        .filter(|it| args.flag(it.0))
        .map(|it| it.1.to_owned())
        .collect();
    fetch.extend(["--".into(), args.required_text("remote").into()]);
    let branches = wanted.branch.as_deref().unwrap_or("*");
    fetch.push(format!(
        "+refs/heads/{branches}:refs/remotes/{}/{branches}",
        args.required_text("remote")
    ));
    fetch.extend(wanted.tag.iter().map(|tag| format!("{tag}:{tag}")));
    let tip = quote(&local.map_or("HEAD".into(), |it| format!("refs/heads/{it}")));
    let guard = format!(
        "! git rev-parse --quiet --verify {tip} >/dev/null || git merge-base --is-ancestor {tip} {commit} || {{ echo {} >&2; exit 1; }}",
        quote(&diverged)
    );
    let script = format!(
        "cd \"$target\"; git config remote.{remote}.url \"$url\"\ngit config remote.{remote}.fetch >/dev/null || git config remote.{remote}.fetch '+refs/heads/*:refs/remotes/'{remote}'/*'\n\
         git fetch --quiet {}\n{}\ngit checkout --quiet {} {} {commit}\n{}",
        words(fetch),
        if forces { "" } else { &guard },
        if forces || drops_edits { "--force" } else { "" },
        local.map_or("--detach".into(), |it| words(["-B", it])),
        afterwards(args, wanted, local),
    );
    Ok(change.action(Script::new("update it", git(args, &script)?)).into())
}
