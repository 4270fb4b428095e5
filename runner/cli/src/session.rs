//! What surrounds a command: the project, logs, progress, the sudo prompt and Ctrl-C.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::procedures::{MODULES, PROCEDURES};
use clap::ValueEnum;
use saltern_engine::{
    Answers, Askpass, Environment, ExtraModules, Fleet, Project, Report, Settings,
};
use saltern_model::{Code, Diagnostic};
use saltern_review::{ExpectedDigest, Expecting};
use secrecy::SecretString;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Common, Format};
use crate::output::{self, Printer, Progress, Status};

/// Read when there is no terminal to ask on.
const SUDO_PASSWORD_VARIABLE: &str = "SALTERN_SUDO_PASSWORD";

pub struct Session {
    pub project: Arc<Project>,
    pub printer: Printer,
    pub progress: Arc<Progress>,
    /// With `--offline`.
    saved_fleet: Option<Arc<Fleet>>,
    stop: OnceLock<CancellationToken>,
    askpass: Option<Arc<Askpass>>,
}

impl Session {
    /// An error has been printed already.
    pub fn open(common: &Common) -> Result<Self, Status> {
        Self::open_with(common, &[], Project::open)
    }

    pub fn open_without_dependencies(common: &Common) -> Result<Self, Status> {
        Self::open_with(common, &[], Project::open_without_dependencies)
    }

    /// For a command that has `--offline`. The project is then opened as for a review.
    pub fn open_for_run(
        common: &Common,
        formats: &[Format],
        offline: bool,
    ) -> Result<Self, Status> {
        if !offline {
            return Self::open_with(common, formats, Project::open);
        }
        let mut session = Self::open_with(common, formats, Project::open_untrusted)?;
        let (fleet, facts) =
            saltern_review::observed_fleet(&session.project, session.environment(true))
                .map_err(|error| session.printer.refuse(error.into()))?;
        (session.saved_fleet, session.printer.saved_facts) = (Some(fleet), Some(facts));
        Ok(session)
    }

    /// For a command that only explains. It asks no host if there are saved facts, or no hosts.
    pub async fn explain(
        common: &Common,
        work: impl AsyncFnOnce(&Arc<Fleet>) -> Report<Answers>,
    ) -> Result<(Printer, Report<Answers>), Status> {
        let has_facts = !common.wants_live_hosts()
            && (common.settings().is_ok_and(|it| it.facts.is_some())
                || Settings::names_facts(&common.folder.clone().unwrap_or_default()));
        let mut session = Self::open_with(
            common,
            &[],
            if has_facts { Project::open_untrusted } else { Project::open },
        )?;
        let (settings, lookup_recorder) = (&session.project.settings, Some(Arc::default()));
        let environment =
            Environment { keeps_inputs: true, lookup_recorder, ..session.environment(false) };
        if has_facts || !(settings.local || settings.has_roster() || settings.wants_nodes()) {
            let (fleet, facts) = saltern_review::offline_fleet(&session.project, &environment)
                .map_err(|error| session.printer.refuse(error.into()))?;
            (session.saved_fleet, session.printer.saved_facts) = (Some(fleet), Some(facts));
        }
        let report = session.with_fleet_in(environment, work).await?;
        Ok((session.printer, report))
    }

    /// `formats` are those that the command has beside text and JSON.
    pub fn open_with(
        common: &Common,
        formats: &[Format],
        open: fn(&Path, Settings, ExtraModules) -> Result<Project, Vec<Diagnostic>>,
    ) -> Result<Self, Status> {
        let is_offered = |format: &Format| !format.is_for_review() || formats.contains(format);
        if !common.format.iter().all(is_offered) {
            let error =
                Diagnostic::error(Code::Usage, "this command does not support that output format");
            return Err(
                Printer::bare(Format::Text).refuse(error.hint("use --format text or json").into())
            );
        }
        let bare = Printer::bare(common.format.unwrap_or_default());
        let folder = common.folder.as_deref().unwrap_or(Path::new(""));
        let settings = common.settings().map_err(|error| bare.refuse(error.into()))?;
        let project =
            Arc::new(open(folder, settings, MODULES).map_err(|errors| bare.refuse(errors))?);
        let format = match (common.format, &project.settings.format) {
            (None, Some(name)) => Format::from_str(name, false)
                .map_err(|_| {
                    let error = Diagnostic::error(
                        Code::InvalidSetting,
                        format!("there is no format `{name}`"),
                    );
                    bare.refuse(error.hint("set `format` in saltern.yaml to text or json").into())
                })
                .map(|format| Some(format).filter(is_offered).unwrap_or_default())?,
            (flag, _) => flag.unwrap_or_default(),
        };
        let progress = Arc::new(Progress::new(common.verbose > 0));
        output::start_logging(common.verbose, project.secrets.clone());
        let printer = Printer {
            verbose: common.verbose > 0,
            project: Some(project.clone()),
            ..Printer::bare(format)
        };
        let askpass = common.ask_pass.then(|| askpass(progress.clone())).transpose();
        let askpass = askpass.map_err(|error| printer.refuse(error.into()))?;
        Ok(Self { project, printer, progress, saved_fleet: None, stop: OnceLock::new(), askpass })
    }

