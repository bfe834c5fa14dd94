//! Compiles the CEL of webhooks and policies: once to validate it, and once more when admission needs it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use keelson_cel::{Definition, Environment, ListType, Program, Type};
use keelson_object::{Str, Value};
use keelson_types::view::Text;

use crate::Context;
use crate::validation::Errors;
use crate::vocabulary::Vocabulary;

const MAX_ANNOTATION_BYTES: usize = 5 * 1024;

/// What an expression is for. That decides what it may read, and what it must give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    MatchCondition,
    Variable,
    Validation,
    Message,
    AuditAnnotation,
}

/// For the expressions of one webhook or policy.
#[derive(Default)]
pub struct AdmissionCompiler {
    has_parameters: bool,
    variables: Vec<Definition>,
    /// Where each name was last defined.
    places: HashMap<Str, usize>,
    vocabulary: Vocabulary,
}

impl AdmissionCompiler {
    pub fn new(has_parameters: bool) -> Self {
        Self { has_parameters, ..Self::default() }
    }

    /// To validate a write that replaces `old`.
    pub(super) fn for_write(has_parameters: bool, context: &Context<'_>, old: Option<&Value>) -> Self {
        Self { vocabulary: Vocabulary::of(context, old), ..Self::new(has_parameters) }
    }

    pub fn compile(&self, source: &str, purpose: Purpose) -> Result<Program, String> {
        let mut environment = ADMISSION.clone();
        if self.has_parameters {
            environment = environment.variable("params", Type::DYN);
        }
        if purpose != Purpose::Message {
            environment = environment.authorizer();
        }
        if purpose != Purpose::MatchCondition && !self.variables.is_empty() {
            environment = environment.definitions(self.mentioned_in(source));
        }
        let program = environment.compile(source).map_err(|error| format!("compilation failed: {error}"))?;
        self.vocabulary.admit(source, &program)?;
        let result = program.result_type();
        let wanted = match purpose {
            Purpose::MatchCondition | Purpose::Validation if !result.is_bool() => "bool",
            Purpose::Message if !result.is_string() => "string",
            Purpose::AuditAnnotation if !result.is_string() && !result.is_null() => "string or null",
            _ => return Ok(program),
        };
        Err(format!("must evaluate to {wanted} but got {result}"))
    }

    /// Lets later expressions read `variables.NAME`.
    pub fn define(&mut self, name: &str, program: Program) {
        self.places.insert(name.into(), self.variables.len());
        self.variables.push(Definition { name: name.into(), program });
    }

    pub fn into_variables(self) -> Vec<Definition> {
        self.variables
    }

    /// Declaring every variable to every expression would take quadratic time.
    fn mentioned_in(&self, source: &str) -> impl Iterator<Item = &Definition> {
        let words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let places: BTreeSet<_> = words.filter_map(|word| self.places.get(word)).collect();
        places.into_iter().filter_map(|place| self.variables.get(*place))
    }

    pub(super) fn validate(
        &self,
        expression: Text<'_>,
        purpose: Purpose,
        errors: &mut Errors,
    ) -> Option<Program> {
        let source = expression.get().trim();
        match purpose {
            Purpose::Message if source.is_empty() => errors.invalid(expression, "must not be blank"),
            _ if source.is_empty() => errors.required(expression, ""),
            Purpose::AuditAnnotation if source.len() > MAX_ANNOTATION_BYTES => {
                errors
                    .required(expression, format!("must not exceed {MAX_ANNOTATION_BYTES} bytes in length"));
            }
            _ => return self.compile(source, purpose).map_err(|why| errors.invalid(expression, why)).ok(),
        }
        None
    }

    /// A variable that does not compile is of any type, so that its readers are not blamed too.
    pub(super) fn validate_variable(&mut self, name: &str, expression: Text<'_>, errors: &mut Errors) {
        let program = self.validate(expression, Purpose::Variable, errors);
        let stand_in =
            || self.compile("object", Purpose::Variable).ok().filter(|_| !expression.get().trim().is_empty());
        if let Some(program) = program.or_else(stand_in) {
            self.define(name, program);
        }
    }
}

/// What every expression may read.
static ADMISSION: LazyLock<Environment> = LazyLock::new(|| {
    let texts = Type::list(Type::STRING, ListType::Atomic, None);
    let labels = Type::map(Type::STRING, None);
    let (kind, resource) = (record("group version kind", []), record("group version resource", []));
    let user = record("username uid", [("groups", texts.clone()), ("extra", Type::map(texts.clone(), None))]);
    let request = record(
        "subResource requestSubResource name namespace operation",
        [
            ("kind", kind.clone()),
            ("requestKind", kind),
            ("resource", resource.clone()),
            ("requestResource", resource),
            ("userInfo", user),
            ("dryRun", Type::BOOL),
            ("options", Type::DYN),
        ],
    );
    // Stock declares `UID`, which no namespace has, and not `uid`.
    let metadata = record(
        "name generateName namespace UID resourceVersion",
        [
            ("labels", labels.clone()),
            ("annotations", labels),
            ("finalizers", texts.clone()),
            ("generation", Type::INT),
            ("creationTimestamp", Type::DATE_TIME),
            ("deletionTimestamp", Type::DATE_TIME),
            ("deletionGracePeriodSeconds", Type::INT),
        ],
    );
    let condition = record("type status reason message", [("lastTransitionTime", Type::DATE_TIME)]);
    let status = record("phase", [("conditions", Type::list(condition, ListType::Atomic, None))]);
    let namespace = record(
        "",
        [("metadata", metadata), ("spec", record("", [("finalizers", texts)])), ("status", status)],
    );
    Environment::new()
        .variable("object", Type::DYN)
        .variable("oldObject", Type::DYN)
        .variable("request", request)
        .variable("namespaceObject", namespace)
});

/// An object with these fields that are strings, and these others.
fn record<const N: usize>(strings: &'static str, others: [(&'static str, Type); N]) -> Type {
    let strings = strings.split_whitespace().map(|name| (name, Type::STRING));
    Type::object(strings.chain(others).map(|(name, declared)| (name, declared, false)))
}
