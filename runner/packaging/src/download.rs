//! A file from a web server.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use saltern_model::{Code, Diagnostic};
use tokio::io::AsyncWriteExt;

const PATIENCE: Duration = Duration::from_secs(60);

/// A URL may hold a login.
pub(crate) fn shown(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else { return url.into() };
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

pub(crate) async fn download(url: &str, to: &Path, most_mib: u64) -> Result<(), Diagnostic> {
    let downloading = async {
        #[expect(
            deprecated,
            reason = "the Kubernetes client uses ring, and one provider is enough"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder()
            .user_agent(concat!("saltern/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(PATIENCE)
            .read_timeout(PATIENCE)
            .build()?;
        let mut response = client.get(url).send().await?;
        if !response.status().is_success() {
            return Err(format!("the server answers {}", response.status()).into());
        }
        let (mut file, mut size) = (tokio::fs::File::create(to).await?, 0);
        while let Some(chunk) = response.chunk().await? {
            size += chunk.len() as u64;
            if size > most_mib << 20 {
                return Err(format!("it is over {most_mib} MiB, the limit").into());
            }
            file.write_all(&chunk).await?;
        }
        Ok::<_, Box<dyn Error + Send + Sync>>(file.flush().await?)
    };
    downloading.await.map_err(|error| {
        let causes = std::iter::successors(Some(&*error as &dyn Error), |it| (*it).source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Diagnostic::error(Code::DownloadFailed, format!("cannot download {}: {cause}", shown(url)))
            .hint("check the URL and the version; a proxy goes in HTTPS_PROXY")
    })
}
