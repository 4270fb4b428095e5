//! Expressions. Each becomes a primary followed by filters, so none needs parentheses.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::value::ValueKind;

use super::{Translator, literal_text, quoted};
use crate::jinja::outline::NameKind;

impl Translator<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) -> String {
        let span = anchor(expression);
        let site = self.site(span);
        if let Some(function) = salt_function(expression) {
            self.mention(NameKind::Function, &function, span);
        }
        match expression {
            Expr::Var(variable) => {
                self.outline.variables.insert(variable.id.into());
                self.names.read(variable.id)
            }
            Expr::Const(constant) => self.constant(constant),
            Expr::List(list) => format!("[{}]|_list({site})", self.each(&list.items)),
            Expr::Tuple(tuple) => format!("[{}]|_tuple({site})", self.each(&tuple.items)),
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values).flat_map(|(key, value)| [key, value]);
                format!("[{}]|_dict({site})", self.each(pairs))
            }
            Expr::GetAttr(get) => {
                let (subject, written) = (self.expression(&get.expr), quoted(&written(&get.expr)));
                format!("{subject}|_attribute({site}, {}, {written})", quoted(get.name))
            }
            Expr::GetItem(get) => {
                let (subject, written) = (self.expression(&get.expr), quoted(&written(&get.expr)));
                format!(
                    "{subject}|_item({site}, {}, {written})",
                    self.expression(&get.subscript_expr)
                )
            }
            Expr::Slice(slice) => {
                let subject = self.expression(&slice.expr);
                let bounds = [&slice.start, &slice.stop, &slice.step]
                    .map(|bound| bound.as_ref().map_or("none".into(), |it| self.expression(it)));
                format!("{subject}|_slice({site}, {})", bounds.join(", "))
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("{}|_not({site})", self.expression(&unary.expr)),
                UnaryOpKind::Neg => format!("{}|_negate({site})", self.expression(&unary.expr)),
            },
            Expr::BinOp(binary) => self.binary(binary, site),
            Expr::Compare(chain) => self.comparisons(chain, site),
            Expr::IfExpr(choice) => self.choice(choice, site),
            Expr::Filter(filter) => self.filter(filter, "__block"),
            Expr::Test(test) => {
                self.mention(NameKind::Test, test.name, span);
                self.guarded.extend(salt_function(&test.expr));
                let (subject, arguments) =
                    (self.expression(&test.expr), self.arguments(&test.args, site));
                format!("{subject}|_test({site}, {}{arguments})", quoted(test.name))
            }
            Expr::Call(call) => self.call(call, site, ""),
        }
    }

    /// An expression that decides something, so the render cannot go on if it fails.
    pub(super) fn condition(&mut self, expression: &Expr) -> String {
        format!("{}|_decisive({})", self.expression(expression), self.site(anchor(expression)))
    }

    fn each<'e, 's: 'e>(&mut self, items: impl IntoIterator<Item = &'e Expr<'s>>) -> String {
        items.into_iter().map(|item| self.expression(item)).collect::<Vec<_>>().join(", ")
    }

    fn constant(&self, constant: &ast::Spanned<ast::Const>) -> String {
        let Span { start_offset, end_offset, .. } = constant.span();
        let written = self.source.get(start_offset as usize..end_offset as usize);
        let (value, written) = (&constant.value, written.unwrap_or_default());
        match value.as_str() {
            Some(text) => quoted(text),
            None if value.kind() != ValueKind::Number || value.is_integer() => value.to_string(),
            None if written.ends_with('0') && !written.contains(['e', 'E', '_']) => {
                format!("{written}|_spelled({}, {})", self.site(constant.span()), quoted(written))
            }
            None => format!("({written})"),
        }
    }

    fn binary(&mut self, binary: &ast::BinOp, site: u64) -> String {
        let Some(operator) = operator(binary) else {
            let word = if matches!(binary.op, BinOpKind::ScAnd) { "and" } else { "or" };
            let left = self.condition(&binary.left);
            return format!("({left} {word} {})", self.expression(&binary.right));
        };
        if operator == "in" && is_salt(&binary.right) {
            self.guarded.extend(literal_text(&binary.left).map(String::from));
        }
        let (left, right) = (self.expression(&binary.left), self.expression(&binary.right));
        format!("{left}|_operator({site}, \"{operator}\", {right})")
    }

    /// `a < b < c`
    fn comparisons(&mut self, chain: &ast::Compare, site: u64) -> String {
        let mut code = format!("{}|_comparisons({site}", self.expression(&chain.expr));
        for step in &chain.ops {
            let operator = match step.op {
                CompareOpKind::Eq => "==",
                CompareOpKind::Ne => "!=",
                CompareOpKind::Lt => "<",
                CompareOpKind::Lte => "<=",
                CompareOpKind::Gt => ">",
                CompareOpKind::Gte => ">=",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            };
            code += &format!(", \"{operator}\", {}", self.expression(&step.expr));
        }
        code + ")"
    }

    fn choice(&mut self, choice: &ast::IfExpr, site: u64) -> String {
        let (chosen, test) =
            (self.expression(&choice.true_expr), self.condition(&choice.test_expr));
        let other = choice.false_expr.as_ref().map(|other| self.expression(other));
        format!(
            "({chosen} if {test} else {})",
            other.unwrap_or_else(|| format!("0|_blank({site})"))
        )
    }

    /// `block` is the input of a chain that has none of its own, as in `{% filter upper %}`.
    pub(super) fn filter(&mut self, filter: &ast::Spanned<ast::Filter>, block: &str) -> String {
        let (span, site) = (filter.span(), self.site(filter.span()));
        let input = match &filter.expr {
            Some(Expr::Filter(earlier)) => self.filter(earlier, block),
            Some(input) => self.expression(input),
            None => block.into(),
        };
        self.mention(NameKind::Filter, filter.name, span);
        let applied = match filter.name {
            "map" => Some((NameKind::Filter, 0)),
            "select" | "reject" => Some((NameKind::Test, 0)),
            "selectattr" | "rejectattr" => Some((NameKind::Test, 1)),
            _ => None,
        };
        if let Some((kind, index)) = applied
            && let Some(CallArg::Pos(argument)) = filter.args.get(index)
            && let Some(name) = literal_text(argument)
        {
            self.mention(kind, name, span);
        }
        let arguments = self.arguments(&filter.args, site);
        format!("{input}|_filter({site}, {}{arguments})", quoted(filter.name))
    }

    /// `more` is code for further arguments.
    pub(super) fn call(&mut self, call: &ast::Call, site: u64, more: &str) -> String {
        let arguments = self.arguments(&call.args, site) + more;
        let printing = |call: String| format!("0|_open({site})|_close({site}, {call})");
        match (&call.expr, &call.args[..]) {
            (Expr::Var(name), [CallArg::Pos(_)]) if name.id == "loop" => {
                let items = arguments.trim_start_matches(',');
                printing(format!("{}({items}|_iterate({site}))", self.names.read("loop")))
            }
            (Expr::Var(name), []) if name.id == "super" => printing("super()".into()),
            (Expr::GetAttr(get), []) if written(&get.expr) == "self" => {
                printing(format!("self.{}()", get.name))
            }
            (Expr::GetAttr(get), _) if salt_function(&call.expr).is_none() => {
                let (subject, written) = (self.expression(&get.expr), quoted(&written(&get.expr)));
                format!("{subject}|_method({site}, {}, {written}{arguments})", quoted(get.name))
            }
            (callee, _) => format!("{}|_call({site}{arguments})", self.expression(callee)),
        }
    }

    /// Each with a comma before it.
    fn arguments(&mut self, arguments: &[CallArg], site: u64) -> String {
        let argument = |argument: &CallArg| match argument {
            CallArg::Pos(value) => format!(", {}", self.expression(value)),
            CallArg::Kwarg(name, value) => format!(", {name}={}", self.expression(value)),
            CallArg::PosSplat(list) => format!(", *{}|_iterate({site})", self.expression(list)),
            CallArg::KwargSplat(map) => format!(", **{}|_named({site})", self.expression(map)),
        };
        arguments.iter().map(argument).collect()
    }
}

