//! Finds, before the walk, all that could make a name mean something other than it seems to.

use std::collections::{HashMap, HashSet};

use rhai::{ASTNode, Expr, FnCallExpr, Position, Stmt};

use super::chain::{self, Link};
use super::files::File;
use super::natives::{self, CALLERS, ITEMWISE, READERS};
use super::sketch::Form;
use super::special::{BRANCHING, WRAPPING};
use crate::script::syntax;

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

/// The most that a file does to the variables of one name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// What runs may depend on the value.
    Tested,
    /// What is inside it may change.
    Altered,
    Replaced,
}

#[derive(Default)]
pub(super) struct Survey {
    uses: HashMap<(usize, String), Use>,
    functions: HashSet<String>,
    strings: HashSet<String>,
    /// The keys that are given a value which is not a literal.
    keys: HashSet<String>,
    computes_keys: bool,
    /// The names given to `is_def_var` and `is_def_fn`.
    probed: HashSet<String>,
    probes_any: bool,
    /// The closures that are handed straight to a function which calls them and does not keep them.
    prompt: HashSet<Position>,
    /// Some closure or pointer to a function may end up anywhere.
    has_pointers: bool,
    has_this: bool,
    /// It has a call such as `f!()`, which gives the function its caller's variables.
    pub lends_scope: bool,
}

impl Survey {
    pub fn of(files: &[File]) -> Self {
        let functions = files.iter().flat_map(|file| &file.functions).map(|it| it.name.to_string()).collect();
        let mut survey = Self { functions, ..Self::default() };
        for (index, file) in files.iter().enumerate() {
            let mut surveyor = Surveyor { survey: &mut survey, file: index, closures: Closures::default() };
            syntax::walk(&file.ast, &mut |node| surveyor.node(node));
            let Closures { all, held, uses } = surveyor.closures;
            let stays_put =
                |at| held.get(at).is_some_and(|variable| uses.get(variable).is_none_or(|count| *count == 0));
            survey.has_pointers |= all.iter().any(|at| !survey.prompt.contains(at) && !stays_put(at));
        }
        survey
    }

    /// What stays true of a variable that starts as `form`.
    pub fn lasting(&self, file: usize, name: &str, form: Form) -> Form {
        match (self.uses.get(&(file, name.to_owned())), form) {
            _ if self.lends_scope => Form::Unknown,
            (None, form) => form.stored(false),
            (Some(Use::Tested), form) if !self.has_this => form.stored(true),
            (Some(Use::Tested | Use::Altered), object @ Form::Object(_)) => object,
            _ => Form::Unknown,
        }
    }

    /// Whether some map could have a closure under this key, which is then called like a method.
    pub fn may_be_in_map(&self, name: &str) -> bool {
        self.has_pointers && (self.computes_keys || self.keys.contains(name) || self.strings.contains(name))
    }

    pub fn has_string(&self, text: &str) -> bool {
        self.strings.contains(text)
    }

    /// Whether the playbook may ask if the name is defined before it uses it.
    pub fn is_probed(&self, name: &str) -> bool {
        self.probes_any || self.probed.contains(name)
    }

    pub fn is_prompt(&self, closure: Position) -> bool {
        self.prompt.contains(&closure)
    }

    /// Whether any file has a `fn` of this name.
    pub fn defines(&self, function: &str) -> bool {
        self.functions.contains(function)
    }
}

struct Surveyor<'a> {
    survey: &'a mut Survey,
    file: usize,
    closures: Closures,
}

#[derive(Default)]
struct Closures {
    all: Vec<Position>,
    /// Those that start in a variable, with its name.
    held: HashMap<Position, String>,
    /// For each variable, how often it is used other than to be called or captured.
    uses: HashMap<String, isize>,
}

impl Closures {
    fn count(&mut self, variable: &str, uses: isize) {
        *self.uses.entry(variable.to_owned()).or_default() += uses;
    }
}

