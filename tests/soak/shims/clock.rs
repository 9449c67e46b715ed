//! Shifts one process's wall clock by as many seconds as the file `XS_CLOCK_FILE` is long, less [`ZERO`].

use std::ffi::{CStr, OsStr, c_char, c_int, c_long, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

const ZERO: c_long = 1 << 20;
const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;

/// Seconds, then nanoseconds or microseconds.
type Time = [c_long; 2];
type ClockGettime = unsafe extern "C" fn(c_int, *mut Time) -> c_int;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> ClockGettime;
    fn getenv(name: *const c_char) -> *const c_char;
}

// SAFETY: the name is a C string, and the C library has such a function.
static REAL: LazyLock<ClockGettime> =
    LazyLock::new(|| unsafe { dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()) });

/// Allocates nothing, since the server's allocator reads the clock.
fn shift() -> c_long {
    // SAFETY: `getenv` takes a C string, and returns one or null.
    let path = unsafe { getenv(c"XS_CLOCK_FILE".as_ptr()).as_ref().map(|path| CStr::from_ptr(path)) };
    let file = path.and_then(|path| std::fs::metadata(OsStr::from_bytes(path.to_bytes())).ok());
    file.map_or(0, |file| file.len() as c_long - ZERO)
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: c_int, time: &mut Time) -> c_int {
    // SAFETY: the arguments are passed on as they came.
    let status = unsafe { REAL(clock, time) };
    time[0] += if clock == CLOCK_REALTIME { shift() } else { 0 };
    status
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: &mut Time, _zone: *mut c_void) -> c_int {
    let status = clock_gettime(CLOCK_REALTIME, time);
    time[1] /= 1000;
    status
}
