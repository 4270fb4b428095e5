//! Positions, errors, limits and outlines. What templates compute is compared with real Salt's
//! answers in `tests/salt-cases`.

use std::sync::{Arc, Mutex};

use saltern_model::{CallError, Functions, MemoryTree, Position, Templates};

use super::*;

/// Answers every call of `cmd.run`, and remembers it.
#[derive(Default)]
struct Host(Mutex<Vec<Call>>);

impl Functions for Host {
    fn call(&self, call: &Call) -> Result<Data, CallError> {
        locked(&self.0).push(call.clone());
        (call.function == "cmd.run").then(|| "ran".into()).ok_or(CallError::Unknown)
    }

    fn names(&self) -> Vec<String> {
        vec!["cmd.run".into()]
    }
}

struct Fixture {
    renderer: Renderer,
    view: HostView,
    host: Arc<Host>,
}

/// The template is `main`, beside `others`.
fn fixture(main: &str, others: &[(&str, &str)]) -> Fixture {
    let tree = Arc::new(MemoryTree::new("", others.iter().copied().chain([("main", main)])));
    let pillar = "{minor: 1.30, mode: 0644, id: 18446744073709551557, app: {port: 80, on: []}}";
    let host = Arc::<Host>::default();
    let view = HostView {
        id: "node1".into(),
        grains: Arc::new(Data::map([("os", "Debian")])),
        pillar: Arc::new(crate::load_yaml(pillar).unwrap()),
        config: Arc::default(),
        states: tree.clone(),
        saltenv: "base".into(),
        functions: host.clone(),
    };
    Fixture { renderer: Renderer::new(tree), view, host }
}

impl Fixture {
    fn render(&self) -> Result<Rendered, Vec<Diagnostic>> {
        // As much stack as the runner gives its threads.
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        let render = || self.renderer.render("main", &HostData::new(&self.view), &Map::default());
        std::thread::scope(|scope| thread.spawn_scoped(scope, render).unwrap().join().unwrap())
    }

    fn text(&self) -> String {
        self.render().unwrap().text
    }

    fn errors(&self) -> Vec<String> {
        self.render().err().unwrap().iter().map(Diagnostic::to_string).collect()
    }

    fn codes(&self) -> Vec<String> {
        self.render().err().unwrap().iter().map(|error| error.code.to_string()).collect()
    }

    fn line_of(&self, text: &str) -> String {
        let rendered = self.render().unwrap();
        rendered.position(rendered.text.find(text).unwrap()).to_string()
    }
}

#[test]
fn a_merge_over_small_defaults_has_the_order_and_the_sharing_of_a_copy() {
    let merged = "{% set it = salt['pillar.get']('app', {'on': [1]}, merge=True) %}\
                  {% set all = salt['slsutil.merge']({'app': {'a': 1}, 'id': 2}, pillar) %}\
                  {% set copy = salt['defaults.deepcopy'](pillar) %}";
    for (rest, text) in [
        ("{{ all | length }} {{ all | list }}", "4 ['app', 'id', 'minor', 'mode']"),
        ("{{ all.app }} {{ all.id }}", "{'a': 1, 'port': 80, True: []} 18446744073709551557"),
        ("{{ it }}", "{'on': [1], 'port': 80, True: []}"),
        ("{% do it[True].append(1) %}{{ pillar.app[True] }} {{ copy.app[True] }}", "[1] []"),
        ("{% do pillar.app.update({'port': 1}) %}{{ it.port }} {{ copy.app.port }}", "80 80"),
        (
            "{% do it.update({'port': 1, 'z': 2}) %}{{ pillar.app.port }} {{ it | list | last }}",
            "80 z",
        ),
        ("{% do copy.app.clear() %}{{ pillar.app.port }} {{ copy.app }}", "80 {}"),
    ] {
        assert_eq!(fixture(&format!("{merged}{rest}"), &[]).text(), text, "{rest}");
    }
}

#[test]
fn a_number_prints_as_written_and_counts_as_its_value() {
    let cases = [
        ("v{{ pillar.minor }} {{ 'v' ~ pillar.minor }} {{ 1.10 }}", "v1.30 v1.30 1.10"),
        ("{{ '%s' % pillar.minor }} {{ '{}'.format(pillar.mode) }}", "1.30 0644"),
        ("{{ ([pillar.minor] | yaml | load_yaml) | join }}", "1.30"),
        ("{{ pillar.minor == 1.3 }} {{ pillar.minor > 1.29 }}", "True True"),
        ("{{ pillar.minor * 10 }} {{ [pillar.minor] | json }}", "13.0 [1.3]"),
        ("{{ pillar.minor is number }} {{ {1.3: 'a'}[pillar.minor] }}", "True a"),
        ("{{ pillar.id | json }} {{ '%x' % pillar.id }}", "18446744073709551557 ffffffffffffffc5"),
    ];
    for (template, expected) in cases {
        assert_eq!(fixture(template, &[]).text(), expected);
    }
}

