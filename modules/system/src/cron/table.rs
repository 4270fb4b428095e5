//! A crontab in Salt's layout, so that either tool can take over from the other. Every line that
//! a change is not about stays as it is.

const MARK: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// Five fields, or one such as `@daily`.
    pub schedule: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

impl Job {
    fn parse(line: &str, comments: &[&str]) -> Option<Self> {
        let (disabled, mut rest) =
            line.strip_prefix(DISABLED).map_or((false, line), |rest| (true, rest));
        let fields = match rest.trim_start().chars().next()? {
            '@' => 1,
            '*' | '~' | '0'..='9' => 5,
            _ => return None,
        };
        let mut schedule = Vec::new();
        for _ in 0..fields {
            let (field, more) = rest.trim_start().split_once([' ', '\t'])?;
            schedule.push(field.into());
            rest = more;
        }
        let notes = comments
            .iter()
            .map(|line| line.trim_start_matches(['#', ' ']))
            .collect::<Vec<_>>()
            .join("\n");
        let (comment, identifier) =
            notes.split_once(IDENTIFIER).map_or((&*notes, None), |(text, id)| (text, Some(id)));
        let comment = Some(comment.trim_end().to_owned()).filter(|text| !text.is_empty());
        Some(Self {
            schedule,
            command: rest.trim().into(),
            identifier: identifier.map(String::from),
            comment,
            disabled,
        })
    }

    fn render(&self) -> String {
        let identifier =
            self.identifier.iter().map(|identifier| format!("{IDENTIFIER}{identifier}"));
        let notes: Vec<_> =
            self.comment.iter().map(|text| text.replace('\n', "\n# ")).chain(identifier).collect();
        let heading =
            if notes.is_empty() { String::new() } else { format!("# {}\n", notes.join(" ")) };
        let mark = if self.disabled { DISABLED } else { "" };
        format!("{heading}{mark}{} {}", self.schedule.join(" "), self.command)
    }

    /// A job that has no identifier yet is known by its command.
    fn is(&self, identifier: Option<&str>, command: &str) -> bool {
        self.identifier.as_deref().map_or(self.command == command, |own| Some(own) == identifier)
    }
}

/// One or more lines, and the job that they make up, if any.
struct Entry {
    text: String,
    job: Option<Job>,
}

impl Entry {
    fn sets(&self, name: &str) -> bool {
        self.text.split_once('=').is_some_and(|(left, _)| left.trim() == name)
    }
}

pub struct Table {
    /// The user's own lines, above the mark.
    unmanaged: Vec<String>,
    entries: Vec<Entry>,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let unmanaged = lines.by_ref().take_while(|line| *line != MARK).map(String::from).collect();
        let (mut entries, mut pending) = (Vec::new(), Vec::new());
        for line in lines {
            let job = Job::parse(line, &pending);
            pending.push(line);
            if job.is_some() {
                entries.push(Entry { text: std::mem::take(&mut pending).join("\n"), job });
            } else if !line.starts_with('#') {
                entries
                    .extend(pending.drain(..).map(|line| Entry { text: line.into(), job: None }));
            }
        }
        entries.extend(pending.into_iter().map(|line| Entry { text: line.into(), job: None }));
        Self { unmanaged, entries }
    }

    pub fn render(&self) -> String {
        let managed = self.entries.iter().map(|entry| entry.text.as_str());
        let lines = self.unmanaged.iter().map(String::as_str).chain([MARK]).chain(managed);
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    pub fn job(&self, identifier: Option<&str>, command: &str) -> Option<&Job> {
        self.entries
            .iter()
            .filter_map(|entry| entry.job.as_ref())
            .find(|job| job.is(identifier, command))
    }

    pub fn set_job(&mut self, job: Job) {
        let is_same = |entry: &&mut Entry| {
            entry.job.as_ref().is_some_and(|old| old.is(job.identifier.as_deref(), &job.command))
        };
        let text = job.render();
        match self.entries.iter_mut().find(is_same) {
            Some(entry) if entry.job.as_ref() == Some(&job) => {}
            Some(entry) => *entry = Entry { text, job: Some(job) },
            None => self.entries.push(Entry { text, job: Some(job) }),
        }
    }

    pub fn remove_job(&mut self, identifier: Option<&str>, command: &str) {
        self.entries
            .retain(|entry| !entry.job.as_ref().is_some_and(|job| job.is(identifier, command)));
    }

    /// A new variable goes above the jobs, since it holds only for the lines below it.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        let text = format!("{name}={}", if value.is_empty() { "\"\"" } else { value });
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.sets(name)) {
            entry.text = text;
            return;
        }
        let first_job = self.entries.iter().position(|entry| entry.job.is_some());
        self.entries.insert(first_job.unwrap_or(self.entries.len()), Entry { text, job: None });
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.entries.retain(|entry| !entry.sets(name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_salt_wrote_is_understood_and_kept() {
        let text = format!(
            "0 1 * * * mine\n{MARK}\nA=1\n# two\n# lines SALT_CRON_IDENTIFIER:backup\n\
             #DISABLED#5  * * * * X=1 run  it\n@reboot other\n"
        );
        let table = Table::parse(&text);
        assert_eq!(table.render(), text);
        let job = table.job(Some("backup"), "").unwrap();
        assert_eq!(
            (job.comment.as_deref(), &*job.command, job.disabled),
            (Some("two\nlines"), "X=1 run  it", true)
        );
        assert!(table.job(Some("other"), "other").is_some() && table.job(None, "mine").is_none());
    }
}
