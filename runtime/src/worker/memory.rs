//! One budget for V8's heap and its buffers. Passing it ends the worker, so no script can catch it.

use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use deno_core::v8;

use super::exit;
use crate::job::OUT_OF_MEMORY;

/// V8 asks for a buffer this many times, collecting garbage in between, before it throws a catchable error.
const ATTEMPTS: usize = 4;

struct Budget {
    limit: AtomicUsize,
    heap: AtomicUsize,
    buffers: AtomicUsize,
    refusals: AtomicUsize,
}

static BUDGET: Budget = Budget {
    limit: AtomicUsize::new(0),
    heap: AtomicUsize::new(0),
    buffers: AtomicUsize::new(0),
    refusals: AtomicUsize::new(0),
};

static ALLOCATOR: v8::RustAllocatorVtable<Budget> =
    v8::RustAllocatorVtable { allocate, allocate_uninitialized: allocate, free, drop: keep };

pub fn create_params(memory_mb: usize) -> v8::CreateParams {
    BUDGET.limit.store(memory_mb << 20, Relaxed);
    // SAFETY: both the budget and the table live as long as the process.
    let allocator = unsafe { v8::new_rust_allocator(&BUDGET, &ALLOCATOR) };
    v8::CreateParams::default().heap_limits(0, memory_mb << 20).array_buffer_allocator(allocator.make_shared())
}

pub fn watch(isolate: &mut v8::Isolate) {
    isolate.set_oom_error_handler(out_of_memory);
    isolate.add_gc_epilogue_callback(collected, std::ptr::null_mut(), v8::GCType::kGCTypeMarkSweepCompact);
}

extern "C" fn out_of_memory(_: *const c_char, _: &v8::OomDetails) {
    exit(OUT_OF_MEMORY)
}

extern "C" fn collected(isolate: v8::UnsafeRawIsolatePtr, _: v8::GCType, _: v8::GCCallbackFlags, _: *mut c_void) {
    // SAFETY: V8 calls this on the isolate's own thread, with the isolate alive.
    let heap = unsafe { v8::Isolate::from_raw_isolate_ptr(isolate) }.get_heap_statistics().used_heap_size();
    BUDGET.heap.store(heap, Relaxed);
    if heap + BUDGET.buffers.load(Relaxed) > BUDGET.limit.load(Relaxed) {
        exit(OUT_OF_MEMORY)
    }
}

extern "C" fn allocate(budget: &Budget, bytes: usize) -> *mut c_void {
    if bytes > budget.limit.load(Relaxed).saturating_sub(budget.heap.load(Relaxed) + budget.buffers.load(Relaxed)) {
        if budget.refusals.fetch_add(1, Relaxed) + 1 >= ATTEMPTS {
            exit(OUT_OF_MEMORY)
        }
        return std::ptr::null_mut();
    }
    budget.refusals.store(0, Relaxed);
    budget.buffers.fetch_add(bytes, Relaxed);
    // SAFETY: any size may be asked for.
    let buffer = unsafe { libc::calloc(bytes.max(1), 1) };
    if buffer.is_null() { exit(OUT_OF_MEMORY) } else { buffer }
}

unsafe extern "C" fn free(budget: &Budget, buffer: *mut c_void, bytes: usize) {
    budget.buffers.fetch_sub(bytes, Relaxed);
    // SAFETY: V8 frees only what `allocate` returned, and only once.
    unsafe { libc::free(buffer) }
}

extern "C" fn keep(_: *const Budget) {}
