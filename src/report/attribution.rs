//! Who made a version, and why.

use jiff::Timestamp;
use serde::Serialize;

use crate::replay::{Cause, History, Version};

#[derive(Clone, Debug, Serialize)]
pub struct Attribution {
    /// For a change by somebody else, this and the step are when it was found.
    pub time: Timestamp,
    pub session: String,
    pub subagent: Option<String>,
    pub step: String,
    pub cause: Cause,
    /// The tool or command.
    pub action: Option<String>,
    pub prompt: Option<String>,
}

impl Attribution {
    pub fn of(history: &History, version: &Version) -> Attribution {
        let step = &history.steps[version.step];
        let is_theirs = !matches!(version.cause, Cause::Found | Cause::Outside);
        Attribution {
            time: step.origin.time,
            session: step.origin.session.to_string(),
            subagent: step.origin.agent.as_deref().map(String::from),
            step: step.origin.id.clone(),
            cause: version.cause,
            action: is_theirs.then(|| step.summary()),
            prompt: step.prompt.filter(|_| is_theirs).map(|prompt| history.steps[prompt].summary()),
        }
    }

    /// One clause that claims no more than the record shows.
    pub fn describe(&self) -> String {
        let action = self.action.as_deref().unwrap_or_default();
        match self.cause {
            Cause::Found => "as first found".into(),
            Cause::Outside => "by no step that was replayed, as this step found".into(),
            Cause::Step => action.into(),
            Cause::Inferred => format!("probably by: {action}"),
            Cause::Doubted => format!("perhaps by: {action}"),
        }
    }
}
