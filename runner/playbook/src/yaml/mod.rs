//! YAML as Salt's loader reads it.

use saltern_model::Value;

#[derive(Clone, Debug)]
pub struct YamlError {
    /// In bytes, into the text that was given.
    pub offset: usize,
    pub message: String,
    pub hint: Option<String>,
}

/// One document. Empty text is null.
pub fn load(_text: &str) -> Result<Value, YamlError> {
    Err(YamlError { offset: 0, message: "YAML is not built yet".into(), hint: None })
}
