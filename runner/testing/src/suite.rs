//! Finding a project's tests, and running them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::StreamExt;
use saltern_engine::{Environment, HostError, INTERRUPTED, Project, RELEASE_FILE, SavedFacts};
use saltern_model::{Code, Diagnostic, FileTree, Position};
use saltern_orchestrator::Procedures;
use saltern_playbook::DiskTree;
use serde::Serialize;

use crate::coverage::Coverage;
use crate::file::{self, Test};
use crate::hosts::{self, Saved};
use crate::run::Playbooks;

const FORMAT: u32 = 1;
const FOLDER: &str = "tests";
const ENDINGS: [&str; 2] = [".test.yaml", ".test.yml"];
const AT_ONCE: usize = 8;

#[derive(Serialize)]
pub struct TestReport {
    format: u32,
    pub ok: bool,
    pub tests: Vec<TestResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

#[derive(Serialize)]
pub struct TestResult {
    /// Its file, and its name there if it has one.
    pub name: String,
    #[serde(flatten)]
    pub position: Position,
    pub passed: bool,
    /// Those of its first run that failed.
    pub failures: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub position: Position,
    /// "run 2, apply web"
    pub run: String,
    /// It is not known to be wrong, but cannot be known to be right.
    pub unknown: bool,
    pub message: String,
    pub hint: Option<String>,
}

/// `paths` are files or folders. With none, it is the project's `tests`.
pub async fn test(
    project: &Arc<Project>,
    procedures: Procedures,
    environment: &Environment,
    paths: &[PathBuf],
    with_coverage: bool,
) -> Result<TestReport, Vec<Diagnostic>> {
    let (mut tests, mut errors) = (Vec::new(), Vec::new());
    for file in find(project, paths)? {
        file::read(&file).map_or_else(|error| errors.push(error), |more| tests.extend(more));
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let saved = Arc::new(read_saved(project, &tests)?);
    let running = futures::stream::iter(tests).map(|test| {
        let (project, environment, saved) = (project.clone(), environment.clone(), saved.clone());
        tokio::spawn(async move {
            run(&project, procedures, &environment, Option::as_ref(&saved), test).await
        })
    });
    let (mut results, mut reached) = (Vec::new(), BTreeSet::new());
    for ended in running.buffered(AT_ONCE).collect::<Vec<_>>().await {
        let crashed = |error| {
            Err(Diagnostic::error(
                Code::HostUnreachable,
                format!("saltern failed: {error}; please report this"),
            ))
        };
        match ended.unwrap_or_else(crashed) {
            Ok((result, places)) => {
                results.push(result);
                reached.extend(places);
            }
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let coverage = with_coverage.then(|| Coverage::of(project, &reached));
    Ok(TestReport {
        format: FORMAT,
        ok: results.iter().all(|it| it.passed),
        tests: results,
        coverage,
    })
}

/// The tests in a release's folder. None if it has none.
pub async fn test_release(
    project: &Arc<Project>,
    procedures: Procedures,
    environment: &Environment,
    folder: &Path,
) -> Result<Option<TestReport>, Vec<Diagnostic>> {
    let tests = [folder.join(FOLDER)];
    if !folder.join(FOLDER).is_dir() || find(project, &tests).is_err() {
        return Ok(None);
    }
    test(project, procedures, environment, &tests, false).await.map(Some)
}

/// A test in a release's folder finds that release, wherever it lies and before it is signed.
fn beside_its_release(project: &Arc<Project>, test: &Test) -> Result<Arc<Project>, Diagnostic> {
    let mut above = Path::new(&*test.position.file).ancestors();
    let Some(folder) = above.find(|it| it.join(RELEASE_FILE).is_file()) else {
        return Ok(project.clone());
    };
    let project = project.with_settings(|it| {
        (it.own_release, it.signers) = (Some(Path::new(".").join(folder)), None)
    });
    project.map(Arc::new).map_err(|errors| {
        Diagnostic::error(Code::InvalidFile, HostError::Invalid(errors).describe())
    })
}

fn find(project: &Project, paths: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostic> {
    let home = &project.settings.folder;
    let in_folder = |folder: &Path| {
        let is_test = |name: &String| ENDINGS.iter().any(|it| name.to_lowercase().ends_with(it));
        let names = DiskTree::new(folder, &[]).list("").into_iter().filter(is_test);
        let files: Vec<_> = names.map(|name| folder.join(name)).collect();
        let error = Diagnostic::error(
            Code::NothingToCheck,
            format!("there is no *.test.yaml file in {}", folder.display()),
        );
        if files.is_empty() {
            Err(error
                .hint("write one as docs/playbook-tests.md shows, or give the project with -C DIR"))
        } else {
            Ok(files)
        }
    };
    if paths.is_empty() {
        return in_folder(&home.join(FOLDER));
    }
    // A path is the shell's, unless only the project has it.
    let placed = paths.iter().map(|path| {
        Some(home.join(path)).filter(|own| own.exists() && !path.exists()).unwrap_or(path.clone())
    });
    let each: Result<Vec<_>, _> =
        placed.map(|path| if path.is_dir() { in_folder(&path) } else { Ok(vec![path]) }).collect();
    Ok(each?.concat())
}

/// Only if a test names a saved host.
fn read_saved(project: &Project, tests: &[Test]) -> Result<Option<Saved>, Diagnostic> {
    let settings = tests.iter().flat_map(|test| &test.settings);
    let mut hosts = settings.flat_map(|it| it.hosts.values().chain([&it.common]));
    let Some(folder) =
        project.settings.facts.as_ref().filter(|_| hosts.any(|it| it.saved.is_some()))
    else {
        return Ok(None);
    };
    let facts = SavedFacts::read(folder)?;
    Ok(Some(Saved { observations: facts.read_observations(folder)?, facts }))
}

/// With the places of the states that it has reached. The error is a mistake in the test.
async fn run(
    project: &Arc<Project>,
    procedures: Procedures,
    environment: &Environment,
    saved: Option<&Saved>,
    test: Test,
) -> Result<(TestResult, Vec<Position>), Diagnostic> {
    let environment = &Environment { observer: None, ..environment.clone() };
    let project = &beside_its_release(project, &test)?;
    let mut fleet = hosts::set_up(project, environment, saved, &test).await?;
    let (mut reached, mut failures) = (Vec::new(), Vec::new());
    for (run, number) in test.runs.iter().zip(1..) {
        if environment.stop.is_cancelled() {
            return Err(Diagnostic::error(Code::HostUnreachable, INTERRUPTED));
        }
        fleet = hosts::apply(&fleet, &run.setting).await?;
        let mut playbooks = Playbooks::new();
        let outcome = run.make(&fleet, procedures, &mut playbooks).await;
        hosts::commit(&fleet).await;
        let states = outcome
            .states
            .iter()
            .filter(|(_, it)| !it.held_back)
            .map(|(_, it)| it.position.clone());
        reached.extend(states.chain(outcome.steps.iter().cloned()));
        let mut found = run.expect.failures(&fleet, &outcome).await;
        if found.is_empty() && run.is_idempotent && outcome.states.iter().any(|(_, it)| it.changed)
        {
            let again = run.make(&fleet, procedures, &mut playbooks).await;
            found.extend(run.expect.second_run_failure(&fleet, &again));
            hosts::start_over(&fleet).await;
        }
        failures.extend(found.into_iter().map(|found| {
            let unknown = found.code == Code::NotChecked;
            Problem {
                position: found.position.unwrap_or(run.position.clone()),
                run: format!("run {number}, {}", run.title),
                unknown,
                hint: if unknown {
                    Some(how_to_tell(&found.message).into())
                } else {
                    found.hint.map(|it| fleet.mask(&it))
                },
                message: fleet.mask(&found.message),
            }
        }));
        if !failures.is_empty() {
            break;
        }
    }
    let name = [Some(test.position.file.to_string()), test.name]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(": ");
    Ok((
        TestResult { name, position: test.position, passed: failures.is_empty(), failures },
        reached,
    ))
}

/// What a test can say, so that this is no longer unknown.
fn how_to_tell(message: &str) -> &'static str {
    match message {
        _ if message.contains("has no saved answer") => {
            "give its answer under `lookups` in `given`"
        }
        _ if message.contains("to the command") || message.contains("its command") => {
            "give the command's result under `commands` in `given`"
        }
        _ => {
            "say what that state does under `effects` in `given`, with a `result` if it cannot be decided; or list it under `unknown` in `expect`"
        }
    }
}
