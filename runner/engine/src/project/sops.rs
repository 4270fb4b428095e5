//! Pillar files that SOPS has encrypted.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use saltern_contract::files::sha256;
use saltern_model::{FileTree, Secrets, SourceError, SourceFile, Value};

const ENCRYPTED: &str = "ENC[AES256_GCM,";

type Read = Result<Arc<[u8]>, SourceError>;

/// A pillar tree in which each encrypted file reads as plain data.
pub(super) struct Unsealed {
    tree: Arc<dyn FileTree>,
    /// None to put placeholders in, without running `sops`.
    secrets: Option<Secrets>,
    opened: Mutex<HashMap<String, Read>>,
    has_placeholders: AtomicBool,
}

impl Unsealed {
    pub(super) fn new(tree: Arc<dyn FileTree>, secrets: Option<Secrets>) -> Self {
        Self { tree, secrets, opened: Mutex::default(), has_placeholders: false.into() }
    }

    pub(super) fn has_placeholders(&self) -> bool {
        self.has_placeholders.load(Ordering::Relaxed)
    }

    fn open(&self, path: &str, bytes: Arc<[u8]>) -> Read {
        let text = String::from_utf8_lossy(&bytes);
        let document = text
            .contains(ENCRYPTED)
            .then(|| super::load_yaml(text.trim_start_matches('\u{feff}')).ok());
        let Some(Value::Map(mut sealed)) = document.flatten() else { return Ok(bytes) };
        if sealed.shift_remove("sops").is_none_or(|metadata| metadata.get("mac").is_none()) {
            return Ok(bytes);
        }
        let plain = match &self.secrets {
            Some(secrets) => {
                let file = self.tree.find(path)?;
                let unreadable =
                    |cause| SourceError::Unreadable { path: file.shown.to_string(), cause };
                let plain =
                    decrypt(&file, text.trim_start().starts_with('{')).map_err(unreadable)?;
                fill(&sealed.into(), Some(&plain), &|_, plain| {
                    let value = plain.cloned().unwrap_or_default();
                    secrets.add_value(&value);
                    value
                })
            }
            None => {
                self.has_placeholders.store(true, Ordering::Relaxed);
                fill(&sealed.into(), None, &|ciphertext, _| placeholder(ciphertext))
            }
        };
        Ok(inert_yaml(&plain).into_bytes().into())
    }
}

impl FileTree for Unsealed {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.tree.find(path)
    }

    fn read(&self, path: &str) -> Read {
        // Held throughout, so that a key is asked for once and not once a host.
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        opened.entry(path.into()).or_insert_with(|| self.open(path, self.tree.read(path)?)).clone()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.tree.list(folder)
    }
}

fn decrypt(file: &SourceFile, is_json: bool) -> Result<Value, String> {
    let place = file.on_disk.as_ref().ok_or("only a file on disk can be decrypted")?;
    let output = Command::new("sops")
        .args([
            "--decrypt",
            "--input-type",
            if is_json { "json" } else { "yaml" },
            "--output-type",
            "json",
        ])
        .arg(std::path::Path::new(".").join(place))
        .env("SOPS_DISABLE_VERSION_CHECK", "1")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| {
            format!("it is encrypted with SOPS, and `sops` cannot be run ({error}); install it")
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let first = said.lines().next().unwrap_or_default();
        return Err(format!(
            "sops cannot decrypt it ({first}); provide its key, as with SOPS_AGE_KEY_FILE"
        ));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| "sops did not answer in JSON".into())
}

/// `sealed` with each encrypted value replaced. `plain` has the same shape, where it is known.
fn fill(
    sealed: &Value,
    plain: Option<&Value>,
    replace: &dyn Fn(&str, Option<&Value>) -> Value,
) -> Value {
    match sealed {
        Value::Text(text) if text.starts_with(ENCRYPTED) => replace(text, plain),
        Value::List(items) => {
            let is_comment = |item: &&Value| {
                item.as_str().is_some_and(|text| {
                    text.starts_with(ENCRYPTED) && text.ends_with("type:comment]")
                })
            };
            let kept = items.iter().filter(|item| !is_comment(item)).enumerate();
            Value::list(kept.map(|(index, item)| {
                fill(item, plain.and_then(|plain| plain.as_list()?.get(index)), replace)
            }))
        }
        Value::Map(map) => {
            let filled = |(key, item): (&Value, &Value)| {
                (key.clone(), fill(item, plain.and_then(|plain| entry(plain, key)), replace))
            };
            Value::map(map.iter().map(filled))
        }
        other => other.clone(),
    }
}

/// sops leaves a merge key as it is, and takes a key such as `on` for text.
fn entry<'a>(plain: &'a Value, key: &Value) -> Option<&'a Value> {
    let is_key = |(name, _): &(&Value, _)| match key.as_str() {
        Some(_) => *name == key,
        None => super::load_yaml(&name.to_string()).is_ok_and(|it| it == *key),
    };
    let own = plain.as_map()?.iter().find(is_key).map(|(_, value)| value);
    own.or_else(|| plain.get("<<")?.items().iter().find_map(|merged| entry(merged, key)))
}

/// Of the value's type, and different when the ciphertext is, so that `diff` sees a new secret.
/// As text it is plain in YAML and in a shell, and valid base64.
fn placeholder(ciphertext: &str) -> Value {
    let digest: String = sha256(ciphertext.as_bytes()).chars().take(13).collect();
    let number = u64::from_str_radix(&digest, 16).unwrap_or(0) % 60_000 + 1;
    match ciphertext.rsplit("type:").next() {
        Some("int]") => number.into(),
        Some("float]") => (number as f64).into(),
        Some("bool]") => true.into(),
        _ => format!("PLACEHOLDER{digest}").into(),
    }
}

/// Flow YAML in which Jinja finds nothing to run, whatever a secret holds.
fn inert_yaml(value: &Value) -> String {
    match value {
        Value::Text(_) => value.to_json().to_string().replace('{', "\\u007b"),
        Value::List(items) => {
            format!("[{}]", items.iter().map(inert_yaml).collect::<Vec<_>>().join(", "))
        }
        Value::Map(map) => {
            let pairs: Vec<_> = map
                .iter()
                .map(|(key, item)| format!("{}: {}", inert_yaml(key), inert_yaml(item)))
                .collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        Value::Null => "null".into(),
        scalar => scalar.to_string(),
    }
}
