//! A policy's compiled expressions, and what they find in a request.

use keelson_cel::{Bindings, Budget, Definition};
use keelson_kinds::{AdmissionCompiler, Purpose};
use keelson_object::{Reason, Str};
use keelson_types::admissionregistration::v1::{self as api, ValidatingAdmissionPolicySpec};

use crate::dynamic::evaluation::{Conditions, Expression};

const MAX_MESSAGE_BYTES: usize = 5 * 1024;
const MAX_ANNOTATION_BYTES: usize = 10 * 1024;

pub(super) struct Rules {
    pub(super) conditions: Conditions,
    pub(super) variables: Vec<Definition>,
    validations: Vec<Validation>,
    annotations: Vec<(Str, Expression)>,
}

struct Validation {
    test: Expression,
    reason: Reason,
    message: Str,
    message_expression: Option<Expression>,
}

pub(super) enum Finding {
    /// The validation with this index is false.
    Violation {
        index: usize,
        reason: Reason,
        message: String,
    },
    /// The validation with this index could not be evaluated.
    Error {
        index: usize,
        message: String,
    },
    Annotation {
        key: Str,
        text: String,
    },
    AnnotationError(String),
}

impl Rules {
    pub(super) fn compile(spec: ValidatingAdmissionPolicySpec<'_>) -> Result<Self, String> {
        let mut compiler = AdmissionCompiler::new(spec.param_kind().is_set());
        for variable in spec.variables().iter() {
            let program = compiler.compile(variable.expression().get().trim(), Purpose::Variable)?;
            compiler.define(variable.name().get(), program);
        }
        let annotation = |given: api::AuditAnnotation<'_>| {
            let expression =
                Expression::compile(&compiler, given.value_expression().get(), Purpose::AuditAnnotation);
            expression.map(|expression| (given.key().get().into(), expression))
        };
        Ok(Self {
            conditions: Conditions::compile(&compiler, spec.match_conditions())?,
            validations: spec
                .validations()
                .iter()
                .map(|it| Validation::compile(&compiler, it))
                .collect::<Result<_, _>>()?,
            annotations: spec.audit_annotations().iter().map(annotation).collect::<Result<_, _>>()?,
            variables: compiler.into_variables(),
        })
    }

    /// Fails if a budget runs out. The validations and their messages share one, and the annotations another.
    pub(super) fn evaluate(&self, bindings: &Bindings<'_>) -> Result<Vec<Finding>, String> {
        let (mut budget, mut findings) = (Budget::for_request(), Vec::new());
        for (index, validation @ Validation { test, .. }) in self.validations.iter().enumerate() {
            match test.outcome(test.program.test(bindings, &mut budget))? {
                Ok(true) => {}
                Ok(false) => {
                    let message = validation.message(bindings, &mut budget)?;
                    findings.push(Finding::Violation { index, reason: validation.reason, message });
                }
                Err(message) => findings.push(Finding::Error { index, message }),
            }
        }
        let mut budget = Budget::for_request();
        for (key, expression) in &self.annotations {
            match expression.outcome(expression.program.evaluate(bindings, &mut budget))? {
                Ok(value) => {
                    let text = value.as_str().unwrap_or_default().trim();
                    let text = text
                        .get(..text.floor_char_boundary(MAX_ANNOTATION_BYTES))
                        .filter(|text| !text.is_empty());
                    findings
                        .extend(text.map(|text| Finding::Annotation { key: key.clone(), text: text.into() }));
                }
                Err(message) => findings.push(Finding::AnnotationError(message)),
            }
        }
        Ok(findings)
    }
}

impl Validation {
    fn compile(compiler: &AdmissionCompiler, given: api::Validation<'_>) -> Result<Self, String> {
        let message_expression = given.message_expression().non_empty();
        Ok(Self {
            test: Expression::compile(compiler, given.expression().get(), Purpose::Validation)?,
            reason: match given.reason().get() {
                "Unauthorized" => Reason::Unauthorized,
                "Forbidden" => Reason::Forbidden,
                "RequestEntityTooLarge" => Reason::RequestEntityTooLarge,
                _ => Reason::Invalid,
            },
            message: given.message().get().trim().into(),
            message_expression: message_expression
                .map(|source| Expression::compile(compiler, source, Purpose::Message))
                .transpose()?,
        })
    }

    /// The computed message if it is one line of text, or else the fixed one, or else the expression.
    fn message(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<String, String> {
        let compute = |it: &Expression| it.outcome(it.program.evaluate(bindings, budget));
        let computed = self.message_expression.as_ref().map(compute).transpose()?.and_then(Result::ok);
        let computed = computed.as_ref().and_then(|value| value.as_str()).map(str::trim);
        let computed = computed.filter(|text| text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n'));
        Ok(match [computed.unwrap_or_default(), &self.message].into_iter().find(|text| !text.is_empty()) {
            Some(text) => text.into(),
            None => format!("failed expression: {}", self.test.source),
        })
    }
}
