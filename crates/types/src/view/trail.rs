//! The way from an object's root to a view, kept without allocating.

use keelson_object::FieldPath;

use crate::FIELD_NAMES;

/// The name of a built-in field, as its place in the table of all names.
#[derive(Clone, Copy)]
pub struct Name(pub(crate) u16);

impl Name {
    #[inline]
    pub(crate) fn as_str(self) -> &'static str {
        FIELD_NAMES[usize::from(self.0)]
    }
}

/// Room for the deepest built-in path, at four steps each. A walk of a recursive type re-roots itself
/// with `reported_at`.
const WORDS: usize = 6;

// A step is one more than a field's name, below `MEMBER`. From `INDEX` up it holds 14 bits of a list index.
const NONE: u16 = 0;
const MEMBER: u16 = 0x7FFE;
const KEY: u16 = 0x7FFF;
const INDEX: u16 = 0x8000;
const HIGH_INDEX: u16 = 0xC000;
const INDEX_BITS: usize = 14;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Trail<'a> {
    base: Option<&'a FieldPath>,
    /// The text of the `KEY` or `MEMBER` step. Only recursive types nest one map in another.
    key: &'a str,
    /// Shifted in from the right. To store one step and then copy them all would stall the processor.
    steps: [u64; WORDS],
}

impl<'a> From<&'a FieldPath> for Trail<'a> {
    fn from(base: &'a FieldPath) -> Self {
        Self { base: Some(base), ..Self::default() }
    }
}

impl<'a> Trail<'a> {
    #[inline]
    pub(super) fn field(self, name: Name) -> Self {
        self.push(name.0 + 1)
    }

    pub(super) fn member(self, key: &'a str) -> Self {
        Self { key, ..self }.push(MEMBER)
    }

    pub(super) fn key(self, key: &'a str) -> Self {
        Self { key, ..self }.push(KEY)
    }

    pub(super) fn index(self, index: usize) -> Self {
        let high = (index >> INDEX_BITS) & INDEX_MASK;
        let trail = if high == 0 { self } else { self.push(HIGH_INDEX | high as u16) };
        trail.push(INDEX | (index & INDEX_MASK) as u16)
    }

    #[inline]
    fn push(self, step: u16) -> Self {
        let entering = |word: usize| self.steps.get(word + 1).map_or(step.into(), |next| next >> 48);
        Self { steps: std::array::from_fn(|word| self.steps[word] << 16 | entering(word)), ..self }
    }

    pub(super) fn spell(&self) -> FieldPath {
        let mut path = self.base.cloned().unwrap_or_default();
        let mut high = 0;
        for step in self.steps.iter().flat_map(|word| [48, 32, 16, 0].map(|shift| (word >> shift) as u16)) {
            let bits = usize::from(step) & INDEX_MASK;
            match step {
                NONE => {}
                HIGH_INDEX.. => high = bits << INDEX_BITS,
                INDEX.. => path = path.index(std::mem::take(&mut high) | bits),
                KEY => path = path.key(self.key),
                MEMBER => path = path.child(self.key),
                name => path = path.child(Name(name - 1).as_str()),
            }
        }
        path
    }
}
