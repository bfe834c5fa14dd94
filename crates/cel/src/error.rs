//! Why an expression was refused, and why its evaluation failed.

/// An expression that is malformed or ill-typed. It displays as the position, the cause, and the line
/// with a mark under that position.
#[derive(Clone, Debug, thiserror::Error)]
#[error("ERROR: <input>:{line}:{column}: {message}\n | {excerpt}\n | {:.>mark$}", '^')]
pub struct CompileError {
    message: String,
    line: usize,
    column: usize,
    excerpt: String,
    mark: usize,
}

/// A failed evaluation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// The expression cost more than one call may.
    #[error("operation cancelled: actual cost limit exceeded")]
    CallLimit,
    /// The expressions that share a [`crate::Budget`] cost more than it held.
    #[error("validation failed due to running out of cost budget, no further validation rules will be run")]
    OutOfBudget,
    /// A function was given values of types that it does not take.
    #[error("no such overload")]
    NoSuchOverload,
    /// A missing key, an overflow, a string that does not convert, and the like.
    #[error("{0}")]
    Failed(ecow::EcoString),
}

/// A [`CompileError`] that has only a byte offset so far.
#[derive(Debug)]
pub(crate) struct Refusal {
    offset: usize,
    message: String,
}

pub(crate) fn refuse<T>(offset: usize, message: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { offset, message: message.into() })
}

/// An [`EvalError::Failed`] with a formatted message.
macro_rules! failure {
    ($($message:tt)*) => { $crate::EvalError::Failed(ecow::eco_format!($($message)*)) };
}
pub(crate) use failure;

impl Refusal {
    pub(crate) fn locate(self, source: &str) -> CompileError {
        /// The most characters that are quoted on either side of the mark.
        const CONTEXT: usize = 200;
        let (before, after) = source.split_at_checked(self.offset).unwrap_or((source, ""));
        let start = before.rsplit('\n').next().unwrap_or_default();
        let column = start.chars().count() + 1;
        let skipped = column.saturating_sub(CONTEXT);
        let end = after.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(CONTEXT);
        CompileError {
            message: self.message,
            line: before.matches('\n').count() + 1,
            column,
            excerpt: start.chars().skip(skipped).chain(end).collect(),
            mark: column - skipped,
        }
    }
}

impl EvalError {
    /// Whether no operator may absorb it, as `false && error` does with others.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self, Self::CallLimit | Self::OutOfBudget)
    }
}
