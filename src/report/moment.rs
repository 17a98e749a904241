//! A point in a history.

use jiff::Timestamp;

use crate::replay::{Cause, FileHistory, History, Version};

#[derive(Clone, Debug, Default)]
pub enum Moment {
    #[default]
    End,
    Time(Timestamp),
    /// Just after a call, which ended at this time.
    After(String, Timestamp),
    /// Just before a call, which began at this time.
    Before(String, Timestamp),
}

/// A moment in one history: so many steps have happened.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Point(pub usize);

impl Moment {
    pub fn within(&self, history: &History) -> Point {
        let position = |id: &str| history.steps.iter().position(|step| step.origin.id == id);
        let until = |time: Timestamp| {
            history.steps.iter().rposition(|step| step.origin.time <= time).map_or(0, |last| last + 1)
        };
        Point(match self {
            Moment::End => history.steps.len(),
            Moment::Time(time) => until(*time),
            Moment::After(id, time) => position(id).map_or_else(|| until(*time), |step| step + 1),
            Moment::Before(id, time) => position(id).unwrap_or_else(|| until(*time)),
        })
    }
}

impl Point {
    /// The versions that a file has had by now. What the next step finds was there before it.
    pub fn versions(self, file: &FileHistory) -> &[Version] {
        let has_begun =
            |version: &Version| version.step < self.0 || version.step == self.0 && version.cause == Cause::Found;
        &file.versions[..file.versions.partition_point(has_begun)]
    }
}
