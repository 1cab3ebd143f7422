//! A worker's bytes give the same frames however they are cut into reads, and a frame survives being sent again.

#![no_main]

use sluicegate_protocol::frame::{Decoder, FromWorker, encode};

/// The frames in `bytes`, encoded again, and the error that ended them.
fn decode(bytes: &[u8], read: usize, max: usize) -> (Vec<u8>, Option<String>) {
    let (mut decoder, mut frames) = (Decoder::new(max), Vec::new());
    for piece in bytes.chunks(read) {
        decoder.feed(piece);
        loop {
            match decoder.frame::<FromWorker>() {
                Ok(Some(frame)) => encode(&frame, &mut frames),
                Ok(None) => break,
                Err(error) => return (frames, Some(error.to_string())),
            }
        }
    }
    (frames, None)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Random bytes seldom start with their own length, so each line is also tried as a frame's body.
    let lines = bytes.split(|byte| *byte == b'\n');
    let framed: Vec<u8> = lines.flat_map(|line| [&(line.len() as u32).to_le_bytes(), line].concat()).collect();
    for bytes in [bytes, &framed] {
        let whole = decode(bytes, usize::MAX, 1024);
        assert_eq!(decode(bytes, 1 + bytes.len() % 7, 1024), whole);
        assert_eq!(decode(&whole.0, usize::MAX, usize::MAX).1, None);
    }
});
