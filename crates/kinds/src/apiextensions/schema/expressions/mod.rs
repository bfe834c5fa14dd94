//! The CEL rules of `x-kubernetes-validations`. Each is compiled once, when it is first needed.

mod evaluation;
mod types;

use std::sync::OnceLock;

pub(crate) use evaluation::Evaluation;
use keelson_cel::{Environment, Program, Type};
use keelson_object::Value;
use keelson_types::apiextensions::v1::ValidationRule;
use keelson_types::view::View;
pub(super) use types::assign_types;

/// The rules of one schema.
pub(crate) struct RuleSet {
    /// The type of `self`. A schema that says too little has none.
    pub(crate) scope: Option<Type>,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) struct Rule {
    source: Value,
    compiled: OnceLock<Result<Compiled, String>>,
}

pub(crate) struct Compiled {
    pub(crate) test: Program,
    pub(crate) uses_old_self: bool,
    pub(crate) message: Option<Result<Program, String>>,
}

impl RuleSet {
    pub(super) fn read(rules: &[Value]) -> Self {
        let rules = rules.iter().map(|source| Rule { source: source.clone(), compiled: OnceLock::new() });
        Self { scope: None, rules: rules.collect() }
    }
}

impl Rule {
    pub(crate) fn source(&self) -> ValidationRule<'_> {
        View::new(&self.source)
    }

    pub(crate) fn compiled(&self, scope: &Type) -> &Result<Compiled, String> {
        static CUT_SHORT: Result<Compiled, String> = Err(String::new());
        self.compiled.get().unwrap_or_else(|| {
            let compiled = self.compile(scope);
            if keelson_cel::is_cut_short() { &CUT_SHORT } else { self.compiled.get_or_init(|| compiled) }
        })
    }

    fn compile(&self, scope: &Type) -> Result<Compiled, String> {
        let source = self.source();
        let environment = Environment::for_rule(scope, source.optional_old_self().get());
        let compile = |text, gives: fn(&Type) -> bool, wanted| match environment.compile(text) {
            Ok(program) if gives(program.result_type()) => Ok(program),
            Ok(_) => Err(format!("cel expression must evaluate to a {wanted}")),
            Err(refusal) => Err(format!("compilation failed: {refusal}")),
        };
        let test = compile(source.rule().get(), Type::is_bool, "bool")?;
        let message = source.message_expression().non_empty();
        let message = message.map(|text| compile(text, Type::is_string, "string"));
        Ok(Compiled { uses_old_self: test.uses("oldSelf"), test, message })
    }
}
