//! Old versions of a large file, kept as differences, so that thousands of edits fit in memory.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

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

    pub fn unpack(self: &Arc<Packed>) -> Bytes {
        // Versions are mostly asked for in order, so the last answer is the next one's base.
        thread_local!(static LAST: RefCell<(Weak<Packed>, Bytes)> = RefCell::default());
        let Some(base) = &self.base else { return self.middle.clone() };
        if let Some(bytes) =
            LAST.with_borrow(|(last, bytes)| std::ptr::eq(last.as_ptr(), Arc::as_ptr(self)).then(|| bytes.clone()))
        {
            return bytes;
        }
        let old = base.unpack();
        let bytes = Bytes::from([&old[..self.start], &self.middle, &old[old.len() - self.end..]].concat());
        LAST.set((Arc::downgrade(self), bytes.clone()));
        bytes
    }
}
