//! Sends every allocation through the server's allocator, so that `used_memory` and `maxmemory` count it.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::api::raw;

/// The only alignment that the server's allocator promises on every platform.
const NATURAL_ALIGN: usize = size_of::<usize>();

thread_local! {
    /// The defragmentation pass on whose behalf this thread is allocating, if any.
    static PASS: Cell<*mut raw::RedisModuleDefragCtx> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `copy` with each of its allocations placed where defragmentation wants it. That compacts structures whose
/// pointers we cannot rewrite, such as trees.
///
/// # Safety
/// `pass` is in progress.
pub unsafe fn compactly<T>(pass: *mut raw::RedisModuleDefragCtx, copy: impl FnOnce() -> T) -> T {
    PASS.set(pass);
    let result = copy();
    PASS.set(ptr::null_mut());
    result
}

/// Where one of the server's allocations is, once the pass has moved it or left it alone.
///
/// # Safety
/// `pass` is in progress, and nothing else points to `block`.
pub unsafe fn relocate(pass: *mut raw::RedisModuleDefragCtx, block: *mut c_void) -> *mut c_void {
    // SAFETY: the server frees the block only after copying it, and returns null if it does neither.
    let moved = unsafe { api!(RedisModule_DefragAlloc)(pass, block) };
    if moved.is_null() { block } else { moved }
}

fn allocate(size: usize) -> *mut c_void {
    // SAFETY: both functions take any size. A pass is set only while in progress, and the block is new.
    unsafe {
        let (block, pass) = (raw::RedisModule_Alloc.unwrap_or(libc::malloc)(size), PASS.get());
        if pass.is_null() { block } else { relocate(pass, block) }
    }
}

struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

// SAFETY: the server's functions behave as C's, from any thread. They are set once, before the module's first
// allocation; in a test binary, which has no server, they never are, and C's own stand in. A block that needs more
// than the natural alignment lies within a larger one, whose address is kept in the word before it.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the outer block has room for the padding, which is at least one aligned word.
        unsafe {
            if layout.align() <= NATURAL_ALIGN {
                return allocate(layout.size()).cast();
            }
            let outer = allocate(layout.size() + layout.align()).cast::<u8>();
            if outer.is_null() {
                return outer;
            }
            let inner = outer.add(layout.align() - outer.addr() % layout.align());
            inner.cast::<*mut u8>().sub(1).write(outer);
            inner
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` returned the block for this layout.
        unsafe {
            let outer = if layout.align() <= NATURAL_ALIGN {
                block.cast()
            } else {
                block.cast::<*mut c_void>().sub(1).read()
            };
            raw::RedisModule_Free.unwrap_or(libc::free)(outer);
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `alloc` returned the block for this layout, and the caller promises a valid new size.
        unsafe {
            if layout.align() <= NATURAL_ALIGN {
                return raw::RedisModule_Realloc.unwrap_or(libc::realloc)(block.cast(), size).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
