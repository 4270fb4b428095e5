//! What the host remembers of an archive, so that later runs need not download it to list it.

use saltern_contract::Observed;
use saltern_contract::files::{Files, parent_of, quote_path, sha256};
use saltern_model::Value;
use saltern_transport::quote;

const FOLDER: &str = "~/.local/state/saltern/archives";
const FORMAT: i32 = 1;

#[derive(Debug, PartialEq)]
pub struct Record {
    pub checksum: String,
    pub members: Vec<String>,
}

impl Record {
    /// `identity` is all that decides where the members land.
    pub fn path(identity: &[&str]) -> String {
        format!("{FOLDER}/{:.32}.json", sha256(identity.join("\0").as_bytes()))
    }

    /// A record that this version cannot use counts as none: the archive is then listed again.
    pub fn load(files: &Files, path: &str) -> Observed<Option<Self>> {
        Ok(files.read(path)?.and_then(|bytes| Self::parse(&bytes)))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let data: Value = serde_json::from_slice(bytes).ok()?;
        let members = data.get("members")?.items().iter().map(Value::to_string).collect();
        let checksum = data.get("checksum")?.to_string();
        (data.get("format") == Some(&FORMAT.into())).then_some(Self { checksum, members })
    }

    fn to_json(&self) -> String {
        let Self { checksum, members } = self;
        serde_json::json!({"format": FORMAT, "checksum": checksum, "members": members}).to_string()
    }

    /// `path` has its `~` expanded.
    pub fn save_script(&self, path: &str) -> String {
        let (folder, file) = (quote_path(parent_of(path)), quote_path(path));
        let json = quote(&self.to_json());
        format!("(umask 077; mkdir -p {folder} && printf '%s\\n' {json} >{file})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_still_read_and_written() {
        let frozen = r#"{"format":1,"checksum":"md5=00","members":["app/","app/run"]}"#;
        let record = Record::parse(frozen.as_bytes()).unwrap();
        assert_eq!(record.members, ["app/", "app/run"]);
        assert_eq!(record.to_json(), frozen);
        assert_eq!(Record::parse(frozen.replace(":1", ":2").as_bytes()), None);
    }
}