impl Surveyor<'_> {
    fn node(&mut self, node: &ASTNode) {
        match node {
            ASTNode::Stmt(statement) => self.statement(statement),
            ASTNode::Expr(expression) => self.expression(expression),
            _ => {}
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Assignment(parts) => {
                let (_, links) = chain::links(&parts.1.lhs);
                self.note(&parts.1.lhs, if links.is_empty() { Use::Replaced } else { Use::Altered });
                match links.last() {
                    Some(Link::Property(key, _)) => self.survey.keys.extend([(*key).to_owned()]),
                    Some(Link::Index(key)) => self.survey.computes_keys |= !key.is_constant(),
                    _ => {}
                }
            }
            Stmt::Var(parts, ..) => {
                self.closures.held.extend(chain::closure(&parts.1).map(|it| (it.at, parts.0.name.to_string())));
                // The copy may be tested in its place.
                self.note(&parts.1, Use::Tested);
            }
            Stmt::Share(captured) => captured.iter().for_each(|(variable, _)| self.closures.count(&variable.name, -1)),
            Stmt::If(flow, _) | Stmt::While(flow, _) | Stmt::Do(flow, ..) => self.tested(&flow.expr),
            Stmt::Switch(parts, _) => {
                self.tested(&parts.0);
                parts.1.expressions.iter().for_each(|case| self.tested(&case.lhs));
            }
            Stmt::FnCall(call, _) => self.call(call, None),
            _ => {}
        }
    }

    fn expression(&mut self, expression: &Expr) {
        match expression {
            Expr::ThisPtr(_) => self.survey.has_this = true,
            Expr::StringConstant(text, _) => self.survey.strings.extend([text.to_string()]),
            Expr::DynamicConstant(..) => self.closures.all.extend(chain::closure(expression).map(|it| it.at)),
            Expr::Variable(variable, ..) => {
                self.survey.has_pointers |= self.survey.defines(&variable.1);
                self.closures.count(&variable.1, 1);
            }
            Expr::Map(map, _) => {
                let computed = map.0.iter().filter(|(_, value)| syntax::literal(value).is_none());
                self.survey.keys.extend(computed.map(|(key, _)| key.name.to_string()));
            }
            Expr::And(operands, _) | Expr::Or(operands, _) => operands.iter().for_each(|it| self.tested(it)),
            Expr::FnCall(call, _) => self.call(call, None),
            // The rest of a chain is a node too, but one that starts from a field or an index.
            Expr::Dot(..) | Expr::Index(..) => {
                let (start, links) = chain::links(expression);
                if let (Expr::Variable(variable, ..), Some(Link::Method(call, _))) = (start, links.first())
                    && call.name == "call"
                {
                    self.closures.count(&variable.1, -1);
                }
                for link in links {
                    if let Link::Method(call, _) = link {
                        self.call(call, Some(start));
                    }
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, call: &FnCallExpr, receiver: Option<&Expr>) {
        let name = call.name.as_str();
        let arguments: Vec<&Expr> = receiver.into_iter().chain(&call.args).collect();
        self.survey.lends_scope |= call.capture_parent_scope;
        if self.survey.defines(name) || COMPARISONS.contains(&name) {
            arguments.iter().for_each(|argument| self.tested(argument));
        } else if BRANCHING.contains(&name) || WRAPPING.contains(&name) {
            self.prompt(&arguments);
        } else if ITEMWISE.contains(&name) || CALLERS.contains(&name) {
            self.prompt(arguments.get(1..2).unwrap_or_default());
        }
        let Some(first) = arguments.first().filter(|_| call.namespace.is_empty()) else { return };
        match name {
            "is_def_var" | "is_def_fn" => self.probe(&arguments),
            "Fn" => self.survey.has_pointers = true,
            "set" => self.survey.computes_keys |= arguments.get(1).is_some_and(|key| !key.is_constant()),
            _ => {}
        }
        let is_native = rhai::is_valid_identifier(name) && !natives::arities(name, None).is_empty();
        match name {
            // Given a pointer to one of Rhai's own functions, `call` can do whatever that does.
            "call" => arguments.iter().take(2).for_each(|argument| self.note(argument, Use::Replaced)),
            "take" | "type_of" => self.note(first, Use::Replaced),
            _ if receiver.is_some() && self.survey.defines(name) => self.note(first, Use::Replaced),
            _ if is_native && !READERS.contains(&name) && !ITEMWISE.contains(&name) => self.note(first, Use::Altered),
            _ if is_native || receiver.is_some() => self.note(first, Use::Tested),
            _ => {}
        }
    }

    fn probe(&mut self, arguments: &[&Expr]) {
        for argument in arguments {
            match argument {
                Expr::StringConstant(name, _) => self.survey.probed.extend([name.to_string()]),
                other => self.survey.probes_any |= !other.is_constant(),
            }
        }
    }

    fn prompt(&mut self, arguments: &[&Expr]) {
        self.survey.prompt.extend(arguments.iter().filter_map(|it| chain::closure(it)).map(|closure| closure.at));
    }

    /// Notes every variable in it.
    fn tested(&mut self, expression: &Expr) {
        expression.walk(&mut Vec::new(), &mut |path: &[ASTNode]| {
            if let Some(ASTNode::Expr(variable @ Expr::Variable(..))) = path.last() {
                self.note(variable, Use::Tested);
            }
            true
        });
    }

    fn note(&mut self, expression: &Expr, how: Use) {
        if let Some(name) = chain::root(expression) {
            let most = self.survey.uses.entry((self.file, name.to_owned())).or_insert(how);
            *most = how.max(*most);
        }
    }
}
