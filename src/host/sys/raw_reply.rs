//! Replies that we encode ourselves and hand over in pieces, where the server can take them so.

use std::cell::{Cell, RefCell, RefMut};

use super::api::Context;
use super::locked::Locked;
use super::raw_call::RawCall;
use crate::command::{Encoder, Reply, Shape};
use crate::engine::entry::fields::Fields;

static CALL: Locked<Cell<Option<RawCall>>> = Locked::new(Cell::new(None));
/// Empty between commands.
static ENCODER: Locked<RefCell<Encoder>> = Locked::new(RefCell::new(Encoder::EMPTY));

pub fn call_in_use(context: Context) -> Option<RawCall> {
    CALL.get(context).get()
}

/// Takes effect from the next command.
pub fn use_call(context: Context, call: Option<RawCall>) {
    CALL.get(context).set(call);
}

/// Its owner must [`RawReply::flush`] it at the end, and before anything else can write to the client.
pub struct RawReply<'a> {
    context: Context<'a>,
    call: RawCall,
}

impl<'a> RawReply<'a> {
    /// Gives nothing to a command that another module runs while a piece of an outer command's reply is waiting.
    pub fn new(context: Context<'a>) -> Option<Self> {
        let call = call_in_use(context)?;
        ENCODER.get(context).borrow().is_empty().then_some(RawReply { context, call })
    }

    #[inline(always)]
    pub fn flush(&self) {
        if !self.encoder().is_empty() {
            self.call.send(self.context, self.encoder().take());
        }
    }

    /// For an element that the encoder does not take.
    #[cold]
    fn flushed(&self) -> &dyn Reply {
        self.flush();
        &self.context
    }

    #[inline(always)]
    fn encoder(&self) -> RefMut<'_, Encoder> {
        ENCODER.get(self.context).borrow_mut()
    }
}

impl Reply for RawReply<'_> {
    fn is_resp3(&self) -> bool {
        self.context.is_resp3()
    }

    fn status(&self, line: &str) {
        self.flushed().status(line);
    }

    fn ok(&self) {
        if !self.encoder().ok() {
            self.flushed().ok();
        }
    }

    #[inline(always)]
    fn integer(&self, value: i64) {
        if !self.encoder().integer(value) {
            self.flushed().integer(value);
        }
    }

    #[inline(always)]
    fn bulk(&self, bytes: &[u8]) {
        if !self.encoder().bulk(bytes) {
            self.flushed().bulk(bytes);
        }
    }

    fn null(&self) {
        self.flushed().null();
    }

    fn null_array(&self) {
        self.flushed().null_array();
    }

    #[inline(always)]
    fn open(&self, shape: Shape, len: Option<usize>) {
        match (shape, len) {
            (Shape::Array, Some(len)) if self.encoder().array(len) => {}
            _ => self.flushed().open(shape, len),
        }
    }

    #[inline(always)]
    fn quick_pairs<'a>(&self, fields: Fields<'a>) -> Fields<'a> {
        self.encoder().short_pairs(fields)
    }

    fn close(&self, shape: Shape, len: usize) {
        self.flushed().close(shape, len);
    }
}
