//! The codes of diagnostics. Scripts match on their spellings, which therefore never change.

use std::fmt;

use serde::{Serialize, Serializer};

/// What an error with some code means for the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The input is wrong, and nothing was touched: status 2.
    InvalidInput,
    /// A host or a server was out of reach, which is no fault of the input: status 1.
    Outage,
}

macro_rules! codes {
    ($($class:ident { $($name:ident $spelling:literal $about:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($(#[doc = $about] $name,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn as_str(self) -> &'static str {
                match self { $($(Self::$name => $spelling,)*)* }
            }

            pub fn class(self) -> Class {
                match self { $($(Self::$name => Class::$class,)*)* }
            }

            pub fn about(self) -> &'static str {
                match self { $($(Self::$name => $about,)*)* }
            }
        }
    };
}

codes! {
    Outage {
        CloudUnreachable "cloud-unreachable" "The cloud did not answer.",
        ClusterUnreachable "cluster-unreachable" "The API server did not answer.",
        DownloadFailed "download-failed" "A file, an image or a repository could not be downloaded.",
        HostUnreachable "host-unreachable" "A host did not answer.",
        JournalUnreachable "journal-unreachable" "The journal could not be started.",
        PeerUnreachable "peer-unreachable" "A host that `mine.get` asks did not answer.",
    }
    InvalidInput {
        AmbiguousKind "ambiguous-kind" "A manifest has no `apiVersion`, and several API groups have its kind.",
        ArgumentType "argument-type" "An argument's value has the wrong type.",
        BadCall "bad-call" "A template calls a filter or function with the wrong arguments.",
        BadInclude "bad-include" "A relative include leads out of the state root.",
        BadJson "bad-json" "Text is not valid JSON.",
        BadOrder "bad-order" "An `order` is not `first`, `last` or a number.",
        BadRequisite "bad-requisite" "A requisite is not written in a form that Salt accepts.",
        BadSignature "bad-signature" "A bundle's signature is not from an allowed signer, or does not match the file.",
        BadSlot "bad-slot" "A slot is not written as `__slot__:salt:FUNCTION(...)`, or is used where slots are not allowed.",
        BadStructure "bad-structure" "An SLS, top or pillar file does not have the shape that Salt expects.",
        BadTarget "bad-target" "A target cannot be parsed.",
        BadYaml "bad-yaml" "Text is not valid YAML.",
        BrokenModule "broken-module" "A module's manifest or files have a mistake.",
        ChecksumDiffers "checksum-differs" "A download does not match its checksum or the lock file.",
        CloudRefused "cloud-refused" "The cloud refused a request.",
        ClusterRefused "cluster-refused" "The API server refused a request.",
        ContradictoryStates "contradictory-states" "Two states declare conflicting settings for the same file or object.",
        Deprecated "deprecated" "A state, function or argument is deprecated.",
        Downgrade "downgrade" "A host has a later version than the release.",
        DuplicateArgument "duplicate-argument" "An argument is given twice.",
        DuplicateId "duplicate-id" "Two SLS files declare the same id.",
        DuplicateKey "duplicate-key" "A YAML map has a key twice.",
        DuplicateModule "duplicate-module" "Two modules have the same name and version.",
        DuplicateObject "duplicate-object" "A state has the same Kubernetes object twice.",
        EmptyMine "empty-mine" "`mine.get` has no answer, since the function is not under `mine_functions`.",
        FailureAllowed "failure-allowed" "A step failed on some hosts, and its settings allow those failures.",
        FieldType "field-type" "A field of a Kubernetes object has the wrong type.",
        HostsBehind "hosts-behind" "An upgrade finished, but some hosts did not get the new version.",
        IdleHook "idle-hook" "Hooks are set for a name that looks like a misspelling of this orchestration's.",
        IgnoredRequisite "ignored-requisite" "A requisite has no effect.",
        IncludeDepth "include-depth" "Includes are nested too deeply.",
        InvalidArgument "invalid-argument" "An argument's value cannot be used.",
        InvalidBundle "invalid-bundle" "A bundle is damaged, differs from its list of files, or exceeds a limit.",
        InvalidCloud "invalid-cloud" "The cloud's settings or a name in it cannot be used.",
        InvalidDependency "invalid-dependency" "An entry of `dependencies` or of the lock file cannot be used.",
        InvalidFacts "invalid-facts" "A folder does not hold saved facts.",
        InvalidFile "invalid-file" "A settings, module or release file has a mistake.",
        InvalidManifest "invalid-manifest" "A Kubernetes manifest is not an object.",
        InvalidOption "invalid-option" "A release has no such option, or the value is not valid for it.",
        InvalidPlan "invalid-plan" "A file is not a saved plan.",
        InvalidProduct "invalid-product" "A product's name contains characters that are not allowed.",
        InvalidRange "invalid-range" "A version range cannot be parsed.",
        InvalidRoll "invalid-roll" "The instance groups cannot be rolled as they are declared.",
        InvalidSetting "invalid-setting" "A setting or flag has a value that cannot be used.",
        InvalidVersion "invalid-version" "A version cannot be parsed.",
        JournalBehind "journal-behind" "The cluster's copy of the journal does not record the end of the run.",
        JournalUnreadable "journal-unreadable" "A copy of the journal is damaged.",
        KindNotServed "kind-not-served" "The API server does not serve an object's kind.",
        Leftover "leftover" "An upgraded host has something that a fresh install does not have.",
        LockExpired "lock-expired" "Another runner's lock has expired. Use `--take-over` to take it.",
        LookupFailed "lookup-failed" "A host or the cluster answered a template's lookup with an error.",
        MissingArgument "missing-argument" "A required argument is not given.",
        MissingContents "missing-contents" "The pillar key or grain that holds a file's contents does not exist.",
        MissingFile "missing-file" "A file that a flag or setting names does not exist.",
        MissingSls "missing-sls" "No SLS has that name.",
        MissingSource "missing-source" "A `salt://` source does not exist.",
        MissingTemplate "missing-template" "An imported or included template does not exist.",
        ModuleRecursion "module-recursion" "A module's state or function calls itself without end.",
        ModuleTooNew "module-too-new" "A module needs a newer saltern.",
        NameNotText "name-not-text" "A state's name is not text.",
        NewerThanDeclared "newer-than-declared" "A state or argument is newer than the oldest saltern that the project allows.",
        NoCluster "no-cluster" "There is no usable kubeconfig or context.",
        NoEffect "no-effect" "An argument has no effect in saltern.",
        NoHostKey "no-host-key" "A host key could not be generated.",
        NoHostMatches "no-host-matches" "A target or a host's name matches no host.",
        NoHosts "no-hosts" "The work needs a host, and none is given.",
        NoRandomness "no-randomness" "Random bytes could not be read on this machine.",
        NoRepository "no-repository" "`diff` was run outside a git repository.",
        NoRun "no-run" "There is no unfinished run.",
        NoTopFile "no-top-file" "The state root has no `top.sls`.",
        NoTopMatch "no-top-match" "The top file assigns no state to a host.",
        NodesLeftOut "nodes-left-out" "Some Nodes match no host of the run, so they are not upgraded.",
        NotABundle "not-a-bundle" "An archive was not made by `release pack`.",
        NotChecked "not-checked" "Something could not be checked, because data that it needs is not available.",
        NotConfirmed "not-confirmed" "An upgrade was not confirmed.",
        NotFetched "not-fetched" "A dependency is not in the lock file, or not on this machine.",
        NotForeseen "not-foreseen" "A dry run cannot render a step before the earlier ones have run.",
        NotUpgraded "not-upgraded" "Something that a fresh install has is missing or different on an upgraded host.",
        NotUtf8 "not-utf8" "A template or an SLS file is not UTF-8 text.",
        NothingToCheck "nothing-to-check" "The project has no SLS file, or none could be checked.",
        NothingToExplain "nothing-to-explain" "No targeted host has what `why` or `render` was asked about.",
        NothingToRun "nothing-to-run" "The top file assigns no state to any targeted host, or none has the state that `--id` names.",
        OrchestrationOnly "orchestration-only" "A step of an orchestration or a roll is in a host's playbook.",
        OrchestrationRecursion "orchestration-recursion" "Orchestrations are nested too deeply.",
        OtherBundle "other-bundle" "A run is resumed with a different bundle from the one that it started with.",
        OtherCluster "other-cluster" "The run was started on another cluster.",
        OutsideProject "outside-project" "A project under review refers to a file outside its folder.",
        OutsideRoot "outside-root" "A path leads out of the state tree.",
        OverlappingEdits "overlapping-edits" "Two states set the same block, key or line to different values.",
        PlanMoved "plan-moved" "The hosts or the playbooks have changed since the plan was saved.",
        PlaybooksChanged "playbooks-changed" "The playbooks have changed since the run started.",
        ProgramFailed "program-failed" "A program on this machine, such as ssh-keygen or skopeo, is missing or has failed.",
        ProjectExists "project-exists" "`init` would overwrite a file.",
        QuotaShort "quota-short" "The cloud's quota is too small for the roll.",
        Raised "raised" "A template called `raise`.",
        ReactionPending "reaction-pending" "A host has a pending `watch`, `onchanges` or `listen` reaction that this apply does not run.",
        RemovedApi "removed-api" "An object uses an API version that Kubernetes has removed.",
        Renamed "renamed" "An argument is given under an old name.",
        RepeatedArgument "repeated-argument" "A state repeats an argument, and the last one counts.",
        RequisiteCycle "requisite-cycle" "Requisites form a cycle.",
        ResumeDiffers "resume-differs" "An upgrade that is stopped and resumed ends differently from an uninterrupted one.",
        RevisionIncomplete "revision-incomplete" "The older revision could not be rendered in full.",
        RosterIgnored "roster-ignored" "A roster key has no effect.",
        RosterInvalid "roster-invalid" "A roster has a value that cannot be used.",
        RosterUnknownKey "roster-unknown-key" "A roster has a key that salt-ssh does not have.",
        RosterUnsupported "roster-unsupported" "A roster has a key that saltern does not support.",
        RosterUnused "roster-unused" "The project has a roster, and the run does not use it.",
        RunInProgress "run-in-progress" "Another runner holds the lock.",
        RunReplaced "run-replaced" "A new run takes the place of one that failed.",
        RunUnfinished "run-unfinished" "An unfinished run has to be resumed or aborted first.",
        SalternTooOld "saltern-too-old" "A file needs a newer saltern.",
        SavedPeer "saved-peer" "`mine.get` uses saved facts for an unreachable host.",
        ServerLost "server-lost" "A new server has failed or is gone.",
        ServerVanished "server-vanished" "A server was deleted by someone else during a roll.",
        StateKept "state-kept" "A host's record of an upgrade could not be cleared.",
        StepFinished "step-finished" "`--retry` or `--skip` names a step that has finished.",
        StepsLeftOut "steps-left-out" "A resume leaves out steps that the run did not start with.",
        TemplateError "template-error" "A template failed while it was rendered.",
        MemoryLimit "memory-limit" "The run would need more memory than its limit.",
        TemplateLimit "template-limit" "A template exceeded a limit on time, depth or size.",
        TemplateSyntax "template-syntax" "A template cannot be parsed.",
        TooManyArguments "too-many-arguments" "A function is given too many positional arguments.",
        TooManyRequisites "too-many-requisites" "A playbook has more requisites than the limit.",
        UndeclaredGroup "undeclared-group" "Servers belong to a group that the pillar no longer declares.",
        UndefinedVariable "undefined-variable" "A template reads a variable, key or attribute that does not exist.",
        TestFailed "test-failed" "A playbook test did not end as it expects.",
        UnexpectedWork "unexpected-work" "What would run does not match the digest given with `--expect`.",
        UnguardedCommand "unguarded-command" "A release's command has no guard, so it runs again if its step is repeated.",
        UnknownArgument "unknown-argument" "A state or function has no such argument.",
        UnknownExtend "unknown-extend" "`extend` names a state that does not exist.",
        UnknownField "unknown-field" "A Kubernetes object has a field that its kind does not define.",
        UnknownFilter "unknown-filter" "There is no such Jinja filter.",
        UnknownFunction "unknown-function" "There is no such function.",
        UnknownKubeadmVersion "unknown-kubeadm-version" "The cluster's kubeadm configuration is in a version that saltern cannot edit.",
        UnknownMatcher "unknown-matcher" "There is no such type of target.",
        UnknownMethod "unknown-method" "A value has no such method.",
        UnknownMineFunction "unknown-mine-function" "The function is not in a host's `mine_functions`.",
        UnknownModule "unknown-module" "There is no such module.",
        UnknownNode "unknown-node" "A host cannot be matched to exactly one Node.",
        UnknownRelease "unknown-release" "No release, or more than one, fits the version asked for.",
        UnknownRequisite "unknown-requisite" "A requisite names a state that does not exist.",
        UnknownRevision "unknown-revision" "git has no such commit.",
        UnknownStage "unknown-stage" "A flag or a hook names a step that does not exist.",
        UnknownStateFunction "unknown-state-function" "There is no such state function.",
        UnknownTest "unknown-test" "There is no such Jinja test.",
        UnknownVersion "unknown-version" "A host's version of the product is not known.",
        UnreadableFile "unreadable-file" "A file cannot be read.",
        UnreadableRevision "unreadable-revision" "A git revision cannot be read.",
        UnreadableSource "unreadable-source" "A file of the state tree cannot be read.",
        UnsafeProcedure "unsafe-procedure" "A `cluster` command cannot do what is asked, or it would harm the cluster.",
        UnsignedRelease "unsigned-release" "The project names signers, and a release has no signature.",
        UnsupportedArgument "unsupported-argument" "Salt has this argument, and saltern does not.",
        UnsupportedClient "unsupported-client" "A release's module has no version for a client that the release declares.",
        UnsupportedEnvironment "unsupported-environment" "No environment has that name.",
        UnsupportedFilter "unsupported-filter" "Salt has this filter, and saltern does not.",
        UnsupportedFunction "unsupported-function" "This function or state is in Salt or in a custom Python module, and saltern does not implement it.",
        UnsupportedJinja "unsupported-jinja" "A template uses a Jinja feature that saltern does not support.",
        UnsupportedPath "unsupported-path" "The release cannot upgrade from a host's version.",
        UnsupportedRenderer "unsupported-renderer" "Salt has this renderer or serializer, and saltern does not.",
        UnsupportedSetting "unsupported-setting" "A Salt option or extension would affect the run, and saltern does not implement it.",
        UnsupportedTest "unsupported-test" "Salt has this Jinja test, and saltern does not.",
        UnusableModule "unusable-module" "No version of a module fits the host.",
        UnwritableFile "unwritable-file" "A file cannot be written.",
        UpgradeFails "upgrade-fails" "A state fails in the simulation of a release.",
        UpgradeUndone "upgrade-undone" "An ordinary apply reverts what an upgrade has changed.",
        Usage "usage" "The command line has a mistake.",
        WriteInTemplate "write-in-template" "A template calls a function that changes things.",
        YamlSyntax "yaml-syntax" "A grains file or Salt's configuration is not YAML.",
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/diagnostics.md");

    #[test]
    fn the_docs_list_every_code() {
        let table = |class| -> String {
            let codes = Code::ALL.iter().filter(|code| code.class() == class);
            let rows = codes.map(|code| format!("| `{code}` | {} |\n", code.about()));
            ["| Code | Meaning |\n|---|---|\n".to_owned()].into_iter().chain(rows).collect()
        };
        let old = std::fs::read_to_string(PAGE).unwrap();
        let page = format!(
            "{}## Outages: exit status 1\n\n{}\n## Invalid input: exit status 2\n\n{}",
            old.split("## ").next().unwrap(),
            table(Class::Outage),
            table(Class::InvalidInput),
        );
        if std::env::var_os("SALTERN_UPDATE").is_some() {
            return std::fs::write(PAGE, page).unwrap();
        }
        assert!(old == page, "run this test with SALTERN_UPDATE=1");
    }
}
