//! Goes through a file's statements and expressions, keeping track of the variables in scope.

use rhai::{Expr, FnCallExpr, ImmutableString, Position, Stmt};

use super::Findings;
use super::chain::{self, Closure, Link};
use super::files::{self, Definition, File};
use super::results::Results;
use super::sketch::{Entry, Form, Sketch};
use super::survey::Survey;
use crate::Error;
use crate::run::Run;
use crate::script::{UNIT_AS_TEXT, syntax};

pub(super) struct Walker<'a> {
    pub run: &'a Run,
    pub files: &'a [File],
    pub index: usize,
    /// The indexes of this file and of those that import it.
    pub lineage: Vec<usize>,
    pub survey: &'a Survey,
    pub results: &'a Results,
    pub findings: &'a mut Findings,
    pub scope: Vec<(ImmutableString, Form)>,
    /// The closures that the walk is inside, outermost first.
    pub frames: Vec<Frame>,
    pub in_function: bool,
    pub in_try: bool,
    /// The function or closure at hand has a `return` or a `throw`.
    returns_early: bool,
}

pub(super) struct Frame {
    /// How many variables of the scope are outside it.
    pub outside: usize,
    pub captured: Vec<ImmutableString>,
    pub is_prompt: bool,
    pub is_branch: bool,
}

/// What the function that is given a closure will do with it.
#[derive(Default)]
pub(super) struct Usage {
    pub item: Form,
    pub is_branch: bool,
}

impl<'a> Walker<'a> {
    pub fn new(
        run: &'a Run,
        files: &'a [File],
        index: usize,
        survey: &'a Survey,
        results: &'a Results,
        findings: &'a mut Findings,
    ) -> Self {
        let (lineage, scope, frames) = (files::with_importers(files, index), Vec::new(), Vec::new());
        let (in_function, in_try, returns_early) = (false, false, false);
        Self {
            run,
            files,
            index,
            lineage,
            survey,
            results,
            findings,
            scope,
            frames,
            in_function,
            in_try,
            returns_early,
        }
    }

