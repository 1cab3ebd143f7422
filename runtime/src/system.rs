//! Calls to the operating system that both the host and a worker make.

pub fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(1).max(1)
}

/// Unmaps the code and constants that only start-up needed, such as the symbol tables that the loader read.
/// What is used again comes back from the page cache.
#[cfg(target_os = "linux")]
pub fn shed_pages() {
    unsafe extern "C" fn each(object: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> libc::c_int {
        let page = system_value(libc::_SC_PAGESIZE) as usize;
        // SAFETY: the loader passes a valid record, whose table has `dlpi_phnum` entries.
        let (base, segments) = unsafe {
            ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
        };
        for segment in segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
            let start = base.wrapping_add(segment.p_vaddr) as usize;
            let (start, end) = (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
            // SAFETY: these whole pages are never writable, so the file holds just what they do.
            unsafe { libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_DONTNEED) };
        }
        0
    }
    // SAFETY: `each` has the signature that the loader expects, and uses no data.
    unsafe { libc::dl_iterate_phdr(Some(each), std::ptr::null_mut()) };
}

#[cfg(not(target_os = "linux"))]
pub fn shed_pages() {}
