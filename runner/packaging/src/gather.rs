//! `release gather`: one Kubernetes version's programs and images, as a bundle.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use indexmap::IndexSet;
use saltern_bundle::{Contents, Verified, large_temporary_folder, sha256_of};
use saltern_engine::{Project, read_if_present};
use saltern_model::{Code, Diagnostic};
use saltern_upgrade::{PAYLOAD, write_kubernetes_release};
use semver::Version;
use tokio::process::Command;
use tokio::task::block_in_place;

use crate::download::{download, shown};

const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];
const LARGEST_PROGRAM_MIB: u64 = 1024;

pub struct Gather {
    pub version: String,
    pub out: PathBuf,
    /// As Go names them.
    pub architectures: Vec<String>,
    /// With the layout of dl.k8s.io/release.
    pub download_url: String,
    /// kubeadm's setting, which is part of the images' names.
    pub image_repository: Option<String>,
    /// Where the images are pulled from. They keep their names.
    pub registry_mirror: Option<String>,
    /// In place of asking kubeadm.
    pub image_list: Option<PathBuf>,
    pub more_images: Vec<String>,
}

/// `tell` hears of each file before it is fetched.
pub async fn gather(
    project: &Project,
    wanted: &Gather,
    tell: &(dyn Fn(&str) + Sync),
) -> Result<Verified, Vec<Diagnostic>> {
    let (release, scratch) = (large_temporary_folder()?, large_temporary_folder()?);
    let version = write_kubernetes_release(project, &wanted.version, release.path())?;
    run(
        Command::new("skopeo").arg("--version"),
        Code::ProgramFailed,
        "it copies the images; install it on this machine",
    )
    .await?;
    let place = |architecture: &str| {
        release.path().join(PAYLOAD).join(version.to_string()).join(architecture)
    };
    let architectures: IndexSet<_> = wanted.architectures.iter().collect();
    for architecture in &architectures {
        fs::create_dir_all(place(architecture).join("images")).map_err(no_room)?;
        for program in PROGRAMS {
            tell(&format!("{program} {version} for {architecture}"));
            wanted.download_program(program, &version, architecture, &place(architecture)).await?;
        }
    }
    let listed = match &wanted.image_list {
        Some(file) => read_if_present(file)?.ok_or_else(|| {
            Diagnostic::error(Code::MissingFile, format!("`{}` does not exist", file.display()))
                .hint("save what `kubeadm config images list` prints there")
        })?,
        None => {
            let own = own_architecture();
            let folder = if place(own).exists() { place(own) } else { scratch.path().into() };
            if !folder.join("kubeadm").exists() {
                wanted.download_program("kubeadm", &version, own, &folder).await?;
            }
            wanted.ask_for_images(&folder.join("kubeadm"), &version).await?
        }
    };
    let images: IndexSet<_> =
        listed.split_whitespace().chain(wanted.more_images.iter().map(String::as_str)).collect();
    if listed.trim().is_empty() {
        let error = Diagnostic::error(Code::InvalidFile, "the list of images is empty");
        return Err(error
            .hint("give --image-list what `kubeadm config images list` prints")
            .into());
    }
    for architecture in &architectures {
        let folder = place(architecture);
        for image in &images {
            tell(&format!("{image} for {architecture}"));
            wanted.pull(image, architecture, &folder.join("images")).await?;
        }
        let Contents(files) =
            block_in_place(|| Contents::of(&folder, &|_| false)).map_err(no_room)?;
        let sums = files.iter().map(|(name, file)| format!("{}  {name}\n", file.sha256));
        fs::write(folder.join("SHA256SUMS"), sums.collect::<String>()).map_err(no_room)?;
    }
    tell("packing");
    Ok(block_in_place(|| {
        saltern_bundle::pack(release.path(), "kubernetes", &version.to_string(), &wanted.out)
    })?)
}

