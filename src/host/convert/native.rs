//! Reading a native stream's entries.

use std::ptr;

use crate::command::{Error, Outcome};
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::id::Id;
use crate::engine::wire::put_string;
use crate::host::sys::api::{OK, OwnedStr, raw};
use crate::host::value::key::Key;

pub struct Entries<'a> {
    key: &'a Key<'a>,
    names: Vec<u8>,
    values: Vec<u8>,
}

impl<'a> Entries<'a> {
    /// The key holds a native stream, which must not change while this lives.
    pub fn new(key: &'a Key<'a>) -> Self {
        // SAFETY: the key is open, and null bounds mean the whole stream.
        let status =
            unsafe { api!(RedisModule_StreamIteratorStart)(key.raw(), 0, ptr::null_mut(), ptr::null_mut()) };
        assert_eq!(status, OK, "the key holds a native stream");
        Entries { key, names: Vec::new(), values: Vec::new() }
    }

    pub fn read(&mut self) -> Outcome<Option<(Id, Fields<'_>)>> {
        let (key, mut id, mut count) = (self.key.raw(), raw::RedisModuleStreamID { ms: 0, seq: 0 }, 0);
        // SAFETY: the key is open and its iterator is started.
        if unsafe { api!(RedisModule_StreamIteratorNextID)(key, &mut id, &mut count) } != OK {
            return Ok(None);
        }
        self.names.clear();
        self.values.clear();
        for _ in 0..count {
            let (mut name, mut value) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: the iterator is on an entry with this many fields, and the strings it makes are ours to free.
            let pair = unsafe {
                api!(RedisModule_StreamIteratorNextField)(key, &mut name, &mut value);
                OwnedStr::from_raw(name).zip(OwnedStr::from_raw(value))
            };
            let (name, value) =
                pair.ok_or(Error::new("ERR the native stream is damaged: an entry ends early"))?;
            put_string(&mut self.names, name.borrow().bytes());
            put_string(&mut self.values, value.borrow().bytes());
        }
        let (id, count) = (Id::new(id.ms, id.seq), count as usize);
        let fields = Fields { names: List::new(count, &self.names), values: List::new(count, &self.values) };
        if !fields.fits() {
            return Err(Error::from(format!(
                "ERR the entry {id} has no fields, or is too large: delete it first"
            )));
        }
        Ok(Some((id, fields)))
    }
}

impl Drop for Entries<'_> {
    fn drop(&mut self) {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_StreamIteratorStop)(self.key.raw()) };
    }
}
