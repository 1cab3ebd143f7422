//! Which release of the IANA time zone database a JavaScript run's dates follow.

use std::ffi::{CStr, c_char, c_int};

/// The release in deno_core's ICU data, which its own build of V8 loads.
const BUNDLED: &str = "2025b";

pub fn time_zone_data() -> String {
    // The V8 of build-support/offline-v8 has ICU 78 as a shared library, with data of its own.
    // SAFETY: the name is terminated.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ucal_getTZDataVersion_78".as_ptr()) };
    if symbol.is_null() {
        return BUNDLED.into();
    }
    // SAFETY: that is the function's signature in ICU's `ucal.h`.
    let version: unsafe extern "C" fn(*mut c_int) -> *const c_char = unsafe { std::mem::transmute(symbol) };
    // SAFETY: given a status of success, it returns a terminated string that lasts, which is empty if it fails.
    unsafe { CStr::from_ptr(version(&mut 0)) }.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundled_release_is_the_one_in_the_data() {
        let release: Vec<_> = BUNDLED.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect();
        assert!(deno_core_icudata::ICU_DATA.windows(release.len()).any(|bytes| bytes == release));
    }
}