#[test]
fn a_change_to_the_pillar_ends_with_its_render() {
    let main = "{% do pillar.app[true].append(1) %}{{ salt['pillar.get']('app') }}";
    let fixture = fixture(main, &[]);
    assert_eq!([fixture.text(), fixture.text()], ["{'port': 80, True: [1]}"; 2]);
}

#[test]
fn output_keeps_its_line_through_loops_includes_and_macros() {
    let main = "{% from 'lib' import state %}\n{% for i in 'ab' %}\nloop-{{ i }}\n{% endfor %}\n\
                {% include 'part' %}\n{{ state('plain') }}\n{{ state('moved') | indent(2) }}\n\
                {{ 'many\\nlines' }}\nlast";
    let lib = "\n{% macro state(id) %}\n{{ id }}:\n  inside-{{ id }}\n{% endmacro %}";
    let fixture = fixture(main, &[("lib", lib), ("part", "{# a\nb #}\nincluded")]);
    let lines = ["loop-b", "included", "plain:", "inside-plain", "inside-moved", "lines", "last"];
    let expected = ["main:3", "part:3", "lib:3", "lib:4", "lib:4", "main:8", "main:9"];
    assert_eq!(lines.map(|text| fixture.line_of(text)), expected);
}

#[test]
fn every_undefined_name_is_reported_with_the_closest_one() {
    let main = "{% set port = 1 %}{{ prot }}\n{{ pillar.app.prt + 1 }}\n{{ 1 | jsno }}\n\
                {{ salt['pillar.gte']('a') }}\n{{ 'a'.splt() }}";
    let expected = [
        "main:1: `prot` is undefined (did you mean `port`?)",
        "main:2: `pillar.app` has no key `prt` (did you mean `port`?)",
        "main:3: there is no filter `jsno` (did you mean `json`?)",
        "main:4: there is no function `pillar.gte` (did you mean `pillar.get`?)",
        "main:5: `'a'` is text, which has no method `splt` (did you mean `split`?)",
    ];
    assert_eq!(fixture(main, &[]).errors(), expected);
}

#[test]
fn a_failed_template_takes_no_branch_and_runs_nothing_more() {
    let main = "{{ salt['cmd.run']('first') }}{{ nope }}{{ salt['cmd.run']('second') }}\
                {% if absent %}{% else %}{{ unreached }}{% endif %}";
    let fixture = fixture(main, &[]);
    assert_eq!(fixture.codes(), ["undefined-variable"; 2]);
    assert_eq!(locked(&fixture.host.0).len(), 1);
}

#[test]
fn an_error_names_the_file_and_line_that_hold_it() {
    let others = [
        ("lib", "{% macro m() %}\n{{ 1 / 0 }}{% endmacro %}"),
        ("data", "a: 1\n{# #}\nb: c: d\n"),
        ("broken", "\n{% if a %}\n\n"),
    ];
    let cases = [
        ("{% import 'lib' as lib %}{{ lib.m() }}", "lib:2: division by zero"),
        ("{% import_yaml 'data' as data %}", "data:3: "),
        ("\n{% load_yaml as x %}\nb: c: d\n{% endload %}", "main:3: "),
        ("{% include 'broken' %}", "broken:2: this `if` is never closed"),
        ("\n{% for a in b %}\n{% endif %}", "main:2: this `for` is never closed"),
        ("\n{% inculde 'a' %}", "main:2: Jinja has no tag `inculde` (did you mean `include`?)"),
        ("\n{% import 'lob' as a %}", "main:2: the template `lob` does not exist (did you mean"),
        ("\n{% include '../up' %}", "main:2: `/../up` leads outside"),
        ("\n\n{{ raise('no peers') }}", "main:3: no peers"),
        ("\n{% for a, b in [[1]] %}{% endfor %}", "main:2: sequence of wrong length"),
        ("{{ 'a' +\n 1 }}", "main:2: `+` cannot combine text and a number"),
    ];
    for (main, expected) in cases {
        let errors = fixture(main, &others).errors();
        assert!(errors.len() == 1 && errors[0].starts_with(expected), "{main}: {errors:?}");
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let clean = "é{% if true -%}\n  ü\n{% endif %}{{ 'a\nb' }}\n";
    let foreign = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!([clean, &foreign].map(|main| fixture(main, &[]).text()), ["éü\na\nb\n"; 2]);
}

#[test]
fn a_header_line_sets_trimming_and_moves_no_line() {
    let main = "#jinja2: {\"trim_blocks\": true}\n{% if true %}\nkept\n{% endif %}";
    let fixture = fixture(main, &[]);
    assert_eq!((fixture.text(), fixture.line_of("kept")), ("kept\n".into(), "main:3".into()));
}

#[test]
fn what_would_never_end_is_refused() {
    let doubling = "{% set n = namespace(v='x' * 99999) %}{% for _ in range(99) %}\
                    {% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v | json }}";
    let chain = format!("{{{{ 1{} }}}}", " + 1".repeat(100_000));
    let endless = [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 'main' %}",
        "{% import 'main' as again %}",
        "{{ salt['slsutil.renderer']('salt://main') }}",
        "{% set l = [] %}{% do l.append(l) %}{{ l | json }}",
        "{% set d = {} %}{% do d.update(d=d) %}{{ d }}",
        "{% for _ in range(999) %}{% do ('x' * 9999999) %}{% endfor %}",
        "{% for _ in range(9) %}{{ 'x' * 9999999 }}{% endfor %}",
        "{{ 'x' * 10**12 }}",
        "{{ range(10**12) }}",
        "{{ (['x' * 9999999] * 99999) | map('upper') | list | length }}",
        "{{ '%99999999999s' % 1 }}",
        doubling,
        &chain,
    ];
    for main in endless {
        assert_eq!(fixture(main, &[]).codes(), ["template-limit"], "{main:.80}");
    }
}