impl Gather {
    async fn download_program(
        &self,
        name: &str,
        version: &Version,
        architecture: &str,
        folder: &Path,
    ) -> Result<(), Diagnostic> {
        let url = format!(
            "{}/v{version}/bin/linux/{architecture}/{name}",
            self.download_url.trim_end_matches('/')
        );
        let file = folder.join(name);
        download(&format!("{url}.sha256"), &file, 1).await?;
        let published = String::from_utf8_lossy(&fs::read(&file).map_err(no_room)?).into_owned();
        download(&url, &file, LARGEST_PROGRAM_MIB).await?;
        let found = block_in_place(|| sha256_of(&file)).map_err(no_room)?;
        if !published.split_whitespace().next().is_some_and(|it| it.eq_ignore_ascii_case(&found)) {
            let message = format!(
                "{} has the digest {found}, which is not the one in its .sha256 file",
                shown(&url)
            );
            return Err(Diagnostic::error(Code::ChecksumDiffers, message)
                .hint("try again, or another server with --download-url"));
        }
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).map_err(no_room)
    }

    async fn ask_for_images(
        &self,
        kubeadm: &Path,
        version: &Version,
    ) -> Result<String, Diagnostic> {
        let mut command = Command::new(kubeadm);
        command.args(["config", "images", "list", &format!("--kubernetes-version=v{version}")]);
        command.args(self.image_repository.iter().map(|it| format!("--image-repository={it}")));
        let hint = "kubeadm runs only on Linux, from a TMPDIR that lets programs run; or pass its image list with --image-list FILE";
        run(&mut command, Code::ProgramFailed, hint).await
    }

    /// skopeo holds each layer to its digest in the registry's manifest.
    async fn pull(&self, image: &str, architecture: &str, folder: &Path) -> Result<(), Diagnostic> {
        let file = image.replace(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it), "_")
            + ".tar";
        let mut copy = Command::new("skopeo");
        copy.current_dir(folder)
            .args(["--override-os=linux", &format!("--override-arch={architecture}")]);
        copy.args(["copy", "--quiet", "--retry-times=2"]);
        let source = match (&self.registry_mirror, image.split_once('/')) {
            (Some(mirror), Some((_, path))) => {
                copy.args(mirror.starts_with("http://").then_some("--src-tls-verify=false"));
                format!(
                    "{}/{path}",
                    mirror.rsplit("://").next().unwrap_or(mirror).trim_end_matches('/')
                )
            }
            _ => image.into(),
        };
        copy.args([format!("docker://{source}"), format!("docker-archive:{file}:{image}")]);
        run(&mut copy, Code::DownloadFailed, "check the image's name; if its registry wants a login, run `skopeo login` or `docker login`").await?;
        // Given an image of one architecture, skopeo copies it whichever was asked for.
        let mut inspect = Command::new("skopeo");
        inspect.current_dir(folder).args([
            "inspect",
            "--format={{.Architecture}}",
            &format!("docker-archive:{file}"),
        ]);
        match run(
            &mut inspect,
            Code::ProgramFailed,
            "set TMPDIR to a folder with enough free space",
        )
        .await?
        .trim()
        {
            found if found == architecture => Ok(()),
            found => Err(Diagnostic::error(
                Code::DownloadFailed,
                format!("the registry has {source} for {found}, and not for {architecture}"),
            )
            .hint("use a registry that has every architecture, or leave this one out of --arch")),
        }
    }
}

fn own_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

fn no_room(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::UnwritableFile, format!("cannot use the temporary folder: {error}"))
        .hint("set TMPDIR to a folder with enough free space")
}

/// What it prints.
async fn run(command: &mut Command, code: Code, hint: &str) -> Result<String, Diagnostic> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let program =
        Path::new(command.as_std().get_program()).file_name().unwrap_or_default().display();
    let message = match output {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        Ok(output) => {
            format!("{program} has failed: {}", String::from_utf8_lossy(&output.stderr).trim())
        }
        Err(error) => format!("cannot run {program}: {error}"),
    };
    Err(Diagnostic::error(code, message).hint(hint))
}
