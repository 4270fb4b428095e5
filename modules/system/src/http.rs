//! `http.*`: requests that the host makes, with curl.

use std::time::Duration;

use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, FunctionSpec, Halt, Kind, Module, Observed,
    Outcome, Probe, Rule, Signature, StateSpec, Wait, Writer,
};
use saltern_files::curl_settings;
use saltern_model::{Diagnostic, Pattern, PatternFlags, Value};
use saltern_transport::{Output, Request, quote};

use crate::script::request;

pub fn module() -> Module {
    let rule = |decide| Rule { check, needs: |_| Vec::new(), decide };
    let query = expecting(
        "Makes a request, and fails unless the reply is as expected. A dry run makes none.",
    )
    .optional(
        "wait_for",
        Kind::Number,
        "Seconds to keep trying, as `wait_for_successful_query` does.",
    );
    let wait = expecting("Repeats a GET or HEAD until the reply is as expected.").default(
        "wait_for",
        Kind::Number,
        300,
        "Seconds to keep trying.",
    );
    let fetch = requesting(
        Signature::new("A reply's `body`, `text` and `status`, or an `error`.").required(
            "url",
            Kind::Text,
            "The URL.",
        ),
    )
    .flag("status", true, "Has no effect: this is always returned.")
    .flag("text", true, "Has no effect: this is always returned.")
    .flag("decode", false, "Also give the body's JSON, as `dict`.");
    Module::built_in("http", "Requests that the host makes, with curl.")
        .state("query", StateSpec { is_command, ..rule(decide).state(query) })
        .state("wait_for_successful_query", StateSpec { is_command, ..rule(decide).state(wait) })
        .function("query", FunctionSpec::lookup(fetch, look_up))
}

fn requesting(signature: Signature) -> Signature {
    signature
        .default("method", Kind::Text, "GET", "The method.")
        .optional("params", Kind::Map, "Added to the URL as its query.")
        .optional("data", Kind::Text, "The body.")
        .optional("header_dict", Kind::Map, "Headers.")
        .optional("header_list", Kind::list_of(Kind::Text), "Headers, as `Name: value`.")
        .optional("username", Kind::Text, "For basic authentication.")
        .optional("password", Kind::Text, "For basic authentication.")
        .flag("verify_ssl", true, "Check the server's certificate.")
        .optional("ca_bundle", Kind::Path, "The CA bundle to trust, on the host.")
        .optional(
            "cert",
            Kind::list_of(Kind::Path),
            "A client certificate, and then its key, on the host.",
        )
        .default("timeout", Kind::Number, 30, "Seconds for one request.")
        .optional("opts", Kind::Map, "Only `http_request_timeout`, which replaces `timeout`.")
        .flag("raise_error", true, "Has no effect: no HTTP status raises an error.")
        .unsupported(&[
            "backend",
            "data_file",
            "data_render",
            "header_file",
            "cookies",
            "port",
            "test_url",
            "text_out",
            "headers",
        ])
}

fn expecting(about: &str) -> Signature {
    requesting(Signature::new(about).optional("name", Kind::Text, "The URL. The id, by default."))
        .optional("status", Kind::list_of(Kind::Text), "The status, or several that will do.")
        .default(
            "status_type",
            Kind::one_of(&["string", "list", "pcre"]),
            "string",
            "With `pcre`, `status` is a regular expression.",
        )
        .optional("match", Kind::Text, "Text that the body must hold.")
        .default(
            "match_type",
            Kind::one_of(&["string", "pcre"]),
            "string",
            "With `pcre`, `match` is a regular expression.",
        )
        .default("request_interval", Kind::Number, 1, "Seconds between tries.")
}

fn method(args: &Args) -> String {
    args.required_text("method").to_uppercase()
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    let invalid = |key, message: &str, hint| Err(args.invalid(key, message).hint(hint));
    if !["http://", "https://"].iter().any(|start| args.name().starts_with(start)) {
        return invalid("name", "this is not a URL", "start it with http:// or https://");
    }
    if args
        .map("opts")
        .is_some_and(|all| all.keys().any(|key| key.as_str() != Some("http_request_timeout")))
    {
        return invalid(
            "opts",
            "saltern does not implement these Salt options",
            "keep only `http_request_timeout`",
        );
    }
    if args.get("status").is_none() && args.get("match").is_none() {
        return invalid(
            "name",
            "the state does not say which reply to expect",
            "add `status: 200`, or `match`",
        );
    }
    if args.get("wait_for").is_some() && !matches!(method(args).as_str(), "GET" | "HEAD") {
        return invalid(
            "method",
            "only a GET or HEAD is safe to repeat",
            "use http.query with `retry`",
        );
    }
    for key in ["status", "match"].into_iter().filter(|key| is_pattern(args, key)) {
        if let Some(error) = args
            .texts(key)
            .iter()
            .find_map(|pattern| Pattern::new(pattern, PatternFlags::default()).err())
        {
            return invalid(key, &format!("bad regular expression: {error}"), "fix it");
        }
    }
    Ok(())
}

fn is_pattern(args: &Args, key: &str) -> bool {
    args.text(&format!("{key}_type")) == Some("pcre")
}

fn encoded(value: &Value) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(&value.to_string(), RESERVED).to_string()
}

