//! The Common Expression Language as Kubernetes has it. An expression is parsed, checked against
//! declared [`Type`]s and priced once; the [`Program`] then reads objects in place, within a [`Budget`].
//!
//! ```
//! use keelson_cel::{Bindings, Budget, Environment, Type};
//!
//! let spec = Type::object([("min-replicas", Type::INT, true), ("replicas", Type::INT, true)]);
//! let program = Environment::for_rule(&spec, false).compile("self.min__dash__replicas <= self.replicas")?;
//! assert_eq!(program.max_cost(), 5);
//!
//! let value = keelson_object::value!({"min-replicas": 1, "replicas": 3});
//! assert!(program.test(&Bindings::new().value("self", &value), &mut Budget::for_request())?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bindings;
mod check;
mod cost;
mod error;
mod evaluate;
mod expr;
pub mod formats;
mod library;
mod pattern;
mod prepare;
mod program;
mod ration;
mod syntax;
mod types;
mod val;
mod visits;

pub use bindings::{AccessCheck, Authorizer, Bindings, Budget, Decision, Definition};
pub use error::{CompileError, EvalError};
pub use library::history::Addition;
pub use library::network::is_global_unicast;
pub use library::semver::Version as SemanticVersion;
pub use pattern::Pattern;
pub use program::{Environment, Program};
pub use ration::{if_cheap, is_cut_short, may_be_dear};
pub use types::{ListType, Type};
