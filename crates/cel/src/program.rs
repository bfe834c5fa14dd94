//! Compiling an expression in an environment, and running the result.

use keelson_object::{Str, Value};

use crate::error::{Refusal, refuse};
use crate::expr::{Expr, Node};
use crate::library::names;
use crate::types::{Kind, Spelling};
use crate::{
    Addition, Bindings, Budget, CompileError, Definition, EvalError, Type, check, cost, evaluate, prepare,
    ration, syntax,
};

/// The variables that an expression may use. Cheap to build and to clone.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub(crate) variables: Vec<(Str, Type)>,
    /// The type that a rule is attached to.
    pub(crate) rule_scope: Option<Type>,
    pub(crate) has_bind: bool,
    has_keys_as_fields: bool,
}

impl Environment {
    pub fn new() -> Self {
        Self::default()
    }

    /// The environment of a rule in a schema: `self`, and `oldSelf`.
    pub fn for_rule(scope: &Type, is_old_self_optional: bool) -> Self {
        let old = if is_old_self_optional { Type::optional(scope.clone()) } else { scope.clone() };
        let environment = Self { rule_scope: Some(scope.clone()), ..Self::default() };
        environment.variable("self", scope.clone()).variable("oldSelf", old)
    }

    /// Declares a variable, in place of any other of that name.
    pub fn variable(mut self, name: &str, declared: Type) -> Self {
        self.variables.retain(|(earlier, _)| earlier != name);
        self.variables.push((name.into(), declared));
        self
    }

    /// Declares `variables`, with a field for each definition. Compile a definition with those before it.
    pub fn definitions<'a>(self, definitions: impl IntoIterator<Item = &'a Definition>) -> Self {
        let fields = definitions.into_iter().map(|it| (it.name.clone(), it.program.result.as_field(), false));
        self.variable(names::DEFINITIONS, Type::spelled_object(fields, Spelling::Verbatim))
    }

    /// Declares `authorizer` and `authorizer.requestResource`.
    pub fn authorizer(self) -> Self {
        self.variable("authorizer", Type::of(Kind::Library(names::AUTHORIZER)))
            .variable("authorizer.requestResource", Type::of(Kind::Library(names::RESOURCE_CHECK)))
    }

    /// Adds the macro `cel.bind(name, value, body)`, which only device selectors have.
    pub fn bind_macro(self) -> Self {
        Self { has_bind: true, ..self }
    }

    /// For maps that stand for objects, as a token's claims do. `a.b__dash__c` then reads the key `b-c`,
    /// and [`Program::uses`] also knows of fields, such as `claims.email`.
    pub fn keys_as_fields(self) -> Self {
        Self { has_keys_as_fields: true, ..self }
    }

    pub fn compile(&self, source: &str) -> Result<Program, CompileError> {
        self.program(source).map_err(|refusal| refusal.locate(source))
    }

    fn program(&self, source: &str) -> Result<Program, Refusal> {
        ration::draw(2 * source.len() as u64).or_else(|error| refuse(0, error.to_string()))?;
        let check::Checked { mut root, types, mut used, latest } =
            check::check(&syntax::parse(source)?, self)?;
        if self.has_keys_as_fields {
            read_keys_as_fields(&mut root, &mut used);
        }
        let max_cost = cost::estimate(&root, &types, self);
        prepare::prepare(&mut root, &types)?;
        Ok(Program { result: types.of(&root).clone(), root, max_cost, used, latest })
    }
}

fn read_keys_as_fields(expr: &mut Expr, used: &mut Vec<Str>) {
    if let Node::Select(operand, field, _) = &mut expr.node {
        *field = crate::types::unescape(field).unwrap_or_else(|| field.clone());
        if let Node::Variable(variable) = &operand.node {
            used.push(format!("{}.{field}", variable.0).into());
        }
    }
    expr.children_mut().into_iter().for_each(|child| read_keys_as_fields(child, used));
}

/// A compiled expression, which any number of threads may evaluate at once.
#[derive(Debug)]
pub struct Program {
    pub(crate) root: Expr,
    result: Type,
    max_cost: u64,
    used: Vec<Str>,
    latest: Addition,
}

impl Program {
    pub fn result_type(&self) -> &Type {
        &self.result
    }

    /// The estimated cost of one evaluation, on the largest values that the declared types allow.
    pub fn max_cost(&self) -> u64 {
        self.max_cost
    }

    /// Whether the expression mentions this variable.
    pub fn uses(&self, variable: &str) -> bool {
        self.used.iter().any(|name| name == variable)
    }

    /// Of the parts of the language that it uses, the one that came last.
    pub fn latest_addition(&self) -> Addition {
        self.latest
    }

    /// The result as JSON would hold it.
    pub fn evaluate(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<Value, EvalError> {
        evaluate::run(&self.root, bindings, budget)?.to_value()
    }

    /// The result of an expression that must give a bool.
    pub fn test(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<bool, EvalError> {
        evaluate::run(&self.root, bindings, budget)?.bool()
    }
}
