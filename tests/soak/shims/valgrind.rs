//! Lets valgrind see the heap of a server that has jemalloc built in, which it otherwise takes for one valid block.
//!
//! Preloaded, it has valgrind send the server's calls to the C library's allocator. Loaded as a module, it reads
//! memory that it has freed, to show that valgrind then notices.

use std::ffi::{c_char, c_int, c_void};

type Block = *mut c_void;

unsafe extern "C" {
    safe fn malloc(size: usize) -> Block;
    safe fn calloc(count: usize, size: usize) -> Block;
    fn posix_memalign(block: *mut Block, align: usize, size: usize) -> c_int;
    fn realloc(block: Block, size: usize) -> Block;
    fn free(block: Block);
    fn malloc_usable_size(block: Block) -> usize;
}

/// Valgrind takes a function with such a name as the replacement of the executable's own.
macro_rules! replace {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[unsafe(export_name = concat!("_vgr00000ZU_NONE_", stringify!($name)))]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps to jemalloc's contract, which is the C library's.
            unsafe { $body }
        }
    )*};
}

replace! {
    je_malloc(size: usize) -> Block = malloc(size);
    je_mallocx(size: usize, _flags: c_int) -> Block = malloc(size);
    je_calloc(count: usize, size: usize) -> Block = calloc(count, size);
    je_posix_memalign(block: *mut Block, align: usize, size: usize) -> c_int = posix_memalign(block, align, size);
    je_realloc(block: Block, size: usize) -> Block = realloc(block, size);
    je_rallocx(block: Block, size: usize, _flags: c_int) -> Block = realloc(block, size);
    je_free(block: Block) -> () = free(block);
    je_dallocx(block: Block, _flags: c_int) -> () = free(block);
    je_sdallocx(block: Block, _size: usize, _flags: c_int) -> () = free(block);
    je_malloc_usable_size(block: Block) -> usize = malloc_usable_size(block);
    je_nallocx(size: usize, _flags: c_int) -> usize = size;
    // Redis 8 has these too.
    je_malloc_with_usize(size: usize, usable: Size) -> Block = measured(malloc(size), usable);
    je_calloc_with_usize(count: usize, size: usize, usable: Size) -> Block = measured(calloc(count, size), usable);
    je_realloc_with_usize(block: Block, size: usize, old: Size, new: Size) -> Block = measured(realloc(measured(block, old), size), new);
    je_free_with_usize(block: Block, usable: Size) -> () = free(measured(block, usable));
}

type Size<'a> = Option<&'a mut usize>;

/// # Safety
/// `block` is null or allocated.
unsafe fn measured(block: Block, usable: Size) -> Block {
    // SAFETY: as the caller promises.
    usable.into_iter().for_each(|usable| *usable = unsafe { malloc_usable_size(block) });
    block
}

/// A module's context starts with the function that finds the others.
#[repr(C)]
struct Context(unsafe extern "C" fn(*const c_char, *mut c_void) -> c_int);

#[unsafe(export_name = "RedisModule_OnLoad")]
unsafe extern "C" fn read_freed_memory(Context(find): &Context) -> c_int {
    let mut allocate: Option<extern "C" fn(usize) -> *mut u8> = None;
    let mut release: Option<extern "C" fn(*mut u8)> = None;
    // SAFETY: the functions have these types. The read is unsound on purpose, and only ever runs under valgrind.
    unsafe {
        find(c"RedisModule_Alloc".as_ptr(), (&raw mut allocate).cast());
        find(c"RedisModule_Free".as_ptr(), (&raw mut release).cast());
        if let Some((allocate, release)) = allocate.zip(release) {
            let block = allocate(64);
            release(block);
            std::hint::black_box(block.read_volatile());
        }
    }
    // Failing to load makes the server exit.
    1
}
