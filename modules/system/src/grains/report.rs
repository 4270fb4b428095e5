//! What the grains probe printed.

use std::collections::HashMap;
use std::ops::Deref;

use crate::script::Sections;

pub struct Report<'a> {
    sections: Sections<'a>,
    files: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Report<'a> {
    pub fn new(text: &'a str) -> Self {
        let sections = Sections::new(text);
        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        for (path, line) in sections.lines("files").iter().filter_map(|line| line.split_once(':')) {
            files.entry(path).or_default().push(line);
        }
        Self { sections, files }
    }

    /// A file's lines; none if it could not be read.
    pub fn file(&self, path: &str) -> &[&'a str] {
        self.files.get(path).map_or(&[], Vec::as_slice)
    }

    /// The contents of a file of one line.
    pub fn value(&self, path: &str) -> Option<&'a str> {
        self.file(path).first().map(|line| line.trim())
    }

    pub fn exists(&self, path: &str) -> bool {
        self.lines("paths").contains(&path)
    }

    /// The kernel's name, the node's name, the kernel's release and the machine.
    pub fn uname(&self) -> [&'a str; 4] {
        let mut words = self.first("uname").unwrap_or_default().split(' ');
        [(); 4].map(|()| words.next().unwrap_or_default())
    }
}

impl<'a> Deref for Report<'a> {
    type Target = Sections<'a>;

    fn deref(&self) -> &Self::Target {
        &self.sections
    }
}
