//! Old versions of a large file, kept as differences, so that thousands of edits fit in memory.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

/// Smaller files are kept whole.
pub(super) const WORTH_PACKING_BYTES: usize = 4 << 10;
/// The most differences that are applied to get one version.
const MAX_CHAIN: usize = 128;

/// `middle` between the first `start` and last `end` bytes of `base`.
#[derive(Debug)]
pub(super) struct Packed {
    base: Option<Arc<Packed>>,
    start: usize,
    end: usize,
    middle: Bytes,
    chain: usize,
}

/// How many bytes two texts have in common at their start, and beyond that at their end.
pub fn common_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    const BLOCK: usize = 256;
    let start = a.chunks(BLOCK).zip(b.chunks(BLOCK)).take_while(|(a, b)| a == b).map(|(a, _)| a.len()).sum::<usize>();
    let start = start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[start..], &b[start..]);
    let end = a.rchunks(BLOCK).zip(b.rchunks(BLOCK)).take_while(|(a, b)| a == b).map(|(a, _)| a.len()).sum::<usize>();
    (start, end + a.iter().rev().skip(end).zip(b.iter().rev().skip(end)).take_while(|(a, b)| a == b).count())
}

impl Packed {
    /// `previous` is the version packed last, with its bytes.
    pub fn new(bytes: &Bytes, previous: Option<&(Arc<Packed>, Bytes)>) -> Arc<Packed> {
        let difference = previous.filter(|(base, _)| base.chain < MAX_CHAIN).and_then(|(base, old)| {
            let (start, end) = common_ends(old, bytes);
            let middle = Some(&bytes[start..bytes.len() - end]).filter(|middle| middle.len() * 4 < bytes.len() * 3)?;
            Some(Packed {
                base: Some(base.clone()),
                start,
                end,
                middle: Bytes::copy_from_slice(middle),
                chain: base.chain + 1,
            })
        });
        Arc::new(difference.unwrap_or(Packed { base: None, start: 0, end: 0, middle: bytes.clone(), chain: 0 }))
    }

    fn len(&self) -> usize {
        self.start + self.middle.len() + self.end
    }

    pub fn unpack(&self) -> Bytes {
        if self.base.is_none() {
            return self.middle.clone();
        }
        let mut bytes = Vec::with_capacity(self.len());
        self.copy(0..self.len(), &mut bytes);
        bytes.into()
    }

    /// Appends a part of this version. Each byte is copied once, however long the chain is.
    fn copy(&self, part: Range<usize>, to: &mut Vec<u8>) {
        let tail = self.start + self.middle.len();
        let of_base = |from: usize, until: usize, to: &mut Vec<u8>| {
            self.base.iter().filter(|_| from < until).for_each(|base| base.copy(from..until, to));
        };
        of_base(part.start, part.end.min(self.start), to);
        let in_middle = |at: usize| at.clamp(self.start, tail) - self.start;
        to.extend_from_slice(&self.middle[in_middle(part.start)..in_middle(part.end)]);
        let in_base = |at: usize| at.max(tail) - tail + self.base.as_ref().map_or(0, |base| base.len() - self.end);
        of_base(in_base(part.start), in_base(part.end), to);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(32) })]

        #[test]
        fn every_version_comes_back(edits in prop::collection::vec((0..300usize, 0..9usize, "[a-c]{0,9}"), 0..200)) {
            let (mut text, mut versions) = (b"ab".repeat(150), Vec::new());
            for (at, removed, added) in edits {
                text.splice(at.min(text.len())..(at + removed).min(text.len()), added.bytes());
                let bytes = Bytes::from(text.clone());
                versions.push((Packed::new(&bytes, versions.last()), bytes));
            }
            for (packed, bytes) in versions {
                prop_assert_eq!(packed.unpack(), bytes);
            }
        }
    }
}
