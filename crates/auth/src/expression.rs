//! The CEL expressions in the files that configure authentication and authorization.

use keelson_cel::{Bindings, Budget, Environment, ListType, Program, Type};
use keelson_config::Setting;
use keelson_object::Value;

pub(crate) struct Expression {
    pub(crate) source: String,
    pub(crate) program: Program,
}

impl Expression {
    pub(crate) fn compile(environment: &Environment, setting: &Setting<'_>) -> Result<Self, String> {
        let source = setting.required()?;
        let program = environment.compile(source);
        let program = program.map_err(|error| setting.error(format_args!("does not compile: {error}")))?;
        Ok(Self { source: source.into(), program })
    }

    pub(crate) fn condition(environment: &Environment, setting: &Setting<'_>) -> Result<Self, String> {
        let compiled = Self::compile(environment, setting)?;
        let is_bool = compiled.program.result_type().is_bool();
        is_bool.then_some(compiled).ok_or_else(|| setting.error("must evaluate to bool"))
    }

    pub(crate) fn evaluate(&self, variable: &str, value: &Value) -> Result<Value, String> {
        let result =
            self.program.evaluate(&Bindings::new().value(variable, value), &mut Budget::for_request());
        result.map_err(|error| format!("expression '{}' resulted in error: {error}", self.source))
    }

    pub(crate) fn holds(&self, variable: &str, value: &Value) -> Result<bool, String> {
        Ok(self.evaluate(variable, value)?.as_bool() == Some(true))
    }
}

pub(crate) fn list_of(item: Type) -> Type {
    Type::list(item, ListType::Atomic, None)
}

/// An object with some fields that are strings, and some others.
pub(crate) fn object<const N: usize>(strings: &[&'static str], others: [(&'static str, Type); N]) -> Type {
    let strings = strings.iter().map(|name| (*name, Type::STRING));
    Type::object(strings.chain(others).map(|(name, declared)| (name, declared, false)))
}