#[test]
fn a_value_nested_deeper_than_the_stack_is_dropped() {
    let nest = |inner, _| values::list([inner]);
    let outermost = (0..200_000).fold(values::none(), nest);
    assert!(values::export(&outermost).is_err());
}

#[test]
fn an_outline_lists_names_in_branches_that_no_host_takes() {
    let main = "{% if false %}\n{{ salt['a.b']() | map('f') is t }}\n{% import './x' as x %}\n\
                {{ salt.c.d() }}{% if 'e.f' in salt %}{{ salt['e.f']() }}{% endif %}{% endif %}";
    let outline = fixture("", &[("app/init", main)]).renderer.outline("app/init").unwrap();
    let mut found: Vec<_> =
        outline.mentions.iter().map(|it| (it.kind, it.name.as_str(), it.position.line)).collect();
    found.sort();
    let expected = [
        (NameKind::Function, "a.b", 2),
        (NameKind::Function, "c.d", 4),
        (NameKind::Filter, "f", 2),
        (NameKind::Filter, "map", 2),
        (NameKind::Test, "t", 2),
        (NameKind::Template, "app/x", 3),
    ];
    assert_eq!(found, expected);
}

#[test]
fn branches_that_were_never_rendered_are_known() {
    let main = "{% if false %}{% if true %}a{% else %}b{% endif %}\n{% elif true %}\n\
                {% for a in [] %}\n{% else %}c{% endfor %}\n{% else %}d{% endif %}";
    let fixture = fixture(main, &[]);
    fixture.renderer.record_branches();
    fixture.text();
    let never = fixture.renderer.branches_never_rendered();
    let never: Vec<_> = never.iter().map(|it| (it.keyword, it.position.line)).collect();
    assert_eq!(never, [("if", 1), ("for", 3), ("else", 5)]);
}

#[test]
fn a_name_is_ours_or_only_salts_or_nobodys() {
    let cases = [
        (NameKind::Function, ["pillar.get", "dig.A", "dig.nothing"]),
        (NameKind::Filter, ["yaml", "json_query", "to_nice_yaml"]),
    ];
    for (kind, names) in cases {
        let expected = [Availability::Provided, Availability::InSalt, Availability::Unknown];
        assert_eq!(names.map(|name| availability(kind, name)), expected);
    }
}

#[test]
fn an_inline_template_counts_lines_from_its_argument() {
    let Fixture { renderer, view, .. } = fixture("", &[]);
    let templates = HostTemplates { renderer: &renderer, host: &view, sls: "a" };
    let (at, context) = (Position::new("a.sls", 7), Map::from_iter([("n".into(), 2.into())]));
    let render = |text| templates.render(Template::Inline(text, &at), &context);
    assert_eq!(render("{{ n }} {{ sls }}\n").unwrap(), "2 a\n");
    assert_eq!(render("\n{{ m }}").unwrap_err().position.unwrap().line, 8);
}

