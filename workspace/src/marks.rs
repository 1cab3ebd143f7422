//! Marks: what a conversation had read when it wrote a file or chose its name, for whichever conversation reads it next.
//!
//! A stored [`Mark`] is a place and a hash. The hash says what is marked, and for what: it is the content's own for a
//! stranger's words in that content, and is made from a label for the other three.

use std::ops::BitOr;
use std::path::Path;

use sluicegate_journal::changes::{Edit, Hash, Mark, Op, State, hash};

/// What a text may hold, because of what its writer had read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exposure {
    /// A stranger's words.
    pub untrusted: bool,
    /// Secrets.
    pub secret: bool,
}

/// The part of a file or folder that is marked.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// Its content, for as long as that has this hash.
    Content(Hash),
    /// The last component of its path.
    Name,
}

impl Exposure {
    pub(crate) const NONE: Self = Self { untrusted: false, secret: false };
    pub(crate) const UNTRUSTED: Self = Self { untrusted: true, secret: false };
    pub(crate) const BOTH: Self = Self { untrusted: true, secret: true };

    /// What one place's `marks` say of a part of it.
    pub(crate) fn of(part: Part, marks: &[Mark]) -> Self {
        let has = |wanted: Hash| marks.iter().any(|mark| mark.hash == wanted);
        Self { untrusted: has(part.untrusted_hash()), secret: has(part.secret_hash()) }
    }

    /// The marks that say so of a part of this absolute path.
    pub(crate) fn marks(self, place: &Path, part: Part) -> Vec<Edit> {
        let hashes = [self.untrusted.then(|| part.untrusted_hash()), self.secret.then(|| part.secret_hash())];
        hashes.into_iter().flatten().map(|hash| Edit::Mark(Mark { place: place.to_owned(), hash })).collect()
    }

    /// The marks for all that a step leaves: its content, and its name if that is new.
    pub(crate) fn marks_for(self, root: &Path, op: &Op) -> Vec<Edit> {
        let (path, state) = op.result();
        let parts = state.hash().map(Part::Content).into_iter().chain(makes_a_name(op).then_some(Part::Name));
        parts.flat_map(|part| self.marks(&root.join(path), part)).collect()
    }
}

impl BitOr for Exposure {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { untrusted: self.untrusted || other.untrusted, secret: self.secret || other.secret }
    }
}

impl Part {
    fn untrusted_hash(self) -> Hash {
        match self {
            Self::Content(content) => content,
            Self::Name => label("untrusted name", &[]),
        }
    }

    fn secret_hash(self) -> Hash {
        match self {
            Self::Content(content) => label("secret content", &content),
            Self::Name => label("secret name", &[]),
        }
    }
}

/// Whether a step puts something where nothing was.
pub(crate) fn makes_a_name(op: &Op) -> bool {
    matches!(op, Op::Put { before: State::Absent, .. } | Op::Move { .. })
}

fn label(words: &str, content: &[u8]) -> Hash {
    hash(&[b"sluicegate mark: ", words.as_bytes(), content].concat())
}
