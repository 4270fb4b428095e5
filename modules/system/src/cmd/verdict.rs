//! A command's output, judged by the author's own idea of success.

use saltern_contract::Args;
use saltern_model::{Map, Value};
use saltern_transport::Output;

pub struct Verdict {
    /// 0 for anything that counts as success.
    pub retcode: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Verdict {
    pub fn new(args: &Args, output: &Output) -> Self {
        let text = |bytes| {
            let text = String::from_utf8_lossy(bytes);
            if args.flag("rstrip") { text.trim_end().to_owned() } else { text.into_owned() }
        };
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        let says = |key, text: &str| args.texts(key).iter().any(|part| text.contains(part));
        let allowed = args.list("success_retcodes").contains(&output.status.into())
            || says("success_stdout", &stdout)
            || says("success_stderr", &stderr);
        let retcode = match (output.timed_out, allowed) {
            (true, _) => 1,
            (false, true) => 0,
            (false, false) => output.status,
        };
        Self { retcode, stdout, stderr }
    }

    /// Less the output, if the author asked for that.
    pub fn shown(self, args: &Args) -> Self {
        match args.flag("hide_output") {
            true => Self { stdout: String::new(), stderr: String::new(), ..self },
            false => self,
        }
    }

    pub fn into_map(self) -> Map {
        let fields: [(&str, Value); 3] = [
            ("retcode", self.retcode.into()),
            ("stdout", self.stdout.into()),
            ("stderr", self.stderr.into()),
        ];
        fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}