/// None for `and` and `or`, which may skip their right side.
pub(super) fn operator(binary: &ast::BinOp) -> Option<&'static str> {
    Some(match binary.op {
        BinOpKind::ScAnd | BinOpKind::ScOr => return None,
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        BinOpKind::In => "in",
    })
}

/// A span that starts on the line to blame. The parser starts some at the token before.
pub(super) fn anchor(expression: &Expr) -> Span {
    match expression {
        Expr::BinOp(binary) => anchor(&binary.right),
        Expr::UnaryOp(unary) => anchor(&unary.expr),
        Expr::Compare(chain) => anchor(&chain.expr),
        Expr::IfExpr(choice) => anchor(&choice.true_expr),
        other => other.span(),
    }
}

/// How a message names the value of an expression.
pub(super) fn written(expression: &Expr) -> String {
    match expression {
        Expr::Var(variable) => variable.id.into(),
        Expr::Const(constant) => format!("{:?}", constant.value),
        Expr::GetAttr(get) => format!("{}.{}", written(&get.expr), get.name),
        Expr::GetItem(get) => format!("{}[{}]", written(&get.expr), written(&get.subscript_expr)),
        Expr::Call(call) => format!("{}(...)", written(&call.expr)),
        Expr::Filter(filter) => {
            format!("{}|{}", filter.expr.as_ref().map(written).unwrap_or_default(), filter.name)
        }
        _ => "...".into(),
    }
}

fn is_salt(expression: &Expr) -> bool {
    matches!(expression, Expr::Var(variable) if variable.id == "salt")
}

/// The function that `salt['a.b']` or `salt.a.b` names.
fn salt_function(expression: &Expr) -> Option<String> {
    fn step<'e, 's>(expression: &'e Expr<'s>) -> Option<(&'e Expr<'s>, &'e str)> {
        match expression {
            Expr::GetAttr(get) => Some((&get.expr, get.name)),
            Expr::GetItem(get) => Some((&get.expr, literal_text(&get.subscript_expr)?)),
            _ => None,
        }
    }
    let (owner, name) = step(expression)?;
    if is_salt(owner) {
        return name.contains('.').then(|| name.into());
    }
    let (root, module) = step(owner)?;
    (is_salt(root) && !module.contains('.')).then(|| format!("{module}.{name}"))
}
