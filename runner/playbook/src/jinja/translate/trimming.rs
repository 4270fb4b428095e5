//! Jinja's settings for the white space around tags.

use minijinja::syntax::SyntaxConfig;
use saltern_model::{Code, Diagnostic};

use crate::jinja::Data;

#[derive(Clone, Copy, Debug, Default)]
pub struct Trimming {
    trim_blocks: bool,
    lstrip_blocks: bool,
}

impl Trimming {
    /// Lays a map such as Salt's `jinja_env` over these settings.
    pub fn with(mut self, settings: &Data) -> Result<Self, Diagnostic> {
        for (key, value) in settings.as_map().into_iter().flatten() {
            match key.to_string().to_lowercase().as_str() {
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                other => {
                    let message = format!("the Jinja setting `{other}` is not supported");
                    return Err(Diagnostic::error(Code::UnsupportedJinja, message)
                        .hint("only `trim_blocks` and `lstrip_blocks` can be set"));
                }
            }
        }
        Ok(self)
    }

    /// Reads a `#jinja2: {...}` line, which may follow a `#!` line, and makes a comment of it.
    pub fn with_header(self, mut text: String) -> Result<(Self, String), Diagnostic> {
        let has_renderer = text.starts_with("#!") && !text.starts_with("#!/");
        let start = text.find('\n').filter(|_| has_renderer).map_or(0, |end| end + 1);
        let line = text[start..].split_inclusive('\n').next().unwrap_or_default();
        let settings = line.strip_prefix("#jinja2:").map(serde_json::from_str::<Data>);
        let Some(Ok(settings @ Data::Map(_))) = settings else { return Ok((self, text)) };
        text.replace_range(start..start + line.len(), "{#\n+#}");
        Ok((self.with(&settings)?, text))
    }

    pub fn syntax(self) -> SyntaxConfig {
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(self.trim_blocks).lstrip_blocks(self.lstrip_blocks);
        syntax.build().unwrap_or_default()
    }

    /// The name under which minijinja keeps a file that is read with these settings.
    pub fn name(self, path: &str) -> String {
        format!("{}{}:{path}", u8::from(self.trim_blocks), u8::from(self.lstrip_blocks))
    }

    pub fn split_name(name: &str) -> (Self, &str) {
        let (flags, path) = name.split_once(':').unwrap_or_default();
        (Self { trim_blocks: flags.starts_with('1'), lstrip_blocks: flags.ends_with('1') }, path)
    }
}