fn curl_request(args: &Args, url: &str) -> Request {
    let pairs = |key| args.map(key).into_iter().flatten();
    let url = pairs("params").fold(url.to_owned(), |url, (name, value)| {
        format!(
            "{url}{}{}={}",
            if url.contains('?') { '&' } else { '?' },
            encoded(name),
            encoded(value)
        )
    });
    let mut settings = vec![("url", url), ("request", method(args))];
    let headers = pairs("header_dict").map(|(name, value)| format!("{name}: {value}"));
    settings.extend(headers.chain(args.texts("header_list")).map(|header| ("header", header)));
    settings.extend(
        args.text("username")
            .map(|name| ("user", format!("{name}:{}", args.required_text("password")))),
    );
    settings.extend(["cert", "key"].into_iter().zip(args.texts("cert")));
    for (key, setting) in [("data", "data-raw"), ("ca_bundle", "cacert"), ("timeout", "max-time")] {
        settings.extend(args.texts(key).into_iter().map(|value| (setting, value)));
    }
    // Of two settings, curl takes the later.
    settings.extend(
        args.get("opts")
            .and_then(|it| it.get("http_request_timeout"))
            .map(|it| ("max-time", it.to_string())),
    );
    let head = if method(args) == "HEAD" { "-I" } else { "" };
    let insecure = if args.flag("verify_ssl") { "" } else { "-k" };
    let curl =
        format!("curl -q -gsSL --connect-timeout 30 {head} {insecure} -w '\\n%{{http_code}}'");
    request(&format!("printf %s {} | {curl} -K -", quote(&curl_settings(&settings))))
}

/// The status and the body, or why there is none.
fn reply(output: &Output) -> Result<(String, String), String> {
    let text = String::from_utf8_lossy(&output.stdout);
    match text.rsplit_once('\n') {
        _ if output.truncated => Err("the reply is too long".into()),
        Some((body, status)) if output.succeeded() => Ok((status.into(), body.into())),
        _ => Err(output.error_text()),
    }
}

/// What came back: as an error, if it is not what was expected.
fn judge(args: &Args, output: &Output) -> Result<String, String> {
    let (status, body) = reply(output)?;
    let is_met = |key, text: &str, plain: fn(&str, &str) -> bool| {
        let fits = |wanted: &String| match is_pattern(args, key) {
            true => Pattern::new(wanted, PatternFlags::default())
                .is_ok_and(|pattern| pattern.is_in(text).unwrap_or(false)),
            false => plain(text, wanted),
        };
        args.get(key).is_none() || args.texts(key).iter().any(fits)
    };
    match (
        is_met("status", &status, |text, wanted| text == wanted),
        is_met("match", &body, |text, wanted| text.contains(wanted)),
    ) {
        (true, true) => Ok(format!("status {status}")),
        (true, false) => Err(format!("status {status}, with no match in the body")),
        (false, _) => Err(format!("status {status}")),
    }
}

/// The URL less its query and any password.
fn shown(url: &str) -> String {
    let (scheme, rest) =
        url.split('?').next().and_then(|url| url.split_once("://")).unwrap_or(("", url));
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest))
}

fn probe(args: &Args, url: &str) -> Probe {
    Probe { shown: format!("{} {}", method(args), shown(url)), request: curl_request(args, url) }
}

/// With `wait_for` it only looks.
fn is_command(args: &Args) -> bool {
    args.seconds("wait_for").is_none()
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let Some(timeout) = args.seconds("wait_for") else {
        return Ok(Change::new("would make the request", "")
            .action(Query(args.clone()))
            .uncertain("a dry run makes no request")
            .into());
    };
    let output = facts.probe(&probe(args, args.name()))?;
    if output.status == 127 {
        return Err(Halt::refuse("the host has no curl; install it first"));
    }
    let interval =
        args.seconds("request_interval").unwrap_or_default().max(Duration::from_millis(100));
    let what = format!("a good reply from {}", shown(args.name()));
    Ok(judge(args, &output).map_or_else(
        |last_seen| Decision::Wait(Wait { what, last_seen, timeout, interval }),
        Decision::Done,
    ))
}

struct Query(Args);

#[async_trait]
impl Action for Query {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let output = writer.run(curl_request(&self.0, self.0.name())).await?;
        let failed =
            |seen| Failure::new(format!("no good reply from {}: {seen}", shown(self.0.name())));
        outcome.comment = judge(&self.0, &output).map_err(failed)?;
        Ok(())
    }

    fn simulate(&self, _: &mut Facts) {}
}

fn look_up(args: &Args, facts: &Facts) -> Observed<Value> {
    let (status, body) = match reply(&*facts.probe(&probe(args, args.required_text("url")))?) {
        Ok(reply) => reply,
        Err(error) => return Ok(Value::map([("error", error)])),
    };
    let mut fields = vec![
        ("status", status.parse::<u16>().ok().into()),
        ("body", Value::from(&body)),
        ("text", (&body).into()),
    ];
    if args.flag("decode") {
        let not_json = |error| Halt::refuse(format!("the reply is not JSON: {error}"));
        fields.push(("dict", serde_json::from_str(&body).map_err(not_json)?));
    }
    Ok(Value::map(fields))
}
