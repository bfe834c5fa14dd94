//! Says which authorizer of the chain decided, and what the earlier ones said.

use super::chain::Step;
use super::{Access, Authorizer, Decision, Mode};

/// One authorizer of the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judge {
    pub mode: Mode,
    /// The mode as its flag spells it, and then a webhook's own name.
    pub name: String,
}

impl Authorizer {
    /// In the order in which they are asked.
    pub fn judges(&self) -> Vec<Judge> {
        self.chain.get().steps.iter().map(Judge::of).collect()
    }

    /// [`Self::decide`], with the answer of each authorizer that it asked. It asks none about a superuser.
    pub async fn verdicts(&self, access: &Access<'_>) -> (Decision, Vec<(Judge, Decision)>) {
        let mut verdicts = Vec::new();
        let note = |step: &Step, decision: &Decision| verdicts.push((Judge::of(step), decision.clone()));
        (self.consult(access, note).await, verdicts)
    }
}

impl Judge {
    fn of(step: &Step) -> Self {
        let mode = match step {
            Step::Node => Mode::Node,
            Step::Rbac => Mode::Rbac,
            Step::Abac(_) => Mode::Abac,
            Step::Webhook(_) => Mode::Webhook,
            Step::AlwaysAllow => Mode::AlwaysAllow,
            Step::AlwaysDeny => Mode::AlwaysDeny,
        };
        let spelling = Mode::ALL.iter().find(|(_, known)| *known == mode).map_or("", |(name, _)| name);
        let name = match step {
            Step::Webhook(webhook) => format!("{spelling} {}", webhook.name()),
            _ => spelling.into(),
        };
        Self { mode, name }
    }
}
