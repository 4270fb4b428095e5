//! Text and plain expressions in a row, as the instructions of one `runtime::batch`.

use std::collections::HashMap;

use indexmap::IndexSet;
use minijinja::Value;
use minijinja::machinery::ast::{Expr, Stmt};

use super::Translator;
use super::expressions::{anchor, operator, written};
use crate::jinja::runtime::batch::{Batches, Instruction, operation};
use crate::jinja::sources::Site;

/// Of statements. It bounds the values that a batch holds, and the variables that it is passed.
pub(super) const LONGEST: usize = 64;
const DEEPEST: usize = 4;

#[derive(Default)]
struct Batch {
    instructions: Vec<Instruction>,
    variables: IndexSet<String>,
    /// By its code with no sites, where each expression first stands.
    first: HashMap<String, usize>,
}

pub(super) fn takes(statement: &Stmt) -> bool {
    match statement {
        Stmt::EmitRaw(_) => true,
        Stmt::EmitExpr(emit) => is_plain(&emit.expr, DEEPEST),
        _ => false,
    }
}

/// It calls nothing, and all of it is always evaluated.
fn is_plain(expression: &Expr, depth: usize) -> bool {
    let inner = |part| depth > 0 && is_plain(part, depth - 1);
    match expression {
        Expr::Var(_) => true,
        Expr::Const(constant) => constant.value.as_str().is_some() || constant.value.is_integer(),
        Expr::GetAttr(get) => inner(&get.expr),
        Expr::GetItem(get) => inner(&get.expr) && inner(&get.subscript_expr),
        Expr::BinOp(both) => operator(both).is_some() && inner(&both.left) && inner(&both.right),
        _ => false,
    }
}

impl Batch {
    /// The places of the value, and of the first that is the same.
    fn add(&mut self, code: String, make: impl FnOnce(Option<usize>) -> Instruction) -> [usize; 2] {
        let place = self.instructions.len();
        let first = *self.first.entry(code).or_insert(place);
        match make(Some(first).filter(|first| *first != place)) {
            Instruction::Variable(_) | Instruction::Constant(_) if first != place => [first; 2],
            instruction => {
                self.instructions.push(instruction);
                [place, first]
            }
        }
    }

    fn constant(&mut self, value: Value) -> [usize; 2] {
        self.add(format!("={value:?}"), |_| Instruction::Constant(value))
    }
}

impl Translator<'_> {
    /// For statements that [`takes`] holds for.
    pub(super) fn batch(&mut self, statements: &[Stmt], batches: &Batches) -> Option<()> {
        let (mut batch, mut last) = (Batch::default(), 0);
        for statement in statements {
            let instruction = match statement {
                Stmt::EmitRaw(text) => {
                    last = self.site(text.span());
                    Instruction::Text(text.raw.into(), Site(last))
                }
                Stmt::EmitExpr(emit) => {
                    // For what it notes in the outline.
                    self.expression(&emit.expr);
                    last = self.site(emit.span());
                    Instruction::Print(self.operand(&emit.expr, &mut batch)?[0], Site(last))
                }
                _ => return None,
            };
            batch.instructions.push(instruction);
        }
        let variables: String = batch.variables.iter().flat_map(|name| [", ", name]).collect();
        let number = batches.add(batch.instructions);
        self.out += &format!("{{{{ {number}|_batch({last}{variables}) }}}}");
        Some(())
    }

    fn operand(&mut self, expression: &Expr, batch: &mut Batch) -> Option<[usize; 2]> {
        let (name, operands) = match expression {
            Expr::Var(variable) => {
                let (place, _) = batch.variables.insert_full(self.names.read(variable.id));
                return Some(batch.add(format!("${place}"), |_| Instruction::Variable(place)));
            }
            Expr::Const(constant) => return Some(batch.constant(constant.value.clone())),
            Expr::GetAttr(get) => {
                let (subject, name) =
                    (self.operand(&get.expr, batch)?, batch.constant(get.name.into()));
                ("_attribute", [subject, name, batch.constant(written(&get.expr).into())])
            }
            Expr::GetItem(get) => {
                let (subject, key) =
                    (self.operand(&get.expr, batch)?, self.operand(&get.subscript_expr, batch)?);
                ("_item", [subject, key, batch.constant(written(&get.expr).into())])
            }
            Expr::BinOp(both) => {
                let (left, sign) =
                    (self.operand(&both.left, batch)?, batch.constant(operator(both)?.into()));
                ("_operator", [left, sign, self.operand(&both.right, batch)?])
            }
            _ => return None,
        };
        let (hook, site) = (operation(name)?, Site(self.site(anchor(expression))));
        let code = format!("{name}{:?}", operands.map(|[_, first]| first));
        let operands = operands.map(|[place, _]| place);
        Some(batch.add(code, |same_as| Instruction::Operation { hook, site, operands, same_as }))
    }
}