    pub fn environment(&self, dry_run: bool) -> Environment {
        let (progress, password) = (self.progress.clone(), OnceLock::new());
        Environment {
            observer: Some(self.progress.clone()),
            sudo_password: Some(Arc::new(move || {
                password.get_or_init(|| ask_sudo_password(&progress)).clone()
            })),
            stop: self.stop.get_or_init(|| stop_on_signal(self.progress.clone())).clone(),
            askpass: self.askpass.clone(),
            dry_run,
            ..Environment::default()
        }
    }

    /// Confirms the digest of `--expect` from the saved facts, if there is one.
    pub async fn expect(
        &self,
        common: &Common,
        digest: Option<String>,
        expecting: Expecting<'_>,
        environment: &mut Environment,
    ) -> Result<Option<ExpectedDigest>, Status> {
        let Some(digest) = digest else { return Ok(None) };
        let flags = common.settings().map_err(|error| self.printer.refuse(error.into()))?;
        let checked = ExpectedDigest::check(
            &digest,
            &self.project,
            PROCEDURES,
            flags,
            expecting,
            environment,
        );
        checked.await.map(Some).map_err(|errors| self.printer.refuse(errors))
    }

    /// As [`Self::with_fleet`], for an orchestration or an upgrade that may be given a digest.
    pub async fn with_approved_fleet<T>(
        &self,
        common: &Common,
        (digest, expecting): (Option<String>, Expecting<'_>),
        dry_run: bool,
        work: impl AsyncFnOnce(&Arc<Fleet>) -> T,
    ) -> Result<T, Status> {
        let mut environment = self.environment(dry_run);
        let expected = self.expect(common, digest, expecting, &mut environment).await?;
        let done = self.with_fleet_in(environment, async |fleet| match expected {
            Some(expected) => Ok(work(&expected.admit(fleet).await?).await),
            None => Ok(work(fleet).await),
        });
        done.await?.map_err(|errors| self.printer.refuse(errors))
    }

    /// Does `work` with the fleet, and leaves no connection or progress line behind.
    pub async fn with_fleet<T>(
        &self,
        dry_run: bool,
        work: impl AsyncFnOnce(&Arc<Fleet>) -> T,
    ) -> Result<T, Status> {
        self.with_fleet_in(self.environment(dry_run), work).await
    }

    pub async fn with_fleet_in<T>(
        &self,
        environment: Environment,
        work: impl AsyncFnOnce(&Arc<Fleet>) -> T,
    ) -> Result<T, Status> {
        let fleet = match &self.saved_fleet {
            Some(fleet) => Ok(fleet.clone()),
            None => Fleet::new(self.project.clone(), environment).await,
        };
        let fleet = fleet.map_err(|errors| self.printer.refuse(errors))?;
        let done = work(&fleet).await;
        fleet.close().await;
        self.progress.clear();
        Ok(done)
    }
}

fn askpass(progress: Arc<Progress>) -> Result<Arc<Askpass>, Diagnostic> {
    let ask = move |prompt: &str| {
        // The server writes the prompt.
        let typed = progress.suspend(|| rpassword::prompt_password(output::harmless(prompt)));
        typed.ok().map(SecretString::from)
    };
    std::fs::File::open("/dev/tty").and_then(|_| Askpass::new(ask)).map_err(|error| {
        Diagnostic::error(Code::Usage, format!("--ask-pass cannot ask on a terminal: {error}"))
            .hint("run it in a terminal, or log in with a key")
    })
}

fn ask_sudo_password(progress: &Progress) -> Option<SecretString> {
    let typed = || {
        let has_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
        has_terminal
            .then(|| progress.suspend(|| rpassword::prompt_password("sudo password: ").ok()))?
    };
    std::env::var(SUDO_PASSWORD_VARIABLE).ok().or_else(typed).map(SecretString::from)
}

fn stop_on_signal(progress: Arc<Progress>) -> CancellationToken {
    let stop = CancellationToken::new();
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    for mut arrivals in kinds.into_iter().filter_map(|kind| signal(kind).ok()) {
        let (stop, progress) = (stop.clone(), progress.clone());
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() {
                if stop.is_cancelled() {
                    // Each ssh ends when its pipe to us closes.
                    std::process::exit(Status::Failed as i32);
                }
                stop.cancel();
                progress
                    .say("stopping: no further state will start; interrupt again to quit at once");
            }
        });
    }
    stop
}
