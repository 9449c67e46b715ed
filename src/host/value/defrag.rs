//! Active defragmentation. Compressed blocks are offered to the server one by one; the rest of a stream is copied.

use std::ffi::{c_int, c_ulong, c_void};
use std::ptr;
use std::sync::Arc;

use super::Value;
use crate::host::sys::allocator::{compactly, relocate};
use crate::host::sys::api::{Context, raw};

/// A copy cannot be interrupted. A stream with more allocations than this has only its blocks moved.
const MOST_COPIED_ALLOCATIONS: usize = 4096;
/// So has one with more than this in dead letters and scheduled entries.
const MOST_COPIED_BYTES: u64 = 4 << 20;

/// Says whether the server should call again for the same value.
pub unsafe extern "C" fn visit(
    pass: *mut raw::RedisModuleDefragCtx,
    _key: *mut raw::RedisModuleString,
    slot: *mut *mut c_void,
) -> c_int {
    // SAFETY: the server passes a pass in progress and the key's reference to a value of our type, which we put back.
    unsafe {
        let mut from: c_ulong = 0;
        api!(RedisModule_DefragCursorGet)(pass, &mut from);
        let mut value = Arc::from_raw(slot.read().cast::<Value>());
        if from == 0 {
            value = compactly(pass, || renew(Context::detached(), value));
        }
        let next = move_blocks(pass, &value, from as usize);
        slot.write(Arc::into_raw(value).cast_mut().cast());
        api!(RedisModule_DefragCursorSet)(pass, next.unwrap_or(0) as c_ulong);
        next.is_some().into()
    }
}

/// Puts all but the sealed blocks, which a copy shares, in new allocations.
fn renew(context: Context, mut value: Arc<Value>) -> Arc<Value> {
    value.edit(context, |stream| {
        if stream.allocations() <= MOST_COPIED_ALLOCATIONS && stream.reserved_bytes() <= MOST_COPIED_BYTES {
            *stream = stream.clone();
        }
    });
    // The timer and the compressor know a value by its address.
    if Arc::get_mut(&mut value).is_none() {
        return value;
    }
    Arc::new(Arc::into_inner(value).expect("nobody else refers to it"))
}

/// Returns the block to go on from, if time ran out.
///
/// # Safety
/// `pass` is in progress, under the server's lock.
unsafe fn move_blocks(pass: *mut raw::RedisModuleDefragCtx, value: &Value, from: usize) -> Option<usize> {
    // SAFETY: a non-empty box of bytes is exactly one of the server's allocations, and the only pointer to it.
    unsafe {
        let mut move_bytes = |bytes: Box<[u8]>| match bytes.len() {
            0 => bytes,
            len => {
                let moved = relocate(pass, Box::into_raw(bytes).cast());
                Box::from_raw(ptr::slice_from_raw_parts_mut(moved.cast(), len))
            }
        };
        let mut stop = || api!(RedisModule_DefragShouldStop)(pass) != 0;
        compactly(pass, || {
            value.edit(Context::detached(), |stream| {
                stream.log_layout().relocate(from, &mut move_bytes, &mut stop)
            })
        })
    }
}
