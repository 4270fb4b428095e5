//! Which server to talk to, and as whom. There is no default server and no in-cluster guess.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{ApiError, ClusterOptions};
use crate::{Request, Shell};

const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn load(options: &ClusterOptions) -> Result<Config, ApiError> {
    let (source, kubeconfig) = match &options.via {
        Some(shell) => (format!("the host's {ADMIN_CONF}"), read_admin_conf(shell).await?),
        None => read_files(&paths(options)?)?,
    };
    // On a host it is the one that kubeadm itself uses.
    let hosts_own = kubeconfig.current_context.as_deref().filter(|_| options.via.is_some());
    let context = choose_context(&kubeconfig, options.context.as_deref().or(hosts_own), &source)?;
    refuse_proxy(&kubeconfig, &context, &source)?;
    let chosen = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &chosen).await;
    let mut config = config.map_err(|error| unusable(&source, &error))?;
    if let Some(server) = &options.server {
        let invalid = |_| ApiError::invalid(format!("`{server}` is not a server's URL"));
        config.cluster_url = server.parse().map_err(invalid)?;
    }
    Ok(config)
}

fn paths(options: &ClusterOptions) -> Result<Vec<PathBuf>, ApiError> {
    if let Some(path) = &options.kubeconfig {
        return Ok(vec![path.clone()]);
    }
    let (candidates, problem): (Vec<_>, _) = match std::env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => {
            (std::env::split_paths(&list).collect(), "KUBECONFIG names no file that exists")
        }
        _ => (
            std::env::home_dir().iter().map(|home| home.join(".kube/config")).collect(),
            "KUBECONFIG is not set and there is no ~/.kube/config",
        ),
    };
    let existing: Vec<_> = candidates.into_iter().filter(|path| path.exists()).collect();
    if existing.is_empty() {
        return Err(ApiError::invalid(format!(
            "no cluster to talk to: {problem}; give --kubeconfig FILE, or --kube-via HOST"
        )));
    }
    Ok(existing)
}

fn read_files(paths: &[PathBuf]) -> Result<(String, Kubeconfig), ApiError> {
    let shown = |path: &Path| path.display().to_string();
    let mut merged = Kubeconfig::default();
    for path in paths {
        let next = Kubeconfig::read_from(path).and_then(|next| merged.merge(next));
        merged = next.map_err(|error| unusable(&shown(path), &error))?;
    }
    Ok((paths.iter().map(|path| shown(path)).collect::<Vec<_>>().join(":"), merged))
}

async fn read_admin_conf(shell: &Shell) -> Result<Kubeconfig, ApiError> {
    let cannot_read = |cause: String| {
        ApiError::unreachable(format!(
            "could not read {ADMIN_CONF} on the host: {cause}; \
             name a control-plane host that the roster reaches as root or with sudo"
        ))
    };
    let request =
        Request { timeout: Some(READ_TIMEOUT), ..Request::new(format!("cat {ADMIN_CONF}")) };
    let output = shell.run(request).await.map_err(|error| cannot_read(error.to_string()))?;
    if !output.succeeded() {
        return Err(cannot_read(output.error_text()));
    }
    let kubeconfig =
        Kubeconfig::from_yaml(&output.text()).map_err(|error| unusable(ADMIN_CONF, &error))?;
    if !is_self_contained(&kubeconfig) {
        return Err(ApiError::invalid(format!(
            "the host's {ADMIN_CONF} refers to other files or to a program; \
             embed its credentials with `kubectl config view --flatten`, or give --kubeconfig FILE"
        )));
    }
    Ok(kubeconfig)
}

/// A file from a host must not make the runner read its own files or run a program.
fn is_self_contained(kubeconfig: &Kubeconfig) -> bool {
    let mut users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    let mut clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref());
    clusters.all(|cluster| cluster.certificate_authority.is_none())
        && users.all(|user| {
            let files = [&user.client_certificate, &user.client_key, &user.token_file];
            user.exec.is_none()
                && user.auth_provider.is_none()
                && files.iter().all(|file| file.is_none())
        })
}

/// `current-context` is whatever its owner last looked at, so it never picks among several.
fn choose_context(
    kubeconfig: &Kubeconfig,
    named: Option<&str>,
    source: &str,
) -> Result<String, ApiError> {
    let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let problem = match (named, names.as_slice()) {
        (Some(name), _) if names.contains(&name) => return Ok(name.into()),
        (None, [only]) => return Ok(only.to_string()),
        (_, []) => {
            let advice = "give another file with --kubeconfig";
            return Err(ApiError::invalid(format!("{source} has no context; {advice}")));
        }
        (Some(name), _) => format!("has no context `{name}`"),
        (None, _) => "has several contexts".into(),
    };
    let choices = names.join(", ");
    Err(ApiError::invalid(format!("{source} {problem}; give --context with one of: {choices}")))
}

fn refuse_proxy(kubeconfig: &Kubeconfig, context: &str, source: &str) -> Result<(), ApiError> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context);
    let name = context.and_then(|named| named.context.as_ref()).map(|context| &context.cluster);
    let cluster = kubeconfig.clusters.iter().find(|named| Some(&named.name) == name);
    match cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.as_deref()) {
        None | Some("") => Ok(()),
        Some(_) => Err(ApiError::invalid(format!(
            "{source} sets proxy-url, which saltern does not follow; use --kube-via HOST instead"
        ))),
    }
}

fn unusable(source: &str, error: &KubeconfigError) -> ApiError {
    let cause = match error {
        // The parser quotes the lines around the fault, which may hold a key.
        KubeconfigError::Parse(_) => "it is not a kubeconfig in valid YAML".into(),
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        other => other.to_string(),
    };
    ApiError::invalid(format!("cannot use {source}: {cause}; check it with `kubectl config view`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_context_does_not_choose_among_several() {
        let text = "current-context: a\ncontexts: [{name: a}, {name: b}]";
        let kubeconfig = Kubeconfig::from_yaml(text).unwrap();
        let error = choose_context(&kubeconfig, None, "f").unwrap_err();
        assert_eq!(error.message, "f has several contexts; give --context with one of: a, b");
        assert_eq!(choose_context(&kubeconfig, Some("b"), "f").unwrap(), "b");
    }

    #[test]
    fn a_hosts_file_may_not_point_at_the_runners_files_or_programs() {
        let accepted = |user: &str| {
            let text = format!("users: [{{name: a, user: {{{user}}}}}]");
            is_self_contained(&Kubeconfig::from_yaml(&text).unwrap())
        };
        assert!(accepted("client-key-data: YQ=="));
        assert!(!accepted("tokenFile: token"));
        assert!(!accepted("exec: {command: login}"));
    }
}
