//! What a command printed, kept in bounded memory and cut to the size that is returned.

use std::collections::VecDeque;

use sluicegate_protocol::redact::Redactor;

/// The start and the end of what a command printed.
pub(super) struct Printed {
    most: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Printed {
    /// `most` bytes will be shown.
    pub fn new(most: usize) -> Self {
        Self { most, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let kept = self.most.div_ceil(2);
        // The head has room for all of an output that needs no cut. It may overlap the tail.
        self.head.extend(&bytes[..bytes.len().min(self.most - self.head.len())]);
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(kept));
        self.total += bytes.len();
    }

    /// How many bytes won't be shown.
    pub fn excess(&self) -> usize {
        self.total.saturating_sub(self.most)
    }

    /// Either cut may fall inside a secret, whose part on the kept side is then hidden.
    pub fn text(mut self, redactor: &Redactor) -> String {
        let excess = self.excess();
        if excess == 0 {
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let [head, tail] = [&self.head[..self.most / 2], self.tail.make_contiguous()].map(String::from_utf8_lossy);
        // A cut inside a character leaves a replacement for it.
        let head = redactor.redact_head(head.trim_end_matches('\u{fffd}'));
        let tail = redactor.redact_tail(tail.trim_start_matches('\u{fffd}'));
        format!("{}\n[{excess} bytes of output were cut here. Send it to a file to get it all.]\n{}", *head, *tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARGIN: usize = 8 << 10;

    #[test]
    fn the_ends_are_shown_whatever_the_sizes() {
        let all: String = (0..20_000).map(|number| format!("{number} ")).collect();
        for most in [1, 21, 2 * MARGIN, 5 * MARGIN + 1] {
            for total in [0, most, most + 1, most + MARGIN, most + 2 * MARGIN + 1, all.len()] {
                let (all, mut printed) = (&all[..total], Printed::new(most));
                all.as_bytes().chunks(999).for_each(|chunk| printed.add(chunk));
                let text = printed.text(&Redactor::default());
                if total <= most {
                    assert_eq!(text, all);
                } else {
                    assert!(text.starts_with(&format!("{}\n[{} bytes", &all[..most / 2], total - most)));
                    assert!(text.ends_with(&format!("]\n{}", &all[total - most.div_ceil(2)..])));
                }
            }
        }
    }
}
