//! Statements. The result has no text outside tags: all output passes through a hook.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr, Spanned, Stmt};

use super::expressions::anchor;
use super::tags::Tag;
use super::{Translator, batch, quoted};
use crate::jinja::outline::Branch;

impl Translator<'_> {
    pub(super) fn statements(&mut self, body: &[Stmt]) {
        let rows = body.chunk_by(|one, next| batch::takes(one) && batch::takes(next));
        for row in rows.flat_map(|row| row.chunks(batch::LONGEST)) {
            let batches = self.batches.filter(|_| row.len() > 1 && !self.silent);
            if batches.and_then(|batches| self.batch(row, batches)).is_none() {
                row.iter().for_each(|statement| self.statement(statement));
            }
        }
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(_) if self.silent => {}
            Stmt::EmitRaw(text) => {
                let site = self.site(text.span());
                self.out += &format!("{{{{ {}|_text({site}) }}}}", quoted(text.raw));
            }
            Stmt::EmitExpr(emit) => {
                let code = self.expression(&emit.expr);
                self.print(&code, self.site(emit.span()));
            }
            Stmt::IfCond(choice) => self.if_block(choice),
            Stmt::ForLoop(each) => self.for_block(each),
            Stmt::WithBlock(with) => self.with_block(with),
            Stmt::Set(set) => {
                let value = self.expression(&set.expr);
                self.assign(&set.target, &value, set.span());
            }
            Stmt::SetBlock(set) => self.set_block(set),
            Stmt::FilterBlock(block) => {
                let text = self.capture(&block.body, Some(&block.filter), block.span());
                self.print(&text, self.site(block.span()));
            }
            Stmt::AutoEscape(block) => {
                let enabled = self.condition(&block.enabled);
                self.refuse(&enabled, "`autoescape`", "escape each value with `| e`", block.span());
                self.statements(&block.body);
            }
            Stmt::Macro(it) => self.define_macro(it, it.name, self.site(it.span())),
            Stmt::CallBlock(block) => self.call_block(block),
            Stmt::Import(import) => self.import(import),
            Stmt::FromImport(import) => self.import_names(import),
            Stmt::Include(include) => self.include(include),
            Stmt::Extends(extends) => {
                let name = self.template_name(&extends.name);
                self.tag(&format!("extends {name}|_locate({})", self.site(extends.span())));
                self.silent = true;
            }
            Stmt::Block(block) => {
                let silent = std::mem::take(&mut self.silent);
                self.tag(&format!("block {}", block.name));
                let in_loop_body = std::mem::take(&mut self.in_loop_body);
                self.statements(&block.body);
                self.in_loop_body = in_loop_body;
                self.tag("endblock");
                self.silent = silent;
            }
            Stmt::Continue(jump) => self.jump("continue", jump.span()),
            Stmt::Break(jump) => self.jump("break", jump.span()),
            // Respelled as `set` before parsing.
            Stmt::Do(_) => {}
        }
    }

    pub(super) fn tag(&mut self, code: &str) {
        self.out.extend(["{% ", code, " %}"]);
    }

    /// Ends a render that gets here while `condition` holds.
    fn refuse(&mut self, condition: &str, what: &str, hint: &str, span: Span) {
        let (site, what, hint) = (self.site(span), quoted(what), quoted(hint));
        self.tag(&format!("set __ = {condition}|_refuse({site}, {what}, {hint})"));
    }

    fn jump(&mut self, keyword: &str, span: Span) {
        if self.in_loop_body {
            return self.tag(keyword);
        }
        let hint = "move it into the loop's own body, outside any `set` or `filter` block";
        self.refuse("true", &format!("`{keyword}` in this place"), hint, span);
    }

    pub(super) fn written_tag(&self, span: Span) -> Tag {
        self.tags.get(&(span.start_offset as usize)).cloned().unwrap_or_default()
    }

    pub(super) fn print(&mut self, code: &str, site: u64) {
        if self.silent {
            return self.tag(&format!("set __ = {code}"));
        }
        self.out += &format!("{{{{ {code}|_print({site}) }}}}");
    }

    pub(super) fn target(&mut self, target: &Expr) -> String {
        match target {
            Expr::List(names) => {
                let names: String =
                    names.items.iter().map(|name| self.target(name) + ",").collect();
                format!("({names})")
            }
            Expr::Var(variable) => self.names.assign(variable.id),
            _ => "__".into(),
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: &str, span: Span) {
        let site = self.site(span);
        let code = match target {
            Expr::GetAttr(field) => {
                let namespace = self.expression(&field.expr);
                format!("set __ = {namespace}|_assign({site}, {}, {value})", quoted(field.name))
            }
            Expr::List(_) => format!("set {} = {value}|_iterate({site})", self.target(target)),
            // What a failed `do` left undone would show up as errors that are not there.
            Expr::Var(name) if name.id == "__" => format!("set __ = {value}|_done({site})"),
            _ => format!("set {} = {value}", self.target(target)),
        };
        self.tag(&code);
    }

    fn branch(&mut self, keyword: &'static str, span: Span, body: &[Stmt]) {
        let (parent, index) = (self.branch, self.outline.branches.len());
        let position = self.position_at(span.start_offset);
        self.outline.branches.push(Branch { position, keyword, parent });
        if self.marks_branches {
            self.tag(&format!("set __ = {index}|_branch({}, {})", self.site(span), self.start.0));
        }
        self.branch = Some(index);
        self.statements(body);
        self.branch = parent;
    }

    /// The `else` of the block that `span` covers.
    fn else_branch(&mut self, span: Span, body: &[Stmt]) {
        if body.is_empty() {
            return;
        }
        let inside = span.start_offset as usize + 1..span.end_offset as usize;
        let mut depth = 0;
        let own = self.tags.range(inside).find(|(_, tag)| {
            depth += i32::from(matches!(&*tag.keyword, "if" | "for"));
            depth -= i32::from(matches!(&*tag.keyword, "endif" | "endfor"));
            depth == 0 && tag.keyword == "else"
        });
        let start_offset = own.map_or(span.start_offset, |(offset, _)| *offset as u32);
        self.tag("else");
        self.branch("else", Span { start_offset, ..span }, body);
    }

    fn if_block(&mut self, mut choice: &Spanned<ast::IfCond>) {
        if self.written_tag(choice.span()).keyword == "profile" {
            return self.statements(&choice.true_body);
        }
        let mut keyword = "if";
        loop {
            let condition = self.condition(&choice.expr);
            self.tag(&format!("{keyword} {condition}"));
            self.branch(keyword, choice.span(), &choice.true_body);
            match &choice.false_body[..] {
                [Stmt::IfCond(next)] if self.written_tag(next.span()).keyword == "elif" => {
                    (keyword, choice) = ("elif", next);
                }
                otherwise => break self.else_branch(choice.span(), otherwise),
            }
        }
        self.tag("endif");
    }

    fn for_block(&mut self, each: &Spanned<ast::ForLoop>) {
        let (items, site) = (self.expression(&each.iter), self.site(anchor(&each.iter)));
        let mut code = format!("for {} in {items}|_iterate({site})", self.target(&each.target));
        if let Some(filter) = &each.filter_expr {
            code += &format!(" if {}", self.condition(filter));
        }
        self.tag(&(code + if each.recursive { " recursive" } else { "" }));
        let outer = std::mem::replace(&mut self.in_loop_body, true);
        self.branch("for", each.span(), &each.body);
        self.in_loop_body = outer;
        self.else_branch(each.span(), &each.else_body);
        self.tag("endfor");
    }

    fn with_block(&mut self, with: &Spanned<ast::WithBlock>) {
        // Every value is worked out before any name is bound.
        let (mut targets, mut values) = (String::new(), String::new());
        for (target, value) in &with.assignments {
            values += &(self.expression(value) + ",");
            targets += &(self.target(target) + ",");
        }
        let assignment = format!("({targets} __,) = [{values} 0]");
        // minijinja cannot jump out of a scope. The loop's own ends with the round.
        if jumps(&with.body) {
            self.tag(&format!("set {assignment}"));
            return self.statements(&with.body);
        }
        self.tag(&format!("with {assignment}"));
        self.statements(&with.body);
        self.tag("endwith");
    }

    /// Runs a body aside, and gives the code for its filtered text.
    fn capture(&mut self, body: &[Stmt], filter: Option<&Expr>, span: Span) -> String {
        let (site, silent) = (self.site(span), std::mem::take(&mut self.silent));
        self.tag(&format!("set __ = 0|_open({site}) %}}{{% set __block %}}{{% with"));
        let in_loop_body = std::mem::take(&mut self.in_loop_body);
        self.statements(body);
        self.in_loop_body = in_loop_body;
        self.tag("endwith %}{% endset");
        self.silent = silent;
        let text = format!("0|_close({site}, __block)");
        match filter {
            Some(Expr::Filter(filter)) => self.filter(filter, &text),
            _ => text,
        }
    }

    fn set_block(&mut self, set: &Spanned<ast::SetBlock>) {
        let text = self.capture(&set.body, set.filter.as_ref(), set.span());
        let value = self.loaded(text, "load_", set.span());
        self.assign(&set.target, &value, set.span());
    }

    /// Reads text in the format that a tag such as `import_yaml` names after `prefix`.
    pub(super) fn loaded(&self, text: String, prefix: &str, span: Span) -> String {
        match self.written_tag(span).keyword.strip_prefix(prefix) {
            Some(format) => format!("{text}|_filter({}, \"load_{format}\")", self.site(span)),
            None => text,
        }
    }
}

/// Whether a `break` or `continue` leaves this body.
fn jumps(body: &[Stmt]) -> bool {
    body.iter().any(|statement| match statement {
        Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::IfCond(choice) => jumps(&choice.true_body) || jumps(&choice.false_body),
        Stmt::ForLoop(each) => jumps(&each.else_body),
        Stmt::WithBlock(with) => jumps(&with.body),
        Stmt::AutoEscape(block) => jumps(&block.body),
        _ => false,
    })
}
