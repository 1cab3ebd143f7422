//! What a worker must know before it has a script.

use serde::{Deserialize, Serialize};

/// What a worker must know before it has a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub memory_mb: usize,
    pub jit: bool,
    #[cfg(feature = "weakened")]
    without: Option<Guard>,
}

impl Settings {
    pub fn new(memory_mb: usize, jit: bool) -> Self {
        Self {
            memory_mb,
            jit,
            #[cfg(feature = "weakened")]
            without: WEAKENED.get().copied(),
        }
    }

    #[cfg(feature = "weakened")]
    pub(crate) fn keeps(&self, guard: Guard) -> bool {
        self.without != Some(guard)
    }

    #[cfg(not(feature = "weakened"))]
    pub(crate) fn keeps(&self, _: Guard) -> bool {
        true
    }
}

/// A guard that a test-only build can take away.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Guard {
    /// Removing `Deno` and the other ambient globals.
    Seal,
    /// Refusing to make code from strings.
    CodeGeneration,
}

#[cfg(feature = "weakened")]
static WEAKENED: std::sync::OnceLock<Guard> = std::sync::OnceLock::new();

/// Starts every later worker of this process without `guard`.
#[cfg(feature = "weakened")]
pub fn weaken(guard: Guard) {
    WEAKENED.get_or_init(|| guard);
}
