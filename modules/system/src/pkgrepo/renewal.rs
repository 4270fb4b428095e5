//! An apt repository's expired key, fetched again. Only a later date for the same key is taken.

use saltern_contract::files::{Attributes, Source, Write, sha256};
use saltern_contract::{
    Args, Change, Decision, Facts, Failure, Halt, HostQuestion, Observed, Signature, StateSpec,
};
use saltern_transport::{Output, quote};

use super::key::dearmor;
use super::rewritten::{Rewrite, SourceFile};
use super::source_line::SourceLine;
use super::stanza::Stanza;
use crate::script::{PRELUDE, SCRATCH, answer};

pub fn key_renewed() -> StateSpec {
    let signature = Signature::new(
        "Renews the expired key of an apt repository, as the repository would be after `pkgrepo.rewritten`. The key is fetched from the repository's `Release.key`, and accepted only if it has the same fingerprint. It needs gpg on the host.",
    );
    Rewrite::state(signature, decide)
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let mut files = facts.files();
    let renewed = match Rewrite::given(args)? {
        Some(rewrite) => Renewed::of(&rewrite, &rewrite.sources(&files)?, facts)?,
        None => None,
    };
    let Some(Renewed { keyring, armored }) = renewed else {
        return Ok(Decision::done("no expired key was found"));
    };
    let binary = dearmor(armored.as_bytes()).filter(|_| !keyring.ends_with(".asc"));
    let source = Source::Bytes(binary.unwrap_or(armored.into()).into());
    files.write(&keyring, Write::new(source, Attributes::default()))?;
    let change = Change::new(format!("would renew {keyring}"), format!("renewed {keyring}"));
    Ok(files.add_to(change.change("renewed", keyring.as_str())).into())
}

/// What a keyring is to hold.
pub struct Renewed {
    pub keyring: String,
    pub armored: String,
}

impl Renewed {
    pub fn of(rewrite: &Rewrite, sources: &[SourceFile], facts: &Facts) -> Observed<Option<Self>> {
        let mut signed = sources.iter().flat_map(|file| signed_repositories(&file.lines));
        let Some(question) =
            signed.find(|it| rewrite.has_new_form(&it.url) && it.keyring.starts_with('/'))
        else {
            return Ok(None);
        };
        let armored = Result::clone(&*facts.host(&question)?).map_err(Halt::refuse)?;
        Ok(armored.map(|armored| Self { keyring: question.keyring, armored }))
    }
}

/// From one-line entries, and from deb822 paragraphs.
fn signed_repositories(lines: &[String]) -> Vec<Signed> {
    let entries = lines.iter().filter_map(|line| SourceLine::parse(line)).filter(|it| it.enabled);
    let entries = entries
        .filter_map(|it| Some(Signed { keyring: it.option("signed-by")?.into(), url: it.uri }));
    let paragraphs = lines.split(|line| line.trim().is_empty()).filter_map(|paragraph| {
        let field = |name| Stanza(paragraph.into()).words(name).into_iter().next();
        Some(Signed { url: field("URIs")?, keyring: field("Signed-By")? })
    });
    entries.chain(paragraphs).collect()
}

#[derive(Clone)]
struct Signed {
    url: String,
    keyring: String,
}

/// Messages show a question, and a repository's URL may hold a password.
impl std::fmt::Debug for Signed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.keyring, saltern_contract::files::sha256(self.url.as_bytes()))
    }
}

impl HostQuestion for Signed {
    /// The renewed keys, if any had expired; or why the expired ones stay.
    type Answer = Result<Option<String>, String>;

    fn name(&self) -> Option<String> {
        Some(format!("repository key {} {:.8}", self.keyring, sha256(self.url.as_bytes())))
    }

    fn script(&self) -> String {
        let url = quote(&format!("{}/Release.key", self.url.trim_end_matches('/')));
        let keyring = quote(&self.keyring);
        format!("{PRELUDE}{SCRATCH}\nkeyring={keyring} url={url}\n{}", include_str!("renewal.sh"))
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let text = answer("read the repository's key", &output)?;
        Ok(match text.strip_prefix("refused: ") {
            Some(cause) => Err(format!(
                "the key in {} has expired, and {cause}; put a valid key there from a source that you trust",
                self.keyring
            )),
            None => Ok((!text.is_empty()).then(|| text + "\n")),
        })
    }
}
