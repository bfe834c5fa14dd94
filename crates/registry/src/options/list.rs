//! The options of list, watch and deletecollection.

use std::time::Duration;

use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::{Status, Str};

use super::{Faults, Query};

#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub labels: LabelSelector,
    pub fields: FieldSelector,
    pub resource_version: Str,
    pub revision_match: Option<RevisionMatch>,
    pub limit: Option<usize>,
    pub continue_token: String,
    pub send_initial_events: Option<bool>,
    pub allow_bookmarks: bool,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevisionMatch {
    Exact,
    NotOlderThan,
}

const MATCH: &str = "resourceVersionMatch";

impl ListOptions {
    pub fn from_query(query: &dyn Query, watch: bool) -> Result<Self, Status> {
        let positive =
            |key| Ok::<_, Status>(query.integer(key)?.and_then(|n| u64::try_from(n).ok()).filter(|n| *n > 0));
        let options = Self {
            labels: LabelSelector::parse(query.text("labelSelector")).map_err(Status::bad_request)?,
            fields: FieldSelector::parse(query.text("fieldSelector")).map_err(Status::bad_request)?,
            resource_version: query.text("resourceVersion").into(),
            revision_match: match query.text(MATCH) {
                "Exact" => Some(RevisionMatch::Exact),
                "NotOlderThan" => Some(RevisionMatch::NotOlderThan),
                _ => None,
            },
            limit: positive("limit")?.and_then(|limit| limit.try_into().ok()),
            continue_token: query.text("continue").into(),
            send_initial_events: query.flag("sendInitialEvents"),
            allow_bookmarks: query.flag("allowWatchBookmarks").unwrap_or_default(),
            timeout: positive("timeoutSeconds")?.map(Duration::from_secs),
        };
        let mut faults = Faults::default();
        let asked_match = query.text(MATCH);
        if watch {
            options.check_for_watch(asked_match, &mut faults);
        } else {
            options.check_for_list(asked_match, &mut faults);
        }
        if !asked_match.is_empty() && !options.continue_token.is_empty() {
            faults.forbid(MATCH, "may not be set together with continue");
        }
        faults.finish("ListOptions")?;
        Ok(options)
    }

    /// Clients that ask for a streaming list take this refusal as the sign to list instead.
    pub(crate) fn refuse_streaming(&self) -> Result<(), Status> {
        let mut faults = Faults::default();
        if self.send_initial_events.is_some() {
            faults.forbid(
                "sendInitialEvents",
                "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled",
            );
        }
        faults.finish("ListOptions")
    }

    fn check_for_list(&self, asked_match: &str, faults: &mut Faults) {
        if !asked_match.is_empty() && self.resource_version.is_empty() {
            faults.forbid(MATCH, "needs a resourceVersion");
        }
        match self.revision_match {
            None if !asked_match.is_empty() => {
                faults.unsupported(MATCH, asked_match, &["Exact", "NotOlderThan", ""])
            }
            Some(RevisionMatch::Exact) if self.resource_version == "0" => {
                faults.forbid(MATCH, "may not be Exact for resourceVersion \"0\"");
            }
            _ => {}
        }
        if self.send_initial_events.is_some() {
            faults.forbid("sendInitialEvents", "is only for a watch");
        }
    }

    fn check_for_watch(&self, asked_match: &str, faults: &mut Faults) {
        let not_older = self.revision_match == Some(RevisionMatch::NotOlderThan);
        if self.send_initial_events.is_some() && !not_older {
            faults.forbid(MATCH, "must be NotOlderThan when sendInitialEvents is set");
        }
        if self.send_initial_events.is_none() && !asked_match.is_empty() {
            faults.forbid(MATCH, "needs sendInitialEvents in a watch");
        }
        if !asked_match.is_empty() && !not_older {
            faults.unsupported(MATCH, asked_match, &["NotOlderThan"]);
        }
    }
}