    pub fn file(&self) -> &'a File {
        &self.files[self.index]
    }

    pub fn walk_file(mut self) {
        self.block(&[], self.file().ast.statements());
        for function in &self.file().functions {
            self.function(function);
        }
    }

    /// Gives what it gives, whatever its arguments.
    pub fn function(&mut self, function: &Definition) -> Form {
        self.in_function = true;
        let parameters: Vec<_> = function.parameters.iter().map(|name| (name, Form::Unknown)).collect();
        self.body(&parameters, function)
    }

    fn body(&mut self, parameters: &[(&ImmutableString, Form)], function: &Definition) -> Form {
        let outer = std::mem::take(&mut self.returns_early);
        let last = self.block(parameters, &function.body);
        if std::mem::replace(&mut self.returns_early, outer) { Form::Unknown } else { last }
    }

    pub fn report(&mut self, at: Position, mistake: Error) {
        self.findings.mistakes.push(mistake.at(self.run.atlas.locate(at)));
    }

    /// Gives the value of the last statement.
    fn block(&mut self, variables: &[(&ImmutableString, Form)], statements: &[Stmt]) -> Form {
        let outside = self.scope.len();
        variables.iter().for_each(|(name, form)| self.declare(name, form.clone()));
        let value = statements.iter().fold(Form::Unknown, |_, statement| self.statement(statement));
        self.scope.truncate(outside);
        value
    }

    fn declare(&mut self, name: &ImmutableString, form: Form) {
        self.scope.push((name.clone(), self.survey.lasting(self.index, name, form)));
    }

    fn statement(&mut self, statement: &Stmt) -> Form {
        match statement {
            Stmt::Expr(expression) => return self.expression(expression).form,
            Stmt::FnCall(call, at) => return self.call(call, None, *at),
            Stmt::Block(block) => return self.block(&[], block.statements()),
            Stmt::Var(parts, ..) => {
                let value = self.expression(&parts.1);
                self.declare(&parts.0.name, value.form);
            }
            Stmt::Assignment(parts) => {
                self.each([&parts.1.lhs, &parts.1.rhs]);
                self.refuse_change_in_branch(&parts.1.lhs);
            }
            Stmt::If(flow, _) | Stmt::While(flow, _) | Stmt::Do(flow, ..) => {
                self.each([&flow.expr]);
                self.block(&[], flow.body.statements());
                self.block(&[], flow.branch.statements());
            }
            Stmt::For(parts, _) => {
                let (item, counter, flow) = &**parts;
                let mut variables = vec![(&item.name, self.expression(&flow.expr).form.item())];
                variables.extend(counter.iter().map(|counter| (&counter.name, Form::Unknown)));
                self.block(&variables, flow.body.statements());
            }
            Stmt::Switch(parts, _) => {
                self.each([&parts.0]);
                self.each(parts.1.expressions.iter().flat_map(|case| [&case.lhs, &case.rhs]));
            }
            Stmt::TryCatch(flow, _) => {
                let outer = std::mem::replace(&mut self.in_try, true);
                self.block(&[], flow.body.statements());
                self.in_try = outer;
                let caught =
                    if let Expr::Variable(name, ..) = &flow.expr { Some((&name.1, Form::Unknown)) } else { None };
                self.block(caught.as_slice(), flow.branch.statements());
            }
            Stmt::Return(value, ..) => {
                self.each(value.as_deref());
                self.returns_early = true;
            }
            Stmt::BreakLoop(value, ..) => self.each(value.as_deref()),
            Stmt::Export(names, _) => drop(self.variable(&names.0.name, names.0.pos)),
            _ => {}
        }
        Form::Unknown
    }

    fn each<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) {
        for expression in expressions {
            self.expression(expression);
        }
    }

    pub fn expression(&mut self, expression: &Expr) -> Sketch {
        self.argument(expression, Usage::default())
    }

    pub fn argument(&mut self, expression: &Expr, usage: Usage) -> Sketch {
        if let Some(closure) = chain::closure(expression) {
            return self.closure(&closure, usage).at(closure.at);
        }
        let form = match expression {
            Expr::Variable(variable, _, at) if variable.2.is_empty() => self.variable(&variable.1, *at),
            Expr::Variable(variable, _, at) => {
                self.constant(&variable.2, &variable.1, *at);
                Form::Unknown
            }
            Expr::InterpolatedString(parts, _) => {
                for part in parts {
                    let part = self.expression(part);
                    self.refuse_nothing(&part);
                }
                Form::Text
            }
            Expr::Array(items, _) => Form::List(items.iter().map(|item| self.expression(item)).collect()),
            Expr::Map(map, _) => Form::Map(
                (map.0.iter())
                    .map(|(key, value)| Entry { key: key.name.clone(), at: key.pos, value: self.expression(value) })
                    .collect(),
            ),
            Expr::Stmt(block) => self.block(&[], block.statements()),
            Expr::FnCall(call, at) => self.call(call, None, *at),
            Expr::Dot(..) | Expr::Index(..) => self.chain(expression),
            Expr::And(operands, _) | Expr::Or(operands, _) | Expr::Coalesce(operands, _) => {
                self.each(operands.iter());
                Form::Unknown
            }
            // It has other methods than a string of one character.
            Expr::CharConstant(..) => Form::Unknown,
            other => syntax::literal(other).map(Form::Literal).unwrap_or_default(),
        };
        form.at(expression.start_position())
    }

    fn chain(&mut self, expression: &Expr) -> Form {
        let (start, links) = chain::links(expression);
        if let Some(Link::Method(call, _)) = links.first()
            && matches!(call.name.as_str(), "push" | "append" | "insert")
            && !self.survey.defines(&call.name)
            && !self.survey.may_be_in_map(&call.name)
            && !self.run.library.functions().iter().any(|function| function.name == call.name)
        {
            self.refuse_change_in_branch(start);
        }
        let first = self.expression(start);
        links.into_iter().fold(first.form, |form, link| match link {
            Link::Property(name, at) => self.field(&form, name, at),
            Link::Method(call, at) => self.call(call, Some(form.at(first.at)), at),
            Link::Index(index) => {
                let index = self.expression(index);
                match (&form, index.form.text()) {
                    (Form::Map(_), Some(key)) => self.field(&form, key, index.at),
                    _ => form.item(),
                }
            }
        })
    }

    fn closure(&mut self, closure: &Closure, Usage { item, is_branch }: Usage) -> Form {
        let Some(definition) = self.file().closures.get(closure.name.as_str()) else { return Form::Unknown };
        let captured = closure.captured.iter().map(|variable| variable.name.clone()).collect();
        let (outside, is_prompt) = (self.scope.len(), self.survey.is_prompt(closure.at));
        self.frames.push(Frame { outside, captured, is_prompt, is_branch });
        let own = definition.parameters.iter().skip(closure.captured.len());
        let own: Vec<_> = own.zip(std::iter::once(item).chain(std::iter::repeat(Form::Unknown))).collect();
        let gives = self.body(&own, definition);
        self.frames.pop();
        Form::Closure { arity: own.len(), gives: Box::new(gives) }
    }

    pub fn operator(&mut self, call: &FnCallExpr) -> Form {
        let mut operands: Vec<Sketch> = call.args.iter().map(|operand| self.expression(operand)).collect();
        let (Some(right), Some(left), "+") = (operands.pop(), operands.pop(), call.name.as_str()) else {
            return Form::Unknown;
        };
        if left.form.is_text() || right.form.is_text() {
            self.refuse_nothing(&left);
            self.refuse_nothing(&right);
        }
        left.form.plus(right.form)
    }

    fn refuse_nothing(&mut self, part: &Sketch) {
        if let Form::Nothing(function) = part.form {
            self.report(part.at, Error::usage(UNIT_AS_TEXT).hint(in_place(function)));
        }
    }
}

pub(super) fn in_place(function: &str) -> String {
    format!("`{function}` changes a variable in place and gives `()`; call it in a statement of its own")
}
