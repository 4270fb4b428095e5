//! `saltern release`

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use saltern_engine::{Project, Settings, Verdict};
use saltern_model::{Code, Diagnostic};
use saltern_testing::{ReleaseReport, check_release, test_release};
use tokio::task::block_in_place;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::{self, Packed, Status};
use crate::procedures::PROCEDURES;
use crate::session::Session;

pub const HELP: &str = "\
Examples:
  saltern release check acme-2.4.2                          Compare its upgrade with a fresh install
  saltern release pack acme-2.4.2 --out acme-2.4.2.tgz      Check it, test it, and write one file
  saltern release sign acme-2.4.2.tgz --key ~/.ssh/release  Write acme-2.4.2.tgz.sig
  saltern release verify acme-2.4.2.tgz --signers signers   Who signed it, and is it intact?
  saltern release gather 1.34.3 --out k8s-1.34.3.tgz        Kubernetes, for a site with no internet";

#[derive(Subcommand)]
pub enum Release {
    /// Simulate a release's upgrade, and compare it with a fresh install; no host is needed
    Check {
        /// Its folder or bundle
        #[arg(value_name = "DIR")]
        release: PathBuf,
        #[command(flatten)]
        flags: CheckFlags,
    },
    /// Check a release, run its tests, and write it as one file
    Pack {
        #[arg(value_name = "DIR")]
        release: PathBuf,
        /// The bundle to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        flags: CheckFlags,
    },
    /// Sign a bundle with an SSH key, and write FILE.sig
    Sign {
        file: PathBuf,
        /// A private key, or the public half of one in your ssh-agent
        #[arg(long, value_name = "KEY")]
        key: PathBuf,
    },
    /// Exit with 2 unless a bundle is whole, and signed by a key in --signers
    Verify { file: PathBuf },
    /// Apply a release's `install` to hosts that have no version yet
    Install {
        /// Its bundle or folder
        #[arg(value_name = "FILE|DIR")]
        release: PathBuf,
        /// The version, if the release serves a whole minor
        #[arg(long, value_name = "VERSION")]
        to: Option<String>,
        /// Show what would change, and write nothing
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Download a Kubernetes version's programs and images into a bundle; needs skopeo
    Gather(Gather),
}

#[derive(Args)]
pub struct CheckFlags {
    /// Start from these versions [default: each that `from` has]
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    from: Vec<String>,
    /// The version, if the release serves a whole minor [default: its first]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// Exit with 2 on warnings too, and on any check that could not be made
    #[arg(long)]
    strict: bool,
}

#[derive(Args)]
pub struct Gather {
    /// Such as 1.34.3
    version: String,
    /// The bundle to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The hosts' architectures
    #[arg(long, value_delimiter = ',', default_value = "amd64", value_parser = ["amd64", "arm64", "ppc64le", "s390x"])]
    arch: Vec<String>,
    /// Where the programs and their checksums are
    #[arg(long, value_name = "URL", default_value = "https://dl.k8s.io/release")]
    download_url: String,
    /// The cluster's `imageRepository`, if it has its own
    #[arg(long, value_name = "NAME")]
    image_repository: Option<String>,
    /// Pull the images from here, and keep their names; http:// does without TLS
    #[arg(long, value_name = "URL")]
    registry_mirror: Option<String>,
    /// What `kubeadm config images list` has printed, where kubeadm cannot run
    #[arg(long, value_name = "FILE", conflicts_with = "image_repository")]
    image_list: Option<PathBuf>,
    /// One more image, such as that of the option etcd_patch
    #[arg(long, value_name = "NAME:TAG")]
    image: Vec<String>,
}

pub async fn run(common: &Common, command: Release) -> Ended {
    match command {
        Release::Check { release, flags } => {
            let session = open_for_check(common, &Format::FOR_REVIEW)?;
            Ok(session.printer.release_checked(&check(&session, &release, flags).await?))
        }
        Release::Pack { release, out, flags } => pack(common, &release, &out, flags).await,
        Release::Sign { file, key } => {
            let Session { printer, .. } = Session::open_without_dependencies(common)?;
            let signed = block_in_place(|| saltern_bundle::sign(&file, &key));
            Ok(printer.signed(&file, &signed.map_err(|error| printer.refuse(error.into()))?))
        }
        Release::Verify { file } => {
            let Session { printer, project, .. } = Session::open_without_dependencies(common)?;
            let signers = project.settings.signers.as_deref().ok_or_else(|| {
                Diagnostic::error(Code::Usage, "no signers are named")
                    .hint("give --signers FILE, or `signers: FILE` in saltern.yaml; each line of it is `NAME KEY-TYPE KEY`")
            });
            let verified =
                signers.and_then(|it| block_in_place(|| saltern_bundle::verify(&file, Some(it))));
            Ok(printer.verified(&file, &verified.map_err(|error| printer.refuse(error.into()))?))
        }
        Release::Install { release, to, dry_run } => {
            let session = Session::open(common)?;
            let refuse = |errors| session.printer.refuse(errors);
            let (release, version) =
                saltern_upgrade::named_release(&session.project, &release, to).map_err(refuse)?;
            let report = session
                .with_fleet(dry_run, async |fleet| {
                    saltern_upgrade::install(fleet, &release, &version).await
                })
                .await?;
            Ok(session.printer.applied(&report.map_err(refuse)?, dry_run))
        }
        Release::Gather(flags) => gather(common, flags).await,
    }
}

/// The project's target is about real hosts.
fn open_for_check(common: &Common, formats: &[Format]) -> Result<Session, Status> {
    Session::open_with(common, formats, |folder, flags, modules| {
        Project::open_untrusted(folder, Settings { target: Some("*".into()), ..flags }, modules)
    })
}

async fn check(
    session: &Session,
    release: &Path,
    CheckFlags { from, to, strict }: CheckFlags,
) -> Result<ReleaseReport, Status> {
    let environment = session.environment(true);
    let checked =
        check_release(&session.project, PROCEDURES, &environment, release, &from, to).await;
    let mut checked = checked.map_err(|errors| session.printer.refuse(errors))?;
    if strict {
        checked.report.make_warnings_errors();
    }
    Ok(checked)
}

async fn pack(common: &Common, release: &Path, out: &Path, flags: CheckFlags) -> Ended {
    let session = open_for_check(common, &[])?;
    let refuse = |errors| session.printer.refuse(errors);
    if release.is_file() {
        let error = Diagnostic::error(Code::Usage, format!("`{}` is a file", release.display()));
        return Err(refuse(error.hint("give the folder that holds release.yaml").into()));
    }
    let mut packed =
        Packed { checked: check(&session, release, flags).await?, tests: None, bundle: None };
    let (checked, environment) = (&packed.checked, session.environment(true));
    if checked.report.verdict() == Verdict::Fine {
        packed.tests = test_release(&session.project, PROCEDURES, &environment, &checked.folder)
            .await
            .map_err(refuse)?;
        if packed.tests.iter().all(|it| it.ok) {
            let bundle = block_in_place(|| {
                saltern_bundle::pack(&checked.folder, &checked.product, &checked.version, out)
            });
            packed.bundle = Some(bundle.map_err(|error| refuse(error.into()))?);
        }
    }
    Ok(session.printer.packed(out, &packed))
}

async fn gather(common: &Common, flags: Gather) -> Ended {
    let session = Session::open(common)?;
    let Gather {
        version,
        out,
        arch,
        download_url,
        image_repository,
        registry_mirror,
        image_list,
        image,
    } = flags;
    let wanted = saltern_packaging::Gather {
        version,
        out,
        architectures: arch,
        download_url,
        image_repository,
        registry_mirror,
        image_list,
        more_images: image,
    };
    let stop = session.environment(false).stop;
    let tell = |what: &str| output::tell(&output::harmless(what));
    let gathered =
        stop.run_until_cancelled(saltern_packaging::gather(&session.project, &wanted, &tell)).await;
    let gathered =
        gathered.ok_or(Status::Failed)?.map_err(|errors| session.printer.refuse(errors))?;
    Ok(session.printer.gathered(&wanted.out, &gathered))
}
