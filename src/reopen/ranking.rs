//! Which sessions are worth reopening, going by their transcripts alone.

use std::cmp::Reverse;

use jiff::Timestamp;
use rayon::prelude::*;

use super::shelf::Shelf;
use super::{Reason, Wanted};
use crate::transcript::Glance;

/// Words of a first prompt that suggest work that matters, and their weights.
const IMPACT: [(u32, &str); 3] = [
    (3, "prod production outage incident security vulnerability revenue urgent critical"),
    (2, "fix deploy release launch payment billing customer strategy migration migrate breach hotfix"),
    (1, "bug crash broken fail error auth performance ship pricing architecture"),
];
/// A pasted log further down says little of what was asked for.
const SCORED_BYTES: usize = 500;

pub struct Ranked {
    pub id: String,
    pub glance: Glance,
    pub leverage: u32,
}

/// Every session that has a message, the newest first.
pub fn rank(shelf: &Shelf) -> Vec<Ranked> {
    let read = |(id, file): (&String, &std::path::PathBuf)| {
        let glance = Glance::of_ends(file).ok().filter(|glance| glance.last_time.is_some())?;
        Some(Ranked { id: id.clone(), leverage: leverage(&glance.first_prompt), glance })
    };
    let mut ranked: Vec<Ranked> = shelf.0.par_iter().filter_map(read).collect();
    ranked.sort_by_key(|session| Reverse::<Option<Timestamp>>(session.glance.last_time));
    ranked
}

/// The `top` newest, then the `picks` with the most leverage among the rest.
pub fn choose(ranked: &[Ranked], top: usize, picks: usize) -> Vec<Wanted> {
    let (newest, older) = ranked.split_at(top.min(ranked.len()));
    let mut older: Vec<&Ranked> = older.iter().filter(|session| session.leverage > 0).collect();
    older.sort_by_key(|session| Reverse(session.leverage));
    let newest = newest.iter().map(|session| Wanted::session(&session.id, Reason::Recent));
    newest.chain(older.iter().take(picks).map(|session| Wanted::session(&session.id, Reason::Leverage))).collect()
}

fn leverage(prompt: &str) -> u32 {
    static WEIGHTS: std::sync::LazyLock<foldhash::HashMap<String, (&str, u32)>> = std::sync::LazyLock::new(|| {
        let stems = IMPACT.iter().flat_map(|(weight, words)| words.split(' ').map(|stem| (stem, *weight)));
        let forms = |(stem, weight): (&'static str, u32)| {
            ["", "s", "es", "d", "ed", "ing", "ment"].map(|ending| (format!("{stem}{ending}"), (stem, weight)))
        };
        stems.flat_map(forms).collect()
    });
    let text = prompt[..prompt.floor_char_boundary(SCORED_BYTES)].to_ascii_lowercase();
    let found = text.split(|c: char| !c.is_ascii_alphabetic()).filter_map(|word| WEIGHTS.get(word));
    found.collect::<std::collections::BTreeSet<_>>().into_iter().map(|(_, weight)| weight).sum()
}

#[cfg(test)]
mod tests {
    use super::leverage;

    #[test]
    fn whole_words_count_once() {
        assert_eq!(leverage("Fix PROD: fixing the deployment"), 7);
        assert_eq!(leverage("a prefix for the product fixture"), 0);
    }
}
