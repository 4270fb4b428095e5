//! What the `release` commands and `fetch` have to say.

use std::path::Path;

use saltern_bundle::{Verified, signature_of};
use saltern_engine::Report;
use saltern_packaging::Fetched;
use saltern_testing::{ReleaseCheck, ReleaseReport, TestReport};
use serde::Serialize;

use super::formats::ReportLayout;
use super::text::{count, harmless};
use super::{Printer, Status, findings, print, print_json, tested};
use crate::arguments::Format;

/// How far `release pack` has come.
pub struct Packed {
    pub checked: ReleaseReport,
    pub tests: Option<TestReport>,
    pub bundle: Option<Verified>,
}

impl Printer {
    pub fn release_checked(&self, checked: &ReleaseReport) -> Status {
        self.for_review(&checked.report, checked, layout(checked))
    }

    pub fn packed(&self, file: &Path, Packed { checked, tests, bundle }: &Packed) -> Status {
        let status = match Status::from(checked.report.verdict()) {
            Status::Fine if bundle.is_none() => Status::Failed,
            status => status,
        };
        if self.format == Format::Json {
            let mut document = serde_json::json!(checked);
            document["ok"] = bundle.is_some().into();
            document["tests"] = serde_json::json!(tests.as_ref().map(|it| &it.tests));
            document["bundle"] = serde_json::json!(bundle);
            return print_json(&document, status);
        }
        let mut text: String = findings::each(&checked.report, self.project.as_deref())
            .into_iter()
            .map(|it| it + "\n")
            .collect();
        text += &(layout(checked).write(Format::Text) + "\n");
        text += &match (tests, bundle) {
            (Some(tests), _) => tested::text(tests) + "\n",
            (None, Some(_)) => "It has no tests/*.test.yaml to run.\n".into(),
            (None, None) => String::new(),
        };
        text += &bundle.as_ref().map_or("Nothing was packed.\n".into(), |it| written(file, it));
        print(&text, status)
    }

    pub fn gathered(&self, file: &Path, bundle: &Verified) -> Status {
        self.bundle(bundle, || written(file, bundle))
    }

    pub fn signed(&self, file: &Path, bundle: &Verified) -> Status {
        self.bundle(bundle, || {
            let (signature, next) = (
                signature_of(file),
                format!("saltern release verify {} --signers FILE", word(file)),
            );
            harmless(&format!(
                "Wrote {}, for {}\nShip both files. Next: {next}\n",
                signature.display(),
                describe(bundle)
            ))
        })
    }

    pub fn verified(&self, file: &Path, bundle: &Verified) -> Status {
        self.bundle(bundle, || {
            let signer = bundle.signer.as_deref().unwrap_or_default();
            harmless(&format!(
                "{} is intact: {}\nSigned by {signer}\n",
                file.display(),
                describe(bundle)
            ))
        })
    }

    fn bundle(&self, bundle: &Verified, describe: impl FnOnce() -> String) -> Status {
        self.beside_nothing("bundle", bundle, describe)
    }

    pub fn fetched(&self, all: &[Fetched]) -> Status {
        self.beside_nothing("dependencies", &all, || {
            let line = |it: &Fetched| {
                let commit = it.commit.iter().map(|commit| format!("commit {commit:.12}"));
                let about: Vec<_> = it.version.iter().map(ToString::to_string).chain(commit).chain([format!("sha256 {:.12}", it.sha256)]).collect();
                format!("{:<10}{} ({})\n", it.result, it.name, about.join(", "))
            };
            let ending = match all.iter().any(|it| matches!(it.result, "added" | "updated" | "removed")) {
                true => "Wrote saltern.lock. Next: `saltern diff HEAD` shows what that changes; then commit it.",
                false if all.is_empty() => "saltern.yaml has no `dependencies`.",
                false => "All dependencies match saltern.lock.",
            };
            harmless(&format!("{}{ending}\n", all.iter().map(line).collect::<String>()))
        })
    }

    /// A result with no hosts and no findings, which JSON has under `key`.
    fn beside_nothing(
        &self,
        key: &str,
        result: &impl Serialize,
        describe: impl FnOnce() -> String,
    ) -> Status {
        let report = Report::<()>::invalid(Vec::new());
        let mut document = serde_json::json!(report);
        document[key] = serde_json::json!(result);
        self.document(&document, &report, describe)
    }
}

fn word(file: &Path) -> String {
    let text = file.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into()
}

fn describe(Verified { product, version, digest, files, bytes, .. }: &Verified) -> String {
    format!(
        "{product} {version}, {} of {}, {digest}",
        count(*files, "file"),
        indicatif::HumanBytes(*bytes)
    )
}

fn written(file: &Path, bundle: &Verified) -> String {
    harmless(&format!(
        "Wrote {}: {}\nNext: saltern release sign {} --key KEY\n",
        file.display(),
        describe(bundle),
        word(file)
    ))
}

fn layout(checked: &ReleaseReport) -> ReportLayout<'_> {
    let line = |it: &ReleaseCheck| match &it.from {
        Some(from) => format!("from {from}: {}", it.about),
        None => it.about.into(),
    };
    let number = |result| checked.checks.iter().filter(|it| it.result == result).count();
    let [passed, failed, not_made] = ["passed", "failed", "not made"].map(number);
    let mut summary = vec![format!(
        "{} {}: {} passed, {failed} failed, {not_made} could not be run.",
        checked.product,
        checked.version,
        count(passed, "check")
    )];
    summary.extend(checked.checks.iter().map(|it| format!("  {:<10}{}", it.result, line(it))));
    summary.extend(checked.notes.iter().cloned());
    let passed = checked.checks.iter().filter(|it| it.result == "passed").map(line).collect();
    ReportLayout {
        title: "saltern release check".into(),
        findings: checked.report.findings(),
        sections: Vec::new(),
        summary,
        passed,
    }
}