#[test]
fn a_change_deep_in_the_pillar_outlasts_going_through_its_parent() {
    let main = "{% do pillar.app.update(port=81) %}{{ pillar | length }} {{ (pillar.values() | list)[3].port }}";
    assert_eq!(fixture(main, &[]).text(), "4 81");
}

#[test]
fn set_filters_compare_as_python_does() {
    let main = "{{ [1, 'a', 2.0, [3], None] | intersect([True, 2, 'b', None]) }} {{ [1, [3]] | difference([[3]]) }}";
    assert_eq!(fixture(main, &[]).text(), "[1, 2.0, None] [1]");
}

/// An inline template has no batches.
#[test]
fn a_batch_prints_and_fails_as_its_single_steps_do() {
    let start = "{% set m = {'a': [1, 'x'], 'n': 2, '1': 'text', 1: 'number'} %}{% set n = 3 %}";
    let parts = "m.n~m['a'][1]~m.a~m[1]~m['1']~n + m.n~n * 'ab'~'%s!' % n~n > 2~m.b~m.b.c~nope~nope.a~n + 'a'~n // 0~m.items";
    for (one, other) in parts.split('~').flat_map(|one| parts.split('~').map(move |it| (one, it))) {
        let text = format!(
            "{start}a {{{{ {one} }}}}\n{{{{ {other} }}}}{{{{ {one} }}}}\n{{{{ {one} }}}} z\n"
        );
        let Fixture { renderer, view, .. } = fixture("", &[("t", &text)]);
        let (at, host) = (renderer.sources.read("t").unwrap().1, HostData::new(&view));
        let [batched, single] =
            [Template::File("t"), Template::Inline(&text, &at)].map(|template| {
                let run = renderer.run(template, &host, Variables::default(), Purpose::Sls)?;
                let lines = (0..run.rendered.text.len()).map(|at| run.rendered.position(at).line);
                Ok::<_, Vec<Diagnostic>>((Vec::from_iter(lines), run.rendered.text))
            });
        assert!(
            renderer
                .sources
                .translated(&Trimming::default().name("t"))
                .unwrap()
                .code
                .contains("_batch")
        );
        assert_eq!(batched, single, "{text}");
    }
}

#[test]
fn an_imported_file_with_jinja_is_rendered_again_when_it_could_differ() {
    let import = "{% import_yaml 'data' as d %}{{ d.v }}";
    let changes_its_copy = format!("{import}{{% do d.update({{'v': 0}}) %}}");
    let changes_pillar = format!("{{% do pillar.app.update({{'port': n}}) %}}{import}");
    let changes_module = format!("{{% from 'set' import s %}}{{% do s.append(n) %}}{import}");
    let takes_a_name = format!("{import} {{% from 'data' import port %}}{{{{ port }}}}");
    // The template, the file, and what two renders print, with 1 and with 2 as `n`.
    for (main, data, expected) in [
        (import, "v: {{ pillar.app.port }}", ["80", "80"]),
        (&changes_its_copy, "v: {{ pillar.app.port }}", ["80", "80"]),
        (&changes_pillar, "v: {{ pillar.app.port }}", ["1", "2"]),
        (&changes_module, "{% from 'set' import s %}v: {{ s[0] }}", ["1", "2"]),
        (&takes_a_name, "{% set port = 22 %}v: {{ port }}", ["22 22", "22 22"]),
        (import, "v: {{ n }}", ["1", "2"]),
        (import, "a: {{ 1 + 1 }}\nv: {{ n + 1 }}\nb: {{ grains.os }}\n", ["2", "3"]),
        (import, "v: {{ show_full_context().n }}", ["1", "2"]),
        (
            "{% import_yaml 'data' as d %}{{ pillar.minor + n }}",
            "{% do pillar.update({'minor': 10}) %}",
            ["11", "12"],
        ),
    ] {
        let Fixture { renderer, view, .. } =
            fixture(main, &[("data", data), ("set", "{% set s = [] %}")]);
        let printed = [1, 2].map(|n| {
            let context = Map::from_iter([("n".into(), Data::from(n))]);
            renderer.render("main", &HostData::new(&view), &context).unwrap().text
        });
        assert_eq!(printed, expected, "{main} with {data}");
    }

    let mut hosts = fixture(import, &[("data", "v: {{ grains.os }}")]);
    for os in ["Debian", "Rocky", "Alpine"] {
        hosts.view.grains = Arc::new(Data::map([("os", os)]));
        assert_eq!(hosts.text(), os);
    }

    let calls = fixture(import, &[("data", "v: {{ salt['cmd.run']('date') }}")]);
    assert_eq!([calls.text(), calls.text()], ["ran", "ran"]);
    assert_eq!(locked(&calls.host.0).len(), 2);
}
